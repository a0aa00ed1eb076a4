"""Elaborates a component into modules, with AXI's pin names on its streams."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from amaranth import Signal, Value
from amaranth.hdl import Fragment, ValueCastable
from amaranth.lib import stream, wiring

from ropewalk.flow.verilog.hierarchy import Hierarchy, Pin
from ropewalk.rtl.replicate import ModuleLibrary, shortened


def elaborate(component: wiring.Component, name: str, target: str | None = None) -> dict[str, Hierarchy]:
    """By the name of its top module: the design, and then each replicated block."""
    library, found = ModuleLibrary(name, target), {}
    library.blocks[name] = component
    while waiting := [module for module in library.blocks if module not in found]:
        block = library.blocks[waiting[0]]
        with _variable_names() as names:
            fragment = Fragment.get(block, library)
        found[waiting[0]] = Hierarchy(fragment, list(_pins(block, fragment)), names, has_reset=block is component)
    return found


@contextmanager
def _variable_names() -> Iterator[dict[int, tuple[str, Value]]]:
    """By its id, the Python variable that holds each expression. Amaranth itself names only signals."""
    names: dict[int, tuple[str, Value]] = {}

    def on_return(frame: FrameType, event: str, _: object) -> None:
        arguments = frame.f_code.co_varnames[: frame.f_code.co_argcount]
        for name, value in frame.f_locals.items() if event == "return" else ():
            if isinstance(value, Value | ValueCastable) and name not in arguments and len(name) > 1:
                plain = Value.cast(value)
                names[id(plain)] = name, plain

    def on_call(frame: FrameType, *_: object) -> Any:
        module = frame.f_globals.get("__name__", "")
        if not module.startswith("ropewalk.") and (frame.f_code.co_name != "elaborate" or "amaranth.hdl" in module):
            return None
        frame.f_trace_lines = False
        return on_return

    before = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield names
    finally:
        sys.settrace(before)


def _pins(component: wiring.Component, fragment: Fragment) -> Iterator[Pin]:
    """Each is joined to the component's own port by a statement in `fragment`."""
    for group, name, inner, width, is_input in _ports(component):
        if width:
            pin = Signal(width, name=name)
            fragment.add_statements("comb", inner.eq(pin) if is_input else pin.eq(inner.as_unsigned()))
            yield Pin(group, pin, is_input)


def _ports(component: wiring.Component) -> Iterator[tuple[str, str, Value, int, bool]]:
    for name, member in component.signature.members.items():
        port, is_input = getattr(component, name), member.flow == wiring.In
        if member.is_port:
            yield "", shortened(name), Value.cast(port), len(Value.cast(port)), is_input
            continue
        streams = [(f"{name}_t", port, is_input)]
        if not isinstance(member.signature, stream.Signature):
            channels = member.signature.members.items()
            streams = [(f"{name}_{x}", getattr(port, x), end.flow == wiring.In) for x, end in channels]
        for prefix, end, enters in streams:
            for field, _ in end.payload.shape():
                inner = Value.cast(end.payload[field])
                # Data is a whole number of bytes.
                yield name, prefix + field, inner, -(-len(inner) // 8) * 8 if field == "data" else len(inner), enters
            yield name, f"{prefix}valid", end.valid, 1, enters
            yield name, f"{prefix}ready", end.ready, 1, not enters
