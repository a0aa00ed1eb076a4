"""Runs Python programs both ways: compiled on the sequencer's model, and by Python with 32-bit wrapping."""

import ast
import random
from dataclasses import dataclass, field

from ropewalk import assemble
from ropewalk.isa.compiler.pipeline import compile_python
from ropewalk.isa.machine import SYSTEM_CSRS, Resume, SequencerSpec
from ropewalk.isa.source import Source
from ropewalk.models.sequencer import run_program

SPEC = SequencerSpec(instructions=1 << 16)


def wrap(value):
    return (value + 2**31) % 2**32 - 2**31


@dataclass
class Host:
    """Gives ARG0 to ARG3, notes every write, and takes each command at once."""

    arguments: tuple = (0, 0, 0, 0)
    writes: list = field(default_factory=list)

    def read(self, name, cycle):
        return self.arguments[int(name[-1])]

    def set_high(self, name, value, cycle):
        """Only strobes count here."""

    def write(self, name, value, cycle, request):
        self.writes.append((name, wrap(value)))
        if name == "CMD3":
            request(Resume.COMMAND_TAKEN, cycle + 3)


def build(text, *others, spec=SPEC, extension=None):
    compiled = compile_python(Source("p.py", text), spec, last=not others)
    return assemble([compiled, *(Source("lib.s", other) for other in others)], spec=spec, extension=extension)


def on_model(program, arguments=(0, 0, 0, 0)):
    host = Host(arguments)
    run = run_program(program.words, SPEC, csrs=SYSTEM_CSRS, peripherals=host)
    assert program.cycles in (None, run.cycles)
    assert (run.unwritten, run.events & ~3) == ([], 0)
    return run, [value for _, value in host.writes]


class _Wrapping(ast.NodeTransformer):
    def generic_visit(self, node):
        node = super().generic_visit(node)
        if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Call) and ast.unparse(node)[:5] not in ("range", "write"):
            return ast.Call(ast.Name("wrap", ast.Load()), [node], [])
        return node


def in_python(text, arguments):
    results = []
    names = {
        "wrap": lambda value: wrap(value) if isinstance(value, int) else value,
        "read": lambda name: arguments[int(name[-1])],
        "write": lambda _, value: results.append(int(value)),
    }
    exec(compile(ast.fix_missing_locations(_Wrapping().visit(ast.parse(text))), "p.py", "exec"), names)
    return results


class RandomProgram:
    """No operator has two constants, so that all arithmetic wraps."""

    NUMBERS = (0, 1, -1, 2, 3, 7, 8, 31, 127, 128, -128, -129, 1000, 524288, 2**31 - 1, -(2**31), 0x12345678)

    def __init__(self, seed):
        self.draw, self.functions = random.Random(seed), []
        self.arguments = tuple(self.draw.choice([*self.NUMBERS, wrap(self.draw.getrandbits(32))]) for _ in range(4))
        self.names = [f"v{n}" for n in range(self.draw.choice([3, 5, 16]))]
        lines = []
        for index in range(self.draw.randrange(3)):
            count = self.draw.randrange(3) + 1
            body = [*self.start(count), *self.block(2, False, True), f"return {self.value(1)}, {self.value(1)}"]
            lines += [f"def f{index}({', '.join(self.names[:count])}):", *self.indent(body)]
            self.functions.append((f"f{index}", count))
        # A name that the top level assigns only once would be an exact constant.
        lines.append(f"{' = '.join(self.names)} = 0")
        lines += [*self.start(0), *self.block(3, False, False), *(f'write("RES", {name})' for name in self.names)]
        self.text = "\n".join(lines)

    def start(self, given):
        sources = [f'read("ARG{n}")' for n in range(4)] * self.draw.choice([0, 2, 9]) + list(self.NUMBERS)
        return [f"{name} = {self.draw.choice(sources)}" for name in self.names[given:]]

    def indent(self, lines):
        return [f"    {line}" for line in lines]

    def value(self, depth):
        pick = self.draw.choice
        if depth == 0:
            return pick(self.names)
        a, b, c = (self.value(self.draw.randrange(depth)) for _ in range(3))
        b = pick([b, b, f"({pick(self.NUMBERS)})"])
        compare = ["<", "<=", ">", ">=", "==", "!="]
        return pick(
            [
                *(f"({a} {op} {b})" for op in ["+", "-", "*", "&", "|", "^", pick(compare)]),
                f"({b} {pick(['-', '*', '<'])} {a})",
                f"({a} {pick(['//', '%'])} {pick([f'({c} or 3)', '8', '-7', '1', '1000'])})",
                f"({a} {pick(['<<', '>>'])} {pick([f'({c} & 63)', '5', '0', '32'])})",
                f"({pick(['-', '~', 'not '])}{a})",
                f"({a} {pick(['and', 'or'])} {c} {pick(['and', 'or'])} {self.value(0)})",
                f"({a} if {c} else {self.value(0)})",
                f"(({a} {pick(compare)} {b} {pick(compare)} {c}) + {self.value(0)})",
                pick([f"abs({a})", f"min({a}, {b})", f"max({b}, {a})"]),
            ]
        )

    def block(self, depth, looping, returning):
        return [line for _ in range(self.draw.randint(1, 3)) for line in self.statement(depth, looping, returning)]

    def statement(self, depth, looping, returning):
        pick, (x, y, z) = self.draw.choice, self.draw.sample(self.names, 3)
        kind = pick(["set", "set", "swap", "write", "call", "leave", *["if", "for", "while"] * bool(depth)])
        if kind == "swap":
            return [f"{x}, {y}, {z} = {y}, {z}, {x}"]
        if kind == "write":
            return [f'write("RES", {self.value(2)})']
        if kind == "call" and self.functions:
            name, count = pick(self.functions)
            return [f"{x}, {y} = {name}({', '.join(self.value(1) for _ in range(count))})"]
        if kind == "leave" and (exits := ["break", "continue"] * looping + [f"return {x}, {y}"] * returning):
            return [f"if {self.value(1)}:", f"    {pick(exits)}"]
        if kind not in ("if", "for", "while"):
            return [f"{x} = {self.value(3)}"]
        body = self.block(depth - 1, looping or kind != "if", returning)
        if kind == "if":
            head = [f"if {self.value(2)}:"]
        elif kind == "for":
            bounds = pick(["3", f"{y} & 3", f"{y} & 3, -2, -2", "2147483640, 2147483647, 5", "2, 2", f"{y} % 3, 4"])
            head = [f"for {x} in range({bounds}):"]
        else:
            head = [f"n{depth} = 0", f"while n{depth} < 3 and {self.value(1)}:", f"    n{depth} = n{depth} + 1"]
        otherwise = ["else:", *self.indent(self.block(depth - 1, looping, returning))] * pick([0, 1])
        return [*head, *self.indent(body), *otherwise]


def patterns(seed, gaps):
    """A program that shows a random pattern on all pins after each gap, and the edges that it asks for."""
    draw = random.Random(seed)
    cycles = [sum(gaps[: n + 1]) for n in range(len(gaps))]
    levels = [draw.getrandbits(32) for _ in gaps]
    steps = [
        f"wait({gap}), parallel({', '.join(f'on({pin})' if level >> pin & 1 else f'off({pin})' for pin in range(32))})"
        for gap, level in zip(gaps, levels, strict=True)
    ]
    return f"play(series({', '.join(steps)}))", list(zip(cycles, levels, strict=True))
