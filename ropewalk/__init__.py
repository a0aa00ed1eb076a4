"""Accelerator hardware, from a loop nest or a model file to verified Verilog and a bitstream."""

from importlib import import_module
from typing import Any

# Imported on first use: the bench loads this package inside the simulator, and needs none of them.
_HOMES = {
    "Buffer": "sim.buffers",
    "CompiledModel": "compiler.folder",
    "Device": "sim.device",
    "HardwareError": "base.errors",
    "Injection": "sim.memory_job",
    "InputError": "base.errors",
    "MemoryTiming": "hardware.bus",
    "Place": "hardware.bus",
    "RopewalkError": "base.errors",
    "Runtime": "compiler.runtime",
    "Status": "hardware.status",
    "ToolError": "base.errors",
    "UnitKind": "config.schema",
    "Waits": "sim.plan",
    "assemble": "isa.assembler",
    "build_board": "soc.bitstream",
    "build_design": "design",
    "compile_model": "compiler.compilation",
    "disassemble": "isa.disassembler",
    "doctor": "base.toolchain",
    "emit": "flow.emit",
    "explore_designs": "explore.exploration",
    "import_config": "importers.configs",
    "json_schema": "design.kinds",
    "load_config": "design.kinds",
    "load_design": "design",
    "load_program": "isa.programs",
    "load_table": "isa.encoding",
    "load_tensors": "dtypes.tensor_files",
    "load_workload": "explore.readers",
    "parse_config": "design.kinds",
    "profile_model": "compiler.profiling",
    "register_kind": "design.kinds",
    "run": "sim.device",
    "save_exploration": "explore.report",
    "save_tensors": "dtypes.tensor_files",
    "serve_board": "soc.server",
    "simulate": "sim.simulate",
    "synthesize": "flow.fpga.synthesis",
    "verify": "explore.verify",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ropewalk' has no attribute {name!r}")
    return getattr(import_module(f"ropewalk.{_HOMES[name]}"), name)
