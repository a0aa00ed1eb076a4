"""Combinational pieces of the datapaths."""

from collections.abc import Iterable

from amaranth import Cat, Const, Mux, Value

from ropewalk.dtypes import ElementType


def typed(bits: Value, element: ElementType) -> Value:
    """An integer's bits, as a number."""
    return bits.as_signed() if element.signed else bits


def add_with_carry(a: Value, b: Value, carry: Value | int) -> Value:
    """On one carry chain. Written as `a + b + carry`, it takes a row of full adders as well."""
    return (Cat(1, a) + Cat(carry, b))[1:]


def leading_zeros(value: Value) -> Value:
    """Counts from the top bit, as a tree. The count of an all-zero value is unspecified."""
    if len(value) == 1:
        return Const(0, 0)
    levels = (len(value) - 1).bit_length()
    split = len(value) - (1 << (levels - 1))
    high, low = value[split:], value[:split]
    return Cat(Mux(high.any(), leading_zeros(high), leading_zeros(low))[: levels - 1], ~high.any())


def shift_right_sticky(value: Value, amount: Value) -> tuple[Value, Value]:
    """The shifted value, and whether a set bit fell off. Large shifts come first, to narrow the rest."""
    width, sticky = len(value), Const(0, 1)
    for level in reversed(range(len(amount))):
        lost = min(1 << level, width)
        sticky |= amount[level] & value[:lost].any()
        value = Mux(amount[level], value[lost:], value)
    return value, sticky


def shift_left(value: Value, amount: Value) -> Value:
    """Keeps the width."""
    for level in reversed(range(len(amount))):
        value = Mux(amount[level], value.shift_left(1 << level)[: len(value)], value)
    return value


def weighted_sum(terms: Iterable[tuple[Value, int]], offset: int = 0) -> Value:
    """Each value times its constant, as shifts and adds, which leave the multipliers to the PEs."""
    total: Value = Const(offset)
    for value, factor in terms:
        for shift in range(abs(factor).bit_length() + 1):
            # Signed digits: 7 is 8 - 1.
            digit = 2 - factor % 4 if factor % 2 else 0
            if digit:
                total = total + value.shift_left(shift) if digit > 0 else total - value.shift_left(shift)
            factor = (factor - digit) // 2
    return total
