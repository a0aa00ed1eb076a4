"""A design in the native harness or on a board: for jobs to be judged, or as a function on arrays and buffers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any, Self, overload

import numpy as np

from ropewalk.base.errors import HardwareError, InputError, ToolError
from ropewalk.design.base import Design, Job
from ropewalk.design.memory import MemoryDesign, Operand, Places, on_memory
from ropewalk.dtypes import Array, Outline, whole
from ropewalk.hardware.bus import PAGE_BYTES, WORD_BITS, MemoryTiming
from ropewalk.hardware.registers import WORD_BYTES
from ropewalk.hardware.status import DESCRIPTIONS, Status
from ropewalk.sim.batch import MemoryBatch, PerJobInjections, PerJobPlaces, StreamBatch, bench_folder, make_batch
from ropewalk.sim.buffers import Buffer, LoadedJob
from ropewalk.sim.device_memory import DeviceMemory
from ropewalk.sim.image import extent
from ropewalk.sim.litex.link import endpoint
from ropewalk.sim.litex.transport import LitexTransport
from ropewalk.sim.memory_job import MemoryJob
from ropewalk.sim.native.harness import build_native
from ropewalk.sim.native.progress import progress_bar
from ropewalk.sim.native.transport import NativeTransport
from ropewalk.sim.plan import LOG_FILE, deadline
from ropewalk.sim.playing import Monitor, play
from ropewalk.sim.results import JobResult, SimResult
from ropewalk.sim.scoreboard import compare_all
from ropewalk.sim.transport import Completion, run_job
from ropewalk.sim.user_verilog import failed_assertion
from ropewalk.sim.views import places_of

Tensor = Array | Buffer


class Device:
    """A design's hardware, which can be called like a function. Each call runs one job.

    By default it is a simulation in the native harness, which is built at its first use or found in the cache. With
    `interface: axi`, one process keeps its memory until the device is closed or garbage-collected.

    - `timing` describes the simulated memory, and needs `interface: axi`.
    - `verilog` is a text to simulate in place of the emitted one.
    - `progress` draws a bar if stderr is a terminal.
    - With `on="litex://HOST:PORT"`, it connects to that board at once, and uses the board's memory.

    The attribute `cycles` is the total of all calls and starts, and `last` is the `JobResult` of the latest call.
    """

    def __init__(
        self,
        design: Design,
        *,
        timing: MemoryTiming | None = None,
        verilog: bytes | None = None,
        progress: bool = False,
        on: str = "rtl",
    ) -> None:
        if on != "rtl":
            endpoint(on)
            if timing or verilog:
                raise InputError("a board has its own memory and its own hardware; leave out the options for them")
        if timing or on != "rtl":
            on_memory(design)
        self.design, self.timing, self.verilog, self.progress = design, timing or MemoryTiming(), verilog, progress
        self.on, self.cycles, self.closed = on, 0, False
        self.last: JobResult | None = None
        # These do not refer to `self`, so that the process ends with the last reference to the device.
        self._build = build = cache(lambda: build_native(design, verilog))
        if isinstance(design, MemoryDesign) and on != "rtl":
            self._kept = DeviceMemory(design.bus.address_bits, partial(LitexTransport, on, design, progress=progress))
            with self._kept.connected() as board:
                assert isinstance(board, LitexTransport)
                self.timing = board.timing
        elif isinstance(design, MemoryDesign):
            memory = self.timing
            self._kept = DeviceMemory(design.bus.address_bits, lambda: NativeTransport(build().program, memory))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy has a memory of its own, which is empty."""
        if self.on != "rtl":
            raise InputError("a device on a board cannot be copied, as the copies would share one memory")
        timing = self.timing if isinstance(self.design, MemoryDesign) else None
        return partial(Device, timing=timing, verilog=self.verilog, progress=self.progress), (self.design,)

    def close(self) -> None:
        """Ends the simulation or the connection to a board, as the end of a `with` block does. All buffers are lost."""
        self.closed = True
        if isinstance(self.design, MemoryDesign):
            self._kept.close()

    def allocate(self, shape: int | Sequence[int], dtype: Any) -> Buffer:
        """Returns a new row-major buffer of zeros, on pages of its own.

        `dtype` is numpy's, or a name such as `"bf16"`. For a packed type, `shape` counts elements, and the buffer holds
        their bytes.
        """
        return self._memory.allocate(shape, dtype)

    def upload(self, values: Array) -> Buffer:
        """Returns a new row-major buffer that holds `values`, on pages of its own."""
        values = np.asarray(values)
        return self._memory.allocate(values.shape, values.dtype, values)

    def write(self, buffer: Buffer, values: Array) -> None:
        """Copies `values` into a buffer or a view of one. Their shapes and types must match."""
        self._memory.write(buffer, values)

    def read(self, buffer: Buffer) -> Array:
        """Returns a copy of the values in a buffer or a view of one."""
        return self._memory.read(buffer)

    def free(self, buffer: Buffer) -> None:
        """Frees the whole allocation that `buffer` lies in, with all its views."""
        self._memory.free(buffer)

    def load(self, job: Job) -> LoadedJob:
        """Puts a job's tensors, and its program if it has one, in one allocation, as `design.places` sets them out.

        The result has the tensors' `buffers` by name, and the `registers` with which `start` runs the job.
        """
        memory, design = self._memory, on_memory(self.design)
        operands, places, contents = design.operands(job), design.places(job), design.contents(job)
        block = np.zeros(_size(operands, places), np.uint8)
        offsets = {name: at.address - PAGE_BYTES for name, at in places.items()}
        for name, values in contents.items():
            np.ndarray(operands[name].shape, operands[name].dtype, block, offsets[name])[...] = values
        base = memory.allocate(block.shape, block.dtype, block)
        buffers = {name: base.part(offsets[name], x) for name, x in operands.items()}
        return LoadedJob(buffers, design.settings(job, _moved(places, base.address)))

    def read_register(self, name: str) -> int:
        """Returns the value of any register, such as `build`.

        A call or a `run` ends with a reset of the registers, and a `start` does not.
        """
        memory, table = self._memory, on_memory(self.design).registers
        words = {x.name: x.words for x in table.all}
        if name not in table.all_offsets:
            raise InputError(f'no register named "{name}"; they are {", ".join(words)}')
        with memory.connected() as transport:
            offset = table.all_offsets[name]
            return sum(transport.read_register(offset + WORD_BYTES * n) << WORD_BITS * n for n in range(words[name]))

    def start(
        self,
        registers: Mapping[str, int],
        *,
        max_cycles: int = 1 << 32,
        strict: bool = True,
        progress: Callable[[int], None] = lambda cycles: None,
    ) -> Completion:
        """Writes the job registers by name, starts the job and waits for its interrupt. No golden model runs.

        A register that is left out gets the value that it has after a reset. The job may take up to `max_cycles`, and
        `progress` is called with the cycles so far. An error status raises `HardwareError`, unless `strict` is false.
        The result has the `status`, the `cycles`, the bus `counters` and the result `registers`.
        """
        memory, table = self._memory, on_memory(self.design).registers
        values = {x.name: x.initial for x in table.job} | {name: whole(name, x) for name, x in registers.items()}
        writes = table.writes(values, raw=values)
        if (limit := whole("max_cycles", max_cycles)) < 1:
            raise InputError(f"max_cycles is {limit}; give 1 or more")
        with memory.connected() as transport:
            try:
                end = run_job(transport, table, writes, limit, progress)
            except BaseException:
                if transport.is_open:
                    transport.reset()
                raise
            self.cycles += end.cycles
        if end.status not in list(Status):
            raise HardwareError(f"{self.design.name}: ended with {end.status}, which is no status")
        status = Status(end.status)
        if strict and status != Status.SUCCESS:
            cause = f"ended with status {status.name} ({status.value}): {DESCRIPTIONS[status]}"
            raise HardwareError(f"{self.design.name}: {cause}")
        return replace(end, status=status)

    def activity(self) -> dict[str, list[range]]:
        """Returns, for each unit of a system, the range of cycles of each job that it ran in the latest `start`."""
        with self._memory.connected() as transport:
            if not isinstance(transport, Monitor):
                raise InputError("a board does not show when its units are busy; use the RTL")
            changes = transport.activity()
        units = enumerate(getattr(self.design, "units", ()))
        edges = {name: changes[np.diff(changes[:, 1] >> n & 1, prepend=0) != 0, 0].tolist() for n, name in units}
        return {name: list(map(range, x[::2], x[1::2])) for name, x in edges.items()}

    @overload
    def __call__(self, tensors: Mapping[str, Tensor], *, out: Buffer, **options: Any) -> Buffer: ...

    @overload
    def __call__(self, tensors: Mapping[str, Tensor], *, out: Array | None = None, **options: Any) -> Array: ...

    def __call__(
        self, tensors: Mapping[str, Tensor], *, out: Tensor | None = None, check: bool = False, **options: Any
    ) -> Tensor:
        """Runs one job on `tensors`, which are arrays or buffers by name, and returns the hardware's output.

        The output is written to `out` if that is given. With `check`, it is compared with the golden model. `options`
        go to the design's `job`. A call that raises leaves an array in `out` as it was.
        """
        design = self.design
        for name, tensor in (*tensors.items(), ("out", out)):
            if isinstance(tensor, Buffer):
                self._memory.check(tensor, name)
        arrays = {name: self._on_host(name, tensor, check=check) for name, tensor in tensors.items()}
        job = design.job(arrays, **options)
        output = next(reversed(design.outputs(job)), "")
        if out is not None:
            _check_out(out, job.output_shape, design.outputs(job)[output].storage)
        if isinstance(initial := tensors.get(output), Buffer) and not _same(initial, out):
            # A sum's initial value has to be copied to where the output is to be.
            return self({**tensors, output: self.read(initial)}, out=out, check=check, **options)
        if isinstance(design, MemoryDesign):
            result = self._call(design, job, arrays, {**tensors, output: out}, initial, check=check)
        else:
            result = self.run([job], check_values=check)
        if not result.passed:
            cause = result.fault or f"{result.mismatches:,} values differ; {result.jobs[0].comparison.examples[0]}"
            raise HardwareError(f"{design.name}: {cause}")
        self.last = last = result.jobs[0]
        self.cycles += last.cycles
        if out is None:
            return last.output
        if not isinstance(out, Buffer):
            out[...] = last.output
        elif on_memory(design).fixes_places:
            self.write(out, last.output)
        return out

    def run(
        self,
        jobs: Sequence[Job],
        *,
        seed: int = 0,
        places: PerJobPlaces = None,
        injections: PerJobInjections = None,
        check_values: bool = True,
    ) -> SimResult:
        """Runs `jobs` from a reset and compares them with the golden model, leaving every buffer as it was.

        The arguments are as for `simulate`. If `check_values` is false, the outputs are not compared.
        """
        if self.on != "rtl" and any(x and (x.read_errors or x.write_errors or x.waits) for x in injections or ()):
            raise InputError("a board's memory cannot be made to fail or to wait; use the RTL")
        return self._judge(make_batch(self.design, jobs, self.timing, places, injections), seed, check=check_values)

    @property
    def _memory(self) -> DeviceMemory:
        self._check_open()
        if not isinstance(self.design, MemoryDesign):
            raise InputError("this design has streams, and no memory or registers; set interface: axi")
        return self._kept

    def _check_open(self) -> None:
        if self.closed:
            raise InputError("this device is closed; make a new Device")

    def _on_host(self, name: str, tensor: Tensor, *, check: bool) -> Array:
        """A buffer's values are read only if they are needed."""
        if not isinstance(tensor, Buffer):
            return np.asarray(tensor)
        design = on_memory(self.design)
        needed = check or design.fixes_places or name in design.index_inputs
        return self.read(tensor) if needed else Outline.of(tensor.shape, tensor.dtype)

    def _call(
        self,
        design: MemoryDesign,
        job: Job,
        arrays: Mapping[str, Array],
        given: Mapping[str, Tensor | None],
        initial: Tensor | None,
        *,
        check: bool,
    ) -> SimResult:
        """Buffers are used where they lie, and arrays get pages for the length of the call."""
        design.check_job(job)
        memory, operands, outputs = self._memory, design.operands(job), design.outputs(job)
        output = next(reversed(outputs), "")
        kept = {name: x for name in operands if isinstance(x := given.get(name), Buffer)}
        _check_buffers(design, job, kept, output)
        if design.fixes_places:
            kept = {}
        out = given[output]
        places = places_of(design, job, arrays, None if isinstance(out, Buffer) else out, kept)
        with memory.connected(), memory.scratch(_size(operands, places)) as block:
            places = _moved(places, block.start) | {
                name: operands[name].place(buffer.address, buffer.place.strides) for name, buffer in kept.items()
            }
            batch = MemoryBatch(design, [MemoryJob(design, job, self.timing, places, kept=kept)])
            if output not in kept:
                return self._judge(batch, 0, check=check)
            if not isinstance(initial, Buffer) and output in (contents := design.contents(job)):
                memory.write(kept[output], contents[output])
            result = self._judge(batch, 0, check=False)
            if not (check and result.passed):
                return result
            found = result.jobs[0].outputs | {output: memory.read(kept[output])}
        judged = replace(result.jobs[0], comparison=compare_all(outputs, found, design.expected(job)))
        return replace(result, jobs=(judged,))

    def _judge(self, batch: StreamBatch | MemoryBatch, seed: int, *, check: bool) -> SimResult:
        self._check_open()
        bar, count = sum(batch.predicted) if self.progress else None, len(batch.jobs)
        name, limit = ("native", deadline(batch.budget)) if self.on == "rtl" else (self.on, 8 * deadline(batch.budget))
        if self.on == "rtl":
            # Outside the bench's folder, whose failures are worded otherwise.
            self._build()
        with bench_folder() as folder:
            batch.write(folder, np.random.default_rng(seed))
            if isinstance(batch, MemoryBatch):
                pages = np.unique(np.concatenate([job.staged.pages for job in batch.jobs]))
                with self._memory.lent(pages) as transport, progress_bar(bar) as reach:
                    record = play(transport, folder, count, batch.design.registers, limit, reach)
            else:
                try:
                    record = self._build().run(folder, count, batch.budget, progress=bar)
                except ToolError:
                    if not (fault := failed_assertion(folder / LOG_FILE)):
                        raise
                    return SimResult(name, (), fault, 0, None, batch.predicted[0])
            results, fault = batch.judge(record, folder, check_values=check)
        return SimResult(name, results, fault, record.seconds, None, batch.predicted[0])


def run(
    design: Design,
    jobs: Sequence[Job],
    *,
    timing: MemoryTiming | None = None,
    seed: int = 0,
    verilog: bytes | None = None,
    places: PerJobPlaces = None,
    injections: PerJobInjections = None,
    progress: bool = False,
    on: str = "rtl",
) -> SimResult:
    """Runs `jobs` in the native harness or on a board, and compares them with the golden model.

    `timing`, `verilog`, `progress` and `on` are as for `Device`. The other arguments are as for `simulate`.
    """
    with Device(design, timing=timing, verilog=verilog, progress=progress, on=on) as device:
        return device.run(jobs, seed=seed, places=places, injections=injections)


def _size(operands: Mapping[str, Operand], places: Places) -> int:
    """Of tensors that are set out from the first page up."""
    return max((extent(operands[name], at).stop - PAGE_BYTES for name, at in places.items()), default=0)


def _moved(places: Places, start: int) -> dict[str, Any]:
    return {name: replace(at, address=at.address - PAGE_BYTES + start) for name, at in places.items()}


def _same(buffer: Buffer, other: Tensor | None) -> bool:
    return isinstance(other, Buffer) and (buffer.place, buffer.shape) == (other.place, other.shape)


def _check_buffers(design: MemoryDesign, job: Job, kept: dict[str, Buffer], output: str) -> None:
    operands = design.operands(job)
    for name, buffer in kept.items():
        if buffer.dtype != operands[name].dtype:
            raise InputError(f"{name} is a buffer of {buffer.dtype}; this design takes {operands[name].dtype}")
        if output in kept and name != output and not design.fixes_places:
            in_place = name in design.in_place_inputs(job) and _same(buffer, kept[output])
            if buffer.overlaps(kept[output]) and not in_place:
                raise InputError(f"out overlaps {name}, which the job would spoil as it reads it; give another buffer")


def _check_out(out: Tensor, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if not (isinstance(out, Buffer) or (isinstance(out, np.ndarray) and out.flags.writeable)):
        raise InputError("out cannot be written to; give a writable numpy array, or a buffer")
    if (out.shape, out.dtype) != (shape, dtype):
        raise InputError(
            f"out is {out.dtype} of shape {list(out.shape)}; this job gives {dtype} of shape {list(shape)}"
        )
