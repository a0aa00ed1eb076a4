"""A bar for long work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress_bar(description: str, total: int | None, *, estimated: bool = False) -> Iterator[Callable[..., None]]:
    """Gives `advance(steps=1)`. It draws on stderr, only with a total and on a terminal, and leaves nothing behind."""
    if not (total and sys.stderr.isatty()):
        yield lambda steps=1: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

    count = TextColumn("{task.completed:,} of " + "about " * estimated + "{task.total:,}")
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), count, TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(description, total=total)
        yield lambda steps=1: bar.advance(task, steps)
