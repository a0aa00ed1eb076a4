"""Jobs through the SoC of the LiteX example, in Icarus."""

import re
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import yaml
from support import MATMUL
from systems import SEQUENCER
from tiny_designs import slang

import ropewalk
from ropewalk.base.toolchain import find_tool
from ropewalk.hardware.registers import flag

EXAMPLES = Path(__file__).parents[2] / "examples"
RAM, RAM_BYTES, REGISTERS = 0x4000_0000, 0x8000, 0x8000_0000
CYCLES_A_BIT = 4
# One row of 2 KiB comes in, and one of 4 KiB goes out.
LONG_ROWS = {
    "kernel": {
        "loops": {"i": 1, "j": 1024, "k": 1},
        "body": MATMUL,
        "types": {"A": "int8", "B": "int16", "C": "int32"},
    },
    "spacetime": {"space": {"j": 2}, "tile": {"j": 1024}},
    "interface": "axi",
}


def write_soc(folder, keys):
    """In a process of its own, as LiteX takes over logging and the standard streams."""
    (folder / "config.yaml").write_text(yaml.safe_dump(keys, sort_keys=False))
    call = f"litex_soc.write_soc('config.yaml', pathlib.Path.cwd(), baudrate={50_000_000 // CYCLES_A_BIT})"
    script = f"import pathlib, sys; sys.path.append({str(EXAMPLES)!r}); import litex_soc; {call}"
    result = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return ropewalk.load_design(folder / "config.yaml")


def run_job(folder, design, top="soc"):
    """Checks the whole RAM against the golden model, and gives the bytes of the longest read and write."""
    rng = np.random.default_rng(0)
    job = design.random_job(rng)
    places, operands = design.places(job), design.operands(job)

    def holding(ram, tensors):
        ram = ram.copy()
        for name, values in tensors.items():
            stored = np.frombuffer(values.astype(operands[name].dtype).tobytes(), np.uint8)
            ram[places[name].address :][: stored.size] = stored
        return ram.view("<u4")

    before = holding(rng.integers(0, 256, RAM_BYTES, np.uint8), design.contents(job))
    np.savetxt(folder / "before.mem", before, "%08x")
    base = RAM % (1 << design.bus.address_bits)
    settings = design.settings(job, {name: replace(x, address=base + x.address) for name, x in places.items()})
    writes = [*design.registers.writes(settings), (design.registers.offsets["control"], flag("control", "start"))]
    # The bridge's command to write one word.
    commands = b"".join(struct.pack(">BBII", 1, 1, (REGISTERS + offset) // 4, word) for offset, word in writes)
    (folder / "commands.mem").write_text(commands.hex("\n"))

    parameters = {"BYTES": len(commands), "CYCLES_A_BIT": CYCLES_A_BIT, "DEADLINE": 100_000}
    icarus = find_tool("iverilog").path
    options = [f"-DTOP={top}", *(f"-Psoc_host.{name}={value}" for name, value in parameters.items())]
    sources = [Path(__file__).with_name("soc_host.v"), "soc.v", f"ip/{design.name}.v"]
    subprocess.run([icarus, "-g2005", "-o", "soc.vvp", *options, *sources], cwd=folder, check=True)
    result = subprocess.run([icarus.with_name("vvp"), "soc.vvp"], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout

    after = [int(word, 16) for word in re.findall(r"^\w+", (folder / "after.mem").read_text(), re.M)]
    (output,) = design.outputs(job)
    assert after == holding(before.view(np.uint8), {output: job.expected()}).tolist()
    return [int(beats) * design.bus.bytes for beats in re.search(r"bursts: (\d+) (\d+)", result.stdout).groups()]


@pytest.mark.parametrize(
    ("name", "bus", "longest"),
    [
        ("module", {"width": 128}, [2048, 4096]),
        pytest.param("soc", {"width": 32, "address_bits": 40}, [1024, 1024], marks=pytest.mark.regress),
        pytest.param("accelerator", {"width": 64, "address_bits": 16}, [2048, 2048], marks=pytest.mark.regress),
    ],
)
def test_a_job_with_the_longest_bursts_gives_the_models_result(name, bus, longest, tmp_path):
    design, top = write_soc(tmp_path, LONG_ROWS | {"name": name, "bus": bus}), "soc_top" if name == "soc" else "soc"
    assert run_job(tmp_path, design, top) == longest
    tops, diagnostics = slang([tmp_path / "soc.v", tmp_path / "ip" / f"{name}.v"])
    assert tops == {top}
    assert not re.search("error|unconnected|port-width", diagnostics), diagnostics
    assert "memory_region,accelerator,0x80000000,4096,io" in (tmp_path / "csr.csv").read_text()


@pytest.mark.regress
def test_a_system_runs_its_program_and_its_pins_leave_the_soc(tmp_path):
    # Its program holds the tensors' addresses, which the narrow bus counts from the RAM's start.
    design = write_soc(tmp_path, LONG_ROWS | {"name": "dut", "sequencer": SEQUENCER, "bus": {"address_bits": 16}})
    assert min(run_job(tmp_path, design)) > 1024
    ports = re.findall(r"^ +(\w+put) +wire +(\S*) +(ttl|trigger)\b", (tmp_path / "soc.v").read_text(), re.M)
    assert sorted(ports) == [("input", "", "trigger"), ("output", "[7:0]", "ttl")]
