"""The FuseSoC core, the constraints, the Platform Designer component and the data sheet."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml
from sequencer_programs import sequencer
from support import array, preset
from tiny_designs import TINY

import ropewalk
from ropewalk.base.toolchain import find_tool


def fusesoc(folder, *arguments):
    environment = os.environ | {f"XDG_{kind}_HOME": str(folder / "home") for kind in ("CACHE", "CONFIG", "DATA")}
    environment["PATH"] += f":{find_tool('iverilog').path.parent}"
    command = [sys.executable, "-m", "fusesoc.main", "--cores-root", "ip", "run", *arguments]
    result = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    return result.returncode, result.stdout + result.stderr


def awkward_names():
    """A keyword of Verilog; YAML's booleans; tensors that differ in case alone, or that start a pragma."""
    kernel = {"loops": {"on": 3, "synthesis": 2}, "body": "verilator[on] += a[on, synthesis] * A[synthesis]"}
    kernel["types"] = dict.fromkeys(("verilator", "a", "A"), "int8")
    config = {"name": "design", "kernel": kernel, "spacetime": {"space": {"on": 2}}}
    return ropewalk.build_design(ropewalk.parse_config(config))


@pytest.mark.parametrize("build", [awkward_names, TINY["array_axi"], sequencer], ids=["awkward names", "axi", "pins"])
def test_fusesoc_runs_the_testbench(build, tmp_path):
    design = build()
    paths = ropewalk.emit(design, tmp_path / "ip")
    assert len({path.name.lower() for path in paths}) == len(paths)
    status, text = fusesoc(tmp_path, "--target", "sim", f"ropewalk:ip:{design.name}")
    assert (status, f"PASS {design.name}" in text) == (0, True), text


def test_fusesoc_fails_if_the_testbench_does(tmp_path):
    expected = ropewalk.emit(TINY["array"](), tmp_path / "ip")[-1]
    expected.write_text("100000000\n" * len(expected.read_text().split()))
    status, text = fusesoc(tmp_path, "--target", "sim", "ropewalk:ip:array")
    assert (status, "FAIL array" in text) == (1, True), text


def test_fusesoc_gives_a_tool_its_own_constraint(tmp_path):
    ropewalk.emit(TINY["array"](), tmp_path / "ip")
    status, text = fusesoc(tmp_path, "--target", "synth", "--tool", "vivado", "--setup", "ropewalk:ip:array")
    assert status == 0, text
    project = yaml.safe_load(next(tmp_path.rglob("*.eda.yml")).read_text())
    assert [Path(file["name"]).name for file in project["files"]] == ["array.v", "array.xdc"]


def tcl_commands(path):
    """What a real Tcl, the one in Yosys, makes of a file: each command's words."""
    script = path.with_name("record.tcl")
    script.write_text(
        f'proc unknown args {{puts [join $args "|"]; lindex $args end}}\nrename package {{}}\nsource {{{path}}}\n'
    )
    result = subprocess.run([find_tool("yosys").path, "-q", "-c", script], capture_output=True, text=True, check=True)
    return [line.split("|") for line in result.stdout.splitlines()]


@pytest.mark.parametrize("build", [awkward_names, TINY["array_axi"]], ids=["awkward names", "axi"])
def test_platform_designer_gets_every_port_once_on_a_declared_interface(build, tmp_path):
    design = build()
    ports = json.loads(ropewalk.emit(design, tmp_path)[1].read_text())["ports"]
    commands = tcl_commands(tmp_path / f"{design.name}_hw.tcl")
    added = [words[1:] for words in commands if words[0] == "add_interface_port"]
    assert sorted((pin, way.lower(), int(bits)) for _, pin, _, way, bits in added) == sorted(
        (pin, port["direction"], port["width"]) for pin, port in ports.items()
    )
    assert {bus for bus, *_ in added} == {words[1] for words in commands if words[0] == "add_interface"}
    assert {pin for bus, pin, role, *_ in added if pin != f"{bus}_{role}"} <= {"clk", "rst", "irq", *design.pins}


def test_platform_designer_is_told_the_bursts_in_flight(tmp_path):
    ropewalk.emit(TINY["array_axi"](), tmp_path)
    told = {words[2]: words[3] for words in tcl_commands(tmp_path / "array_axi_hw.tcl") if "Issuing" in "".join(words)}
    assert told == {"readIssuingCapability": "64", "writeIssuingCapability": "64", "combinedIssuingCapability": "128"}


def test_the_constraints_name_one_clock(tmp_path):
    ropewalk.emit(TINY["array"](), tmp_path)
    for name in ("array.sdc", "array.xdc"):
        commands = [["get_ports", "clk"], ["create_clock", "-name", "clk", "-period", "10.000", "clk"]]
        assert tcl_commands(tmp_path / name) == commands
    assert (tmp_path / "array.lpf").read_text().endswith('\nFREQUENCY PORT "clk" 100 MHZ;\n')


def count(rows, index, bounds):
    """The data sheet's rule, as a reader would follow it."""
    if not rows:
        yield index
        return
    (loop, step, values, stops), *inner = rows
    for value in range(bounds[loop] if values == "any number" else int(values)):
        reached = index[loop] + value * int(step)
        if stops == "yes" and reached >= bounds[loop]:
            break
        yield from count(inner, index | {loop: reached}, bounds)


def test_the_data_sheet_gives_the_ports_and_the_order_that_the_benches_use(tmp_path):
    design = array(preset(4, 3, 2), types={"A": "int4", "B": "int8", "C": "int32"})
    ports = json.loads(ropewalk.emit(design, tmp_path)[1].read_text())["ports"]
    sheet, job = (tmp_path / "dut.ports.md").read_text(), design.random_job(np.random.default_rng(0))
    listed = re.findall(r"^\| `(\w+)` \| (\w+put) \| (\d+) \|$", sheet, re.M)
    assert {pin: {"direction": way, "width": int(bits)} for pin, way, bits in listed} == ports
    bounds = job.command
    for port in design.ports:
        section = sheet.split(f"### `{port.prefix}`")[1].split("\n#")[0]
        row, column = re.search(r"\[(\w), (\w)\]`", section).groups()
        rows = re.findall(r"^\| \w+ \| `(\w)` \| (\d+) \| (.*) \| (\w+) \|$", section, re.M)
        order = [
            x[row] * bounds[column] + x[column] if x[row] < bounds[row] and x[column] < bounds[column] else -1
            for x in count(rows, dict.fromkeys(bounds, 0), bounds)
        ]
        assert order == job.order(port).ravel().tolist()
