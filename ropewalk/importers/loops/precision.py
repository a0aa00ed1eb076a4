"""Refuses a program that rounds or wraps where the array does not: its bits would differ."""

from collections.abc import Iterable, Sequence

from ropewalk.dtypes import F32, INT32, ElementType
from ropewalk.importers.loops.program import Line, Variable
from ropewalk.importers.loops.values import Binary, Cast, Element, Total, Value, bare, show

_EXACT_IN_F32 = 1 << 24


def check_precision(value: Value, output: ElementType, line: Line) -> None:
    """`value` is a sum of products of elements. The array does every step in `output`."""
    _check(Cast(output, value), output, line)


def check_bias(bias: Element, factors: Sequence[Element], count: int, output: ElementType, line: Line) -> None:
    """The output stage adds a bias in f32 and saturates, so integers must provably stay clear of both."""
    if output.is_float:
        return
    term: Value = factors[0]
    for factor in factors[1:]:
        term = Binary("*", term, factor)
    product, start = _extremes(term), _extremes(bias)
    if product and start:
        # Each range holds 0, so the total's holds the sum's and the bias's.
        totals = (count * each + first for each, first in zip(product, start, strict=True))
        if all(abs(total) <= _EXACT_IN_F32 and total in output.values for total in totals):
            return
    raise line.refusal(
        f"the array adds a bias in f32 and saturates, so with {show(bias)} a sum in {output} could differ; "
        f"leave it out of the source, and give {bias.array.name}'s values as the output's initial value"
    )


def _check(value: Value, output: ElementType, line: Line, *, is_cast: bool = False) -> None:
    inner: Iterable[Value] = ()
    used = None
    match value:
        case Cast(element, operand):
            inner, used = [operand], None if _harmless(element, operand, output) else element
        case Binary(_, left, right):
            inner = [left, right]
            # One step in a wider float, rounded at once, gives the same bits.
            widest = max([F32, *(x.type for x in inner if isinstance(x, Cast))], key=lambda element: element.bits)
            used = widest if output.is_float and widest != output and not is_cast else None
            if not output.is_float and _is_int_product(value) and not _harmless(INT32, value, output):
                used = INT32
        case Total(_, operand):
            inner = [operand]
    for part in inner:
        _check(part, output, line, is_cast=isinstance(value, Cast))
    if used:
        raise line.refusal(
            f"{show(value)} is computed in {used}, but the array does every step in the output's type, {output}, "
            "so the bits would differ; use that type throughout"
        )


def _is_int_product(value: Value) -> bool:
    """C multiplies in 32 bits unless an operand has more, whatever the result is then cast to."""
    return isinstance(value, Binary) and value.operator == "*" and _bits(value) <= INT32.bits


def _bits(value: Value) -> int:
    match value:
        case Cast(element, _) | Element(Variable(type=element), _):
            return element.bits
        case Binary(_, left, right):
            return max(_bits(left), _bits(right))
    return 0


def _harmless(element: ElementType, operand: Value, output: ElementType) -> bool:
    if element.is_float != output.is_float:
        return False
    source = bare(operand)
    if not element.is_float:
        extremes = _extremes(operand)
        return element.bits >= output.bits or (extremes is not None and all(x in element.values for x in extremes))
    if isinstance(source, Element):
        return element == source.array.type or element.bits > source.array.type.bits
    # Widening a value that is already rounded changes nothing.
    return element == output or (isinstance(operand, Cast) and element.bits > output.bits)


def _extremes(value: Value) -> tuple[int, int] | None:
    """The least and the greatest value of an integer product; None for a sum, which a longer job makes larger."""
    match value:
        case Element(array, _) if not array.type.is_float:
            return array.type.values[0], array.type.values[-1]
        case Cast(_, operand):
            return _extremes(operand)
        case Binary("*", left, right) if (first := _extremes(left)) and (second := _extremes(right)):
            corners = [a * b for a in first for b in second]
            return min(corners), max(corners)
    return None
