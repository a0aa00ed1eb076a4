"""A connection to Dask: to processes on this machine, or to the user's scheduler."""

import asyncio
import logging
import re
import signal
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from importlib.util import find_spec
from multiprocessing import resource_tracker
from tempfile import TemporaryDirectory
from typing import Any

from ropewalk.base.errors import InputError, ToolError

CONNECT_SECONDS = 5
_LOOPBACK = "127.0.0.1"


def check_address(scheduler: str) -> None:
    found = re.fullmatch(r"(?:(?:tcp|tls)://)?(?:[\w.-]+|\[[0-9a-fA-F:]+\]):([0-9]{1,5})", scheduler)
    if not found or not 0 < int(found[1]) < 1 << 16:
        raise InputError(
            f'--scheduler: "{scheduler}" is no address; write tcp://HOST:PORT, as dask scheduler prints it'
        )


def check_installed() -> None:
    if find_spec("distributed") is None:
        raise ToolError("a sweep needs Dask; install Ropewalk's dask extra, or run pip install distributed")


def connect(scheduler: str | None, tasks: int) -> AbstractContextManager[Any]:
    """Gives a `distributed.Client`. With no `scheduler` it has a process for each core, but no more than `tasks`."""
    check_installed()
    return _local(tasks) if scheduler is None else _remote(scheduler)


@contextmanager
def _remote(scheduler: str) -> Iterator[Any]:
    from distributed import Client, Security, rpc
    from distributed.utils import silence_logging_cmgr

    async def greet() -> None:
        """A client's own timeout does not cover a port that accepts and then says nothing."""
        peer = rpc(scheduler, connection_args=Security().get_connection_args("client"))
        async with asyncio.timeout(CONNECT_SECONDS), peer:
            if (kind := (await peer.identity())["type"]) != "Scheduler":
                raise ValueError(f"that is a {kind}")

    try:
        # In a thread, as a notebook already runs an event loop in this one.
        with ThreadPoolExecutor() as pool:
            pool.submit(asyncio.run, greet()).result()
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # whatever else listens on that port can cause any kind
        cause = f"waited {CONNECT_SECONDS:g} s" if isinstance(error, TimeoutError) else str(error) or repr(error)
        raise ToolError(
            f"no Dask scheduler answers at {scheduler} ({cause}); "
            "check the address, or start one there with dask scheduler"
        ) from None
    # Dask would print a traceback beside our message for a lost scheduler.
    with silence_logging_cmgr(logging.CRITICAL), client:
        yield client


@contextmanager
def _local(tasks: int) -> Iterator[Any]:
    from dask.system import CPU_COUNT
    from distributed import Client, LocalCluster

    def start() -> Any:
        cluster = LocalCluster(
            n_workers=min(tasks, CPU_COUNT),
            threads_per_worker=1,
            processes=True,
            host=_LOOPBACK,
            dashboard_address=None,
            # Dask serves its health checks even with no dashboard, and by default on a fixed port.
            scheduler_kwargs={"dashboard_address": f"{_LOOPBACK}:0"},
            # An even share of memory would end a large task while the other workers use none.
            memory_limit=0,
            silence_logs=logging.CRITICAL,
            local_directory=scratch,
            env={"TMPDIR": scratch},
        )
        return stack.enter_context(Client(stack.enter_context(cluster), set_as_default=False))

    # Workers that are killed cannot tidy up after themselves.
    with TemporaryDirectory(prefix="ropewalk-", ignore_cleanup_errors=True) as scratch, ExitStack() as stack:
        # Dask cannot close a cluster that is half started, so Ctrl-C waits for this thread.
        with ThreadPoolExecutor(initializer=_block_ctrl_c) as pool:
            client = pool.submit(start).result()
        try:
            yield client
        except BaseException:
            _end_workers(client.cluster)
            raise


def _block_ctrl_c() -> None:
    """For this thread and the workers that it starts, each of which would print a traceback."""
    # Left until later, its start would lift the block.
    resource_tracker.ensure_running()
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})


def _end_workers(cluster: Any) -> None:
    """Closing a cluster would wait for running tasks, and then leave the tools that they started."""
    import psutil

    def end(process: psutil.Process) -> None:
        with suppress(psutil.NoSuchProcess):
            # Stopped first, so that it starts no child after the list is made.
            process.suspend()
            for child in process.children():
                end(child)
            process.kill()

    for nanny in cluster.workers.values():
        with suppress(psutil.NoSuchProcess):
            if nanny.pid:
                end(psutil.Process(nanny.pid))
