"""Ctrl-C, `kill` and a closed terminal all unwind the program in the same way, so that it tidies up."""

import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


@contextmanager
def stoppable() -> Iterator[None]:
    """Around a whole program. After a signal it exits in silence, with 128 plus the signal's number."""
    received: list[int] = []

    def stop(number: int, _frame: object) -> None:
        received.append(number)
        # Amaranth would warn of each component that is dropped half built.
        warnings.simplefilter("ignore")
        # A second signal must not cut the tidying short.
        if not isinstance(sys.exception(), KeyboardInterrupt):
            raise KeyboardInterrupt

    for number in _SIGNALS:
        if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
            signal.signal(number, stop)
    try:
        yield
    finally:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        # Libraries turn an interrupt into errors of their own.
        if received:
            sys.exit(128 + received[0])


@contextmanager
def uninterrupted() -> Iterator[None]:
    """A signal to this thread waits for the end of the block."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
