"""The arithmetic of blocks: decoding, exact dot products, and the one rounding to f32."""

from collections.abc import Callable, Sequence
from functools import partial

from amaranth import Cat, Const, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ropewalk.dtypes import F32, BlockType, integer
from ropewalk.rtl.arith.bits import leading_zeros
from ropewalk.rtl.arith.ieee import Rounder, Unpacked, special
from ropewalk.rtl.arith.multiplier import Multiplier
from ropewalk.rtl.pipeline import Pipeline, delay, named, one_of
from ropewalk.rtl.replicate import replicate
from ropewalk.spacetime import latency
from ropewalk.spacetime.decoded import Decoded, decoded, element_bits, exact_type, exponent_offset, nan_bits

# Holds the exponent of any product of two scales.
_BASE = signed(11)


def decode(
    m: Module, port: BlockType, choice: Value, codes: Sequence[Value], scales: Sequence[Value], name: str
) -> tuple[list[Value], list[Value]]:
    """Elements and scales of the type that the one-hot `choice` picks, `latency.DECODE` cycles later."""

    def each(decoder: Callable[[BlockType, Decoded, Value], Value], given: Sequence[Value], role: str) -> list[Value]:
        values = (one_of(choice, [decoder(x, decoded(port), bits) for x in port.options]) for bits in given)
        return [delay(m, value, latency.DECODE, f"{name}_{role}{n}") for n, value in enumerate(values)]

    return each(_decoded_element, codes, "element"), each(_decoded_scale, scales, "scale")


def dequantised(
    m: Module,
    platform: object,
    port: BlockType,
    choice: Value,
    codes: Sequence[Value],
    scales: Sequence[Value],
    name: str,
) -> Value:
    """Each element in f32, `latency.dequantise` cycles later. The scales serve equal shares of them."""
    factor, (elements, scales) = decoded(port), decode(m, port, choice, codes, scales, name)
    names, sign = [f"dequantise_{name}_{n}" for n in range(len(codes))], data.StructLayout(factor.scale_fields)["sign"]
    scalers = replicate(m, platform, "scaler", partial(Scaler, (factor,), 1), names)
    for n, (scaler, code, element) in enumerate(zip(scalers, codes, elements, strict=True)):
        # An integer has no -0, so the scale takes that sign.
        minus_zero = one_of(choice, [(code[: x.bits] == 1 << x.bits - 1) & x.element.is_float for x in port.options])
        flip = delay(m, minus_zero, latency.DECODE, f"{name}_minus_zero{n}")
        m.d.comb += [
            scaler.i.eq(_whole_value(m, factor, element, f"{name}_value{n}")),
            scaler.scale0.eq(scales[n * len(scales) // len(codes)] ^ flip.shift_left(sign.offset)),
            Cat(scaler.live, scaler.closes).eq(-1),
        ]
    return Cat(scaler.o for scaler in scalers)


def _decoded_element(block: BlockType, result: Decoded, bits: Value) -> Value:
    element, bits = block.element, bits[: block.bits]
    if not element.is_float:
        # An offset is half the range, so taking it away flips the top bit.
        return _struct(result.fields, significand=(bits ^ block.offset)[: block.bits].as_signed())
    value, (width, later) = Unpacked(bits, element), element_bits(block)
    shift = (value.exponent - 1)[: element.exponent_bits]
    magnitude = value.significand if later else (value.significand << shift)[: width - 1]
    significand = Mux(value.sign, -magnitude, magnitude)
    return _struct(result.fields, significand=significand, nan=value.nan, **({"shift": shift} if later else {}))


def _decoded_scale(block: BlockType, result: Decoded, bits: Value) -> Value:
    scale, bits, offset = block.scale, bits[: block.scale_bits], exponent_offset(block) - result.least_exponent
    if not scale.precision:
        return _struct(result.scale_fields, significand=Const(1), exponent=bits + offset, nan=bits.all())
    x = Unpacked(bits, scale)
    fields = {"significand": x.significand, "sign": x.sign, "infinite": x.not_finite, "nan": x.nan}
    return _struct(result.scale_fields, exponent=x.exponent + offset, **fields)


def _struct(widths: dict[str, int], **fields: Value) -> Value:
    """Each field is cut or extended to its width, and one that is left out is 0."""
    values = ((fields.get(name, Const(0)), width) for name, width in widths.items())
    return Cat(Cat(x, (x[-1] if x.shape().signed else Const(0)).replicate(max(n - len(x), 0)))[:n] for x, n in values)


def _whole_value(m: Module, factor: Decoded, bits: Value, name: str) -> Value:
    """One element, as the exact sum of a single term."""
    x = data.View(data.StructLayout(factor.fields), bits)
    value = named(m, x.significand.as_signed() << x.shift, name)[: factor.value_bits]
    return Cat(x.nan, Const(0, nan_bits((factor,)) - len(x.nan)), value)


class DotProduct(wiring.Component):
    """The exact sum of `terms` products of decoded elements, where `live`: one a cycle, `latency` cycles later."""

    def __init__(self, factors: tuple[Decoded, ...], terms: int) -> None:
        self.factors, self.terms, self.latency = factors, terms, latency.dot(factors, terms)
        a, b = (In(terms * x.bits) for x in factors)
        super().__init__({"a": a, "b": b, "live": In(terms), "o": Out(exact_type(factors).bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sums = [self._product(m, n) for n in range(self.terms)]
        for level in range((self.terms - 1).bit_length()):
            sums = [delay(m, sums[n] + sums[n + 1], 1, f"tree{level}_{n // 2}") for n in range(0, len(sums), 2)]
        m.d.comb += self.o.eq(sums[0])
        return m

    def _product(self, m: Module, n: int) -> Value:
        ports = zip(self.factors, (self.a, self.b), strict=True)
        a, b = (data.View(data.StructLayout(x.fields), port.word_select(n, x.bits)) for x, port in ports)
        a_bits, b_bits = len(a.significand), len(b.significand)
        unit = m.submodules[f"multiplier{n}"] = Multiplier(integer(a_bits), integer(b_bits), integer(a_bits + b_bits))
        m.d.comb += [unit.a.eq(a.significand), unit.b.eq(b.significand), unit.live.eq(self.live[n])]
        product, cycles = unit.o.as_signed(), unit.latency
        if any(x.most_shift for x in self.factors):
            shifted = product << delay(m, a.shift + b.shift, cycles, f"shift{n}")[: self._shift_bits]
            product = delay(m, shifted[: sum(x.value_bits for x in self.factors)].as_signed(), 1, f"product{n}")
            cycles += 1
        if not (spare := nan_bits(self.factors)):
            return product
        nan = delay(m, self.live[n] & Cat(a.nan, b.nan).any(), cycles, f"nan{n}")
        return Cat(nan, Const(0, spare - 1), product).as_signed()

    @property
    def _shift_bits(self) -> int:
        return sum(x.most_shift for x in self.factors).bit_length()


class Scaler(wiring.Component):
    """`o` is the exact sum `i` times the scales, rounded once to f32: one a cycle, `latency` cycles later.

    Unless both `live` and `closes` are set, it is -0, which changes no sum.
    """

    def __init__(self, factors: tuple[Decoded, ...], terms: int) -> None:
        self.factors, self.terms, self.latency = factors, terms, latency.scale(factors, terms)
        scales = {f"scale{n}": In(x.scale_bits) for n, x in enumerate(factors)}
        controls = {"live": In(1, init=1), "closes": In(1, init=1)}
        super().__init__({"i": In(exact_type(factors, terms).bits), **scales, **controls, "o": Out(F32.bits)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        pipeline, live = Pipeline(m), self.live & self.closes
        scales = [
            data.View(data.StructLayout(x.scale_fields), getattr(self, f"scale{n}")) for n, x in enumerate(self.factors)
        ]
        significands = [x.significand for x in scales if len(x.significand)]
        nans, value = self.i[: nan_bits(self.factors)], self.i[nan_bits(self.factors) :]

        zero = named(m, Cat(~x.any() for x in (value, *significands)).any(), "zero")
        infinite = named(m, Cat(x.infinite for x in scales).any(), "infinite")
        flags = special(
            m,
            sign=Cat(value[-1], *(x.sign for x in scales)).xor() | ~live,
            nan=live & (Cat(nans, *(x.nan for x in scales)).any() | (zero & infinite)),
            infinite=live & infinite,
            zero=zero | ~live,
        )
        bits = len(value) + sum(map(len, significands))
        least_base = bits - 2 + F32.bias + sum(x.least_exponent for x in self.factors)
        base = Signal(_BASE)
        m.d.comb += base.eq(sum((x.exponent for x in scales), Const(least_base)))
        product = pipeline.cut(
            magnitude=((value ^ value[-1].replicate(len(value))) + value[-1])[: len(value)]
        ).magnitude

        for n, (a, b) in enumerate(latency.scale_products(self.factors, self.terms)):
            unit = m.submodules[f"multiplier{n}"] = Multiplier(a, b, integer(a.bits + b.bits, signed=False))
            m.d.comb += [unit.a.eq(product), unit.b.eq(delay(m, significands[n], pipeline.depth, f"significand{n}"))]
            product, pipeline.depth = unit.o, pipeline.depth + unit.latency

        rounder = Rounder(F32, (bits - 1).bit_length(), least_base)
        waited = {
            name: delay(m, x, pipeline.depth, f"{name}_waited") for name, x in {"flags": flags, "base": base}.items()
        }
        s = pipeline.cut(product=product, zeros=leading_zeros(product), **waited)
        s = pipeline.cut(product=s.product, **rounder.plan(m, s.flags, s.base, s.zeros))
        s = pipeline.cut(flags=s.flags, **rounder.shift(s.product, s.amount, s.base))
        pipeline.finish(self.o, rounder.round(**vars(s)), latency=self.latency)
        return m
