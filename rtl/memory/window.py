"""Memories that hold rows of elements, and move half a row that starts at any element.

Each column is a bank of its own, so a window that runs over the end of a row still takes one cycle.
"""

from collections.abc import Sequence

from amaranth import Cat, Const, Module, Mux, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ropewalk.rtl.pipeline import called, delay


def place_layout(rows: int, columns: int) -> data.StructLayout:
    return data.StructLayout({"column": range(columns), "row": range(rows)})


def rotated(elements: Sequence[Value], amount: Value, direction: int, name: str) -> list[Value]:
    """Element n of the result is element n + direction x amount, around the end."""
    count = len(elements)
    for level in reversed(range(len(amount))):
        step = direction << level
        turned = (Mux(amount[level], elements[(n + step) % count], elements[n]) for n in range(count))
        elements = [called(value, f"{name}{n}_by{abs(step)}") for n, value in enumerate(turned)]
    return list(elements)


def _bank_row(place: data.View, column: int) -> Value:
    """Columns before the window's start hold its tail, on the next row."""
    return Mux(place.column > column, place.row + 1, place.row)[: len(place.row)]


class WindowReader(wiring.Component):
    """Written a row at a time. `o` is the half row that starts at `start`, two cycles later.

    `rows` is a power of two, and a window wraps from the last row to the first.
    """

    def __init__(self, bits: int, *, rows: int, columns: int) -> None:
        self.bits, self.rows, self.columns = bits, rows, columns
        super().__init__(
            {
                "write": In(1),
                "row": In(range(rows)),
                "i": In(data.ArrayLayout(bits, columns)),
                "start": In(place_layout(rows, columns)),
                "o": Out(data.ArrayLayout(bits, columns // 2)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        elements = []
        for column in range(self.columns):
            m.submodules[f"bank{column}"] = bank = Memory(shape=self.bits, depth=self.rows, init=[])
            write, read = bank.write_port(), bank.read_port()
            m.d.comb += [write.en.eq(self.write), write.addr.eq(self.row), write.data.eq(self.i[column])]
            m.d.comb += read.addr.eq(_bank_row(self.start, column))
            elements.append(read.data)
        window = rotated(elements, delay(m, self.start.column, 1, "rotation"), 1, "window")[: self.columns // 2]
        m.d.comb += self.o.eq(delay(m, Cat(window), 1, "window"))
        return m


class WindowWriter(wiring.Component):
    """Writes half a row at `start`, a cycle later. `o` shows row `row` from the cycle after `read`."""

    def __init__(self, bits: int, *, rows: int, columns: int) -> None:
        self.bits, self.rows, self.columns = bits, rows, columns
        super().__init__(
            {
                "write": In(1),
                "start": In(place_layout(rows, columns)),
                "i": In(data.ArrayLayout(bits, columns // 2)),
                "read": In(1),
                "row": In(range(rows)),
                "o": Out(data.ArrayLayout(bits, columns)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        half = self.columns // 2
        # Each element goes to one of two banks half a row apart, so half a rotator serves both.
        turn = Mux(self.start.column >= half, self.start.column - half, self.start.column)[: (half - 1).bit_length()]
        turned = rotated(list(self.i), turn, -1, "element")
        elements = [delay(m, value, 1, f"element{n}") for n, value in enumerate(turned)]
        covered = rotated([Const(column < half) for column in range(self.columns)], self.start.column, -1, "covered")
        for column in range(self.columns):
            m.submodules[f"bank{column}"] = bank = Memory(shape=self.bits, depth=self.rows, init=[])
            write, read = bank.write_port(), bank.read_port()
            m.d.comb += [
                write.en.eq(delay(m, self.write & covered[column], 1, f"write{column}", reset=True)),
                write.addr.eq(delay(m, _bank_row(self.start, column), 1, f"row{column}")),
                write.data.eq(elements[column % half]),
                read.en.eq(self.read),
                read.addr.eq(self.row),
                self.o[column].eq(read.data),
            ]
        return m
