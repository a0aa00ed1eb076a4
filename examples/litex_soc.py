"""Puts an accelerator in a LiteX SoC, beside a RAM and a UART bridge through which a host reaches both.

    python examples/litex_soc.py gemm_axi -o build/soc

It writes the SoC's Verilog and its memory map, and needs no FPGA toolchain. For a board, call `add_accelerator` on
that board's SoC.
"""

import argparse
import json
from contextlib import chdir
from pathlib import Path

from litex.build.generic_platform import GenericPlatform, Pins, Subsignal
from litex.build.io import CRG
from litex.soc.integration import export
from litex.soc.integration.soc import SoCRegion
from litex.soc.integration.soc_core import SoCMini
from litex.soc.interconnect import axi, wishbone
from migen import ClockSignal, Instance, ResetSignal, Signal

import ropewalk

REGISTERS = SoCRegion(origin=0x8000_0000, size=0x1000, cached=False)
RAM_ADDRESS, RAM_BYTES = 0x4000_0000, 0x8000
PINS = [
    ("clk", 0, Pins(1)),
    ("rst", 0, Pins(1)),
    ("irq", 0, Pins(1)),
    ("serial", 0, Subsignal("tx", Pins(1)), Subsignal("rx", Pins(1))),
]


def add_accelerator(soc: SoCMini, config: str, folder: Path) -> Signal:
    """Emits the design into `folder`, joins both its ports to the SoC's bus, and returns its interrupt.

    A sequencer's `ttl` and `trigger` go to the platform's pins of those names, where it has them.
    """
    design = ropewalk.load_design(config)
    if design.config.interface != "axi":
        raise ropewalk.InputError(f"{config}: a SoC's bus needs a design with interface: axi")
    verilog, description, *_ = ropewalk.emit(design, folder)
    soc.platform.add_source(str(verilog))

    bus = design.config.bus
    memory = axi.AXIInterface(data_width=bus.width, address_width=32, id_width=bus.id_bits)
    registers = axi.AXILiteInterface(data_width=32, address_width=32)
    # LiteX would narrow the bursts first, and overflow their 8-bit length. So they become single words first.
    words = wishbone.Interface(data_width=bus.width, address_width=32, addressing="word")
    soc.submodules += axi.AXI2Wishbone(memory, words)
    soc.bus.add_master("accelerator", words)
    soc.bus.add_slave("accelerator", registers, REGISTERS)
    # Addresses that are too narrow to reach the RAM count from its start.
    high_bits = RAM_ADDRESS >> bus.address_bits << bus.address_bits

    irq = Signal()
    plain = {"clk": ClockSignal(), "rst": ResetSignal(), "irq": irq}
    plain |= {pin: soc.platform.request(pin, loose=True) for pin in design.pins}
    connections = {}
    for pin, port in json.loads(description.read_text())["ports"].items():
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


def write_soc(config: str, folder: Path, baudrate: int = 1_000_000) -> None:
    design = ropewalk.load_design(config)
    top = "soc_top" if design.name == "soc" else "soc"
    platform = GenericPlatform("", PINS + [(name, 0, Pins(pin.width)) for name, pin in design.pins.items()], name=top)
    soc = SoCMini(platform, clk_freq=50_000_000)
    soc.crg = CRG(platform.request("clk"), platform.request("rst"))
    soc.add_uartbone(baudrate=baudrate)
    soc.add_ram("main_ram", RAM_ADDRESS, RAM_BYTES)
    soc.comb += platform.request("irq").eq(add_accelerator(soc, config, folder / "ip"))
    soc.finalize()
    # LiteX writes its memories' contents into the current folder.
    with chdir(folder):
        # A block for each signal: LiteX's usual blocks wake each other for ever in Icarus.
        platform.get_verilog(soc, name=top, regular_comb=False).write("soc.v")
    (folder / "csr.csv").write_text(export.get_csr_csv(soc.csr_regions, soc.constants, soc.mem_regions))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("config", help="a config with interface: axi")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/soc"))
    arguments = parser.parse_args()
    try:
        write_soc(arguments.config, arguments.output)
    except ropewalk.InputError as error:
        parser.error(str(error))
