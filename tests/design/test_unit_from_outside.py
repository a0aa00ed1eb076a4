"""`examples/negate.py` adds a kind of unit. It runs in a process of its own, so that the kind stays there."""

import json
import subprocess
import sys
from pathlib import Path

import manual
from tiny_designs import run_testbench

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples" / "negate.py"


def test_the_manual_shows_the_whole_example_and_it_runs_in_a_system():
    assert EXAMPLE.read_text() in manual.text("extending.md")
    subprocess.run([sys.executable, EXAMPLE], check=True)


def test_the_commands_take_the_new_kind(tmp_path):
    def ropewalk(*arguments):
        script = f"import runpy; runpy.run_path({str(EXAMPLE)!r}); from ropewalk.cli.main import main; main()"
        command = [sys.executable, "-c", script, *arguments, "--json"]
        return json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)

    (tmp_path / "flip.yaml").write_text("negate: {columns: 9}\nbus: {width: 32}\n")
    result = ropewalk("sim", "flip.yaml", "--jobs", "3")
    assert result["passed"] and abs(result["cycles"] - result["predicted_cycles"]) <= 1
    assert ropewalk("explain", "flip.yaml", "--svg", "flip.svg")["kind"] == "negate"
    assert "columns" in ropewalk("schema")["properties"]["negate"]["properties"]
    ropewalk("emit", "flip.yaml", "-o", ".")
    assert run_testbench(tmp_path, "flip")[1].startswith("PASS")
    header = (tmp_path / "flip.h").read_text()
    assert "y = negate(x)" in header and "Tensor x: input, int8" in header
