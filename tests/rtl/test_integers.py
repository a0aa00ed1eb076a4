"""Integers of any width, zero points, `shift`, and the reports of overflow."""

import json
from fractions import Fraction

import numpy as np
import pytest
from support import array, check, lint, preset, seeded_jobs

import ropewalk
from ropewalk import InputError

OFFSET = {"types": {"A": "uint8", "B": "int8", "C": "int32"}, "zero_points": {"A": "za[0]", "B": "zb[j]"}}
WIDE = {"A": "int16", "B": "int16", "C": "int40"}
BUSES = pytest.mark.parametrize("bus", [None, {"width": 64}], ids=["streams", "axi"])


@pytest.mark.parametrize("number", range(6))
def test_zero_points_in_every_mapping(number):
    """A's varies with j, which A itself ignores."""
    design = array(preset(number, 2, 2), **OFFSET | {"zero_points": {"A": "za[j]", "B": "zb[j]"}})
    (job,) = jobs = seeded_jobs(design)
    a, b, za, zb = (job.inputs[x].astype(int) for x in ("A", "B", "za", "zb"))
    assert np.array_equal(check(design, jobs).jobs[0].output, np.einsum("ikj,kj->ij", a[..., None] - za, b - zb))


@BUSES
def test_packed_nibbles_with_an_odd_start_and_padding(bus, tmp_path):
    keys = {"shapes": {"x": [7]}, "zero_points": {"x": "z[0]"}, "strides": {"s": [1, 2], "d": [1, 0]}}
    types = {"x": "int4x2", "h": "int4x2", "y": "int12"}
    design = array({"space": {"n": 3}}, {"n": 8, "t": 3}, "y[n] += x[s*n + t - d] * h[t]", types, bus, **keys)
    x, h = np.array([-8, 7, 1, 2, 3, -4, 5]), np.array([1, -8, 7])
    choices = [{"s": s, "d": d} for s in (1, 2) for d in (0, 1)]
    result = check(design, [design.job({"x": x, "h": h, "z": np.array([-3])}, strides=each) for each in choices])
    for each, job in zip(choices, result.jobs, strict=True):
        assert job.output.tolist() == np.correlate(np.pad(x + 3, (each["d"], 20)), h)[:: each["s"]][:8].tolist()
    assert lint(design, tmp_path) == ""


@BUSES
def test_sums_of_64_bits_are_exact(bus):
    design = array({"space": {"k": 2}}, types={"A": "uint32", "B": "uint32", "C": "uint64"}, bus=bus)
    top = np.full((1, 1), (1 << 32) - 1)
    result = check(design, [design.job({"A": top, "B": top}), *seeded_jobs(design)])
    assert result.jobs[0].output.tolist() == [[((1 << 32) - 1) ** 2]]


def test_shift_rounds_to_even_and_then_adds_the_zero_point():
    output = {"bias": "b[0]", "shift": 2, "zero_point": "z[0]", "type": "int4"}
    design, sums = array({"space": {"j": 2}}, types=WIDE, output=output), np.arange(-45, 45)
    job = design.job({"A": np.ones((1, 1)), "B": sums[None], "b": np.array([3]), "z": np.array([-2])})
    wanted = [min(max(round(Fraction(x + 3, 4)) - 2, -8), 7) for x in sums.tolist()]
    assert check(design, [job]).jobs[0].output.tolist() == [wanted]


def test_a_zero_point_follows_relu_and_rounding():
    output = {"scale": "s[j]", "relu": True, "zero_point": "z[0]", "type": "int8"}
    design, scales = array({"space": {"j": 2}}, output=output), [-5, 0.5, 1.5, 200, 300, np.inf, np.nan]
    job = design.job({"A": np.ones((1, 1)), "B": np.ones((1, 7)), "s": np.array(scales), "z": np.array([-101])})
    assert check(design, [job]).jobs[0].output.tolist() == [[-101, -101, -99, 99, 127, 127, -101]]


@pytest.mark.parametrize(("accumulator", "value", "wrapped"), [("int32", -694_967_296, 1), ("int34", 3_600_000_000, 0)])
def test_overflow_is_reported(accumulator, value, wrapped, cli, tmp_path):
    np.savez(tmp_path / "in.npz", A=np.full((1, 4), 30_000), B=np.full((4, 1), 30_000))
    config = ["gemm", "--set", f"kernel.types={{A: int16, B: int16, C: {accumulator}}}", "--set", "kernel.loops.k=4"]
    config += ["--set", "spacetime.space={k: 2}"]
    explained = cli("explain", *config, "--json")
    assert json.loads(explained.out)["accumulator_bits_needed"] == 34
    assert ("can overflow int32" in explained.err) == bool(wrapped)
    for command in ("sim", "model"):
        said = cli(command, *config, "--input", tmp_path / "in.npz", "--output", tmp_path / "out.npz", "--json")
        assert json.loads(said.out)["wrapped"] == wrapped
        assert np.load(tmp_path / "out.npz")["C"].tolist() == [[value]]


def test_the_data_sheet_gives_the_longest_safe_sum():
    assert "The longest safe sum has 511 terms." in ropewalk.load_design("fir_q15").specification().formula[-1]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"types": WIDE | {"A": "int33"}}, "a factor has at most 32 bits"),
        ({"types": WIDE | {"C": "int65"}}, "int2 to int64"),
        ({"types": WIDE | {"C": "int4x2"}}, "only stores values"),
        ({"types": WIDE, "bus": {"width": 32}}, "needs a bus of 64 bits"),
        ({"output": {"shift": 1, "scale": "s[0]"}}, "exclude each other"),
        ({"output": {"shift": 1, "type": "f32"}}, "works in integers"),
        ({"zero_points": {"A": "z[k]"}}, "which is summed over"),
        ({"zero_points": {"C": "z[0]"}}, "no factor"),
        (OFFSET | {"types": OFFSET["types"] | {"za": "int8"}}, "use uint8, or leave it out"),
    ],
)
def test_refusals_name_the_remedy(keys, message):
    with pytest.raises(InputError, match=message):
        array({"space": {"i": 2}}, **keys)


@pytest.mark.parametrize(("element", "value"), [("int5", 16), ("uint3", -1), ("int4x2", 8), ("uint32", 2.0**32)])
def test_a_value_that_does_not_fit_is_refused(element, value):
    design = array({"space": {"i": 2}}, types=WIDE | {"A": element})
    with pytest.raises(InputError, match=f"does not fit {element}"):
        design.job({"A": np.full((1, 1), value, np.int8 if value < 99 else float), "B": np.ones((1, 1))})


def test_a_named_value_may_suit_only_smaller_bounds():
    def design(body):
        kernel = {"loops": {"n": 2, "t": 4}, "body": body, "strides": {"s": [1, 2]}}
        kernel["types"] = {"x": "int8", "h": "int8", "y": "int32"}
        keys = {"name": "dut", "kernel": kernel, "spacetime": {"space": {"t": 2}}, "interface": "axi"}
        return ropewalk.build_design(ropewalk.parse_config(keys))

    job = design("y[n] += x[n - s*t + 3] * h[t]").job({"x": np.arange(5), "h": np.ones(2)}, strides={"s": 2})
    assert job.expected().tolist() == [3 + 1, 4 + 2]
    with pytest.raises(InputError, match="reads index -1; for zero padding"):
        design("y[n] += x[n + t + 1 - s] * h[t]")


def test_a_statement_takes_no_number_that_parsing_would_round():
    def added(number):
        kernel = {"loops": {"i": 1, "j": 1}, "body": [f"y[i] = a[i, j] + {number}"], "types": {"a": "int64"}}
        keys = {"name": "dut", "kernel": kernel, "spacetime": {"space": {"j": 1}}}
        return ropewalk.build_design(ropewalk.parse_config(keys)).job({"a": np.zeros((1, 1))}).expected().item()

    assert added(2**53 - 1) == 2**53 - 1
    with pytest.raises(InputError, match=r"must be below 2\^53"):
        added(2**53 + 1)
