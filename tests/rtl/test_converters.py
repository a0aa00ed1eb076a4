"""Every converter, side by side in one emitted design, against Python's own exact arithmetic."""

import math
import struct

import numpy as np
import pytest
from amaranth import Module
from amaranth.lib import wiring

from ropewalk.dtypes import BF16, F16, F32, INT4, INT8, INT16, INT32, UINT8, UINT16, integer
from ropewalk.dtypes.elements import FP8_E4M3, FP8_E5M2
from ropewalk.flow.verilog import verilog_file
from ropewalk.models.output_stage import finish
from ropewalk.nest.kernel import OutputStage
from ropewalk.rtl.arith.converters import converted
from ropewalk.sim.scoreboard import compare
from ropewalk.sim.simulators import Simulator, build
from ropewalk.spacetime import latency

OPERANDS = 3000
INTEGERS = [INT4, INT8, UINT8, INT16, UINT16, INT32, integer(2), integer(27, signed=False)]
CASES = [(source, F32) for source in (*INTEGERS, F16, BF16, FP8_E4M3, FP8_E5M2)] + [
    (F32, result) for result in INTEGERS
]
CASES += [
    (INT32, INT8),
    (INT32, UINT16),
    (INT16, UINT16),
    (UINT16, INT16),
    (UINT8, INT4),
    (INT4, INT32),
    (INT8, UINT16),
]


class AllConverters(wiring.Component):
    def __init__(self):
        bus = 32 * len(CASES)
        super().__init__({"a": wiring.In(bus), "b": wiring.In(bus), "o": wiring.Out(bus)})

    def elaborate(self, platform):
        m = Module()
        for n, (source, result) in enumerate(CASES):
            value = converted(m, self.a.word_select(n, 32)[: source.bits], source, result, f"unit{n}")
            m.d.comb += self.o.word_select(n, 32).eq(value)
        return m


def operands(rng, source, result):
    """Corners first; then random bits of every magnitude, with runs that make ties and long carries."""
    bits = rng.integers(0, 1 << source.bits, OPERANDS)
    run = (1 << rng.integers(0, source.precision, OPERANDS)) - 1
    bits = np.choose(rng.integers(0, 4, OPERANDS), [bits, bits & ~run, bits | run, bits & ~run | 1])
    if not source.is_float:
        powers = [(1 << n) + step for n in range(source.bits) for step in (-1, 0, 1, (1 << n >> 24) * 3, 1 << n >> 24)]
        corners = np.array([*powers, *(-x for x in powers)])
        bits = source.from_bits(bits).astype(np.int64) >> rng.integers(0, source.bits, OPERANDS) // rng.choice(
            [1, 4], OPERANDS
        )
    elif source == F32:
        halves = [2.0**n + step for n in range(34) for step in (-1.5, -1, -0.5, 0, 0.5)]
        points = np.array([*halves, 1e-45, 3e38, np.inf, np.nan], np.float32).view(np.uint32).astype(np.int64)
        corners = np.concatenate([(points + step) | sign for step in (-1, 0, 1) for sign in (0, 1 << 31)])
        exponents = F32.bias + rng.integers(-3, result.bits + 2, OPERANDS)
        bits = np.where(rng.random(OPERANDS) < 0.8, bits & 0x807FFFFF | exponents << 23, bits)
    else:
        fractions = [0, (1 << (source.precision - 1)) - 1, *(1 << n for n in range(source.precision - 1))]
        corners = np.array(
            [top << (source.precision - 1) | x for top in range(2 << source.exponent_bits) for x in fractions]
        )
        corners = rng.permutation(corners)[: OPERANDS // 2]
    return source.from_bits(np.concatenate([corners, bits])[:OPERANDS])


def reference(value, result):
    if result.is_float:
        return struct.unpack("f", struct.pack("f", value))[0]
    return 0 if math.isnan(value) else round(min(max(value, result.values[0]), result.values[-1]))


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("converters"), np.random.default_rng(0)
    values = {case: operands(rng, *case) for case in CASES}
    for name in "ab":
        np.stack([case[0].to_bits(values[case]) for case in CASES], axis=1).astype("<u4").tofile(folder / f"{name}.bin")
    source = verilog_file("converters", CASES, AllConverters).read_bytes()
    build(source, "converters", Simulator.ICARUS).run("arith_bench", folder)
    results = np.fromfile(folder / "o.bin", "<u4").reshape(-1, len(CASES))
    return {case: (values[case], results[latency.convert(*case) :, n][:OPERANDS]) for n, case in enumerate(CASES)}


@pytest.mark.xdist_group("converters")
@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case)))
def test_converter_and_golden_model_round_and_saturate(outcomes, case):
    result, (values, found) = case[1], outcomes[case]
    with np.errstate(all="ignore"):
        wanted = np.array([reference(x, result) for x in values.astype(np.float64).tolist()], result.storage)
    assert compare("o", result, result.from_bits(found), wanted).examples == ()
    assert compare("model", result, finish(OutputStage(result), values), wanted).examples == ()
