"""Both benches on memory: they agree with each other and with the cycle model, and each of their rules can fail."""

import re
from functools import cache
from pathlib import Path

import pytest

import ropewalk
from ropewalk import Injection, MemoryTiming, Waits
from ropewalk.flow.emit import describe, verilog
from ropewalk.regress.copier import Copier, copy
from ropewalk.sim.simulate import AXI_RAM

JOBS, PLACES = zip(copy(3, 128), copy(2, 700, x=0xF03, y=0x8FF3), copy(1, 1), strict=True)


def figures(result):
    assert result.passed, result.fault
    return [(job.cycles, job.bytes_read, job.bytes_written) for job in result.jobs]


def test_both_benches_count_the_same():
    under_cocotb = ropewalk.simulate(Copier(), JOBS, simulator="icarus", places=PLACES)
    assert figures(under_cocotb) == figures(ropewalk.run(Copier(), JOBS, timing=AXI_RAM, places=PLACES))


@pytest.mark.parametrize("latency", [1, 40, 1000])
def test_the_shared_blocks_take_the_cycles_that_bus_timing_says(latency):
    result = ropewalk.run(Copier(), JOBS, timing=MemoryTiming(latency), places=PLACES)
    predicted = [(job.predicted_cycles, job.predicted_bytes_read, job.predicted_bytes_written) for job in result.jobs]
    assert figures(result) == predicted


@cache
def tampered():
    """The copier, with `tampered.v` between it and some of its pins."""
    text, extra = verilog(Copier()).decode(), Path(__file__).with_name("tampered.v").read_text()
    pins = "|".join(re.findall(r"^assign (\w+)", extra, re.M))
    body = re.search(r"^module dut \(.*?^\);(.*?)^endmodule", text, re.S | re.M)[1]
    ports = describe(Copier())["ports"]
    wires = "".join(f"\nwire [{ports[x]['width'] - 1}:0] true_{x};" for x in pins.split("|"))
    return text.replace(body, wires + re.sub(rf"(?<!\.)\b({pins})\b", r"true_\1", body) + extra).encode()


@pytest.mark.parametrize("bench", ["native", pytest.param("icarus", marks=pytest.mark.regress)])
@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        (1, None),
        (2, "lies outside every tensor"),
        (3, "crosses a 4 KiB boundary"),
        (4, "which is in no element of y"),
        (5, "wlast is 1"),
        (6, "y[0, 0]"),
        (7, "m_axi_w changed or withdrew its payload"),
        (8, "outside a job"),
        (9, "the design hangs"),
        (10, "irq stays high"),
        (11, "the design hangs"),
    ],
)
def test_a_bench_catches(bench, rows, complaint):
    """Memory waits for data before it takes an address, or the other way round, so that valids are held."""
    job, places = copy(rows, 40)
    trouble = Injection(waits=Waits.DATA_FOR_ADDRESS if rows == 7 else Waits.ADDRESS_FOR_DATA)
    options = {"verilog": tampered(), "places": [places], "injections": [trouble]}
    if bench == "native":
        result = ropewalk.run(Copier(), [job], timing=MemoryTiming(2, 0.3), **options)
    else:
        result = ropewalk.simulate(Copier(), [job], simulator=bench, stall=0.3, **options)
    if complaint:
        assert not result.passed and complaint in (result.fault or result.jobs[0].comparison.examples[0])
    else:
        assert result.passed, result.fault
