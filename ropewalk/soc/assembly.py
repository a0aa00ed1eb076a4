"""A board's SoC, which has no CPU: DRAM, a design on a port of its own, and bridges for a host."""

from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from litedram.core.controller import ControllerSettings
from liteeth.frontend.etherbone import LiteEthEtherboneProbe
from liteeth.mac.core import LiteEthMACCore
from litex.soc.interconnect import wishbone
from litex.soc.interconnect.stream import DIR_SINK, DIR_SOURCE, BufferizeEndpoints

from ropewalk.design.base import Design
from ropewalk.soc.accelerator import add_accelerator
from ropewalk.soc.boards import BAUD_RATE, Board

BARE = {"cpu_type": None, "with_uart": False, "with_timer": False, "integrated_sram_size": 0}


def dram_options(board: Board, module: Any) -> dict[str, Any]:
    """For LiteX's `add_sdram`. A cache would hide the accelerator's writes from the host."""
    if board.refresh_ns:
        module.timing_settings.tRFC = module.ns_to_cycles(board.refresh_ns)
    return {"module": module, "l2_cache_size": 0, "controller_settings": ControllerSettings(refresh_postponing=8)}


def register_masters(soc: Any) -> None:
    """Puts a register each way between the bus and each bridge, whose pins may lie across the chip from the DRAM's."""
    for name, bridge in soc.bus.masters.items():
        soc.bus.masters[name] = bus = wishbone.Interface.like(bridge)
        soc.sync += [getattr(bus, x).eq(getattr(bridge, x)) for x in ("adr", "dat_w", "sel", "we", "cyc")]
        soc.sync += bus.stb.eq(bridge.stb & ~bus.ack & ~bridge.ack), bridge.ack.eq(bus.ack), bridge.dat_r.eq(bus.dat_r)


def board_soc(board: Board, design: Design, folder: Path) -> Any:
    def add_sdram(soc: Any, name: str, phy: Any, module: Any, **options: Any) -> None:
        base.add_sdram(soc, name, phy, **options | dram_options(board, module))

    def add_etherbone(soc: Any, **options: Any) -> None:
        # Else one chain of ready signals runs from the sending MAC through the probe to the receiving one, and is slow.
        buffered = BufferizeEndpoints({"sink": DIR_SINK, "source": DIR_SOURCE}, pipe_ready=True)
        with (
            patch("liteeth.mac.LiteEthMACCore", buffered(LiteEthMACCore)),
            patch("liteeth.frontend.etherbone.LiteEthEtherboneProbe", buffered(LiteEthEtherboneProbe)),
        ):
            # At 32 bits the stack runs on the system's clock, and not at 125 MHz. A record has up to 255 words.
            base.add_etherbone(soc, **options, data_width=32, buffer_depth=255)

    base = import_module(f"litex_boards.targets.{board.target}").BaseSoC
    tuned = type("SoC", (base,), {"add_sdram": add_sdram, "add_etherbone": add_etherbone})
    soc = tuned(sys_clk_freq=board.clock_mhz * 1e6, **BARE, **board.options)
    soc.add_uartbone(baudrate=BAUD_RATE)
    register_masters(soc)
    add_accelerator(soc, design, folder, target=board.family, own_port=True)
    return soc
