"""The failures that a user can act on, each with its exit status."""

from collections.abc import Iterator
from contextlib import contextmanager


class RopewalkError(Exception):
    """A failure whose message is complete: the command line prints it with no traceback."""

    status = 1


class HardwareError(RopewalkError):
    """The simulated hardware hangs, breaks a rule of its bus, ends with an error status or disagrees with the model."""


class InputError(RopewalkError):
    """A config, tensor file or argument is refused."""

    status = 2


class LimitError(InputError):
    """A job is past one of the stated limits."""


class ToolError(RopewalkError):
    """An outside tool is missing or has failed."""

    status = 3


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts a file or key in front of the message of any refusal inside."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise
