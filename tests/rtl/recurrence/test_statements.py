"""Lists of statements in general."""

import numpy as np
import pytest
from support import check, lint, seeded_jobs

import ropewalk
from ropewalk import InputError
from ropewalk.regress.draws import design_of, random_recurrence


def design(body, loops=None, space=None, element="f32", **keys):
    loops = loops or {"p": 3, "t": 5}
    kernel = {"loops": loops, "body": body, "types": {"X": element}} | keys.pop("kernel", {})
    spacetime = keys.pop("spacetime", {"space": {loop: loops[loop] for loop in space or list(loops)[:-1]}})
    return ropewalk.build_design(
        ropewalk.parse_config({"name": "dut", "kernel": kernel, "spacetime": spacetime} | keys)
    )


def test_a_random_recurrence_matches_the_model(recurrence_seed, tmp_path):
    drawn = design_of(random_recurrence(recurrence_seed))
    check(drawn, seeded_jobs(drawn, 3), stall=0.4 * (recurrence_seed % 2))
    assert lint(drawn, tmp_path) == ""


@pytest.mark.parametrize(("element", "interval"), [("int16", 2), ("f32", 7)])
def test_a_sum_along_time_spaces_the_tokens(element, interval):
    body = ["S[p] = 0 if t == 0", "S[p] += X[t, p]", "Y[t, p] = S[p]"]
    prefix, x = design(body, element=element), np.arange(30).reshape(2, 5, 3)
    assert prefix.explain()["cycles_per_matrix"] == 5 * interval
    (result,) = check(prefix, [prefix.job({"X": x})]).jobs
    assert result.output.tolist() == x.cumsum(axis=1).tolist() and result.cycles_per_matrix == 5 * interval


def test_a_strict_triangle_may_be_given_as_a_square():
    body = ["R[i] = b[i] if j == 0", "S[j, i] = R[i] if i == j", "S[j, i] = S[j, i - 1] if i > j"]
    body += ["R[i] -= X[i, j] * S[j, i] if i > j", "x[j] = S[j, i] if i == j"]
    solver = design(body, {"j": 3, "i": 3}, element="int8", kernel={"types": {"X": "int8", "b": "int8"}})
    lower, x = np.array([[1, 0, 0], [2, 1, 0], [3, -4, 1]]), np.array([5, 6, 7])
    given = [(lower, lower @ x), (lower[:, :2], lower @ x), (lower[:2, :2], (lower @ x)[:2])]
    jobs = [solver.job({"X": matrix, "b": b}) for matrix, b in given]
    assert [job.output.tolist() for job in check(solver, jobs).jobs] == [[5, 6, 7], [5, 6, 7], [5, 6]]


def test_lu_with_the_rows_in_space_gives_the_same_bits():
    small = ["kernel.loops={k: 3, j: 3, i: 3}", "kernel.types={A: bf16}"]
    ways = ("spacetime.space={j: 3, k: 3}", "spacetime={preset: ST4, shape: [3, 4]}", "spacetime.auto={pes: 6}")
    results = [check(ropewalk.load_design("lu", [*small, way])).jobs[0].outputs for way in ways]
    assert len({(x["L"].tobytes(), x["U"].tobytes()) for x in results}) == 1


def test_an_input_that_only_seeds_the_first_step_does_not_shorten_time():
    body = ["S[p, t] = X[t, p] if t == 0", "S[p, t] = S[p, t - 1] + 1 if t > 0", "Y[t, p] = S[p, t]"]
    counter = design(body, {"p": 2, "t": 3}, element="int8")
    assert counter.job({"X": np.array([[4, 7]])}).expected().tolist() == [[4, 7], [5, 8], [6, 9]]


def test_a_port_names_each_way_that_it_is_written():
    body = ["Y[t, p] = X[t, p] if t < 2", "Y[6 - t, p] = X[t, p] if t >= 2"]
    assert "Y[t, p] or Y[-t + 6, p]" in design(body).output.order["elements"][0]


@pytest.mark.parametrize(
    ("lower", "message"),
    [((2, 2), r"L has shape \[2, 2\]; L\[i, j\] needs 3 axes.*b holds 5"), ((4, 2, 2), "the tensor or kernel.loops$")],
)
def test_inputs_that_disagree_on_the_problems_are_refused(lower, message):
    with pytest.raises(InputError, match=message):
        ropewalk.load_design("trisolve").job({"b": np.ones((5, 2)), "L": np.ones(lower)})


def test_a_list_that_holds_one_sum_of_products_is_that_sum():
    listed = ropewalk.load_design("gemm", ["kernel.body=['C[i, j] += A[i, k] * B[k, j]']"])
    assert listed.mapping == ropewalk.load_design("gemm").mapping


@pytest.mark.parametrize("loops", [{"problems": 2, "t": 3}, {"p": 2, "problems": 3}])
def test_a_loop_may_have_the_name_of_the_commands_first_field(loops):
    copier, x = (
        design(["Y[{1}, {0}] = X[{1}, {0}]".format(*loops)], loops, element="int8"),
        np.arange(24).reshape(4, 3, 2),
    )
    assert check(copier, [copier.job({"X": x})]).jobs[0].output.tolist() == x.tolist()


TEXTBOOK_LU = [
    "V[i, j] = X[i, j] if k == 0",
    "V[i, j] /= V[k, k] if j == k and i > k",
    "V[i, j] -= V[i, k] * V[k, j] if j > k and i > k",
    "Y[i, j] = V[i, j] if k == 3",
]
COPY = "Y[t, p] = X[t, p]"


@pytest.mark.parametrize(
    ("body", "keys", "message"),
    [
        (
            TEXTBOOK_LU,
            {"loops": dict.fromkeys("kij", 4)},
            r"V\[k, k\] in kernel.body.1 depends on kernel.body.2 at distances from \(k: 1, i: 1, j: 0\) to "
            r"\(k: 1, i: 2, j: 0\), which is not uniform; pass the value on from i - 1 to i",
        ),
        (["S[p] += X[t, p]", "Y[t, p] = S[p]"], {}, r"body.0: S\[p\] is read at \(p: 0, t: 0\) before anything writes"),
        (["S[p, t] = X[t, p]", "Y[t] = S[p - 2, t] if p == 2"], {}, r"at distance \(p: 2, t: 0\); a value can go only"),
        (["S[p, t] = X[t, p]", "Y[t] = S[0, t + 1] if p == 1 and t < 4"], {}, "not back in time"),
        (["S[p] = X[t, p]", "Y[t, p] = s[p]"], {}, "nothing writes s, so it is an input"),
        (["Y[t] = X[t, p]"], {}, r"the output Y\[0\] is written more than once"),
        (["Y[t, p] = X[t - 1, p]"], {}, r"X\[t - 1, p\] reaches index -1"),
        (["Y[t, p] = X[t, p] if t = 1"], {}, 'body.0: expected one of .* at column 24, found "="'),
        (["Y[t, p] = X[t, p] if t < 1 or p < 1"], {}, 'expected "and" or the end'),
        (["Y[t, p] = X[t, p] if q < 1"], {}, 'no loop named "q"'),
        (["Y[t, p] = X[t, p] if t > 9"], {}, "no statement ever runs"),
        (["Y[t, p] = X[t, p] if p != 1"], {}, "a gap in a line of PEs"),
        (["Y[t, p] = X[t, p] / 2"], {"element": "int8"}, "int8 cannot be divided"),
        (["Y[t, p] = X[t, p] * 0.5"], {"element": "int8"}, "0.5 does not fit int8"),
        (["X[t, p] = X[t, p] + 1"], {}, "has no input"),
        (["Y[t, p, q] = X[t, p, q]"], {"loops": dict.fromkeys("pqt", 2)}, "two elements of X through one lane"),
        ([{"if t": COPY}], {}, "with no colon in it"),
        ([COPY], {"interface": "axi"}, "only interface: stream"),
        ([COPY], {"kernel": {"types": {"X": "f32", "Y": "f16"}}}, "computes in one type"),
        ([COPY], {"kernel": {"accumulate": True}}, "kernel.accumulate: is for a sum of products"),
        ([COPY], {"spacetime": {"space": {"p": 2}}}, "not tiled; give p its 3 PEs"),
        ([COPY], {"spacetime": {"space": {"p": 3, "t": 5}}}, "but one, which is time"),
        ([COPY], {"spacetime": {"auto": {"pes": 2}}}, "the smallest has 3"),
        ([COPY], {"loops": {"p": 2, "t": 1 << 23}}, "a bound is at most 4,096"),
    ],
)
def test_a_refusal_names_the_cause(body, keys, message):
    with pytest.raises(InputError, match=message):
        design(body, **keys)


@pytest.mark.parametrize(
    ("shape", "message"), [((6, 3), "t would be 6"), ((0, 5, 3), "first axis is empty"), ((5,), r"X has shape \[5\]")]
)
def test_an_input_that_does_not_fit_is_refused(shape, message):
    with pytest.raises(InputError, match=message):
        design([COPY]).job({"X": np.zeros(shape)})
