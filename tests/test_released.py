"""What users of the last release have: import paths, and the files in `released/`, which commit 761310b wrote."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from pkgutil import resolve_name

import pytest
from tiny_designs import run_testbench

import ropewalk
from ropewalk.flow.emit import verilog

RELEASED = Path(__file__).with_name("released")
REGISTERS = json.loads((RELEASED / "registers.json").read_text())
# In `ropewalk`, each module that the manual or the examples named, with what they took from it.
PATHS = {
    "": "Device HardwareError Injection InputError MemoryTiming Place RopewalkError Status ToolError Waits assemble "
    "build_design disassemble doctor emit explore_designs import_config json_schema load_config load_design "
    "load_program load_table load_tensors load_workload parse_config run save_exploration save_tensors simulate "
    "synthesize verify",
    ".design.base": "Design",
    ".design.programmed": "ProgrammedSystem",
    ".dtypes": "Array BF16 F16 F32 Tensors",
    ".explore.readers": "load_workload",
    ".flow.emit": "verilog",
    ".isa.commands": "command_table",
    ".isa.commands.graph": "Graph",
    ".isa.compiler.dialect": "RTMQ",
    ".isa.encoding": "hex_to_word load_table manual_page table_report word_to_hex",
    ".isa.machine": "Delay",
    ".models.nest": "evaluate",
    ".models.recurrence": "evaluate",
    ".models.rope": "calculate",
    ".models.rope_descriptor": "RopeError create",
    ".models.sequencer": "Run run_program",
    ".models.tables": "rope_tables",
    ".rtl.arith.adder": "Adder",
    ".rtl.arith.divider": "Divider",
    ".rtl.arith.multiplier": "Multiplier",
    ".rtl.arith.narrower": "Narrower",
    ".rtl.sequencer.core": "Sequencer",
    ".sim.axi_drivers": "AxiHarness",
    ".sim.beats": "input_beats output_tensor",
    ".sim.drivers": "Harness",
    ".sim.exhaustive": "",
    ".sim.infinicore": "Style calculate create",
    ".sim.regress": "",
    ".sim.scoreboard": "compare",
    ".sim.simulators": "Simulator build",
}


@pytest.mark.parametrize("module", PATHS)
def test_an_import_path_or_entry_point_works(module):
    if names := PATHS[module].split():
        assert [x for x in names if not hasattr(resolve_name(f"ropewalk{module}"), x)] == []
    else:
        assert "Options:" in subprocess.check_output([sys.executable, "-m", f"ropewalk{module}", "--help"], text=True)


@pytest.mark.parametrize("name", REGISTERS)
def test_a_config_gives_the_same_registers(name):
    design, known = ropewalk.load_design(RELEASED / f"{name}.resolved.yaml"), REGISTERS[name]
    assert (design.registers.checksum, design.registers.offsets) == (known["layout"], known["offsets"])
    for unit, numbered in known.get("units", {}).items():
        assert [x.name for x in design.units[unit].registers.job] == numbered


def test_a_program_assembles_to_the_same_words(cli):
    assert cli("asm", RELEASED / "both.s", "--config", RELEASED / "sys.resolved.yaml", "-o", "both.hex").status == 0
    assert ropewalk.load_program(Path("both.hex")).words == ropewalk.load_program(RELEASED / "both.hex").words


@pytest.mark.parametrize("name", ["gemm", "sys"])
def test_a_testbench_passes_on_todays_verilog(name, tmp_path):
    """That of `sys` holds a program's words and the `layout` checksum too."""
    shutil.copytree(RELEASED, tmp_path, dirs_exist_ok=True)
    (tmp_path / f"{name}.v").write_bytes(verilog(ropewalk.load_design(RELEASED / f"{name}.resolved.yaml")))
    status, output = run_testbench(tmp_path, name)
    assert status == 0 and output.startswith("PASS")
