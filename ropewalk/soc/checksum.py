"""The CRC-32 of a range of DRAM, so that a host can check what lies there without reading it back."""

from typing import Any

from liteeth.mac.crc import LiteEthMACCRC32, LiteEthMACCRCEngine
from litex.gen import LiteXModule
from litex.soc.interconnect.csr import CSRStatus, CSRStorage
from migen import Cat, If, Mux, Signal


class Checksum(LiteXModule):
    """Write the `first` word's number, and then how many `words`. When none is `left`, `crc` is as zlib's.

    It reads as fast as the controller can, so `cycles` measures that. Words come `word_cycles` apart at the
    closest, and are taken in as many parts.
    """

    def __init__(self, port: Any, word_cycles: int) -> None:
        bits = port.address_width
        self.first, self.words = CSRStorage(bits, name="first"), CSRStorage(bits + 1, name="words")
        self.left, self.crc = CSRStatus(bits + 1, name="left"), CSRStatus(32, name="crc")
        self.cycles = CSRStatus(32, name="cycles")
        part = port.data_width // word_cycles
        self.engine = engine = LiteEthMACCRCEngine(part, 32, LiteEthMACCRC32.polynom)

        unasked, left, cycles = Signal(bits + 1), self.left.status, self.cycles.status
        word, parts, crc = Signal(port.data_width, reset_less=True), Signal(word_cycles), Signal(32)
        self.comb += port.rdata.ready.eq(1), self.crc.status.eq(~crc)
        # The engine is dense with wires. It has far fewer if the sum so far comes in with the data.
        self.comb += engine.data.eq(word ^ crc), engine.crc_prev.eq(crc[part:][::-1] if part < 32 else 0)
        self.sync += [
            If(
                port.cmd.valid & port.cmd.ready,
                port.cmd.addr.eq(port.cmd.addr + 1),
                port.cmd.valid.eq(unasked != 1),
                unasked.eq(unasked - 1),
            ),
            parts.eq(Cat(port.rdata.valid, parts)),
            word.eq(Mux(port.rdata.valid, port.rdata.data, word >> part) if word_cycles > 1 else port.rdata.data),
            If(parts != 0, crc.eq(engine.crc_next[::-1])),
            If(parts[-1], left.eq(left - 1)),
            If(left != 0, cycles.eq(cycles + 1)),
            If(
                self.words.re,
                port.cmd.addr.eq(self.first.storage),
                port.cmd.valid.eq(self.words.storage != 0),
                unasked.eq(self.words.storage),
                left.eq(self.words.storage),
                crc.eq(LiteEthMACCRC32.init),
                cycles.eq(0),
            ),
        ]
