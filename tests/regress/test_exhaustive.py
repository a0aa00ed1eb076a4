"""A slice of `make exhaustive`, and its reference against numpy and ml_dtypes."""

import re
import subprocess

import numpy as np
import pytest
from typer.testing import CliRunner

from ropewalk.regress.exhaustive.__main__ import app
from ropewalk.regress.exhaustive.units import UNITS, Unit, build_checker

pytestmark = pytest.mark.xdist_group("exhaustive")
BUILT = UNITS["multiply-bf16"]
SLICE = [BUILT.name, "--pairs", "3000001", "--jobs", "2"]


@pytest.fixture(scope="module")
def listed():
    program = build_checker(BUILT, BUILT.verilog())

    def pairs(unit, first, count):
        output = subprocess.check_output([program, str(first), str(count), *unit.fields])
        return np.frombuffer(output, [("a", "u4"), ("b", "u4"), ("wanted", "f8")])

    return pairs


def test_a_slice_passes_in_several_shares(monkeypatch):
    monkeypatch.setattr("ropewalk.regress.exhaustive.units._SHARE", 1 << 20)
    result = CliRunner().invoke(app, SLICE)
    assert result.stdout.startswith("PASS multiply-bf16: 0 mismatches in 3,000,001 pairs")
    assert result.exit_code == 0


def test_a_multiplier_that_forgets_its_sticky_bit_fails(monkeypatch):
    broken, places = re.subn(rb"s3_sticky <= [^;]+", b"s3_sticky <= 0", BUILT.verilog())
    assert places == 1
    monkeypatch.setattr(Unit, "verilog", lambda unit: broken)
    result = CliRunner().invoke(app, SLICE)
    summary, *examples = result.stdout.splitlines()
    assert (result.exit_code, summary[:4], len(examples)) == (1, "FAIL", 5)
    for example in examples:
        a, b, found = BUILT.operand.from_bits(np.array([int(x, 16) for x in re.findall(r"0x\w+", example)]))
        assert abs(found) < abs(a * b)


def test_an_unknown_unit_is_refused():
    result = CliRunner().invoke(app, ["divide-f16"])
    assert result.exit_code == 2
    assert "add-f16" in result.stderr


@pytest.mark.parametrize("unit", UNITS.values(), ids=UNITS)
def test_the_reference_agrees_with_numpy(listed, unit):
    pairs = listed(unit, 0, 1 << 21)
    with np.errstate(all="ignore"):
        a, b = (unit.operand.from_bits(pairs[x]).astype(unit.result.storage) for x in "ab")
        wanted = (a * b if unit.operation == "multiply" else a + b).astype(np.float64)
    assert np.array_equal(pairs["wanted"], wanted, equal_nan=True)
    assert np.array_equal(*(np.signbit(x[~np.isnan(wanted)]) for x in (pairs["wanted"], wanted)))


def test_16_bit_pairs_take_every_b_for_each_a_and_an_odd_step_through_a(listed):
    every = np.arange(1 << 16)
    step = int(listed(BUILT, 1 << 16, 1)["a"][0])
    assert step % 2 == 1
    for row in (0, 2, 40_000, 65_535):
        pairs = listed(BUILT, row << 16, 1 << 16)
        assert np.array_equal(pairs["b"], every)
        assert set(pairs["a"]) == {row * step % (1 << 16)}


@pytest.mark.parametrize("name", ["multiply-f32", "add-f32"])
def test_f32_pairs_are_rich_in_hard_cases(listed, name):
    unit = UNITS[name]
    pairs = listed(unit, unit.pairs - 100_000, 100_000)
    with np.errstate(all="ignore"):
        a, b = (unit.operand.from_bits(pairs[x]).astype(np.float64) for x in "ab")
        exact, wanted = abs(a * b if unit.operation == "multiply" else a + b), abs(pairs["wanted"])
        cases = {
            "tie": 2 * abs(exact - wanted) == np.spacing(wanted.astype(np.float32)),
            "subnormal": (wanted > 0) & (wanted < 2.0**-126),
            "overflow": np.isinf(wanted) & np.isfinite(exact),
            "vanishing or cancelling": (exact > 0) & (wanted < np.minimum(abs(a), abs(b)) * 2.0**-12),
        }
    assert unit.pairs >= 10**8
    assert [case for case, found in cases.items() if found.mean() < 0.001] == []
