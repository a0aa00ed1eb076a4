"""Joins the accelerator to LiteDRAM, with what a host needs to start that memory, check it and run jobs on it."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
from litedram.init import get_sdram_phy_init_sequence
from litex.gen import LiteXModule
from litex.soc.integration.soc import SoCRegion
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.csr import CSR, CSRStorage
from migen import ResetSignal, Signal

from ropewalk.base.errors import InputError
from ropewalk.hardware.board import DESCRIPTION_ADDRESS, DESCRIPTION_BYTES, FORMAT, Description
from ropewalk.soc.checksum import Checksum
from ropewalk.soc.dram_port import DramPort

# The bits of LiteDRAM's registers for commands by hand, as its sequences name them.
_DFII = {"CONTROL": ("SEL", "CKE", "ODT", "RESET_N"), "COMMAND": ("CS", "WE", "CAS", "RAS")}
_LEVELING = ("dly_sel", "rdly_", "burstdet_")


def join_dram(soc: Any, master: Any, design: str) -> Any:
    """Returns the accelerator's reset. Its addresses count from the start of the DRAM, and wrap at the end."""
    if not hasattr(soc, "sdram") or hasattr(soc, "l2_cache"):
        raise InputError("own_port needs a SoC with LiteDRAM, and with l2_size=0, as that cache would go stale")
    soc.accelerator_port = DramPort(master, soc.sdram.crossbar)
    soc.host = HostSupport(soc, design)
    return soc.host.accelerator_reset


class HostSupport(LiteXModule):
    """The ROM that describes the SoC, a checksum of memory, and two registers.

    A write to `reset` resets the accelerator alone. The host sets `ready` once the DRAM has passed its test.
    """

    def __init__(self, soc: Any, design: str) -> None:
        self.reset, self.ready = CSR(name="reset"), CSRStorage(name="ready")
        self.checksum = Checksum(soc.sdram.crossbar.get_port("read"), _word_cycles(soc))
        self.accelerator_reset = Signal(reset=1, reset_less=True)
        self.sync += self.accelerator_reset.eq(ResetSignal() | self.reset.re)
        self.rom = wishbone.SRAM(DESCRIPTION_BYTES, read_only=True, name="description")
        soc.bus.add_slave("description", self.rom.bus, SoCRegion(DESCRIPTION_ADDRESS, DESCRIPTION_BYTES, cached=False))
        # Not as an attribute, which would make the SoC a part of this module.
        self._describe = partial(_describe, soc, design)

    def do_finalize(self) -> None:
        """Only now have the registers their addresses."""
        text = json.dumps(asdict(self._describe()), separators=(",", ":"))
        self.rom.mem.init = np.frombuffer(text.ljust(DESCRIPTION_BYTES).encode(), "<u4").tolist()


def _word_cycles(soc: Any) -> int:
    return soc.sdram.controller.settings.timing.tCCD or 1


def _describe(soc: Any, design: str) -> Description:
    csrs = {}
    for block, region in soc.csr.regions.items():
        address = region.origin
        for csr in region.obj if isinstance(region.obj, list) else ():
            csrs[f"{block}_{csr.name}"] = address
            address += 4 * -(-csr.size // region.busword)
    controller, memory = soc.sdram.controller, soc.bus.regions["main_ram"]
    phy, by_host = controller.settings.phy, soc.cpu_type is None
    needed = ("host_", *(f"ddrphy_{name}" for name in _LEVELING))
    return Description(
        format=FORMAT,
        design=design[:100],
        clock_hz=int(soc.sys_clk_freq),
        memory_address=memory.origin,
        memory_bytes=memory.size,
        word_bytes=controller.interface.data_width // 8,
        word_cycles=_word_cycles(soc),
        csrs={name: address for name, address in csrs.items() if name.startswith(needed)},
        startup=[(csrs[name], value) for name, value in _startup(controller.settings) if by_host and name in csrs],
        lanes=phy.databits // 8 if by_host and phy.read_leveling else 0,
        bitslips=phy.bitslips,
        delays=phy.delays,
    )


def _startup(settings: Any) -> Iterator[tuple[str, int]]:
    """The chip's sequence from power on, as writes of registers. Only some PHYs have a reset."""
    yield from (("sdram_dfii_control", 0), ("ddrphy_rst", 1), ("ddrphy_rst", 0))
    for _, address, bank, names, _ in get_sdram_phy_init_sequence(settings.phy, settings.timing)[0]:
        flags = [name.split("_", 2)[1:] for name in names.split("|")]
        value = sum(1 << _DFII[register].index(flag) for register, flag in flags)
        if flags[0][0] == "CONTROL":
            yield "sdram_dfii_control", value
        else:
            writes = {"address": address, "baddress": bank, "command": value, "command_issue": 1}
            yield from ((f"sdram_dfii_pi0_{name}", word) for name, word in writes.items())
    yield "sdram_dfii_control", 1 << _DFII["CONTROL"].index("SEL")
