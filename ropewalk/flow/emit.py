"""Writes a design's Verilog and its description."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ropewalk.base import limits
from ropewalk.base.files import check_writable, write_files
from ropewalk.config.writer import config_text
from ropewalk.design.base import Design
from ropewalk.design.memory import MemoryDesign
from ropewalk.design.system import System
from ropewalk.flow.fpga.parts import find_target
from ropewalk.flow.verilog import verilog_file
from ropewalk.hardware.bus import LITE_CHANNELS
from ropewalk.hardware.command import COMMAND_PORT, FIELD_BITS
from ropewalk.spacetime.bus_timing import OPEN_RUNS, SHARED_BURSTS

_RESOLVED = "Every choice is written out, so emitting from this file gives the same Verilog."


def verilog(design: Design, target: str | None = None) -> bytes:
    """With a `target`, it may use that family's cells."""
    target = target and find_target(target)
    master = _master(design) if isinstance(design, MemoryDesign) else None
    hardware = (design.hardware, design.build) if isinstance(design, MemoryDesign) else design.hardware
    header = design.specification().paragraphs()
    return verilog_file(design.name, hardware, design.component, target, master, header).read_bytes()


def emit(design: Design, directory: str | Path, target: str | None = None) -> list[Path]:
    """Writes a design's Verilog and the files that go with it, and returns their paths, `NAME.v` first.

    `target` is an FPGA family whose own cells the Verilog may use: `ecp5`, `ice40`, `xc7` or `xcup`. Without one, the
    Verilog is portable.
    """
    from ropewalk.flow import driver
    from ropewalk.flow.project.files import project_files

    target = None if target is None else find_target(target)
    description = describe(design) | {"computes": asdict(design.specification())}
    notes = [_RESOLVED, f"Give --target {target} again."] if target else [_RESOLVED]
    stem = Path(directory) / design.name
    check_writable(stem.with_suffix(".v"))
    files = {
        stem.with_suffix(".v"): verilog(design, target),
        stem.with_suffix(".json"): (json.dumps(description, indent=2) + "\n").encode(),
        stem.with_suffix(".resolved.yaml"): config_text(design.resolved_config(), notes).encode(),
    }
    if isinstance(design, MemoryDesign):
        files[stem.with_suffix(".h")] = driver.c_header(design).encode()
        files[stem.with_suffix(".registers.md")] = driver.manual_page(design).encode()
    project = project_files(design, description, target, lambda: verilog(design))
    files |= {stem.with_name(x): text.encode() for x, text in project.items()}
    write_files(files)
    return list(files)


def describe(design: Design) -> dict[str, Any]:
    """Ports, widths and beat order."""
    ports = {"clk": _pin(1, is_output=False), "rst": _pin(1, is_output=False)}
    interface = _memory_interface(design) if isinstance(design, MemoryDesign) else _stream_interface(design)
    plain = {name: _pin(pin.width, is_output=pin.is_output) for name, pin in design.pins.items()}
    return (
        {"format": 1, "top": design.name, **design.labels} | interface | {"ports": ports | interface["ports"] | plain}
    )


def _pin(width: int, *, is_output: bool) -> dict[str, Any]:
    return {"direction": "output" if is_output else "input", "width": width}


def _channel_pins(prefix: str, fields: Mapping[str, int], *, is_output: bool) -> dict[str, Any]:
    pins = {**fields, "valid": 1, "ready": 1}
    return {f"{prefix}{pin}": _pin(bits, is_output=is_output != (pin == "ready")) for pin, bits in pins.items()}


def _master(design: MemoryDesign) -> dict[str, int]:
    """The longest burst, and how many an interconnect must take each way for every open run to have one in flight."""
    units = max(1, len(design.units)) if isinstance(design, System) else 1
    return {"burst_beats": design.bus.burst_beats, "outstanding": min(units * OPEN_RUNS, SHARED_BURSTS)}


def _memory_interface(design: MemoryDesign) -> dict[str, Any]:
    ports = {"irq": _pin(1, is_output=True)}
    for prefix, channels, is_master in (("s_axil", LITE_CHANNELS, False), ("m_axi", design.bus.channels, True)):
        for name, channel in channels.items():
            ports |= _channel_pins(f"{prefix}_{name}", channel.fields, is_output=channel.from_master == is_master)
    offsets = design.registers.all_offsets
    return {
        "ports": ports,
        "bus": asdict(design.bus),
        "master": _master(design),
        "build": design.build,
        "registers": {x.name: {"offset": offsets[x.name], "width": x.bits} for x in design.registers.all},
    }


def _stream_interface(design: Design) -> dict[str, Any]:
    ports: dict[str, Any] = {}
    buses = [(COMMAND_PORT, FIELD_BITS * len(design.command_fields), False)]
    for prefix, width, is_output in buses + [(p.prefix, 8 * p.bytes, p.is_output) for p in design.ports]:
        ports |= _channel_pins(f"{prefix}_t", {"data": width, "last": 1}, is_output=is_output)
    return {
        "ports": ports,
        "command": {
            "fields": [
                {"name": x, "offset": FIELD_BITS * n, "width": FIELD_BITS} for n, x in enumerate(design.command_fields)
            ],
            "largest_value": limits.BOUND,
        },
        "streams": {
            port.prefix: {
                "tensor": port.tensor,
                "type": port.type.name,
                "element_bits": port.type.bits,
                "elements_per_beat": port.elements,
                "order": port.order,
                **({"scale_bits": port.type.scale_bits, "scales_per_beat": port.scales} if port.scales else {}),
            }
            for port in design.ports
        },
    }
