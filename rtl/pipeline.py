"""Registers for pipelines, and their wires. Data has no reset, so it maps to shift-register cells."""

from collections.abc import Iterable, Sequence
from types import SimpleNamespace

from amaranth import Const, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike


def named(m: Module, value: ValueLike, name: str) -> Signal:
    """A wire with a name for waveforms."""
    wire = Signal.like(value, name=name)
    m.d.comb += wire.eq(value)
    return wire


def called(value: Value, name: str) -> Value:
    """Names an expression in the Verilog. Unlike a wire, it lets constants fold and equal expressions merge."""
    value.called = name
    return value


def delay(m: Module, value: ValueLike, cycles: int, name: str, *, reset: bool = False) -> Value:
    """`value` as it was `cycles` clocks ago. Only valid bits need `reset`."""
    assert cycles >= 0, f"{name} is needed before it exists"
    for n in range(1, cycles + 1):
        stage = Signal(value.shape(), name=name if n == cycles else f"{name}_d{n}", reset_less=not reset)
        m.d.sync += stage.eq(value)
        value = stage
    return value


def held(m: Module, value: ValueLike, advance: Value, stages: int, name: str, *, reset: bool = False) -> Value:
    """`value` as it was `stages` cycles with `advance` ago."""
    with m.If(advance):
        return delay(m, value, stages, name, reset=reset)


def one_of(selector: Value, choices: Sequence[ValueLike]) -> Value:
    """The choice whose bit of a one-hot `selector` is set. Where all are the same, that costs nothing."""
    result = Value.cast(choices[0])
    for selected, choice in zip(selector[1:], choices[1:], strict=True):
        if choice is not choices[0] and not (
            isinstance(choice, int) and isinstance(choices[0], int) and choice == choices[0]
        ):
            result = Mux(selected, choice, result)
    return result


def selected(index: Value, choices: Sequence[Value]) -> Value:
    """The choice that `index` counts to, as a tree. There is one for each of its values."""
    for bit in index:
        choices = [Mux(bit, odd, even) for even, odd in zip(choices[::2], choices[1::2], strict=True)]
    return choices[0]


def gated(choices: Iterable[tuple[Value, ValueLike]]) -> Value:
    """The value whose condition holds, or 0. At most one does, so this is an AND and an OR."""
    result: Value = Const(0)
    for condition, value in choices:
        result |= Mux(condition, value, 0)
    return result


class Pipeline:
    """Cuts a datapath into stages, and counts them."""

    def __init__(self, m: Module) -> None:
        self.m = m
        self.depth = 0

    def cut(self, **values: ValueLike) -> SimpleNamespace:
        """Registers these values; the next stage finds them under the same names."""
        self.depth += 1
        return SimpleNamespace(
            **{name: delay(self.m, value, 1, f"s{self.depth}_{name}") for name, value in values.items()}
        )

    def finish(self, output: Signal, value: ValueLike, *, latency: int) -> None:
        """Registers the result, and holds the datapath to the depth that the cycle model counts on."""
        self.m.d.comb += output.eq(self.cut(result=value).result)
        assert self.depth == latency, f"{self.depth} stages, where the cycle model has {latency}"
