import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from sequencer_programs import sequencer
from support import array, check, preset
from tiny_designs import TINY, slang

import ropewalk
from ropewalk.base.cache import cache_root
from ropewalk.base.toolchain import find_tool
from ropewalk.flow.emit import describe, verilog
from ropewalk.flow.fpga.netlist import synthesize_verilog
from ropewalk.flow.fpga.parts import find_part
from ropewalk.flow.verilog import verilog_file
from ropewalk.rtl.memory.banks import Banks


def test_the_description_matches_the_verilog(tmp_path):
    design = array(preset(4, 3, 2), types={"A": "int4", "B": "int8", "C": "int32"})
    source, description, *_ = (path.read_text() for path in ropewalk.emit(design, tmp_path))
    top = re.search(r"module dut \(.*?\n\);", source, re.S)[0]
    declared = {
        name: {"direction": direction, "width": int(high or 0) + 1}
        for direction, high, name in re.findall(r"^  (input|output) +(?:wire|reg) +(?:\[(\d+):0\] )?(\w+)", top, re.M)
    }
    assert declared == json.loads(description)["ports"]
    assert declared["s_axis_A_tdata"]["width"] == 16
    assert list(declared)[:2] == ["clk", "rst"]


@pytest.mark.parametrize(
    "kinds", [("array", "rope"), pytest.param(("array_axi", "rope_axi"), marks=pytest.mark.regress)]
)
def test_every_file_is_the_same_from_another_folder_cache_and_hash_seed(kinds, tmp_path):
    first = [path for kind in kinds for path in ropewalk.emit(TINY[kind](), tmp_path / "first")]
    environment = os.environ | {"ROPEWALK_CACHE": str(tmp_path / "cache"), "PYTHONHASHSEED": "12345"}
    environment["PATH"] = f"{find_tool('yosys').path.parent}:{os.environ['PATH']}"
    script = "import sys, ropewalk\nfor x in sys.argv[1:]: ropewalk.emit(ropewalk.load_design(x), 'second')"
    configs = [path for path in first if path.suffix == ".yaml"]
    subprocess.run([sys.executable, "-c", script, *configs], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "cache" / "verilog").exists()
    for path in first:
        assert (tmp_path / "second" / path.name).read_bytes() == path.read_bytes(), path.name
        for folder in (tmp_path, Path(ropewalk.__file__).parent, cache_root(), sys.prefix):
            assert str(folder) not in path.read_text()


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Every kind of design in one folder; two have PEs."""
    folder = tmp_path_factory.mktemp("project")
    for design in TINY.values():
        ropewalk.emit(design(), folder)
    return folder


def test_modules_carry_their_designs_name(project):
    for kind in TINY:
        top, *blocks = re.findall(r"^module (\w+)", (project / f"{kind}.v").read_text(), re.M)
        assert top == kind
        assert all(block.startswith(f"{kind}__") for block in blocks)


def test_a_design_may_be_named_after_anothers_testbench(tmp_path):
    names = ("x", "x_pe", "x_tb")
    config = TINY["array"]().resolved_config()
    designs = [ropewalk.build_design(config.model_copy(update={"name": x})) for x in names]
    paths = [path for design in designs for path in ropewalk.emit(design, tmp_path)]
    assert len(set(paths)) == len(paths)
    icarus = find_tool("iverilog").path

    def passed(*arguments):
        subprocess.run([icarus, "-g2005", "-o", "all.vvp", *arguments], cwd=tmp_path, check=True)
        printed = subprocess.check_output([icarus.with_name("vvp"), "all.vvp"], cwd=tmp_path, text=True)
        return re.findall(r"^PASS (\w+)", printed, re.M)

    sources, benches = [f"{x}.v" for x in names], [f"{x}.tb.v" for x in names]
    assert passed("-s", "x_tb", "x.tb.v", "x.v") == ["x"]
    assert passed("-s", "x_tb$", *sources, *benches) == ["x"]
    assert passed("-s", "x_tb_tb", "-DROPEWALK_HAS_x_tb", *benches, *sources) == ["x_tb"]


def test_icarus_and_yosys_take_all_designs_together_in_silence(project):
    sources = [f"{kind}.v" for kind in TINY]
    icarus = [find_tool("iverilog").path, "-g2005", "-Wall", "-t", "null", *sources]
    yosys = [find_tool("yosys").path, "-q", "-p", f"read_verilog {' '.join(sources)}; hierarchy -check"]
    for command in (icarus, yosys):
        result = subprocess.run(command, cwd=project, capture_output=True, text=True)
        assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_slang_takes_all_designs_and_testbenches_together_in_silence(project):
    assert slang(project.glob("*.v")) == ({f"{kind}_tb" for kind in TINY}, "")


@pytest.mark.parametrize("kind", ["array_axi", "rope"])
def test_verilators_lint_takes_a_design_with_its_testbench_in_silence(project, kind):
    verilator = find_tool("verilator").path.with_name("verilator_bin")
    command = [verilator, "--lint-only", "--timing", f"{kind}.tb.v", f"{kind}.v"]
    result = subprocess.run(command, cwd=project, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("kind", "buses"), [("array", "m_axis_C:s_axis_A:s_axis_B:s_axis_cmd"), ("rope_axi", "m_axi:s_axil")]
)
def test_vivado_is_told_the_clock_of_each_bus_and_the_polarities(project, kind, buses):
    source = (project / f"{kind}.v").read_text()
    told = {port: text for text, port in re.findall(r'X_INTERFACE_PARAMETER = "(.*)" \*\)\n  .* (\w+),?\n', source)}
    assert told.pop("clk") == f"ASSOCIATED_BUSIF {buses}, ASSOCIATED_RESET rst"
    assert told.pop("rst") == "POLARITY ACTIVE_HIGH"
    master = "MAX_BURST_LENGTH 256, NUM_READ_OUTSTANDING 64, NUM_WRITE_OUTSTANDING 64, SUPPORTS_NARROW_BURST 0"
    assert told == ({"irq": "SENSITIVITY LEVEL_HIGH", "m_axi_awaddr": master} if kind == "rope_axi" else {})
    marked = re.findall(r'aximm:1.0 m_axi (\w+)".*\n  .* (\w+),?\n', source)
    ports = json.loads((project / f"{kind}.json").read_text())["ports"]
    assert sorted(marked) == sorted((x.removeprefix("m_axi_").upper(), x) for x in ports if x.startswith("m_axi_"))


@pytest.mark.parametrize(
    ("config", "keys", "beats", "outstanding"),
    [("gemm_axi", ["bus.max_burst=24"], 16, 64), ("rope_axi", ["bus.width=512"], 64, 64), ("system", [], 128, 128)],
)
def test_the_masters_limits_follow_the_bus_and_the_units(config, keys, beats, outstanding):
    assert describe(ropewalk.load_design(config, keys))["master"] == {"burst_beats": beats, "outstanding": outstanding}


def test_keep_is_on_the_registers_and_only_yosys_sees_it_on_their_block(project):
    source = (project / "array.v").read_text()
    declared = re.findall(r'\(\* keep = "true", syn_preserve = 1 \*\)\n  reg  (?:\S+ )?(\w+);', source)
    blocks = re.findall(r"`ifdef YOSYS\n  \(\* keep \*\)\n`endif\n  always (.*?)  end\n", source, re.S)
    assert sorted(declared) == sorted(re.findall(r"(\w+) <=", "".join(blocks))) != []
    assert source.count("(* keep") == len(declared) + len(blocks)


@pytest.mark.parametrize(
    ("rows", "styles"),
    [
        (8, {"ramstyle": "no_rw_check", "syn_ramstyle": "no_rw_check"}),
        (64, {"ramstyle": "no_rw_check", "syn_ramstyle": "block_ram,no_rw_check", "ram_style": "block"}),
    ],
)
def test_each_tool_finds_a_ram_style_in_its_own_spelling(rows, styles):
    path = verilog_file("banks", rows, lambda: Banks(8, banks=1, rows=rows, writes=[[0]], reads=[[0]]))
    (attributes,) = re.findall(r"((?:  \(\*.*\n)+)  reg  \S+ bank0 ", path.read_text())
    assert dict(re.findall(r'(\w+) = "(.*?)"', attributes)) == styles
    assert "no_rw_check = 1" in attributes
    # Left to itself, Yosys would put so few words in LUTs.
    assert synthesize_verilog(path.read_bytes(), "banks", find_part("ecp5")).resources.brams == ("ram_style" in styles)


def test_the_program_memory_has_the_same_spellings():
    source = verilog(sequencer()).decode()
    assert source.count("no_rw_check = 1") == source.count(' ramstyle = "no_rw_check"') > 0


def test_a_target_reaches_the_verilog_and_the_notes(cli):
    ropewalk.emit(TINY["array"](), "portable")
    assert cli("emit", "portable/array.resolved.yaml", "-o", "out", "--target", "ECP5").status == 0
    assert "MULT18X18D" in Path("out/array.v").read_text()
    assert "MULT18X18D" not in Path("portable/array.v").read_text()
    for name in ("array.ports.md", "array.tb.v", "array.resolved.yaml"):
        assert "--target ecp5" in Path("out", name).read_text()
        assert "ecp5" not in Path("portable", name).read_text()


@pytest.mark.parametrize("target", ["virtex", ""])
def test_an_unknown_target_is_refused(cli, target):
    outcome = cli("emit", "gemm", "-o", "out", "--target", target)
    assert (outcome.status, Path("out").exists()) == (2, False)
    assert "ecp5, ice40, xc7" in outcome.err


def test_running_a_design_imports_no_companion():
    script = "import sys, ropewalk.cli.main; ropewalk.run, ropewalk.simulate; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "ropewalk.flow.emit" in loaded
    assert not re.search("flow.project|jinja2", loaded)


@pytest.mark.parametrize(
    "arguments",
    [
        ("conv2d_padded", "--set", "spacetime={auto: {pes: 4}}", "--set", "kernel.types={X: half, W: bf16, Y: f32}"),
        ("gemm", "--set", "spacetime={preset: ST5, shape: [2, 1]}", "--set", "name=on"),
        ("rope", "--set", "rope.lanes=1", "--set", "rope.theta=1e22"),
    ],
    ids=lambda arguments: arguments[0],
)
def test_the_resolved_config_emits_the_same_files(cli, arguments):
    first = [Path(file) for file in cli("emit", *arguments, "-o", "first", "--json").json["files"]]
    assert not re.search("auto|preset", first[2].read_text())
    assert ropewalk.load_design(first[2]).hardware == ropewalk.load_design(arguments[0], arguments[2::2]).hardware
    assert cli("emit", first[2], "-o", "second").status == 0
    assert [Path("second", file.name).read_bytes() for file in first] == [file.read_bytes() for file in first]


def test_a_stream_design_names_the_keys_that_it_ignores(cli):
    keys = ["spacetime={space: {i: 1}, on_chip_bytes: 4096}", "kernel.loops={i: 2, j: 2, k: 2}", "bus.width=32"]
    arguments = ["gemm", *(word for key in keys for word in ("--set", key))]
    outcome = cli("emit", *arguments, "-o", ".")
    assert outcome.status == 0 and all(f"ignoring {x}: " in outcome.err for x in ("bus", "spacetime.on_chip_bytes"))
    assert cli("explain", "gemm.resolved.yaml").err == cli("explain", *arguments, "--set", "interface=axi").err == ""


@pytest.mark.parametrize("name", ["design", "issue"])
@pytest.mark.parametrize("simulator", ["icarus", "verilator"])
def test_a_name_that_verilog_already_uses(name, simulator):
    design = ropewalk.load_design("gemm", [f"name={name}", "spacetime.space={i: 1}", "kernel.loops={i: 2, j: 2, k: 2}"])
    check(design, simulator=simulator)
