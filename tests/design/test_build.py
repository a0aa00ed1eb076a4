"""The `build` register tells apart designs that compute differently, and no others."""

import os
import subprocess
import sys

import pytest
from tiny_designs import run_testbench

import ropewalk
from ropewalk.flow.emit import verilog
from ropewalk.regress.copier import Copier


def array(body="C[i, j] += A[i, k] * B[k, j]", types="int16 int16 int32", spacetime=None, **kernel):
    types = dict(zip("ABC", types.split(), strict=True))
    kernel = {"loops": {"i": 4, "j": 4, "k": 4}, "body": body, "types": types} | kernel
    return {"kernel": kernel, "spacetime": spacetime or {"space": {"i": 2}}}


def strided(values, body="C[i, j] += A[s*i + k, k] * B[k, j]"):
    return array(body, strides={"s": values})


def floats(**spacetime):
    return array(types="bf16 bf16 f32", spacetime={"space": {"i": 2}} | spacetime)


def rope(**keys):
    return {"rope": {"dtype": "f16", "head_dim": 4, "lanes": 1} | keys}


def system(*units, **sequencer):
    return {"units": dict(zip("ab", units, strict=False)), "sequencer": sequencer}


def design(keys):
    return ropewalk.build_design(ropewalk.parse_config({"name": "dut", "interface": "axi"} | keys))


DIFFERENT = [
    array(),
    array() | {"bus": {"address_bits": 24}},
    array(types="uint16 uint16 int32"),
    array(types="int16 uint16 int32"),
    array(types="int16 int16 int16"),
    array("C[i, j] += A[k, i] * B[k, j]"),
    array("C[j, i] += A[i, k] * B[k, j]"),
    array("C[i, j] += A[i, k + 1] * B[k, j]"),
    array(accumulate=True),
    array(output={"relu": True}),
    array(output={"type": "int16"}),
    array(output={"bias": "v[j]"}),
    array(output={"bias": "v[i]"}),
    array(output={"scale": "v[j]"}),
    strided([1, 3]),
    strided([1, 2, 3]),
    strided([1, 3], "C[i, j] += A[i + s*k, k] * B[k, j]"),
    floats(),
    floats(simd={"k": 2}),
    floats(simd={"k": 4}),
    rope(),
    rope(dtype="bf16"),
    rope(rounding="once"),
    system(rope()),
    system(rope(), signed=False),
    system(rope(), data=16),
    system(rope(dtype="bf16")),
    system(rope(), array()),
    system(array(), rope()),
    {"units": {"a": rope(), "b": rope()}},
    {"units": {"a": rope(), "b": rope(dtype="bf16")}},
]
ALIKE = {
    "sizes": (array(), array(loops={"i": 9, "j": 2, "k": 30})),
    "integer grid": (array(), array(spacetime={"space": {"j": 2}, "simd": {"k": 2}})),
    "name and bus": (array(), array() | {"name": "other", "bus": {"width": 32, "max_burst": 4}}),
    "default stride": (strided([1, 3]), strided([3, 1])),
    "order of terms": (strided([1, 3]), strided([1, 3], "C[i, j] += A[k + s*i, k] * B[k, j]")),
    "float grid": (floats(), floats(space={"j": 4})),
    "rope's job": (rope(), rope(style="gptj", theta=500.0, shape={"seq": 3, "heads": 5})),
    "rope's speed": (rope(), rope(lanes=2, cores=2)),
    "rounding in f32": (rope(dtype="f32"), rope(dtype="f32", rounding="once")),
    "a unit's job": (system(rope()), system(rope(style="gptj"))),
    "an unused sign": tuple(system(rope(), multiplier=False, divider=False, signed=x) for x in (True, False)),
}


def test_each_function_has_a_build_of_its_own():
    builds = [design(keys).build for keys in DIFFERENT]
    assert [keys for keys, build in zip(DIFFERENT, builds, strict=True) if builds.count(build) > 1] == []


@pytest.mark.parametrize("change", ALIKE)
def test_the_same_function_has_the_same_build(change):
    first, second = map(design, ALIKE[change])
    assert first.build == second.build


def test_builds_keep_their_values():
    """Firmware holds them, so a change here makes every driver refuse a bitstream that is right."""
    builds = [design(keys).build for keys in (array(), floats(), rope(), system(rope(), array()))]
    assert builds == [0x83841089, 0xE48470C9, 0xFA497985, 0xA829FB02]


def test_by_default_the_netlist_decides_in_every_process():
    script = "from ropewalk.regress.copier import Copier; print(Copier().build)"
    elsewhere = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert int(elsewhere) == Copier().build != Copier(width=32).build


def test_the_testbench_knows_its_design_for_any_target(tmp_path):
    signed, unsigned = (design(array(types=f"{x} {x} int32") | {"bus": {"width": 32}}) for x in ("int16", "uint16"))
    assert signed.registers.checksum == unsigned.registers.checksum
    ropewalk.emit(signed, tmp_path)
    (tmp_path / "dut.v").write_bytes(verilog(signed, "xc7"))
    assert run_testbench(tmp_path, "dut")[1].startswith("PASS")
    (tmp_path / "dut.v").write_bytes(verilog(unsigned))
    assert f"reads {unsigned.build:08x}, not {signed.build:08x}" in run_testbench(tmp_path, "dut")[1]
