"""A sequencer on streams, and its jobs: a program goes in, and the trace of its run comes out."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from random import Random
from typing import Any

import numpy as np

from ropewalk.base import limits
from ropewalk.base.errors import InputError, located
from ropewalk.config.schema import Config
from ropewalk.design.base import Design, Job, Pin, Port
from ropewalk.design.specification import Specification, Tensor
from ropewalk.design.summary import listed, pairs, sequencer_facts
from ropewalk.design.values import convert, require
from ropewalk.dtypes import INT32, Array, Tensors
from ropewalk.isa.assembler import assemble
from ropewalk.isa.machine import JUMP_CYCLES, PAUSE_CYCLES, TRACE_FIELDS, Delay, Event, SequencerSpec, Tracing
from ropewalk.isa.programs import load_program
from ropewalk.isa.random_program import random_program
from ropewalk.models.sequencer import Step, run_program
from ropewalk.picture.sequencer import sequencer_picture

_log = logging.getLogger(__name__)

_RANDOM_WORDS, _FEW_WORDS = 1024, 400
# From the command to the last beat, besides the words loaded and the program's own cycles.
_OVERHEAD = 1 + Delay.START_TO_ISSUE + Delay.END_TO_IDLE + Delay.TRACE_QUEUE


class ProgramJob(Job):
    """`run` is the model's."""

    def __init__(self, words: Sequence[int], spec: SequencerSpec, tracing: Tracing = Tracing.EVERY_STEP) -> None:
        self.run = run_program(words, spec)
        *steps, end = self.run.trace
        if tracing == Tracing.PIN_CHANGES:
            steps = _pin_changes(steps)
        self._lines = [end] if tracing == Tracing.END else [*steps, end]
        self.inputs = {"program": np.array(words, np.uint32).view(np.int32)}
        self.command = {"words": len(words), "trace": int(tracing)}
        self.output_shape = (len(self._lines), len(TRACE_FIELDS))
        self.work = self.run.counts.total()
        self.predicted_cycles = len(words) + self.run.cycles + _OVERHEAD

    def expected(self) -> Array:
        return np.array(self._lines, np.uint32).view(np.int32)

    def beats(self, port: Port) -> int:
        return len(self._lines) if port.is_output else self.command["words"]

    def order(self, port: Port) -> Array:
        return np.arange(self.beats(port) * port.elements).reshape(-1, port.elements)


class SequencerDesign(Design):
    kind, title = "sequencer", "RTMQ v2 sequencer"
    command_notes = """\
`words` is the number of beats to take from `s_axis_program`, or 0 to run the last program again. `trace` chooses the
beats of `m_axis_trace`: 0 only the last, 1 also each instruction that changes `ttl`, 2 every instruction.

| pin | is |
| --- | --- |
| `ttl` | the CSR of that name, 4 cycles after the instruction that writes it |
| `trigger` | a request on resume channel 5 at each rising edge. It may be asynchronous |
| `halt` | stops the run while high. It may be asynchronous |
| `running` | high while the program runs |
| `late` | high from when a full trace has made the core wait, until the next run. That cannot happen with `trace` 0 |\
"""

    def __init__(self, config: Config) -> None:
        assert config.sequencer
        self.config, self.spec = config, config.sequencer.spec
        self.hardware, self.macs = self.spec, 1
        self.ports = (
            Port("program", "program", INT32, 1, {"beats": ["address"], "elements": ["word"]}),
            Port("trace", "trace", INT32, len(TRACE_FIELDS), {"beats": ["step"], "elements": TRACE_FIELDS}, True),
        )
        self.pins = {"ttl": Pin(self.spec.ttl_pins, is_output=True), "trigger": Pin(1), "halt": Pin(1)}
        self.pins |= {name: Pin(1, is_output=True) for name in ("running", "late")}
        self.command_fields, self.input_names = ("words", "trace"), ("program",)

    def component(self) -> Any:
        from ropewalk.rtl.sequencer.node import SequencerNode

        return SequencerNode(self.spec)

    def specification(self) -> Specification:
        return Specification(
            self.title,
            ("trace = the steps of a run of program, which drives the pins ttl",),
            (
                Tensor("program", "input", INT32.name, ("words",), ("address",)),
                Tensor("trace", "output", INT32.name, ("steps", str(len(TRACE_FIELDS))), ("step", "field")),
            ),
            "There is none.",
            f"One core with {'; '.join(sequencer_facts(self.spec).values())}.",
            f"A job takes {_OVERHEAD} cycles, one more for each word that it loads, and its program's own: 1 for an "
            f"instruction, {PAUSE_CYCLES} for a paused one and {JUMP_CYCLES} for a jump.",
        )

    def explain(self) -> dict[str, Any]:
        return super().explain() | {
            "sequencer": asdict(self.spec),
            "costs": {"plain": 1, "paused": PAUSE_CYCLES, "jump": JUMP_CYCLES, "issue to pin": Delay.ISSUE_TO_STROBE},
            "cycles": _OVERHEAD,
            "bottleneck": "the program",
        }

    def summary(self, report: dict[str, Any]) -> str:
        job = f"{report['cycles']} cycles, one more for each word that it loads, and its program's own"
        facts = sequencer_facts(self.spec) | {"costs": pairs(report["costs"]), "a job": job}
        return f"{self.name}: {self.title}\n\n{listed(facts)}"

    def picture(self) -> str:
        return sequencer_picture(self.name, self.spec)

    def job(self, tensors: Tensors, tracing: Tracing = Tracing.EVERY_STEP) -> ProgramJob:
        """`program` holds the words, signed or not."""
        require(tensors, self.input_names)
        words = np.asarray(tensors["program"])
        if words.ndim != 1 or not words.size:
            raise InputError(f"program has shape {list(words.shape)}; give a row of one word or more")
        limits.check("the number of words in program", words.size, limits.PROGRAM_WORDS)
        if words.dtype.kind in "iu" and 0 <= words.min() <= words.max() < 1 << 32:
            words = words.astype(np.uint32).view(np.int32)
        job = ProgramJob(INT32.to_bits(convert("program", words, INT32)).tolist(), self.spec, tracing)
        if unwritten := job.run.unwritten:
            _log.warning("the program reads %s before writing it; that gives 0 only in a first run", unwritten[0])
        return job

    def program_job(self, path: Path, tensors: Tensors | None, rng: np.random.Generator) -> ProgramJob:
        if tensors is not None:
            raise InputError("a sequencer on streams reads no tensors; give --program or --input, not both")
        words = load_program(path, self.spec).words
        with located(path):
            return self.job({"program": np.array(words)})

    def random_job(self, rng: np.random.Generator, *, vary: bool = False, words: int = _RANDOM_WORDS) -> ProgramJob:
        words = min(int(rng.integers(words // 4, words)) if vary else words, self.spec.instructions)
        text = random_program(Random(int(rng.integers(1 << 62))), self.spec, words)
        return ProgramJob(assemble(text, unchecked=True).words, self.spec)

    def small_job(self, rng: np.random.Generator) -> ProgramJob:
        return self.random_job(rng, words=_FEW_WORDS)

    def findings(self, outputs: Tensors) -> dict[str, Any]:
        (end,) = trace_steps(outputs["trace"][-1:])
        events = [x.name.lower() for x in Event if end.events >> x & 1]
        return {"program_cycles": end.cycle, "events": events, "edges": self.edges(outputs)}

    def edges(self, outputs: Tensors) -> list[tuple[int, int]]:
        return [(step.cycle + Delay.ISSUE_TO_STROBE, step.ttl) for step in _pin_changes(trace_steps(outputs["trace"]))]


def trace_steps(trace: Array) -> list[Step]:
    """The rows of a trace, as the model's steps."""
    return [Step(*row) for row in INT32.to_bits(trace).tolist()]


def _pin_changes(steps: Sequence[Step]) -> list[Step]:
    return [step for step, before in zip(steps, [0, *(x.ttl for x in steps)], strict=False) if step.ttl != before]
