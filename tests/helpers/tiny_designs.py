"""One tiny design of each kind, named after it, and tools that read what `emit` writes."""

import subprocess
from functools import cache

import pyslang
from support import INT8, MATMUL

import ropewalk
from ropewalk.base.toolchain import find_tool

_ARRAY = {
    "kernel": {"loops": {"i": 7, "j": 5, "k": 6}, "body": MATMUL, "types": INT8},
    "spacetime": {"space": {"i": 2, "j": 2}},
}
_ROPE = {"rope": {"dtype": "bf16", "head_dim": 8, "lanes": 1}}
_AXI = {"interface": "axi", "bus": {"width": 32}}


def _builder(name, keys):
    return cache(lambda: ropewalk.build_design(ropewalk.parse_config({"name": name} | keys)))


_KINDS = {"array": _ARRAY, "array_axi": _ARRAY | _AXI, "rope": _ROPE, "rope_axi": _ROPE | _AXI}
TINY = {name: _builder(name, keys) for name, keys in _KINDS.items()}


def run_testbench(folder, name):
    """The exit status and the output."""
    icarus = find_tool("iverilog").path
    command = [icarus, "-g2005", "-Wall", "-o", "bench.vvp", f"{name}.tb.v", f"{name}.v"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert (built.returncode, built.stderr) == (0, "")
    result = subprocess.run([icarus.with_name("vvp"), "bench.vvp"], cwd=folder, capture_output=True, text=True)
    return result.returncode, result.stdout


def slang(sources):
    """The top modules, and slang's errors and default warnings, with Verilog-2005's keywords."""
    driver = pyslang.driver.Driver()
    driver.addStandardArgs()
    assert driver.parseCommandLine(
        " ".join(["slang --std 1364-2005 --timescale 1ns/1ps", *(f'"{path}"' for path in sources)])
    )
    assert driver.processOptions()
    assert driver.parseAllSources()
    compilation = driver.createCompilation()
    engine = driver.diagEngine
    shown = [
        x
        for x in compilation.getAllDiagnostics()
        if engine.getSeverity(x.code, x.location) != pyslang.DiagnosticSeverity.Ignored
    ]
    tops = {instance.name for instance in compilation.getRoot().topInstances}
    return tops, pyslang.DiagnosticEngine.reportAll(driver.sourceManager, shown)
