"""The CRC-32 of a range of DRAM, so that a host can check what lies there without reading it back."""

from typing import Any

from liteeth.mac.crc import LiteEthMACCRC32, LiteEthMACCRCEngine
from litex.gen import LiteXModule
from litex.soc.interconnect.csr import CSRStatus, CSRStorage
from migen import If, Signal


class Checksum(LiteXModule):
    """Write the `first` word's number, and then how many `words`. When none is `left`, `crc` is as zlib's.

    It reads as fast as the controller can, so `cycles` measures that.
    """

    def __init__(self, port: Any) -> None:
        bits = port.address_width
        self.first, self.words = CSRStorage(bits, name="first"), CSRStorage(bits + 1, name="words")
        self.left, self.crc = CSRStatus(bits + 1, name="left"), CSRStatus(32, name="crc")
        self.cycles = CSRStatus(32, name="cycles")
        self.engine = engine = LiteEthMACCRCEngine(port.data_width, 32, LiteEthMACCRC32.polynom)

        unasked, left, cycles, arrived = Signal(bits + 1), self.left.status, self.cycles.status, Signal()
        self.comb += port.rdata.ready.eq(1), self.crc.status.eq(~engine.crc_prev[::-1])
        self.sync += [
            If(
                port.cmd.valid & port.cmd.ready,
                port.cmd.addr.eq(port.cmd.addr + 1),
                port.cmd.valid.eq(unasked != 1),
                unasked.eq(unasked - 1),
            ),
            arrived.eq(port.rdata.valid),
            engine.data.eq(port.rdata.data),
            If(arrived, engine.crc_prev.eq(engine.crc_next), left.eq(left - 1)),
            If(left != 0, cycles.eq(cycles + 1)),
            If(
                self.words.re,
                port.cmd.addr.eq(self.first.storage),
                port.cmd.valid.eq(self.words.storage != 0),
                unasked.eq(self.words.storage),
                left.eq(self.words.storage),
                engine.crc_prev.eq(LiteEthMACCRC32.init),
                cycles.eq(0),
            ),
        ]
