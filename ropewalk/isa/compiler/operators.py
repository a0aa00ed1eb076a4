"""Python's operators: exact on constants, and with Python's results, wrapped to 32 bits, on anything else."""

import ast
import operator
from collections.abc import Callable

from xdsl.ir import SSAValue

from ropewalk.base.errors import InputError
from ropewalk.isa.compiler import timed
from ropewalk.isa.compiler.builder import Builder, Value
from ropewalk.isa.compiler.timed import Timed
from ropewalk.isa.instruction import signed
from ropewalk.isa.machine import WORD_BITS

_CONSTANT_BITS = 256
EXACT: dict[type[ast.AST], Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
_DIRECT = {ast.Add: "ADD", ast.Sub: "SUB", ast.Mult: "PLO", ast.BitAnd: "AND", ast.BitOr: "BOR", ast.BitXor: "XOR"}
# The instruction that finds a comparison false, and whether it takes the operands the other way round.
_FAILS: dict[type[ast.AST], tuple[str, bool]] = {
    ast.Eq: ("NEQ", False),
    ast.NotEq: ("EQU", False),
    ast.Lt: ("LSE", True),
    ast.LtE: ("LST", True),
    ast.Gt: ("LSE", False),
    ast.GtE: ("LST", False),
}


def binary(builder: Builder, op: ast.operator, a: Value, b: Value) -> Value:
    if isinstance(a, Timed) or isinstance(b, Timed):
        return _compose(builder, op, a, b)
    right = builder.fixed(b)
    if isinstance(op, ast.FloorDiv | ast.Mod) and b == 0:
        raise InputError("this divides by zero; change the divisor")
    if isinstance(op, ast.LShift | ast.RShift | ast.Pow) and isinstance(b, int) and b < 0:
        raise InputError("a shift count or an exponent is negative; give 0 or more")
    if isinstance(a, int) and isinstance(b, int):
        return _exact(op, a, b)
    if type(op) in _DIRECT:
        return builder.compute(_DIRECT[type(op)], a, b)
    if isinstance(op, ast.Pow):
        raise InputError("** works only on constants; multiply, or shift")
    if isinstance(op, ast.LShift):
        # The hardware looks at five bits of a count.
        return builder.compute("AND", builder.compute("SHL", a, b), builder.compute("CSB", b, WORD_BITS))
    check_signed(a, b)
    if isinstance(op, ast.RShift):
        return builder.compute("SAR", a, builder.compute("BOR", b, builder.compute("CSB", WORD_BITS - 1, b)))
    if right is not None and right > 0 and right.bit_count() == 1:
        floor = isinstance(op, ast.FloorDiv)
        return builder.compute("SAR", a, right.bit_length() - 1) if floor else builder.compute("AND", a, right - 1)
    return _divide(builder, op, builder.register(a), builder.register(b))


def _exact(op: ast.operator, a: int, b: int) -> int:
    if not (isinstance(op, ast.LShift | ast.Pow) and b > _CONSTANT_BITS):
        result = EXACT[type(op)](a, b)
        if result.bit_length() <= _CONSTANT_BITS:
            return result
    raise InputError(f"the constant grows past {_CONSTANT_BITS} bits; give a smaller one")


def _divide(builder: Builder, op: ast.operator, a: SSAValue, b: SSAValue) -> SSAValue:
    """The divider rounds towards zero, and Python downwards."""
    quotient, rest = builder.compute("DIV", a, b), builder.compute("MOD", a, b)
    opposite = builder.compute("LST", builder.compute("XOR", rest, b), 0)
    too_high = builder.compute("AND", opposite, builder.compute("NEQ", rest, 0))
    if isinstance(op, ast.FloorDiv):
        return builder.compute("ADD", quotient, too_high)
    return builder.compute("ADD", rest, builder.compute("AND", b, too_high))


def _compose(builder: Builder, op: ast.operator, a: Value, b: Value) -> Timed:
    if isinstance(a, Timed) and isinstance(b, Timed) and isinstance(op, ast.Add | ast.BitOr):
        result = timed.series(a, b) if isinstance(op, ast.Add) else timed.parallel(a, b)
    elif isinstance(op, ast.Mult):
        block, count = (a, b) if isinstance(a, Timed) else (b, a)
        assert isinstance(block, Timed)
        result = timed.repeat(builder.constant(count, "a number of repeats"), block)
    else:
        raise InputError("timed blocks join by + (series) and | (parallel), and repeat by *; use one of those")
    builder.module.spend(len(result.changes) // 16)
    return result


def fails(builder: Builder, op: ast.cmpop, a: Value, b: Value) -> SSAValue | bool:
    """Whether a comparison is false: at run time, -1 or 0."""
    if isinstance(a, int) and isinstance(b, int):
        return not EXACT[type(op)](a, b)
    if isinstance(a, str) and isinstance(b, str) and isinstance(op, ast.Eq | ast.NotEq):
        return (a == b) != isinstance(op, ast.Eq)
    if not isinstance(op, ast.Eq | ast.NotEq):
        check_signed(a, b)
    mnemonic, swapped = _FAILS[type(op)]
    return builder.compute(mnemonic, *((b, a) if swapped else (a, b)))


def check_signed(*values: Value) -> None:
    for value in values:
        if isinstance(value, int) and value != signed(value):
            raise InputError(f"{value} is too large for a signed operation on 32 bits; keep it below 2147483648")
