"""A bar for a long simulation."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ropewalk.base import progress


@contextmanager
def progress_bar(cycles: int | None) -> Iterator[Callable[[int], None]]:
    """Gives a function that takes the cycles done, as the bench reports them."""
    with progress.progress_bar("cycles", cycles, estimated=True) as advance:
        shown = 0

        def reach(done: int) -> None:
            nonlocal shown
            advance(done - shown)
            shown = done

        yield reach
