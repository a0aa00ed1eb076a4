"""The functions that every program may call. Each takes the builder, then its arguments' values."""

import re
from collections.abc import Callable

from xdsl.dialects.builtin import DenseArrayBase, StringAttr, UnitAttr, i64

from ropewalk.base.errors import InputError
from ropewalk.isa.compiler import timed
from ropewalk.isa.compiler.builder import Builder, Value
from ropewalk.isa.compiler.dialect import UNALLOCATED, AssemblyOp, PlayOp, ReadOp, WriteOp, number
from ropewalk.isa.compiler.operators import check_signed
from ropewalk.isa.compiler.schedule import registers_needed
from ropewalk.isa.compiler.timed import Timed
from ropewalk.isa.machine import CSRS
from ropewalk.isa.source import quoted

_FRAME_OR_STK = re.compile(r"\$[2-9A-F][0-9A-F]\b|\b(?:CHI|CLO|AMK|MOV)\s+\S\s+(?:STK|&0?5)\b", re.IGNORECASE)
_JUMP = re.compile(r"\b(?:CLO|AMK|MOV)\s+\S\s+(?:PTR|&0?0)\s.*?#([\w.]+)", re.IGNORECASE)


def _text(value: Value, what: str) -> str:
    if not isinstance(value, str):
        raise InputError(f"{what} must be text that is known while compiling; put it in quotes")
    return value


def _csr(value: Value) -> StringAttr:
    name = _text(value, "a CSR's name")
    if name.upper() not in CSRS:
        raise InputError(f"no CSR is named {quoted(name)}; give one of {', '.join(CSRS)}")
    return StringAttr(name.upper())


def _read(builder: Builder, /, csr: Value) -> Value:
    return builder.add(ReadOp(properties={"csr": _csr(csr)}, result_types=[UNALLOCATED])).result


def _change(builder: Builder, csr: Value, value: Value, mask: Value | None, hold: Value, *, add: bool) -> None:
    flags = {"add": add, "hold": builder.constant(hold, "hold")}
    operands = [builder.register(value), None if mask is None else builder.register(mask)]
    properties = {name: UnitAttr() for name, wanted in flags.items() if wanted}
    builder.add(WriteOp(operands=operands, properties={"csr": _csr(csr), **properties}))


def _write(builder: Builder, /, csr: Value, value: Value, mask: Value | None = None, hold: Value = 0) -> None:
    _change(builder, csr, value, mask, hold, add=False)


def _add(builder: Builder, /, csr: Value, value: Value, hold: Value = 0) -> None:
    _change(builder, csr, value, None, hold, add=True)


def _load(builder: Builder, /, address: Value) -> Value:
    _write(builder, "DCA", address)
    return _read(builder, "DCD")


def _store(builder: Builder, /, address: Value, value: Value) -> None:
    _write(builder, "DCA", address)
    _write(builder, "DCD", value)


def inline_assembly(builder: Builder, source: Value, values: dict[str, Value], *, verbatim: bool) -> Value | None:
    text = re.sub(r"%.*", "", _text(source, "assembly").replace("\r\n", "\n").replace("\r", "\n"))
    if found := _FRAME_OR_STK.search(text):
        raise InputError(
            f"{quoted(found[0])} would disturb the frame, which belongs to the compiler; "
            "use $02 to $1F, and pass values as {name}"
        )
    for label in _JUMP.findall(text):
        if f"#{label}:".lower() not in text.lower():
            raise InputError(f"inline assembly cannot jump out to #{label}; declare it with def, and call it")
    for index, name in enumerate(values):
        if name == "out" or f"{{{name}}}" not in text:
            raise InputError(f"the assembly has no input {{{name}}}; drop that argument, or rename it")
        text = text.replace(f"{{{name}}}", f"{{in {index}}}")
    op = AssemblyOp(
        operands=[[builder.register(value) for value in values.values()]],
        properties={"text": StringAttr(text), "verbatim": UnitAttr() if verbatim else None},
        result_types=[[UNALLOCATED] * ("{out}" in text)],
    )
    return next(iter(builder.add(op).outputs), None)


def _block(value: Value) -> Timed:
    if not isinstance(value, Timed):
        raise InputError("a timed block is needed here; build one from wait, on, off and pulse")
    return value


def _edge(builder: Builder, pin: Value, level: bool) -> Timed:
    index, pins = builder.constant(pin, "a pin"), builder.module.spec.ttl_pins
    if not 0 <= index < pins:
        raise InputError(f"the sequencer has no pin {index}; give 0 to {pins - 1}")
    return timed.edge(index, level)


def _wait(builder: Builder, /, cycles: Value) -> Timed:
    return Timed(builder.constant(cycles, "a number of cycles"))


def _pulse(builder: Builder, /, pin: Value, cycles: Value) -> Timed:
    return timed.series(_edge(builder, pin, True), _wait(builder, cycles), _edge(builder, pin, False))


def _play(builder: Builder, /, block: Value) -> None:
    block = _block(block)
    builder.module.spend(len(block.changes))
    changes = DenseArrayBase.from_list(i64, [each for change in block.changes for each in change])
    properties = {"cycles": number(block.cycles), "changes": changes}
    builder.add(PlayOp(properties=properties, result_types=[[UNALLOCATED] * registers_needed(block)]))


def _abs(builder: Builder, value: Value, /) -> Value:
    return abs(value) if isinstance(value, int) else builder.compute("SGN", value, value)


def _extreme(builder: Builder, a: Value, b: Value, *, largest: bool) -> Value:
    if isinstance(a, int) and isinstance(b, int):
        return max(a, b) if largest else min(a, b)
    check_signed(a, b)
    second = builder.compute("LST", *((a, b) if largest else (b, a)))
    return builder.compute("XOR", a, builder.compute("AND", builder.compute("XOR", a, b), second))


INTRINSICS: dict[str, Callable[..., Value | None]] = {
    "read": _read,
    "write": _write,
    "add": _add,
    "load": _load,
    "store": _store,
    "hold": lambda builder, /: inline_assembly(builder, "NOP H", {}, verbatim=False),
    "halt": lambda builder, /: _write(builder, "EXC", 1, mask=1),
    "wait": _wait,
    "on": lambda builder, /, pin: _edge(builder, pin, True),
    "off": lambda builder, /, pin: _edge(builder, pin, False),
    "pulse": _pulse,
    "series": lambda _, /, *blocks: timed.series(*map(_block, blocks)),
    "parallel": lambda _, /, *blocks: timed.parallel(*map(_block, blocks)),
    "play": _play,
    "abs": _abs,
    "min": lambda builder, a, b, /: _extreme(builder, a, b, largest=False),
    "max": lambda builder, a, b, /: _extreme(builder, a, b, largest=True),
}
