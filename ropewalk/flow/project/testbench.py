"""A self-checking Verilog-2005 testbench, and the vector files that it reads."""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from ropewalk.design.base import Design, Job
from ropewalk.design.beats import input_beats
from ropewalk.design.memory import MemoryDesign, dense_places
from ropewalk.dtypes import Array, ElementType
from ropewalk.flow.driver import templates
from ropewalk.hardware.bus import MemoryTiming
from ropewalk.hardware.registers import flag
from ropewalk.system.tensors import ALIGNMENT, padded

# The first digit of an expected value.
_KINDS = {"ANYTHING": 0, "EXACT": 1, "ANY_NAN": 2}
# The watchdog allows this many times the predicted cycles, and as many more for each register.
_PATIENCE = 32

Vectors = dict[str, list[str]]


def testbench_files(design: Design, facts: dict[str, Any]) -> dict[str, str]:
    """The testbench and then its vectors, by file name; nothing if the design has no small job."""
    rng = np.random.default_rng(0)
    job = design.small_job(rng)
    if job is None:
        return {}
    if isinstance(design, MemoryDesign):
        template, (vectors, own) = "memory_tb.v.jinja", _on_memory(design, job, rng)
    else:
        template, (vectors, own) = "stream_tb.v.jinja", _on_streams(design, job, rng)
    # Numbered, as tensors' names may differ only in case, and files' names may not everywhere.
    names = {x: f"{design.name}.tb.{n}.{x}.mem" for n, x in enumerate(vectors)}
    files = {x: {"name": names[x], "lines": len(lines), "bits": 4 * len(lines[0])} for x, lines in vectors.items()}
    shared = {"vectors": files, "command": job.command, "output": design.output, "kinds": _KINDS}
    bench = templates().get_template(f"project/{template}").render(facts | shared | own)
    return {f"{design.name}.tb.v": bench} | {names[x]: "\n".join(lines) + "\n" for x, lines in vectors.items()}


def _on_streams(design: Design, job: Job, rng: np.random.Generator) -> tuple[Vectors, dict[str, Any]]:
    vectors = {prefix: _words(beats) for prefix, beats in input_beats(design, job, rng).items()}
    expected: list[str] = []
    outputs, results = [], design.expected(job)
    for port in design.output_ports:
        order = job.order(port).reshape(-1)
        outputs.append({"port": port, "first": len(expected), "beats": job.beats(port)})
        expected += _expected(results[port.tensor].reshape(-1)[np.maximum(order, 0)], port.type, order >= 0)
    facts = {"inputs": list(vectors), "outputs": outputs, "deadline": _PATIENCE * job.predicted_cycles}
    return vectors | {"expected": expected}, facts


def _on_memory(design: MemoryDesign, job: Job, rng: np.random.Generator) -> tuple[Vectors, dict[str, Any]]:
    operands, places, end = design.operands(job), {}, ALIGNMENT
    sizes = {name: prod(operand.shape) * operand.dtype.itemsize for name, operand in operands.items()}
    for name, place in dense_places(operands).items():
        places[name] = replace(place, address=end)
        end += padded(sizes[name])
    # Junk around the inputs, so that it counts if it reaches a result or stays in one's place.
    memory = rng.integers(0, 256, end, np.uint8)
    for name, values in design.contents(job).items():
        stored = values.astype(operands[name].dtype).tobytes()
        memory[places[name].address :][: sizes[name]] = np.frombuffer(stored, np.uint8)

    writes, results = design.registers.writes(design.settings(job, places)), job.expected().reshape(-1)
    vectors = {
        "registers": [f"{offset:03x}{word:08x}" for offset, word in writes],
        "memory": _words(memory.reshape(-1, design.bus.bytes)),
        "expected": _expected(results, design.output.type, np.ones(results.size, bool)),
    }
    return vectors, {
        "layout": design.registers.checksum,
        "start": flag("control", "start"),
        "done": flag("state", "done"),
        "output_address": places[next(reversed(design.outputs(job)))].address,
        "deadline": _PATIENCE * (design.predict(job, places, MemoryTiming()).cycles + len(writes)),
    }


def _words(rows: Array) -> list[str]:
    """Each row of bytes, the low one first, as a number in hex."""
    return [row[::-1].tobytes().hex() for row in rows]


def _expected(values: Array, element: ElementType, counts: Array) -> list[str]:
    with np.errstate(invalid="ignore"):
        kinds = np.select([~counts, np.isnan(values)], [_KINDS["ANYTHING"], _KINDS["ANY_NAN"]], _KINDS["EXACT"])
    bits = np.where(kinds == _KINDS["EXACT"], element.to_bits(values), 0)
    return [f"{kind}{x:0{-(-element.bits // 4)}x}" for kind, x in zip(kinds.tolist(), bits.tolist(), strict=True)]
