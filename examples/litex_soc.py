"""Puts an accelerator in a LiteX SoC of your own: here, beside a RAM and a UART bridge for a host.

    python examples/litex_soc.py gemm_axi -o build/soc

It writes the SoC's Verilog and its memory map. For a board that Ropewalk knows, `ropewalk board` does far more.
"""

import argparse
from contextlib import chdir
from pathlib import Path

from litex.build.generic_platform import GenericPlatform, Pins, Subsignal
from litex.build.io import CRG
from litex.soc.integration import export
from litex.soc.integration.soc_core import SoCMini
from migen import Signal

import ropewalk
from ropewalk.soc import accelerator
from ropewalk.soc.accelerator import RAM_ADDRESS
from ropewalk.soc.project import top_name

RAM_BYTES = 0x8000
PINS = [(name, 0, Pins(1)) for name in ("clk", "rst", "irq")]
PINS += [("serial", 0, Subsignal("tx", Pins(1)), Subsignal("rx", Pins(1)))]


def add_accelerator(soc: SoCMini, config: str, folder: Path) -> Signal:
    """Joins both of the design's ports to the SoC's bus, and returns its interrupt."""
    design = ropewalk.load_design(config)
    irq = accelerator.add_accelerator(soc, design, folder)
    ropewalk.emit(design, folder)
    return irq


def write_soc(config: str, folder: Path, baudrate: int = 1_000_000) -> None:
    design = ropewalk.load_design(config)
    top = top_name(design)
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
