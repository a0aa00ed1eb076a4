"""The printed Verilog against Amaranth's own netlist."""

import operator
import random
import re

import pytest
from amaranth import Array, Cat, Const, Module, Mux, Shape, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from tiny_designs import TINY

from ropewalk import load_design
from ropewalk.config.loader import shipped_configs
from ropewalk.regress.equivalence import unproven_modules
from ropewalk.rtl.sequencer.data import DataMemory

BINARY = [getattr(operator, x) for x in ["add", "sub", "mul", "and_", "or_", "xor", "lt", "le", "gt", "ge", "eq", "ne"]]


class Jumble(wiring.Component):
    """Seeded statements with every operator, sign and width that Amaranth has."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.shapes = [Shape(rng.randint(1, 6), rng.random() < 0.5) for _ in range(12)]
        super().__init__({f"p{n}": (In if n < 4 else Out)(x) for n, x in enumerate(self.shapes)})

    def elaborate(self, platform):
        m, rng = Module(), self.rng
        pool = [getattr(self, f"p{n}") for n in range(4)]

        def value(depth):
            if not depth:
                return rng.choice([*pool, Const(rng.randint(-9, 9))])
            a, b = value(depth - 1), value(rng.randrange(depth))
            few, low = b.as_unsigned()[:2], rng.randrange(len(a))
            made = rng.choice(
                [
                    *[lambda: rng.choice(BINARY)(a[:6].as_signed() if len(a) > 6 else a, b[:5] if len(b) > 6 else b)]
                    * 8,
                    *(lambda: ~a, lambda: -a, lambda: abs(a), a.any, a.all, a.xor, a.as_signed, a.as_unsigned),
                    *(lambda: a << few, lambda: a >> few, lambda: a >> 2, lambda: a[low:], lambda: Cat(a, b)),
                    *(lambda: a.bit_select(few, 3), lambda: a.word_select(few, 2), lambda: Mux(value(0), a, b)),
                    *(lambda: Array([a, b, 3])[few].as_value(), lambda: few.matches("1" + "-" * (len(few) - 1), 0)),
                ]
            )()
            pool.extend([made] * (rng.random() < 0.2))
            return made

        for n in range(4, len(self.shapes)):
            port, domain = getattr(self, f"p{n}"), m.d[rng.choice(["comb", "sync"])]
            inner = Signal(self.shapes[n], init=rng.randrange(2) * (-1 if self.shapes[n].signed else 1))
            domain += inner.eq(value(3))
            with m.If(value(2).as_unsigned()):
                domain += inner[rng.randrange(len(inner)) :].eq(value(2))
            with m.Elif(value(1).as_unsigned()):
                domain += inner.bit_select(value(1).as_unsigned()[:2], 2).eq(value(1))
            m.d.comb += port.eq(inner)
            pool.append(inner)
        return m


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(x, marks=pytest.mark.regress) for x in range(12, 300))])
def test_any_statement_is_printed_right(seed):
    assert unproven_modules(Jumble(seed), "dut") == []


class Product(wiring.Component):
    a: In(3)
    b: In(3)
    o: Out(8)

    def __init__(self, factor):
        self.factor = factor
        super().__init__()

    def elaborate(self, platform):
        m = Module()
        m.d.comb += self.o.eq(self.factor(self.a, self.b) * self.b)
        return m


@pytest.mark.parametrize("factor", [lambda a, b: ~a, lambda a, b: (a + b)[:3], lambda a, b: (a - b).as_unsigned()])
def test_a_factor_is_worked_out_at_its_own_width(factor):
    assert unproven_modules(Product(factor), "dut") == []


@pytest.mark.parametrize(
    "name", ["array", "rope", *(pytest.param(f"shipped {x}", marks=pytest.mark.regress) for x in shipped_configs())]
)
def test_every_module_equals_its_netlist(name):
    design = TINY[name]() if name in TINY else load_design(name.split()[1])
    assert unproven_modules(design.component(), design.name) == []


@pytest.mark.parametrize(
    ("right", "wrong"),
    [("write_en[2]) words", "write_en[3]) words"), ("(cursor[3:2] == source[3:2])", "1'b0")],
    ids=["byte enable", "transparency"],
)
def test_a_transparent_memory_with_byte_enables_is_proved_and_a_misprint_is_not(right, wrong):
    assert unproven_modules(DataMemory(4), "dut") == []
    assert unproven_modules(DataMemory(4), "dut", lambda x: x.replace(right, wrong)) == ["dut"]


@pytest.mark.parametrize(
    ("pattern", "misprint", "module"),
    [
        (r"\$signed\((s1_a)\)", r"\1", "multiplier"),
        (r"\{16\{s2_result", "{15{s2_result", "multiplier"),
        (r"\.a\(operand_A\), \.b\(operand_B\)", ".a(operand_A), .b(operand_A)", "pe"),
        (r"s1_result = 0", "s1_result = 1", "adder"),
    ],
    ids=["sign", "width", "connection", "initial value"],
)
def test_a_misprint_is_caught_in_its_module(pattern, misprint, module):
    assert unproven_modules(TINY["array"]().component(), "dut", lambda x: re.sub(pattern, misprint, x)) == [
        f"dut__{module}"
    ]
