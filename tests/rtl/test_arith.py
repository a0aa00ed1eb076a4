# amaranth: UnusedElaboratable=no
"""The emitted float units, side by side in one design, against the golden rounding."""

from itertools import product

import numpy as np
import pytest
from amaranth import Cat, Module
from amaranth.lib import wiring
from amaranth.sim import Simulator as AmaranthSimulator

from ropewalk.dtypes import BF16, F16, F32, INT4, INT16, INT32, UINT8, UINT16, integer
from ropewalk.dtypes.elements import FP8_E4M3, FP8_E5M2
from ropewalk.flow.verilog import verilog_file
from ropewalk.models.rounding import round_to
from ropewalk.rtl.arith.adder import Adder
from ropewalk.rtl.arith.divider import Divider
from ropewalk.rtl.arith.multiplier import Multiplier
from ropewalk.rtl.arith.narrower import Narrower
from ropewalk.sim.scoreboard import compare
from ropewalk.sim.simulators import Simulator, build

# As many as there are pairs of fp8.
RANDOM_PAIRS = 1 << 16
FP8 = (FP8_E4M3, FP8_E5M2)
PRODUCTS = [(F16, F16, F16), (BF16, BF16, BF16), (F32, F32, F32), (F16, F16, F32), (BF16, BF16, F32)]
PRODUCTS += [(F16, BF16, F32), (F32, F16, F32), (F32, F32, F16), (BF16, F32, BF16), (F16, F16, BF16)]
PRODUCTS += [*product(FP8, FP8, (F16, BF16, F32)), (FP8_E4M3, BF16, F32), (F16, FP8_E5M2, F16)]
CASES = [("multiply", *types) for types in PRODUCTS]
CASES += [(operation, element, element, element) for operation in ("add", "divide") for element in (F16, BF16, F32)]
CASES += [("narrow", F32, F32, element) for element in (F16, BF16, *FP8)]


def unit(operation, a, b, result):
    if operation == "narrow":
        return Narrower(a, result)
    return Multiplier(a, b, result) if operation == "multiply" else {"add": Adder, "divide": Divider}[operation](a)


class AllUnits(wiring.Component):
    def __init__(self):
        bus = 32 * len(CASES)
        super().__init__({"a": wiring.In(bus), "b": wiring.In(bus), "o": wiring.Out(bus)})

    def elaborate(self, platform):
        m = Module()
        for n, case in enumerate(CASES):
            m.submodules[f"unit{n}"] = block = unit(*case)
            a, b = self.a.word_select(n, 32), self.b.word_select(n, 32)
            m.d.comb += block.i.eq(a) if case[0] == "narrow" else Cat(block.a, block.b).eq(Cat(a[: case[1].bits], b))
            m.d.comb += self.o.word_select(n, 32).eq(block.o)
        return m


def corners(element):
    fraction, top = element.precision - 1, (1 << element.exponent_bits) - 1
    exponents = [0, 1, 2, element.bias - 1, element.bias, top - 1, top]
    fractions = [0, 1, 1 << (fraction - 1), (1 << fraction) - 1]
    return [s << (element.bits - 1) | e << fraction | f for s, e, f in product((0, 1), exponents, fractions)]


def patterns(rng, element):
    """Runs of zeros and ones make ties and long carries; small exponents make subnormals."""
    fraction = element.precision - 1
    bits = rng.integers(0, 1 << element.bits, RANDOM_PAIRS)
    run = (1 << rng.integers(0, fraction + 1, RANDOM_PAIRS)) - 1
    bits = np.choose(rng.integers(0, 4, RANDOM_PAIRS), [bits, bits & ~run, bits | run, bits & ~run | 1])
    subnormal = bits & (1 << (element.bits - 1) | run)
    return np.where(rng.random(RANDOM_PAIRS) < 0.15, subnormal, bits)


def operands(rng, operation, a_type, b_type, result):
    a, b = patterns(rng, a_type), patterns(rng, b_type)
    near = rng.random(RANDOM_PAIRS) < 0.6

    def with_exponent(bits, element, exponent):
        top, shift = (1 << element.exponent_bits) - 1, element.precision - 1
        return np.where(near, bits & ~(top << shift) | np.clip(exponent, 0, top - 1) << shift, bits)

    a_exponent = (a >> (a_type.precision - 1)) & ((1 << a_type.exponent_bits) - 1)
    wobble = rng.integers(-result.precision - 3, result.precision + 3, RANDOM_PAIRS)
    edge = rng.choice([-result.bias, 0, result.bias], RANDOM_PAIRS) + wobble
    if operation == "add":
        b = with_exponent(
            np.where(rng.random(RANDOM_PAIRS) < 0.2, a ^ (b & 0x80008007), b),
            b_type,
            a_exponent + wobble // rng.choice([1, 16], RANDOM_PAIRS),
        )
    elif operation == "multiply":
        b = with_exponent(b, b_type, edge - (a_exponent - a_type.bias) + b_type.bias)
    elif operation == "divide":
        b = with_exponent(b, b_type, a_exponent - edge)
    else:
        a = with_exponent(a, a_type, edge + a_type.bias)
    if a_type in FP8 and b_type in FP8:
        a, b = np.divmod(np.arange(RANDOM_PAIRS), 256)
    directed = np.array(list(product(corners(a_type), corners(b_type))))
    return np.concatenate([directed[:, 0], a]), np.concatenate([directed[:, 1], b])


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("arith"), np.random.default_rng(0)
    pairs = [operands(rng, *case) for case in CASES]
    for side, name in enumerate("ab"):
        np.stack([pair[side] for pair in pairs], axis=1).astype("<u4").tofile(folder / f"{name}.bin")
    source = verilog_file("units", CASES, AllUnits).read_bytes()
    build(source, "units", Simulator.VERILATOR).run("arith_bench", folder)
    results = np.fromfile(folder / "o.bin", "<u4").reshape(-1, len(CASES))
    return {case: (*pairs[n], results[unit(*case).latency :, n]) for n, case in enumerate(CASES)}


@pytest.mark.xdist_group("arith")
@pytest.mark.parametrize("case", CASES, ids=lambda case: "-".join(map(str, case)))
def test_float_unit_rounds_correctly(outcomes, case):
    operation, a_type, b_type, result = case
    a_bits, b_bits, found = outcomes[case]
    with np.errstate(all="ignore"):
        a, b = a_type.from_bits(a_bits).astype(np.float64), b_type.from_bits(b_bits).astype(np.float64)
        wanted = round_to({"add": a + b, "multiply": a * b, "divide": a / b, "narrow": a}[operation], result)
    assert compare("o", result, result.from_bits(found[: len(a)]), wanted).examples == ()


@pytest.mark.parametrize(
    "types",
    [(INT32, INT32), (integer(64), integer(18, signed=False)), (INT32, UINT16), (UINT8, INT4), (UINT16, INT16)],
    ids=str,
)
def test_integer_multiplier_wraps_at_the_extremes_in_amaranths_own_simulator(types):
    multiplier = Multiplier(*types, INT32)

    async def bench(ctx):
        for a, b in product(*([t.values[0], t.values[1], 1, t.values[-1]] for t in types)):
            ctx.set(multiplier.a, a % (1 << types[0].bits))
            ctx.set(multiplier.b, b % (1 << types[1].bits))
            await ctx.tick().repeat(multiplier.latency)
            assert ctx.get(multiplier.o) == a * b % (1 << 32)

    simulator = AmaranthSimulator(multiplier)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()
