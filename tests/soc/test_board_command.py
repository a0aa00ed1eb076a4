"""`ropewalk board` for real boards. Placing and routing a SoC takes minutes, so that is in `make bench`."""

from dataclasses import replace
from pathlib import Path

import pytest

import ropewalk
from ropewalk.flow.fpga.netlist import Netlist
from ropewalk.flow.fpga.routing import Hop, Timing

TINY = ["--set", "spacetime.space={j: 2}", "--set", "kernel.loops={i: 4, j: 4, k: 4}"]


def test_the_arty_gets_a_vivado_project_that_can_be_moved_and_says_it_is_unbuilt(cli):
    outcome = cli("board", "gemm_axi", *TINY, "--board", "arty", "-o", "out", "--json")
    assert (outcome.status, outcome.json["bitstream"], outcome.json["clock_mhz"]) == (0, None, 100)
    assert "unbuilt" in outcome.err and "vivado -mode batch -source soc.tcl" in Path("out/report.md").read_text()
    read = [x.split()[-1].strip("{}") for x in Path("out/soc.tcl").read_text().splitlines() if x.startswith("read_")]
    assert sorted(read) == ["ip/gemm_axi.v", "soc.v", "soc.xdc"] and all(Path("out", x).is_file() for x in read)


@pytest.mark.parametrize(
    ("luts", "eth_mhz", "message"),
    [
        (90_000, 130, "does not fit LFE5U-85F-6: it needs 90,000 LUTs, and the part has 83,640"),
        (9000, 120, "the clock eth_rx reaches 120 MHz, and misses 125 on the path here -> there"),
    ],
)
def test_an_overfull_part_or_any_missed_clock_is_status_3_and_writes_nothing(luts, eth_mhz, message, cli, monkeypatch):
    system = Timing(60, (Hop("here", "launch", 1), Hop("there", "capture", 8)), 4, Path("log"), (), "sys_clk", 50)
    clocks = [system, replace(system, clock="eth_rx", fmax_mhz=eth_mhz, wanted_mhz=125)]
    monkeypatch.setattr("ropewalk.flow.fpga.synthesis.place_and_route", lambda *_, **__: clocks)
    monkeypatch.setattr(
        "ropewalk.soc.bitstream.synthesize_verilog", lambda _, top, part: Netlist(top, part, Path(), {"LUT4": luts})
    )
    outcome = cli("board", "gemm_axi", *TINY, "--board", "ulx3s", "-o", "out")
    assert outcome.status == 3 and message in outcome.err and not Path("out").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["gemm", "--board", "ecpix5"], "set interface: axi"),
        (["gemm_axi", "--board", "zcu"], "the boards are ecpix5, ulx3s, arty, sim"),
        (["gemm_axi", "--board", "ulx3s", "--serve", 0], "--serve is for --board sim"),
    ],
)
def test_bad_input_is_refused(arguments, message, cli):
    outcome = cli("board", *arguments, "-o", "out")
    assert outcome.status == ropewalk.InputError.status and message in outcome.err
