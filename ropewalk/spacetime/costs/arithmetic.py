"""The units of `rtl.arith`. The float ones were each synthesised alone."""

from collections.abc import Sequence

from ropewalk.dtypes import BF16, F16, F32, ElementType, integer
from ropewalk.spacetime import latency
from ropewalk.spacetime.costs.cells import Cost, either, logic, on_ecp5, total
from ropewalk.spacetime.decoded import Decoded, exact_type
from ropewalk.spacetime.finishing import Step

# Yosys makes a narrower product of LUTs.
_LEAST_DSP_BITS = 9
_FLOAT_ADDERS = {F32: Cost(470, 302), F16: Cost(235, 153), BF16: Cost(215, 147)}
# By the more precise factor, and whether the product is an f32.
_FLOAT_MULTIPLIERS = {
    (BF16, True): Cost(205, 100) + on_ecp5(0, 42),
    (F16, True): Cost(185, 91),
    (F32, True): Cost(365, 166) + on_ecp5(15, 160),
    (BF16, False): Cost(137, 83),
    (F16, False): Cost(165, 79),
    (F32, False): Cost(300, 140),
}
_INTEGER_TO_FLOAT, _FLOAT_TO_INTEGER = Cost(195, 140, lut4s=298), Cost(75, 68, lut4s=125)
_NARROWING, _WIDENING = Cost(60, 90), Cost(35, 50)
_ROUNDING = Cost(120, 110)


def adder(element: ElementType) -> Cost:
    return _FLOAT_ADDERS[element] if element.is_float else logic(element.bits)


def multiplier(a: ElementType, b: ElementType, result: ElementType) -> Cost:
    a_limbs, b_limbs = (
        max(-(-((x.precision if x.is_float else x.signed_bits) - 1) // (latency.DSP_BITS - 1)), 1) for x in (a, b)
    )
    if result.is_float:
        precise, bits = max(a, b, BF16, key=lambda x: x.precision), a.precision + b.precision
        return _FLOAT_MULTIPLIERS[precise, result == F32] + Cost(dsps=a_limbs * b_limbs * (bits >= _LEAST_DSP_BITS))
    # An integer product wraps, so that of two high limbs may not be needed.
    dsps = sum((i + j) * (latency.DSP_BITS - 1) < result.bits for i in range(a_limbs) for j in range(b_limbs))
    # On ECP5 even a narrow product takes a DSP, and LUTs clear one factor when it is not live.
    cost = Cost(1, 0, dsps, lut4s=a.bits) + on_ecp5(0, 10) + (dsps > 1) * logic(result.bits, 0.5)
    is_narrow = a.bits + b.bits < _LEAST_DSP_BITS
    return either(Cost(2 * a.bits * b.bits, 2 * (a.bits + b.bits)), cost) if is_narrow else cost


def product(factors: Sequence[ElementType], result: ElementType) -> Cost:
    """Left to right, in the result's type from the first product on."""
    first, second, *others = factors
    return multiplier(first, second, result) + total(multiplier(result, x, result) for x in others)


def dot(factors: tuple[Decoded, ...], terms: int) -> Cost:
    a, b = (integer(x.significand_bits) for x in factors)
    bits, shifts = exact_type(factors, 1).bits, sum(x.most_shift for x in factors).bit_length()
    return terms * (multiplier(a, b, integer(bits)) + (shifts > 0) * logic(bits, shifts / 3)) + (terms - 1) * logic(
        bits + 1
    )


def scaler(factors: tuple[Decoded, ...], terms: int) -> Cost:
    products = latency.scale_products(factors, terms)
    bits = exact_type(factors, terms).bits + sum(b.bits for _, b in products)
    return _ROUNDING + logic(3 * bits, 2) + total(multiplier(a, b, integer(a.bits + b.bits)) for a, b in products)


def finishing(step: Step) -> Cost:
    if step.kind == "convert":
        return converter(step.source, step.result)
    if step.kind == "relu":
        return logic(step.result.bits, 0.3)
    return multiplier(F32, F32, F32) if step.kind == "scale" else adder(step.result)


def converter(source: ElementType, result: ElementType) -> Cost:
    if not latency.convert(source, result):
        return Cost()
    if not source.is_float:
        return _INTEGER_TO_FLOAT if result.is_float else Cost(source.bits * 2 / 3, result.bits)
    if not result.is_float:
        return _FLOAT_TO_INTEGER
    return _NARROWING if result.bits < source.bits else _WIDENING
