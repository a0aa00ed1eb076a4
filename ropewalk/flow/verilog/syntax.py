"""Expressions and statements as text."""

import re
import textwrap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

from ropewalk.flow.verilog.expressions import COMPARISONS, Assign, Expression, Net, Statement, assigned_net

WIDTH = 120
# Operators that read well in a row without brackets.
_CHAINS = {"&": "&", "|": "|", "^": "^", "+": "+-", "-": "+-"}


class Syntax:
    """`names` has every net and every expression that has a wire; `states`, a constant for each named state."""

    def __init__(self, names: Mapping[object, str], states: Mapping[tuple[Net, int], str]) -> None:
        self.names, self.states = names, states
        self.used_states: dict[str, Expression] = {}

    def value(self, x: Expression, beside: Expression | None = None) -> str:
        """A constant takes the name of a state if the net `beside` it has one."""
        if x.op == "const" and beside and (state := self.states.get((beside.value, x.value))):
            self.used_states[state] = x
            return state
        return self.names.get(x) or self.definition(x, beside)

    def definition(self, x: Expression, beside: Expression | None = None) -> str:
        op, operands = x.op, x.operands
        match op:
            case "const":
                return f"{x.width}'d{x.value}" if x.value < 1024 and x.width > 1 else _literal(x)
            case "net":
                return self.names[x.value]
            case "slice":
                bits = f"{x.value + x.width - 1}:{x.value}" if x.width > 1 else x.value
                return f"{self.value(operands[0])}[{bits}]"
            case "word":
                return f"{self.value(operands[0])}[{self.value(operands[1])}]"
            case "cat":
                return "{" + ", ".join(map(self.value, reversed(operands))) + "}"
            case "repeat":
                return f"{{{x.width}{{{self.value(operands[0])}}}}}"
            case "~" | "r&" | "r|" | "r^":
                return op[-1] + self._operand(operands[0], unary=False)
            case "mux":
                then = self._operand(operands[1], "+-&|^", beside)
                return f"{self._operand(operands[0])} ? {then} : {self._operand(operands[2], '+-&|^mux', beside)}"
        if op.startswith("s"):
            left, right = (f"$signed({self.value(x)})" for x in operands)
            return f"{left} {op[1:]} {self._operand(operands[1]) if op == 's>>>' else right}"
        if op == "*":
            # Without braces, Verilog would work out a factor such as `~a` at the product's greater width.
            return " * ".join(self.value(y) if self._is_tight(y) else f"{{{self.value(y)}}}" for y in operands)
        if op == "-" and operands[0].op == "const" and not operands[0].value:
            return f"-{self._operand(operands[1], unary=False)}"
        right = self._operand(operands[1], op if op in "&|^" else "", operands[0] if op in COMPARISONS else None)
        return f"{self._operand(operands[0], _CHAINS.get(op, ''))} {op} {right}"

    def statements(self, body: Sequence[Statement], depth: int) -> Iterator[str]:
        for statement in body:
            if isinstance(statement, Assign):
                yield from wrapped(self._assignment(statement), depth)
                continue
            # A lone assignment stays on the line of its condition.
            is_short = all(len(inner) == 1 and isinstance(inner[0], Assign) for _, inner in statement.arms)
            for n, (condition, inner) in enumerate(statement.arms):
                head = " ".join(["else"] * (n > 0) + [f"if ({self.value(x)})" for x in [condition] if x])
                if is_short and isinstance(inner[0], Assign):
                    yield from wrapped(f"{head} {self._assignment(inner[0])}", depth)
                else:
                    yield from wrapped(f"{'end ' * (n > 0)}{head} begin", depth)
                    yield from self.statements(inner, depth + 1)
            yield from wrapped("end" * (not is_short), depth)

    def _assignment(self, statement: Assign) -> str:
        target, source = statement
        is_whole = target.width == assigned_net(target).width
        return f"{self.definition(target)} <= {self.value(source, target if is_whole else None)};"

    def _operand(self, x: Expression, bare: str = "", beside: Expression | None = None, *, unary: bool = True) -> str:
        """In brackets, unless its operator is among the `bare` ones or binds more tightly than any."""
        is_bare = (unary and x.op == "~") or (x.op in bare and (len(x.op) == 1 or x.op == "mux"))
        return self.value(x, beside) if self._is_tight(x) or is_bare else f"({self.value(x, beside)})"

    def _is_tight(self, x: Expression) -> bool:
        return x in self.names or x.op in ("const", "net", "slice", "word", "cat", "repeat")


def wrapped(text: str, depth: int) -> list[str]:
    """A row of choices has a line for each. Anything else breaks between its outermost terms."""
    indent = "  " * depth
    if len(text) + len(indent) <= WIDTH:
        return [indent + text] if text else []
    nesting = list(accumulate((x in "([{") - (x in ")]}") for x in text))
    marks = [x for x in re.finditer(" [?:] ", text) if not nesting[x.start()]]
    rows = [x.start() for x, following in pairwise(marks) if x[0] + following[0] == " :  ? "]
    lines, lead, start = [], indent, 0
    for end in [*rows, len(text)]:
        while end - start > (room := WIDTH - len(lead)) and " " in text[start:end]:
            spaces = [n for n in range(start, start + room + 1) if text[n] == " "] or [text.index(" ", start)]
            cut = min(spaces, key=lambda n: (n - start < room // 4, nesting[n], _binding(text[n - 1 : n + 3]), -n))
            lines.append(lead + text[start:cut].rstrip())
            lead, start = f"{indent}    ", cut + 1
        lines.append(lead + text[start:end])
        lead, start = f"{indent}  ", end + 1
    return lines


def _binding(around: str) -> int:
    """How tightly the two sides of a space hold together. An operator starts its line."""
    return next(n for n, x in enumerate((r", |\) \w|. : ", r". [?|] ", r". [&^+-] ", "")) if re.match(x, around))


def comment(paragraphs: Iterable[str], hanging: str = "") -> list[str]:
    """No text can end it, and no line starts where a tool would look for a directive."""
    safe = (re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)", " ", re.sub(r"[^ -~\n]", "?", x)) for x in paragraphs)
    lines = (
        y for x in safe for y in textwrap.wrap(x, WIDTH - 3, subsequent_indent=hanging, break_on_hyphens=False) or [""]
    )
    return ["/*", *(f" * {line}".rstrip() for line in lines), " */"]


def declared(kind: str, width: int, name: str) -> str:
    return f"{kind} [{width - 1}:0] {name}" if width > 1 else f"{kind} {name}"


def _literal(x: Expression) -> str:
    """A long one is cut up, as a line is."""
    if x.width > 256:
        low = Expression("const", 256, (), x.value % (1 << 256))
        return f"{{{_literal(Expression('const', x.width - 256, (), x.value >> 256))}, {_literal(low)}}}"
    return f"1'b{x.value}" if x.width == 1 else f"{x.width}'h{x.value:x}"
