"""The plain Verilog testbench that `emit` writes."""

import re

import numpy as np
import pytest
from support import BF16, CONV_TYPES, array, preset
from systems import programmed
from tiny_designs import TINY, run_testbench

import ropewalk
from ropewalk.base import limits
from ropewalk.flow.emit import describe
from ropewalk.flow.project import testbench

HUGE = dict.fromkeys("ijk", limits.BOUND)
WIDE_PES = {"simd": {"k": 64}, "latency": {"j": 512}, "order": ["i", "j", "k"]}
ONE_PE = {"space": {"i": 1}}


def padded_int4_layer():
    return array(
        {"space": {"o": 2}},
        {"o": 3, "r": 1000, "p": 3},
        "out[2*r, o] += in[s*r + p - 1] * w[o, p]",
        CONV_TYPES | {"in": "int4"},
        bus={"width": 64, "address_bits": 40, "max_burst": 1},
        shapes={"in": [900]},
        strides={"s": [2, 1]},
        output={"type": "int4"},
    )


DESIGNS = TINY | {
    "float_sums_on_an_initial_value": lambda: array(preset(2, 2, 1), HUGE, types=BF16, accumulate=True),
    "odd_int4_lanes": lambda: array({"space": {"i": 3}}, types=dict.fromkeys("ABC", "int4")),
    "padded_int4_layer": padded_int4_layer,
    "system": programmed,
}


@pytest.mark.parametrize(
    "kind", [pytest.param(x, marks=[pytest.mark.regress] * (x in ("padded_int4_layer", "system"))) for x in DESIGNS]
)
def test_it_passes(kind, tmp_path):
    design = DESIGNS[kind]()
    ropewalk.emit(design, tmp_path)
    status, text = run_testbench(tmp_path, design.name)
    assert (status, text.split(":")[0]) == (0, f"PASS {design.name}")


def forced(signal, value, when="1"):
    return f"  always @(negedge clk) if ({when}) force {signal} = {value}; else release {signal};\n"


FAULTS = [
    ("array", forced("m_axis_C_tdata", "0"), "a result is wrong"),
    ("array", forced("m_axis_C_tdata", "64'bx"), "a result is wrong"),
    ("array", forced("m_axis_C_tvalid", "0"), "the design hangs"),
    ("array", forced("m_axis_C_tvalid", "0", "array_tb.m_axis_C_waiting"), "the output withdrew a beat"),
    ("array", forced("m_axis_C_tlast", "0"), "tlast is on the wrong beat"),
    ("array", forced("s_axis_A_tready", "1'bx"), "X or Z on s_axis_A_tready"),
    ("array", forced("m_axis_C_tvalid", "1", "array_tb.round == 2"), "the output has a beat after the last job"),
    ("array_axi", forced("m_axi_wdata", "0"), "a result is wrong"),
    ("array_axi", forced("m_axi_wstrb", "0", "array_axi_tb.round == 1"), "a result is wrong"),
    ("array_axi", forced("m_axi_awaddr", "0"), "a write is outside the output"),
    ("array_axi", forced("m_axi_araddr", "1 << 20"), "a burst is malformed, or outside the memory"),
    ("array_axi", forced("s_axil_awready", "0"), "the design hangs"),
    ("array_axi", forced("irq", "0"), "the design hangs"),
    ("array_axi", forced("s_axil_rdata", "0"), "a register is wrong"),
]


@pytest.mark.parametrize(("kind", "fault", "why"), FAULTS, ids=[f"{x[0]}: {x[2]}" for x in FAULTS])
def test_it_fails_on_broken_verilog(kind, fault, why, tmp_path):
    source = ropewalk.emit(TINY[kind](), tmp_path)[0]
    source.write_text(source.read_text().replace("endmodule", f"{fault}endmodule", 1))
    status, text = run_testbench(tmp_path, kind)
    assert (status, re.findall(r"^(?:PASS|FAIL).*(?=, at)|PASS", text, re.M)) == (1, [f"FAIL {kind}: {why}"])


@pytest.mark.parametrize("kind", ["array", "array_axi"])
def test_it_fails_without_its_expected_values(kind, tmp_path):
    ropewalk.emit(TINY[kind](), tmp_path)[-1].unlink()
    status, text = run_testbench(tmp_path, kind)
    assert status == 1
    assert "a vector file is missing" in text


@pytest.mark.parametrize(("found", "status"), [("7fc0", 0), ("ff81", 0), ("7f80", 1), ("3fc0", 1), ("xxxx", 1)])
def test_any_nan_and_nothing_else_stands_for_a_nan(found, status, tmp_path):
    source, *_, expected = ropewalk.emit(TINY["rope"](), tmp_path)
    expected.write_text("20000\n" * len(expected.read_text().split()))
    fault = forced("m_axis_y_tdata", f"32'h{found}{found}")
    source.write_text(source.read_text().replace("endmodule", f"{fault}endmodule", 1))
    assert run_testbench(tmp_path, "rope")[0] == status


def large_rope(interface):
    section = {"dtype": "f32", "head_dim": 65536, "lanes": 32, "rotary_dim": 60000, "rotary_offset": 999}
    section["shape"] = {"seq": 1, "heads": 1} if interface == "axi" else {"seq": limits.BOUND, "heads": limits.BOUND}
    config = {"name": "dut", "rope": section, "interface": interface, "bus": {"address_bits": 16}}
    return ropewalk.build_design(ropewalk.parse_config(config))


LARGE = {
    "64x64": lambda: array(preset(3, 64, 64), HUGE),
    "64x64 floats with lanes": lambda: array(preset(4, 64, 64) | WIDE_PES, HUGE, types=BF16),
    "given shapes": lambda: array(ONE_PE, shapes=dict.fromkeys("ABC", [limits.BOUND] * 2)),
    "long steps": lambda: array(ONE_PE, body="C[i, j] += A[100000*i, 100000*k] * B[k, j]"),
    "16-bit addresses": lambda: array(preset(3, 2, 2), dict.fromkeys("ijk", 4), bus={"address_bits": 16}),
    "rope": lambda: large_rope("stream"),
    "rope on memory": lambda: large_rope("axi"),
}


@pytest.mark.parametrize("kind", LARGE)
def test_its_job_is_small_whatever_the_sizes(kind):
    design = LARGE[kind]()
    files = testbench.testbench_files(design, {"name": "dut", "design": describe(design), "target": None})
    assert 0 < sum(map(len, files.values())) < 2_000_000
    assert int(re.search(r"DEADLINE = (\d+)", files["dut.tb.v"])[1]) < 100_000


def test_its_job_reaches_every_pe_of_the_largest_grid():
    assert LARGE["64x64"]().small_job(np.random.default_rng(0)).command == {"i": 65, "j": 65, "k": 5}


def test_a_design_with_no_small_job_is_emitted_without_one(tmp_path, caplog):
    design = array(ONE_PE, body="C[i, j] += A[i + 100000, k + 100000] * B[k, j]")
    names = [path.name for path in ropewalk.emit(design, tmp_path)]
    assert "dut.v" in names
    assert "dut gets no testbench" in caplog.text
    assert not any(".tb." in text for text in (*names, (tmp_path / "dut.core").read_text()))
