"""A design as a module of a LiteX SoC."""

from pathlib import Path
from typing import Any

from litex.soc.integration.soc import SoCRegion
from litex.soc.interconnect import axi, wishbone
from migen import ClockSignal, Instance, ResetSignal, Signal

from ropewalk.base.files import write_files
from ropewalk.design.base import Design
from ropewalk.flow.emit import describe, verilog
from ropewalk.hardware.board import REGISTERS_ADDRESS
from ropewalk.hardware.bus import REGISTER_ADDRESS_BITS
from ropewalk.soc.project import on_axi

# LiteX's usual place for RAM.
RAM_ADDRESS = 0x4000_0000


def add_accelerator(
    soc: Any, design: Design, folder: Path, *, target: str | None = None, own_port: bool = False
) -> Any:
    """Writes `NAME.v` into `folder`, puts the design's registers on the SoC's bus, and returns its interrupt.

    Its master joins that bus too or, with `own_port`, gets a port of LiteDRAM and all that `litex://` needs.
    A sequencer's `ttl` and `trigger` go to the platform's pins of those names, where it has them.
    """
    design = on_axi(design)
    bus, source = design.bus, folder / f"{design.name}.v"
    write_files({source: verilog(design, target)})
    soc.platform.add_source(str(source))
    memory = axi.AXIInterface(data_width=bus.width, address_width=32, id_width=1)
    registers = axi.AXILiteInterface(data_width=32, address_width=32)
    soc.bus.add_slave("accelerator", registers, SoCRegion(REGISTERS_ADDRESS, 1 << REGISTER_ADDRESS_BITS, cached=False))
    if own_port:
        from ropewalk.soc.dram import join_dram

        reset, high_bits = join_dram(soc, memory, design.name), 0
    else:
        # LiteX would narrow the bursts first, and overflow their 8-bit length. So they become single words first.
        words = wishbone.Interface(data_width=bus.width, address_width=32, addressing="word")
        soc.submodules += axi.AXI2Wishbone(memory, words)
        soc.bus.add_master("accelerator", words)
        # Addresses that are too narrow to reach the RAM count from its start.
        reset, high_bits = ResetSignal(), RAM_ADDRESS >> bus.address_bits << bus.address_bits

    irq = Signal()
    plain = {"clk": ClockSignal(), "rst": reset, "irq": irq}
    plain |= {pin: soc.platform.request(pin, loose=True) for pin in design.pins}
    connections = {}
    for pin, port in describe(design)["ports"].items():
        if pin in plain:
            outer = plain[pin]
        else:
            # m_axi_awaddr is memory.aw.addr.
            prefix, name = pin.rsplit("_", 1)
            split = 2 if name.startswith("a") else 1
            outer = getattr(getattr(memory if prefix == "m_axi" else registers, name[:split]), name[split:])
        inner = Signal(port["width"], name=f"accelerator_{pin}")
        if outer is not None and port["direction"] == "input":
            soc.comb += inner.eq(outer)
        elif outer is not None:
            soc.comb += outer.eq(inner | high_bits if pin.endswith("addr") else inner)
        connections[f"{port['direction'][0]}_{pin}"] = outer if pin == "clk" else inner
    # The name is escaped, as it may be a keyword.
    soc.specials += Instance(f"\\{design.name} ", name="accelerator", **connections)
    return irq
