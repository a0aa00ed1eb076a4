"""The small designs on which the benches are measured, each with its stimulus."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import yaml

from ropewalk.design import build_design, load_design
from ropewalk.design.base import Design
from ropewalk.design.kinds import parse_config
from ropewalk.design.memory import MemoryDesign
from ropewalk.design.sequencer import SequencerDesign
from ropewalk.regress.copier import Copier
from ropewalk.regress.long_program import INSTRUCTIONS
from ropewalk.regress.scenarios import OwnBench, Scenario
from ropewalk.regress.stimulus import memory, streams, system, vector
from ropewalk.regress.stimulus.jobs import Rng

_GRID = ["spacetime={space: {i: 2, j: 2}}", "kernel.loops={i: 7, j: 5, k: 6}"]
# With fewer address bits than a register holds, an address can be refused.
_BUS = "bus={width: 32, address_bits: 24}"
_WIDE_BUS = "bus={width: 64, address_bits: 24}"
_HEADS = "dtype: bf16, head_dim: 12, shape: {batch: 2, seq: 3, heads: 3}"
_ROPE_UNIT = f"rope={{{_HEADS}, lanes: 1, buffer_bytes: 64}}"
_CORE = "registers: 64, data: 16, ttl_pins: 4"
_OWN_BENCHES = {MemoryDesign: "any_registers", SequencerDesign: "long_program"}


def _design(*sections: str) -> Design:
    """From whole sections, written as overrides are."""
    keys = {key: yaml.safe_load(value) for key, _, value in (x.partition("=") for x in sections)}
    return build_design(parse_config({"name": "dut"} | keys))


def _product(types: str, output: str, spacetime: str) -> Design:
    kernel = f"loops: {{i: 7, j: 5, k: 6}}, body: 'C[i, j] += A[i, k] * B[k, j]', types: {{{types}}}"
    return _design(f"kernel={{{kernel}, output: {{{output}}}}}", f"spacetime={{{spacetime}}}")


# The slowest come first, so that the workers end together.
_SUBJECTS: dict[str, tuple[Callable[[], Design], Callable[[Any, Rng], Iterator[Scenario]]]] = {
    "launcher": (
        lambda: _design(
            "kernel={loops: {o: 3, r: 11, p: 5}, body: 'Y[o, r] += X[s*r + p - 9] * W[o, p]',"
            " types: {X: int8, W: int8, Y: int16}, shapes: {X: [6]}, strides: {s: [1, 2]}}",
            "spacetime={space: {r: 1}, tile: {o: 4, r: 3, p: 3}, tile_shapes: [{o: 2, r: 5}]}",
            _ROPE_UNIT,
            _BUS,
        ),
        system.launcher,
    ),
    "vector": (
        lambda: load_design(
            "softmax", ["vector.lanes=2", "vector.shape=[2, 2, 2, 70]", "vector.formats=[bf16, f32, q8_0]", _BUS]
        ),
        vector.vector,
    ),
    "rope_axi": (
        # Four elements a word, so that the aligners hold some over.
        lambda: load_design("rope_axi", [_ROPE_UNIT, _WIDE_BUS]),
        memory.operator,
    ),
    "array_axi": (
        lambda: load_design("gemm_axi", [*_GRID, "spacetime.tile={i: 4, j: 4, k: 4}", _BUS]),
        memory.array_accelerator,
    ),
    "blocks": (
        lambda: _design(
            "kernel={loops: {i: 3, j: 9, k: 100}, body: 'C[i, j] += A[i, k] * B[j, k]', "
            "types: {A: q8_0, B: [q4_0, mxfp8], C: f32}, output: {scale: 's[j]'}}",
            "spacetime={space: {j: 2, k: 2}, tile: {k: 64}}",
            "interface=axi",
            _BUS,
        ),
        memory.blocks,
    ),
    "commands": (
        lambda: _design(
            "kernel={loops: {i: 19, k: 9}, body: 'y[i] += a[i + k] * b[k]', types: {a: int8, b: int8, y: int16}}",
            "spacetime={space: {i: 1}, tile: {i: 8, k: 8}}",
            f"sequencer={{instructions: 512, {_CORE}}}",
            # Two words a beat, so that the loader holds the reader up.
            _WIDE_BUS,
        ),
        system.commands,
    ),
    "sequencer": (
        lambda: _design(f"sequencer={{instructions: {INSTRUCTIONS}, {_CORE}}}"),
        system.sequencer,
    ),
    "array": (lambda: load_design("gemm", _GRID), streams.array),
    "rope": (lambda: load_design("rope", [f"rope={{{_HEADS}, lanes: 2}}"]), streams.rope),
    "taps": (
        lambda: load_design("image_filter", ["kernel.loops={r: 5, c: 6, p: 3, q: 3}", "kernel.shapes.X=[5, 6]"]),
        streams.long_streams,
    ),
    "ring": (
        lambda: _design(
            "kernel={loops: {r: 5, c: 4, p: 2}, body: 'Y[r, c] += X[2*r + p - 1, 2*c + p] * W[p]',"
            " types: {X: int8, W: int8, Y: int16}, shapes: {X: [10, 8]}}",
            "spacetime={space: {p: 2}, once: [X, W]}",
        ),
        streams.long_streams,
    ),
    "dma": (lambda: Copier(width=32, max_burst=16), memory.dma),
    "recurrence": (
        lambda: load_design(
            "lu", ["kernel.loops={k: 3, j: 3, i: 3}", "kernel.types={A: bf16}", "spacetime={space: {k: 3, j: 3}}"]
        ),
        streams.recurrence,
    ),
    "quantised": (
        lambda: _product(
            "A: int16, B: int16, C: int32, b: f16, s: f32",
            "bias: 'b[j]', scale: 's[j]', type: int8",
            "space: {j: 1, k: 2}, latency: {j: 2}",
        ),
        streams.output_stage,
    ),
    "narrowed": (
        lambda: _product("A: bf16, B: bf16, C: f32", "relu: true, type: f16", "space: {j: 1, k: 1}"),
        streams.output_stage,
    ),
    "packed": (
        lambda: _product("A: int8, B: int8, C: int32", "type: int8", "space: {j: 2, k: 2}, pack: true"),
        streams.streams,
    ),
}
# The copier is no product, and the accelerators hold the same DMA.
COVERED = tuple(name for name in _SUBJECTS if name != "dma")


def subject_design(name: str) -> Design:
    return _SUBJECTS[name][0]()


def subject(name: str, seed: int) -> tuple[Design, list[Scenario]]:
    design = subject_design(name)
    own = (OwnBench(module) for kind, module in _OWN_BENCHES.items() if isinstance(design, kind))
    return design, [*_SUBJECTS[name][1](design, np.random.default_rng(seed)), *own]
