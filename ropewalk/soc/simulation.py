"""The ECPIX-5's SoC in Verilator: its memory controller, on LiteDRAM's model of the chip."""

from copy import copy
from importlib import import_module
from pathlib import Path
from typing import Any

from litedram.modules import MT41K256M16
from litedram.phy import ECP5DDRPHY, dfi
from litedram.phy.model import BankModel, SDRAMPHYModel
from litex.build.generic_platform import GenericPlatform, Pins, Subsignal
from litex.build.io import CRG
from litex.gen import LiteXModule
from litex.soc.cores.uart import Stream2Wishbone
from litex.soc.integration.soc_core import SoCCore
from litex.soc.interconnect.csr import CSR, CSRStorage
from migen import If, Memory, Signal

from ropewalk.design.base import Design
from ropewalk.soc.accelerator import add_accelerator
from ropewalk.soc.assembly import BARE, dram_options, register_masters
from ropewalk.soc.boards import SIMULATED as BOARD
from ropewalk.soc.project import BANK

_STREAMS = [
    (name, 0, *(Subsignal(x, Pins(bits)) for x, bits in (("valid", 1), ("ready", 1), ("data", 8))))
    for name in ("rx", "tx")
]


def simulated_soc(design: Design, folder: Path) -> Any:
    """The host's bridge is the board's for a UART, but takes a byte in each cycle."""
    clock_hz = BOARD.clock_mhz * 1e6
    platform = GenericPlatform("", [("clk", 0, Pins(1)), ("rst", 0, Pins(1)), *_STREAMS], name="sim")
    soc = SoCCore(platform, clock_hz, ident="LiteX SoC in Verilator", **BARE)
    soc.crg = CRG(platform.request("clk"), platform.request("rst"))
    options = dram_options(BOARD, MT41K256M16(clock_hz, "1:2"))
    pads = import_module(f"litex_boards.platforms.{BOARD.target}").Platform().request("ddram")
    soc.ddrphy = _Phy(options["module"], ECP5DDRPHY(pads, sys_clk_freq=clock_hz).settings)
    soc.add_sdram("sdram", soc.ddrphy, **options)
    soc.bridge = bridge = Stream2Wishbone(clk_freq=clock_hz)
    soc.bus.add_master("bridge", bridge.wishbone)
    register_masters(soc)
    rx, tx = platform.request("rx"), platform.request("tx")
    soc.comb += bridge.sink.valid.eq(rx.valid), bridge.sink.data.eq(rx.data), rx.ready.eq(bridge.sink.ready)
    soc.comb += tx.valid.eq(bridge.source.valid), tx.data.eq(bridge.source.data), bridge.source.ready.eq(tx.ready)
    add_accelerator(soc, design, folder, own_port=True)
    return soc


class _Phy(LiteXModule):
    """It has the real PHY's rate and latency. As on a board, a lane reads well only once a host has levelled it."""

    def __init__(self, module: Any, settings: Any) -> None:
        # The model takes the words in a phase from the type's name. This PHY has four, as that type does.
        as_modelled = copy(settings)
        as_modelled.memtype = "RPC"
        self.settings, self.chip = settings, SDRAMPHYModel(module, as_modelled)
        banks = (bank for _, bank in self.chip._submodules if isinstance(bank, BankModel))
        for n, bank in enumerate(banks):
            (memory,) = (x for x in bank._fragment.specials if isinstance(x, Memory))
            memory.name_override, memory.init = f"{BANK}{n}", [0]
        geometry, lanes = module.geom_settings, settings.databits // 8
        self.dfi = dfi.Interface(geometry.addressbits, geometry.bankbits, 1, settings.dfi_databits, settings.nphases)
        self.comb += self.dfi.connect(self.chip.dfi)

        self.dly_sel = CSRStorage(lanes, name="dly_sel")
        for name in ("rdly_dq_rst", "rdly_dq_inc", "rdly_dq_bitslip_rst", "rdly_dq_bitslip"):
            setattr(self, name, CSR(name=name))
        for lane in range(lanes):
            delay, bitslip = Signal(max=settings.delays), Signal(max=settings.bitslips)
            self.sync += If(
                self.dly_sel.storage[lane],
                If(self.rdly_dq_rst.re, delay.eq(0)).Elif(self.rdly_dq_inc.re, delay.eq(delay + 1)),
                If(self.rdly_dq_bitslip_rst.re, bitslip.eq(0)).Elif(self.rdly_dq_bitslip.re, bitslip.eq(bitslip + 1)),
            )
            spoilt = [
                x.rddata[n : n + 8].eq(0) for x in self.dfi.phases for n in range(8 * lane, len(x.rddata), 8 * lanes)
            ]
            self.comb += If((bitslip != 1 + lane) | (delay < 2 + lane) | (delay > 4 + lane), *spoilt)
