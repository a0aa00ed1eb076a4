"""A memory that moves several elements a cycle, at fixed distances from any address."""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ropewalk.rtl.memory.attributes import ram_attributes
from ropewalk.rtl.memory.window import rotated
from ropewalk.rtl.pipeline import delay, held, one_of
from ropewalk.spacetime.tiles.tiling import BLOCK_RAM_ROWS

# For each variant, how far each element lies from the address.
Offsets = Sequence[Sequence[int]]

WRITE_STAGES = 1
READ_STAGES = 3


class Banks(wiring.Component):
    """Address a lies in bank a mod `banks`, so the offsets of a port must differ mod `banks`, or be equal.

    `variant` is one-hot. A write lands `WRITE_STAGES` cycles later. A read moves one of its `READ_STAGES` on each
    cycle with `advance`, and leaves the RAM in the second. A word must not be read as it is written.
    """

    def __init__(self, bits: int, *, banks: int, rows: int, writes: Offsets, reads: Offsets) -> None:
        self.bits, self.banks, self.rows, self.writes, self.reads = bits, banks, rows, writes, reads
        address = In(range(banks * rows))
        super().__init__(
            {
                "variant": In(len(writes)),
                "write_address": address,
                "write": In(len(writes[0])),
                "i": In(data.ArrayLayout(bits, len(writes[0]))),
                "read_address": address,
                "advance": In(1),
                "o": Out(data.ArrayLayout(bits, len(reads[0]))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        bank_bits = exact_log2(self.banks)
        turn = self.write_address[:bank_bits]
        # A bank that is not written takes a copy of another's word, which lets synthesis share their multiplexers.
        spare = [self.i[n % len(self.i)] for n in range(self.banks)]
        words = rotated(self._by_bank(self.writes, list(self.i), spare), turn, -1, "word")
        enables = rotated(self._by_bank(self.writes, list(self.write), [Const(0)] * self.banks), turn, -1, "write")
        write_rows = self._rows(self.writes, self.write_address, "write")
        read_rows = self._rows(self.reads, self.read_address, "read")

        attrs = ram_attributes(is_block_ram=self.rows >= BLOCK_RAM_ROWS)
        found = []
        for n in range(self.banks):
            m.submodules[f"bank{n}"] = bank = Memory(shape=self.bits, depth=self.rows, init=[], attrs=attrs)
            write, read = bank.write_port(), bank.read_port()
            m.d.comb += [
                write.en.eq(delay(m, enables[n], WRITE_STAGES, f"write{n}")),
                write.addr.eq(delay(m, write_rows[n], WRITE_STAGES, f"write_row{n}")),
                write.data.eq(delay(m, words[n], WRITE_STAGES, f"word{n}")),
                read.en.eq(self.advance),
                read.addr.eq(held(m, read_rows[n], self.advance, 1, f"read_row{n}")),
            ]
            found.append(read.data)

        found = rotated(found, held(m, self.read_address[:bank_bits], self.advance, 2, "turn"), 1, "element")
        elements = (one_of(self.variant, [found[x % self.banks] for x in xs]) for xs in zip(*self.reads, strict=True))
        m.d.comb += self.o.eq(held(m, Cat(elements), self.advance, 1, "elements"))
        return m

    def _by_bank(self, offsets: Offsets, values: Sequence[Value], spare: Sequence[Value]) -> list[Value]:
        """Each element's value in the place of its bank, were the address 0."""
        placed = [{x % self.banks: value for x, value in zip(xs, values, strict=True)} for xs in offsets]
        return [one_of(self.variant, [at.get(n, spare[n]) for at in placed]) for n in range(self.banks)]

    def _rows(self, offsets: Offsets, address: Signal, port: str) -> list[Value]:
        bank_bits = exact_log2(self.banks)
        turn, row = address[:bank_bits], address[bank_bits:]
        placed = [{x % self.banks: x // self.banks % (1 << len(row)) for x in xs} for xs in offsets]
        further = [one_of(self.variant, [at.get(n, 0) for at in placed]) for n in range(self.banks)]
        if any(any(at.values()) for at in placed):
            further = rotated(further, turn, -1, f"{port}_further")
        return [(row + further[n] + (turn > n))[: len(row)] for n in range(self.banks)]
