import re
from pathlib import Path

import pytest
from support import array, check, rope, seeded_jobs

import ropewalk
from ropewalk.flow.emit import verilog

TINY = ["gemm", "--set", "spacetime.space={i: 2, j: 2}"]
NARROW = [*TINY, "--set", "kernel.types={A: int4, B: int4, C: int8}"]


def test_a_product_takes_one_dsp_and_a_packed_pair_too(cli):
    plain, packed = (cli("synth", *TINY, "--set", f"spacetime.pack={x}", "--target", "xc7", "--json") for x in "01")
    assert (plain.status, plain.json["dsps"], packed.json["dsps"], plain.json["fmax_mhz"]) == (0, 4, 2, None)
    # Sums stay in the DSPs, unless two share one; then each of their bits takes one LUT.
    assert 100 < packed.json["luts"] - plain.json["luts"] < 4 * 32 + 20


@pytest.mark.parametrize("target", ["xc7", "ecp5"])
def test_blocks_add_up_and_each_pe_has_its_own_multiplier(cli, target):
    outcome = cli("synth", *(TINY if target == "xc7" else NARROW), "--target", target, "--json")
    blocks, kinds = outcome.json["blocks"], ("luts", "ffs", "dsps", "brams")
    totals = [outcome.json[kind] for kind in kinds]
    assert [sum(x[kind] for x in blocks.values()) for kind in kinds] == totals
    for pe in ("0_0", "0_1", "1_0", "1_1"):
        assert sum(x["dsps"] for name, x in blocks.items() if name.startswith(f"grid.pe_{pe}")) == 1
    # It counts three loops in 24 bits each.
    assert blocks["odometer"]["ffs"] > 3 * 24
    rows = [line.split() for line in outcome.err.partition("by block:")[2].splitlines()[2:-1]]
    assert [sum(int(row[n].replace(",", "")) for row in rows) for n in range(4)] == totals
    assert any(row[4].startswith("grid.pe_*") for row in rows)


def test_place_and_route_names_the_critical_path(cli):
    outcome = cli("synth", *NARROW, "--target", "ice40", "--part", "hx1k", "--pnr", "--freq", 900, "--json")
    report = outcome.json
    assert (outcome.status, report["meets_freq"], report["fits"]) == (0, False, True)
    assert "MISSES 900 MHz" in outcome.err
    path = report["critical_path"]
    assert 1000 / path[-1]["ns"] == pytest.approx(report["fmax_mhz"], 0.02)
    text = verilog(ropewalk.load_design("gemm", NARROW[2::2])).decode()
    paths = report["paths"]
    # Our own analysis of the delays finds nextpnr's critical path first.
    assert paths[0]["ns"] == pytest.approx(path[-1]["ns"], abs=0.02)
    assert [x["ns"] for x in paths] == sorted((x["ns"] for x in paths), reverse=True)
    assert len({x["block"] for x in paths}) == len(paths) > 8
    assert {x["block"] for x in paths} >= {"odometer", "grid.pe_0_1", "grid.pe_1_0"}
    rows = dict(re.findall(r"ns  (\S+): (\S+ -> \S+)", outcome.err))
    assert next(iter(rows.values())) == f"{paths[0]['start']} -> {paths[0]['end']}"
    assert any("pe_*" in block for block in rows) and not any(re.search(r"pe_\d", block) for block in rows)
    for end in (path[0]["name"], path[-1]["name"], *(x[key] for x in paths for key in ("start", "end"))):
        # A register, the instance that holds it, or the wrapper's register behind an input.
        name = end.partition("[")[0].rpartition(".")[2]
        assert end == "(wrapper)" or (name and re.search(rf"\b{name}\b", text)), end
    # The wrapper is not in the counts, and took nothing away.
    routed = Path(report["log"]).read_text().split("ICESTORM_LC:")[1].split("/")[0]
    assert int(routed) > max(report["luts"], report["ffs"])
    assert cli("synth", *NARROW, "--target", "ice40", "--part", "hx1k", "--json").json["luts"] == report["luts"]


@pytest.mark.parametrize(
    ("used", "cause"),
    [
        (1403, "does not fit iCE40HX1K: it needs 1,403 ICESTORM_LC cells, once packed, and the part has"),
        (1280, "nextpnr failed (Unable to place cell)"),
    ],
)
def test_a_design_that_overflows_only_once_packed_does_not_fit(cli, monkeypatch, tmp_path, used, cause):
    log = f"Info: \t         ICESTORM_LC: {used:7}/   1280 {used * 100 // 1280:5}%\nERROR: Unable to place cell"
    (nextpnr := tmp_path / "nextpnr").write_text(f"#!/bin/sh\necho '{log}'\nexit 1\n")
    nextpnr.chmod(0o755)
    monkeypatch.setattr("ropewalk.flow.fpga.routing.find_nextpnr", lambda _: nextpnr)
    outcome = cli("synth", *NARROW, "--target", "ice40", "--part", "hx1k", "--pnr", "--json")
    assert (outcome.status, outcome.json.get("fits")) == (3, False if used > 1280 else None)
    assert cause in outcome.err
    assert "nextpnr.log" in outcome.err


def test_a_design_that_does_not_fit_says_what_it_lacks(cli):
    outcome = cli("synth", "gemm", "--set", "spacetime.space={i: 9}", "--target", "ice40", "--part", "up5k", "--json")
    assert (outcome.status, outcome.json["fits"], outcome.json["dsps"]) == (3, False, 9)
    assert "does not fit iCE40UP5K: it needs 9 DSPs, and the part has 8" in outcome.err
    assert Path(outcome.json["log"]).is_file()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["xc7", "--pnr"], "does not route xc7"),
        (["ecp5", "--freq", "1e8"], "in MHz"),
        (["ecp5", "--freq", "nan"], "MHz"),
    ],
)
def test_bad_options_are_refused(cli, options, cause):
    outcome = cli("synth", *TINY, "--target", *options)
    assert outcome.status == 2
    assert cause in outcome.err


@pytest.mark.parametrize(
    "make", [lambda: array({"space": {"j": 2, "k": 2}}), lambda: rope(lanes=1)], ids=["array", "rope"]
)
def test_the_ice40_netlist_passes_the_bench(make):
    design = make()
    gates = ropewalk.synthesize(design, "ice40").netlist.with_cell_models()
    assert b"SB_LUT4" in gates
    check(design, seeded_jobs(design, 2), verilog=gates)
    check(design, verilog=gates, stall=0.3, reset_at=9)


@pytest.mark.parametrize("types", [("int8", "int8"), ("uint16", "int4"), ("uint16", "uint16")], ids="-".join)
def test_the_ecp5_target_gives_the_same_bits_and_cycles(types):
    design = array({"space": {"i": 2, "k": 2}}, types={"A": types[0], "B": types[1], "C": "int32"})
    text = verilog(design, "ecp5")
    assert b"MULT18X18D" in text
    assert b"MULT18X18D" not in verilog(design)
    assert verilog(design, "xc7") == verilog(design)
    check(design, verilog=text + Path(__file__).with_name("ecp5_multiplier.v").read_bytes())


def test_yosys_takes_the_ecp5_target(cli):
    report = cli("synth", *NARROW, "--target", "ecp5", "--json").json
    assert (report["dsps"], report["part"]) == (4, "LFE5U-85F-8")


def test_yosys_takes_zynq_ultrascale(cli):
    report = cli("synth", *TINY, "--target", "xcup", "--part", "xczu3eg-sbva484-1-e", "--json").json
    assert (report["dsps"], report["cells"]["DSP48E2"], report["part"], report["fits"]) == (4, 4, "XCZU3EG", True)
