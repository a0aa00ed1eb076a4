"""The C header and the manual page that `emit` writes."""

import json
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import manual
import numpy as np
import pytest
from accelerators import small_array

import ropewalk
from ropewalk.base.toolchain import find_preprocessor
from ropewalk.flow import driver as software
from ropewalk.hardware.registers import RegisterMap
from ropewalk.hardware.status import DESCRIPTIONS
from ropewalk.regress.copier import Copier
from ropewalk.sim.native.harness import build_native

HERE = Path(__file__).parent


def compile_c(folder, source, *options, stage=("-c",)):
    preprocessor = find_preprocessor()
    compiler = preprocessor.with_name(preprocessor.name.removesuffix("cpp") + "cc")
    command = [compiler, "-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror", "-I.", *options, *stage, source]
    result = subprocess.run([*command, "-o", "out.o"], cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return (folder / "out.o").read_bytes()


@pytest.mark.xdist_group("array32")
def test_the_driver_runs_the_verilated_design(tmp_path):
    design = small_array()
    ropewalk.emit(design, tmp_path)
    firmware = compile_c(tmp_path, HERE / "firmware.c", "-std=c99", "-O2", "-fPIC")
    built = build_native(design, main={"board.cpp": (HERE / "board.cpp").read_bytes(), "firmware.o": firmware})
    lines = subprocess.run([built.program], capture_output=True, text=True, check=True).stdout.splitlines()
    said = {key: [int(x) for x in values] for key, *values in map(str.split, lines) if values}

    a, b = np.arange(-20, 22).reshape(7, 6), np.arange(30).reshape(5, 6).T - 9
    assert said.pop("product") == said.pop("waited") == said.pop("again") == (a @ b).ravel().tolist()
    counted, register = said.pop("cycles")
    assert counted == register > 7 * 6 * 5 / 4
    counters = said.pop("counters")
    assert counters == said.pop("bench_counts") and all(counters)
    assert said == {
        "start": [0],
        "second_start": [-1],
        "finish": [0],
        "finish_twice": [0],
        "irq_after": [0],
        "no_rows": [11],
        "past_32_bits": [32],
        "wraps": [32],
        "unmapped": [33],
        "unmapped_twice": [33],
        "too_soon": [-3],
        "in_time": [0],
        "silent_memory": [-3],
        "waits_for_data": [1],
        "cut_off": [-4],
        "polled": [0],
        "other_device": [-2],
    }


@pytest.mark.xdist_group("array32")
def test_header_page_and_description_agree(tmp_path):
    ropewalk.emit(small_array(), tmp_path)
    offsets = {x: y["offset"] for x, y in json.loads((tmp_path / "dut.json").read_text())["registers"].items()}
    in_header = re.findall(r"#define ROPEWALK_dut_REG_(\w+) (0x\w+)u", (tmp_path / "dut.h").read_text())
    on_page = re.findall(r"^\| (0x\w+) \| `(\w+)`", (tmp_path / "dut.registers.md").read_text(), re.M)
    assert offsets == {x: int(at, 16) for x, at in in_header} == {x: int(at, 16) for at, x in on_page}
    assert offsets["i_bound"] == 0x40
    build = json.loads((tmp_path / "dut.json").read_text())["build"]
    assert all(f"0x{build:08X}" in (tmp_path / x).read_text() for x in ("dut.h", "dut.registers.md"))


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "dut.h").write_text(software.c_header(small_array()))
    return tmp_path


def accesses(folder, state, *options):
    """What `run` does from its first fence on, on a slave whose `state` reads so after the start; and its result."""
    compile_c(folder, HERE / "trace.c", "-std=c99", f"-DSTATE={state}u", *options, stage=())
    *trace, result = subprocess.check_output([folder / "out.o"], text=True, timeout=60).split()
    return trace[trace.index("F") :], int(result)


def test_fences_part_the_start_the_polls_and_the_results(folder):
    assert accesses(folder, 2) == (["F", "W04", "F", "R08", "F", "R0C", "W08", "F", "R18", "R14", "R18"], 0)


@pytest.mark.parametrize(("limit", "polls"), [(0, 1), (1, 1), (3, 3)])
def test_run_gives_up_after_the_polls_that_it_is_allowed(folder, limit, polls):
    assert accesses(folder, 1, f"-DROPEWALK_MAX_POLLS={limit}") == (["F", "W04", "F", *["R08"] * polls], -3)


def test_another_build_is_refused_before_any_write(folder):
    compile_c(folder, HERE / "trace.c", "-std=c99", "-DSTATE=2u", "-DSTALE=1", stage=())
    assert subprocess.check_output([folder / "out.o"], text=True).split() == ["R00", "RFE0", "-5"]


def test_a_slave_that_reads_as_all_ones_is_not_waited_for(folder):
    assert accesses(folder, 0xFFFFFFFF) == (["F", "W04", "F", "R08"], -2)


@pytest.mark.parametrize(
    ("macros", "fence"),
    [
        ("__riscv", '"fence iorw, iorw" : : : "memory"'),
        ("__ARM_ARCH=8 __ARM_ARCH_PROFILE='A'", '"dsb sy" : : : "memory"'),
        ("__ARM_ARCH=7", '"dsb sy" : : : "memory"'),
        ("__ARM_ARCH=6 __ARM_ARCH_PROFILE='M'", '"dsb sy" : : : "memory"'),
        ("__ARM_ARCH=6", "__sync_synchronize()"),
        ("__x86_64__", "__sync_synchronize()"),
    ],
)
def test_each_architecture_gets_its_own_fence(folder, macros, fence):
    (folder / "stdint.h").touch()
    options = [f"-D{macro}" for macro in macros.split()]
    assert compile_c(folder, "dut.h", "-undef", *options, stage=("-E",)).decode().count(fence) == 4


def test_the_header_may_follow_one_that_has_fewer_statuses(folder):
    names = ", ".join(f"ROPEWALK_{name}" for name in [*ropewalk.Status.__members__, "BUSY", "WRONG_DEVICE"])
    source = f'#define ROPEWALK_STATUSES\nenum ropewalk_status {{ {names} }};\n#include "dut.h"\n'
    (folder / "both.c").write_text(source)
    assert compile_c(folder, "both.c", "-std=c99")


def test_the_manual_keeps_up(tmp_path):
    page, design = manual.text("axi.md"), ropewalk.load_design("gemm_axi")
    (tmp_path / "gemm_axi.h").write_text(software.c_header(design))
    (tmp_path / "example.c").write_text("".join(manual.listings("driver.md", "c")))
    assert compile_c(tmp_path, "example.c", "-std=c99")
    assert {x: int(at, 16) for at, x in re.findall(r"^\| (0x\w+) \| `(\w+)`", page, re.M)} == RegisterMap(
        ()
    ).all_offsets
    statuses = re.findall(r"^\| (\d+) \| `(\w+)` \| (.*) \|", page, re.M)
    assert statuses == [(str(x.value), x.name, DESCRIPTIONS[x]) for x in ropewalk.Status]


def test_the_page_allows_only_the_declared_strides():
    keys = ["kernel.body=C[i, j] += A[s*i, k] * B[k, j]", "kernel.strides.s=[4, 1]", "kernel.loops={i: 2, j: 2, k: 2}"]
    design = ropewalk.load_design("gemm_axi", [*keys, "spacetime.space={i: 1}"])
    assert "| `s_value` | 32 | 0 | 1 or 4 | `BAD_PARAM` |" in software.manual_page(design)


def test_no_name_breaks_the_c(tmp_path):
    kernel = {
        "loops": {"register": 4, "NULL": 4, "errno": 2},
        "body": "a[register, NULL] += A[si*register + errno] * __LINE__[errno, NULL]",
        "types": {"a": "int32", "A": "int8", "__LINE__": "int8"},
        "strides": {"si": [1, 2]},
    }
    source = "#include <errno.h>\n#include <semaphore.h>\n#include <signal.h>\n#include <stdio.h>\n"
    for name in ("int", "INT", "_", "sem", "status", "READ"):
        config = {"name": name, "kernel": kernel, "spacetime": {"space": {"register": 2}}, "interface": "axi"}
        design = ropewalk.build_design(ropewalk.parse_config(config | {"bus": {"address_bits": 40}}))
        (tmp_path / f"{name}.h").write_text(software.c_header(design))
        source += (
            f'#include "{name}.h"\n#include "{name}.h"\nstruct ropewalk_{name}_job job_{name} = {{.A_address = 1}};\n'
        )
    (tmp_path / "all.c").write_text(source)
    assert compile_c(tmp_path, "all.c", "-std=gnu11")


def test_a_registers_meaning_stays_text(tmp_path):
    design = Copier()
    text = "a */ #error out\n/* b ??/\n| <i> __c__ \\"
    design.registers = RegisterMap(tuple(replace(x, meaning=text) for x in design.registers.job))
    (tmp_path / "dut.c").write_text(software.c_header(design))
    assert compile_c(tmp_path, "dut.c", "-std=c99")
    assert r"| a \*/ #error out /\* b ??/ \| \<i> \_\_c\_\_ \\ |" in software.manual_page(design)
