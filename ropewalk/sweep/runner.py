"""Runs tasks on Dask and keeps each result as it arrives, so that an interrupted sweep resumes."""

import json
import logging
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ropewalk.base.errors import ToolError
from ropewalk.sweep.cluster import check_address, connect
from ropewalk.sweep.store import Store, Task, generator

__all__ = ["Outcome", "Task", "sweep"]

_log = logging.getLogger(__name__)

Name = TypeVar("Name")

_POLL_SECONDS = 0.05
_ROLL_CALL_SECONDS = 1.0
_RESUME = "finished results are kept, and the same command resumes"


@dataclass(frozen=True)
class Outcome:
    """A task's result, or else why it failed. `reused` if the store already held it."""

    result: Any = None
    error: str | None = None
    reused: bool = False


def sweep(
    tasks: Mapping[Name, Task], store: Path, *, scheduler: str | None = None, patience: float = 60
) -> dict[Name, Outcome]:
    """An outcome for each name, in the order given. Equal tasks run once, and names serve only to show progress.

    It ends with a `ToolError` if the scheduler has had no worker for `patience` seconds. With no `scheduler`, new
    processes import the main module, so a script must call this under `if __name__ == "__main__"`.
    """
    if scheduler is not None:
        check_address(scheduler)
    kept = Store(store)
    names = {task.key: name for name, task in reversed(list(tasks.items()))}
    distinct = {task.key: task for task in tasks.values()}
    outcomes: dict[str, Outcome] = {}
    for key, task in distinct.items():
        with suppress(KeyError):
            outcomes[key] = Outcome(kept[task], reused=True)
    missing = [task for key, task in distinct.items() if key not in outcomes]
    _log.info("tasks: %d to run, %d already in %s", len(missing), len(outcomes), store)
    if missing:
        kept.check_writable(missing[0])
        with connect(scheduler, len(missing)) as client:
            for task, outcome in _run(client, missing, patience):
                if outcome.error is None:
                    kept[task] = outcome.result
                outcomes[task.key] = outcome
                verdict = "done" if outcome.error is None else f"failed: {outcome.error}"
                _log.info("[%d/%d] %s: %s", len(outcomes), len(distinct), names[task.key], verdict)
    return {name: outcomes[task.key] for name, task in tasks.items()}


def _run(client: Any, tasks: list[Task], patience: float) -> Iterator[tuple[Task, Outcome]]:
    """Each task once, as it ends. Dask runs a lost worker's tasks again."""
    from distributed import as_completed

    functions, arguments = [task.function for task in tasks], [json.dumps(task.arguments) for task in tasks]
    futures = client.map(_performer(generator()), functions, arguments, pure=False)
    running = dict(zip(futures, tasks, strict=True))
    ended = as_completed(futures, loop=client.loop, with_results=True, raise_errors=False)
    roll_call = _RollCall(client, patience)
    while running:
        if not ended.has_ready():
            roll_call()
            time.sleep(_POLL_SECONDS)
            continue
        future, reply = next(ended)
        if future.status == "cancelled":
            raise roll_call.lost()
        outcome = _outcome(reply) if isinstance(reply, dict) else Outcome(error=_describe(reply[1]))
        # Dask would compute a result that we still held again, if its worker ended.
        future.release()
        yield running.pop(future), outcome


def _performer(expected: str) -> Callable[[str, str], dict[str, str]]:
    """A closure travels by value, so the scheduler needs no Ropewalk, and a worker can say that it has none."""

    def perform(function: str, arguments: str) -> dict[str, str]:
        from pkgutil import resolve_name

        from distributed import get_worker

        try:
            same = resolve_name("ropewalk.sweep.store:generator")() == expected
        except (ImportError, AttributeError):
            same = False
        if not same:
            return {"refused": get_worker().address}

        from ropewalk.base.errors import RopewalkError

        try:
            return {"result": json.dumps(resolve_name(function)(**json.loads(arguments)))}
        except RopewalkError as error:
            return {"error": str(error), "worker": get_worker().address}
        except (Exception, SystemExit) as error:
            return {"error": f"{type(error).__name__}: {error}", "worker": get_worker().address}

    return perform


def _outcome(reply: dict[str, str]) -> Outcome:
    if "refused" in reply:
        raise ToolError(
            f"the worker at {reply['refused']} does not have the same Ropewalk as this machine; "
            "install the same Ropewalk and Amaranth there, and restart it"
        )
    if "error" in reply:
        # A log that the message names is on that worker's disk.
        return Outcome(error=f"{reply['error']} (on the worker at {reply['worker']})")
    return Outcome(json.loads(reply["result"]))


def _describe(error: BaseException) -> str:
    from distributed import KilledWorker

    if isinstance(error, KilledWorker):
        return f"{error.allowed_failures + 1} workers in turn ended while running it; it may need more memory"
    return f"{type(error).__name__}: {error}"


class _RollCall:
    """Dask itself waits for ever, and in silence, on a scheduler with no workers."""

    def __init__(self, client: Any, patience: float) -> None:
        self.client, self.patience, self.address = client, patience, client.scheduler.address
        self.asked = self.staffed = time.monotonic()
        self.warned = False

    def __call__(self) -> None:
        now = time.monotonic()
        if now < self.asked + _ROLL_CALL_SECONDS:
            return
        self.asked = now
        if self.client.status != "running":
            raise self.lost()
        try:
            workers = self.client.nthreads()
        except OSError:
            raise self.lost() from None
        if workers:
            self.staffed, self.warned = now, False
        elif now > self.staffed + self.patience:
            raise ToolError(
                f"the scheduler at {self.address} has had no workers for {self.patience:g} s; "
                f"start some with dask worker {self.address}; {_RESUME}"
            )
        elif not self.warned:
            self.warned = True
            _log.warning("the scheduler at %s has no workers; waiting up to %g s for one", self.address, self.patience)

    def lost(self) -> ToolError:
        return ToolError(f"lost the scheduler at {self.address}; {_RESUME}")
