"""The failures that a user can act on, each with its exit status."""

from collections.abc import Iterator
from contextlib import contextmanager


class RopewalkError(Exception):
    """The base class of Ropewalk's errors.

    The command line prints the message with no traceback, and exits with the error's `status`.
    """

    status = 1


class HardwareError(RopewalkError):
    """Raised when hardware hangs, breaks a rule of its bus, ends with an error status or disagrees with its model."""


class InputError(RopewalkError):
    """Raised when a config, a tensor file or an argument is refused."""

    status = 2


class LimitError(InputError):
    """A job is past one of the stated limits."""


class ToolError(RopewalkError):
    """Raised when an outside tool, such as a simulator, is missing or has failed."""

    status = 3


@contextmanager
def located(place: object) -> Iterator[None]:
    """Puts a file or key in front of the message of any refusal inside."""
    try:
        yield
    except InputError as error:
        error.args = (f"{place}: {error}",)
        raise
