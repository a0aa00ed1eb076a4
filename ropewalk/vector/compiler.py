"""From a body's values to the unit's program.

Each reduction gets a pass over the row, and the outputs get the last. A pass works its values out from the inputs
again, so one program serves rows of every length. Between passes come the values that a row has only one of.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from ropewalk.base.errors import InputError
from ropewalk.vector import program
from ropewalk.vector.program import FUNCTIONS, NOWHERE, OPERAND_BITS, OPERATIONS, REDUCTIONS, Entry
from ropewalk.vector.values import Graph, Value

_MODIFIERS = ("negate", "abs")
_PRODUCTS = ("multiply", "gate")


@dataclass(eq=False)
class _Instruction:
    """Before it has registers. Each operand is a leaf of the graph or an earlier instruction, with its modifiers."""

    value: Value
    operands: list[tuple["Value | _Instruction", int]]
    fields: dict[str, int] = field(default_factory=dict)

    @property
    def gives_scalar(self) -> bool:
        return bool(self.fields.get("is_scalar") or self.fields.get("reduction"))


def compile_values(graph: Graph, outputs: Sequence[Value]) -> tuple[Entry, ...]:
    compiler = _Compiler(graph)
    narrow = {n: x for n, x in enumerate(outputs) if x.shape and graph.is_narrow(x)}
    # An input is read only in passes, even one that is the same all along its row.
    narrow = {n: graph("max", x) if x.varies else x for n, x in narrow.items()}
    wide = {n: x for n, x in enumerate(outputs) if n not in narrow}
    for reduction in (x for x in _in_order([*narrow.values(), *wide.values()]) if x.operation in REDUCTIONS):
        (compiler.scalars[reduction],) = compiler.run_pass(reduction.operands)
        compiler.scalars[reduction].fields["reduction"] = REDUCTIONS.index(reduction.operation)
    stored = compiler.run_pass(list(wide.values())) + compiler.section(
        list(narrow.values()), compiler.scalars, is_own=True
    )
    for n, instruction in zip([*wide, *narrow], stored, strict=True):
        instruction.fields["store"] = n + 1
    return _with_registers(compiler.instructions)


def _in_order(roots: Iterable[Value], known: Iterable[Value] = ()) -> list[Value]:
    """Each value after its operands, without going past the `known` ones."""
    seen, found = set(known), []

    def visit(value: Value) -> None:
        if value not in seen:
            seen.add(value)
            for operand in value.operands:
                visit(operand)
            found.append(value)

    for root in roots:
        visit(root)
    return found


def _plain(value: Value) -> tuple[Value, int]:
    """Without the changes of sign that an operand can make."""
    if value.operation not in _MODIFIERS:
        return value, 0
    inner, modifiers = _plain(value.operands[0])
    return inner, program.ABSOLUTE if value.operation == "abs" else modifiers ^ program.NEGATED


class _Compiler:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.instructions: list[_Instruction] = []
        self.scalars: dict[Value, _Instruction] = {}

    def run_pass(self, roots: Sequence[Value]) -> list[_Instruction]:
        """An instruction of its own for each root."""
        read = [*roots, *(x for value in _in_order(roots, self.scalars) if value.varies for x in value.operands)]
        self.section([x for x, _ in map(_plain, read) if x.operands and not x.varies], self.scalars, is_own=False)
        found = self.section(roots, dict(self.scalars), is_own=True)
        if found:
            self.instructions[-1].fields["ends_pass"] = 1
        return found

    def section(self, roots: Sequence[Value], done: dict[Value, _Instruction], *, is_own: bool) -> list[_Instruction]:
        """Adds to `done`. With `is_own`, no two roots share an instruction, and none is from an earlier section."""
        uses = Counter([*roots, *(x for value in _in_order(roots, done) for x in value.operands)])
        top: Value | None = None

        def fuses(value: Value, operations: Sequence[str]) -> bool:
            return value.operation in operations and value not in done and (value is top or uses[value] == 1)

        def instruction(root: Value) -> _Instruction:
            nonlocal top
            top = self.graph("multiply", root.operands[0], -1) if root.operation == "negate" else root
            operands, fields = self._chain(top, fuses)
            # The deepest first, so that few results wait in temporaries.
            for value in sorted((x for x, _ in map(_plain, operands) if x.operands), key=lambda x: -x.depth):
                if value not in done:
                    instruction(value)
            made = _Instruction(root, [(done.get(x, x), modifiers) for x, modifiers in map(_plain, operands)], fields)
            made.fields["is_scalar"] = done is self.scalars
            self.instructions.append(made)
            if root.operands and root.operation not in _MODIFIERS:
                done.setdefault(root, made)
            return made

        return [instruction(root) for root in roots if is_own or root not in done]

    def _chain(self, value: Value, fuses: Callable[[Value, Sequence[str]], bool]) -> tuple[list[Value], dict[str, int]]:
        """The operands and fields of the longest chain that ends in `value`."""
        one, fields = self.graph.constant(1), {}
        factors: list[Value] = []
        while len(factors) < 2 and "gate" not in fields and fuses(value, _PRODUCTS):
            inner, factor = value.operands
            if value.operation == "gate":
                fields["gate"] = 1
            elif factor.depth > inner.depth if factor.varies == inner.varies else factor.varies:
                inner, factor = factor, inner
            value, factors = inner, [factor, *factors]
        third, fourth = [*factors, one][:2] if "gate" in fields else [one, one, *factors][-2:]
        if fuses(value, FUNCTIONS):
            fields["function_code"], value = FUNCTIONS.index(value.operation), value.operands[0]
        if not fuses(value, OPERATIONS) or (value.operation == "where" and third is not one):
            return [value, self.graph.constant(-0.0), third, fourth], fields
        *condition, a, b = value.operands
        return [a, b, *(condition or [third]), fourth], fields | {"operation": OPERATIONS.index(value.operation)}


def _with_registers(instructions: Sequence[_Instruction]) -> tuple[Entry, ...]:
    last_reader = {source: x for x in instructions for source, _ in x.operands}
    free = {True: list(program.SCALARS), False: list(program.TEMPORARIES)}
    registers: dict[Value | _Instruction, int] = {}

    def take(source: Value | _Instruction, reader: _Instruction, *, is_scalar: bool) -> int:
        if not free[is_scalar]:
            raise InputError(f"{reader.value.place}: the unit has no register left for this value; split the body")
        return registers.setdefault(source, free[is_scalar].pop(0))

    def entries() -> Iterator[tuple[_Instruction, Entry]]:
        for source, reader in last_reader.items():
            if isinstance(source, Value) and source.operation == "constant":
                yield reader, Entry(source.number, take(source, reader, is_scalar=True), is_constant=1)
            elif isinstance(source, Value):
                registers[source] = (program.INPUTS if source.operation == "input" else program.INDICES)[source.number]
        for x in instructions:
            operands = sum(
                (registers[y] | modifiers) << OPERAND_BITS * n for n, (y, modifiers) in enumerate(x.operands)
            )
            earlier = dict.fromkeys(y for y, _ in x.operands if isinstance(y, _Instruction))
            for source in (y for y in earlier if last_reader[y] is x):
                free[source.gives_scalar].append(registers[source])
            target = take(x, x, is_scalar=x.gives_scalar) if x in last_reader else NOWHERE
            yield x, Entry(operands, target, wait=bool(earlier), **x.fields)

    found = list(entries())
    for x, _ in found[program.LINES * program.LINE_BYTES // program.ENTRY_BYTES :]:
        raise InputError(f"{x.value.place}: the program is too long for the unit from here on; split the body")
    return tuple(entry for _, entry in found)
