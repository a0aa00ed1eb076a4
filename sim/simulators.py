"""Builds Verilog for Icarus or Verilator, once for each content, and runs cocotb tests on it."""

import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import StrEnum
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ropewalk.base.cache import cache_root, cached, digest
from ropewalk.base.errors import ToolError
from ropewalk.base.processes import Command, run_tool
from ropewalk.base.toolchain import Tool, find_tool, installed_tools, search_path
from ropewalk.sim.plan import LOG_FILE

_log = logging.getLogger(__name__)

# cocotb's runner reads these from the environment, ahead of its arguments.
_OVERRIDING = ("WAVES", "GUI", "PYTEST_CURRENT_TEST", "COCOTB_TEST_FILTER", "COCOTB_TESTCASE")


class Simulator(StrEnum):
    ICARUS = "icarus"
    VERILATOR = "verilator"

    @property
    def tool(self) -> Tool:
        return find_tool("iverilog" if self is Simulator.ICARUS else "verilator")

    @property
    def wave_file(self) -> str:
        return "dump.fst" if self is Simulator.ICARUS else "dump.vcd"


@dataclass(frozen=True)
class Build:
    simulator: Simulator
    top: str
    folder: Path
    waves: bool
    coverage: Path | None

    def run(self, test_module: str, directory: Path) -> Path:
        """Runs a module's cocotb tests in `directory`, and returns the log; `results.xml` is beside it."""
        log = directory / LOG_FILE
        log.unlink(missing_ok=True)
        with _runner(self.simulator, self.folder, "the simulation failed", log) as runner:
            runner.test(
                test_module,
                hdl_toplevel=self.top,
                hdl_toplevel_lang="verilog",
                build_dir=self.folder,
                test_dir=directory,
                waves=self.waves,
                plusargs=[f"+verilator+coverage+file+{self.coverage}"] if self.coverage else [],
                # By default cocotb recompiles every module that it imports, which doubles a short run.
                extra_env={"COCOTB_REWRITE_ASSERTION_FILES": f"{test_module.rpartition('.')[2]}.py"},
            )
        return log


def build(
    verilog: bytes, top: str, simulator: Simulator, *, waves: bool = False, coverage: Path | None = None
) -> Build:
    """`coverage` is for Verilator: the file in which each run leaves its counts of branches and toggles."""
    import cocotb_tools.config

    def compile_in(folder: Path) -> None:
        source, log = folder / "design.v", folder / "build.log"
        source.write_bytes(verilog)
        sources, arguments = [source], []
        if simulator is Simulator.VERILATOR:
            _log.info("building %s with Verilator; later runs reuse the build", top)
            # The bench needs only the ports; every other visible signal costs build and run time.
            sources.insert(0, folder / "ports.vlt")
            sources[0].write_text(f'`verilator_config\npublic_flat_rw -module "{top}" -port "*"\n')
            arguments = ["--no-public-flat-rw", "-Wno-fatal"]
            # Each C++ file costs seconds of headers, and each long function more than its share.
            arguments += ["--output-split", "400000", "--output-split-cfuncs", "2000"]
            arguments += ["--coverage-line", "--coverage-toggle"] if coverage else []
        elif waves:
            sources.append(Path(__file__).with_name("dump.v"))
            arguments = ["-s", "ropewalk_dump_waves"]
        with _runner(simulator, folder, f"{simulator} could not build {top}", log) as runner:
            runner.build(
                sources=sources,
                hdl_toplevel=top,
                build_dir=folder,
                build_args=arguments,
                timescale=("1ns", "1ns"),
                waves=waves and simulator is Simulator.VERILATOR,
            )
        for leftover in (*folder.glob("*.gch"), *folder.glob("*.[oa]"), *folder.glob("*.cpp")):
            leftover.unlink()

    # Verilator's executable links to cocotb's library by its path.
    linked = cocotb_tools.config.libs_dir if simulator is Simulator.VERILATOR else None
    options = (waves, coverage is not None)
    key = digest(verilog, top, simulator.tool, options, version("cocotb"), linked, Path(__file__).read_bytes())
    return Build(simulator, top, cached(simulator.value, key, compile_in), waves, coverage)


@contextmanager
def _runner(simulator: Simulator, folder: Path, failure: str, log: Path) -> Iterator[Any]:
    """cocotb's runner finds its tools through this process's environment, so that is set for a while."""
    from unittest import mock

    import find_libpython
    from cocotb_tools.runner import get_runner

    def execute(commands: Sequence[Command], cwd: object) -> None:
        for command in commands:
            run_tool(failure, command, log, env=runner.env)

    if not os.environ.get("LIBPYTHON_LOC") and find_libpython.find_libpython() is None:
        raise ToolError("cocotb needs Python's shared library, libpython; install it, or use a Python built with it")
    with mock.patch.dict(os.environ, tool_environment(simulator, folder), clear=True):
        runner = get_runner(simulator.value)
        runner.log.disabled = True
        # It only makes the commands: by itself it would leave a compiler running after an interrupt.
        with mock.patch.object(runner, "_execute", execute):
            yield runner


def tool_environment(simulator: Simulator, folder: Path) -> dict[str, str]:
    """What a build in `folder` runs under."""
    tool, chosen = simulator.tool, folder / "bin"
    if simulator is Simulator.VERILATOR and " " in str(folder.resolve()):
        raise ToolError(f"Verilator cannot build in {folder}, as its path has a space; set ROPEWALK_CACHE to another")
    if not chosen.exists():
        if simulator is Simulator.VERILATOR and tool.helpers:
            # A build needs the compiler and its headers too, and is slow enough to check every package.
            installed_tools()
        # Only these go first on PATH, ahead of any that were too old.
        chosen.mkdir()
        for name in (tool.path.name, *(["vvp"] if simulator is Simulator.ICARUS else [])):
            (chosen / name).symlink_to(tool.path.with_name(name))
    environment = {name: value for name, value in os.environ.items() if name not in _OVERRIDING}
    environment["PATH"] = f"{chosen}{os.pathsep}{search_path(tool.helpers)}"
    # Under cocotb the bench takes most of the time, so light optimisation is quickest overall.
    environment["MAKEFLAGS"] = "OPT_FAST=-Og"
    if tool.helpers:
        environment.pop("VERILATOR_ROOT", None)
    if shutil.which("ccache", path=environment["PATH"]):
        environment |= {
            "OBJCACHE": "ccache",
            "CCACHE_DIR": str(cache_root() / "ccache"),
            "CCACHE_MAXSIZE": "1G",
            # ccache checks its entries, but maps this table unchecked, and dies if it was cut short.
            "CCACHE_NOINODECACHE": "1",
        }
    return environment
