"""The shipped recurrences, against what they are for."""

import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from support import check, seeded_jobs
from tiny_designs import run_testbench

import ropewalk
from ropewalk.config.loader import shipped_configs
from ropewalk.flow.emit import verilog


@cache
def lu(size, name="lu"):
    sizes = [f"kernel.loops={{k: {size}, j: {size}, i: {size}}}", f"spacetime.space={{k: {size}, j: {size}}}"]
    return ropewalk.load_design(name, sizes)


def dominant(*shape):
    """Diagonally, so that no pivoting is needed."""
    return (np.random.default_rng(shape).normal(size=(*shape, shape[-1])) + shape[-1] * np.eye(shape[-1])).astype("f4")


def doolittle(a):
    """The textbook's outer-product form, in f32."""
    upper, lower = a.copy(), np.eye(len(a), dtype="f4")
    for k in range(len(a)):
        lower[k + 1 :, k] = upper[k + 1 :, k] / upper[k, k]
        upper[k + 1 :, k + 1 :] -= np.outer(lower[k + 1 :, k], upper[k, k + 1 :])
    return lower, np.triu(upper)


@pytest.mark.parametrize(
    ("size", "simulator", "stall"),
    [
        (8, "icarus", 0),
        (8, "verilator", 0.4),
        (3, "icarus", 0.6),
        (3, "native", None),
        pytest.param(16, "verilator", 0.3, marks=pytest.mark.regress),
        pytest.param(16, "icarus", 0, marks=pytest.mark.regress),
    ],
)
def test_the_factors_are_the_textbooks_and_give_the_matrix_back(size, simulator, stall):
    design, matrices = lu(size), dominant(3, size)
    jobs = [design.job({"A": matrices}), *seeded_jobs(design, 3)]
    outputs = check(design, jobs, simulator, **({} if stall is None else {"stall": stall})).jobs[0].outputs
    for a, lower, upper in zip(matrices, outputs["L"], outputs["U"], strict=True):
        assert [x.tobytes() for x in (lower, upper)] == [x.tobytes() for x in doolittle(a)]
        # The backward error of elimination: a rounding for each step.
        wide = lower.astype(float), upper.astype(float)
        assert (np.abs(wide[0] @ wide[1] - a) <= (size + 1) * 2.0**-24 * np.abs(wide[0]) @ np.abs(wide[1])).all()


def test_matrices_follow_each_other_a_row_a_cycle():
    design = lu(3)
    one, many = (check(design, [design.job({"A": dominant(count, 3)})]).jobs[0].cycles for count in (1, 101))
    assert (many - one) / 100 == design.explain()["cycles_per_matrix"] == 3


def test_one_build_takes_smaller_matrices_after_a_reset_in_mid_job():
    design = lu(3)
    jobs = [design.job({"A": dominant(size)}) for size in (2, 1, 3)]
    for job, result in zip(jobs, check(design, jobs, reset_at=40).jobs, strict=True):
        assert [result.outputs[x].tobytes() for x in "LU"] == [x.tobytes() for x in doolittle(job.inputs["A"])]


def test_a_zero_pivot_gives_ieee_results_and_a_warning(cli):
    np.savez("in.npz", A=[[1, 2, 3], [2, 4, 7], [1, 3, 3]])
    small = ["--set", "kernel.loops={k: 3, j: 3, i: 3}", "--set", "spacetime.space={k: 3, j: 3}"]
    outcome = cli("sim", "lu", *small, "--sim", "icarus", "--input", "in.npz", "--output", "out.npz")
    assert outcome.status == 0 and "division by zero: P[1, 1, 2] is 0, as with a zero pivot" in outcome.err
    results = np.load("out.npz")
    assert results["L"].tolist() == [[1, 0, 0], [2, 1, 0], [1, np.inf, 1]]
    assert results["U"].tolist() == [[1, 2, 3], [0, 0, 1], [0, 0, -np.inf]]


def test_the_grid_is_a_triangle_with_dividers_only_where_it_divides(cli):
    outcome = cli("explain", "lu", "--svg", "lu.svg", "--json")
    wanted = {(k, j): "*-" if j > k else "/" * (k < 7) for k in range(8) for j in range(k, 8)}
    assert {tuple(pe["at"]): pe["operators"] for pe in outcome.json["pes"]} == wanted
    assert {tuple(map(int, x)) for x in re.findall(r'id="pe-(\d)-(\d)"', Path("lu.svg").read_text())} == set(wanted)
    assert f"\n{' ' * 32}[/ ] [*-]\n" in outcome.err

    text = verilog(lu(8)).decode()
    dividing = [
        name
        for name, body in re.findall(r"^module (lu__\w+)(.*?)^endmodule", text, re.S | re.M)
        if "lu__divider " in body
    ]
    assert sorted(x for name in dividing for x in re.findall(rf"{name} (pe\w+)", text)) == [
        f"pe_{k}_{k}" for k in range(7)
    ]


def test_renaming_the_tensors_changes_only_names(tmp_path):
    names = {"A": "given", "L": "lower", "U": "upper", "V": "rest", "P": "pivots", "F": "factors"}
    path = tmp_path / "lu.yaml"
    path.write_text(re.sub(r"\b[ALUVPF]\b", lambda found: names[found[0]], shipped_configs()["lu"].read_text()))
    back = {new: old for old, new in names.items()}
    renamed = re.sub(
        rf"(?<![a-z])({'|'.join(back)})(?![a-z])", lambda found: back[found[0]], verilog(lu(3, path)).decode()
    )

    def lines(text):
        """Longer names make lines break elsewhere."""
        return set(re.findall(r"\w+", re.sub(r"(?s)/\*.*?\*/|ASSOCIATED_BUSIF \S+", "", text)))

    assert lines(renamed) == lines(verilog(lu(3)).decode())


def test_a_triangular_solve_solves():
    design, lower = ropewalk.load_design("trisolve"), np.tril(dominant(4, 8))
    b = np.random.default_rng(0).normal(size=(4, 8)).astype("f4")
    x = check(design, [design.job({"L": lower, "b": b})]).jobs[0].output
    assert np.einsum("nij,nj->ni", lower.astype(float), x) == pytest.approx(b, abs=1e-6)


def test_the_plain_testbench_checks_both_outputs(tmp_path):
    ropewalk.emit(lu(3), tmp_path)
    assert run_testbench(tmp_path, "lu")[0] == 0
    (expected,) = tmp_path.glob("*.expected.mem")
    lines = expected.read_text().splitlines()
    for wrong in (0, -1):
        expected.write_text("\n".join("112345678" if n == wrong % len(lines) else x for n, x in enumerate(lines)))
        assert "a result is wrong" in run_testbench(tmp_path, "lu")[1]


@pytest.mark.parametrize("command", [("sim", "--sim", "icarus"), ("run",)])
def test_the_cycles_per_matrix_are_measured(cli, command):
    np.savez("several.npz", A=dominant(4, 3))
    np.savez("one.npz", A=dominant(3))
    small = ["lu", "--set", "kernel.loops={k: 3, j: 3, i: 3}", "--set", "spacetime.space={k: 3, j: 3}", "--json"]
    assert cli(*command, *small, "--input", "several.npz").json["cycles_per_matrix"] == 3
    assert "cycles_per_matrix" not in cli(*command, *small, "--input", "one.npz").json


def test_stalls_show_in_the_measured_cycles_per_matrix():
    design = lu(3)
    assert check(design, [design.job({"A": dominant(8, 3)})], stall=0.5).jobs[0].cycles_per_matrix > 3


@pytest.mark.parametrize("shape", [(3, 2), (2, 3)])
def test_a_matrix_that_is_not_square_is_factored(shape):
    design, a = lu(3), dominant(3)[: shape[0], : shape[1]]
    outputs = check(design, [design.job({"A": a})]).jobs[0].outputs
    assert outputs["L"].shape == outputs["U"].shape == shape
    assert outputs["L"][:, :2] @ outputs["U"][:2] == pytest.approx(a, abs=1e-6)
