import numpy as np
import pytest
from support import BF16, INT8, array, check, lint, seeded_jobs

import ropewalk
from ropewalk.base.errors import InputError
from ropewalk.config.writer import config_text

LAYER = {"bias": "b[j]", "scale": "s[j]", "relu": True, "type": "int8"}
SMALL = {"i": 5, "j": 5, "k": 3}


@pytest.mark.parametrize(
    ("spacetime", "types", "output", "elements"),
    [
        (
            {"space": {"i": 2, "j": 2}, "simd": {"i": 2}, "latency": {"j": 2}},
            INT8 | {"b": "int32", "s": "f16"},
            LAYER | {"bias": "b[j, i]"},
            {"b": 4, "s": 2, "C": 4},
        ),
        (
            {"space": {"i": 2, "k": 2}, "simd": {"j": 2}},
            INT8 | {"s": "bf16"},
            {"bias": "b[2*i + 1]", "scale": "s[0]", "type": "bf16"},
            {"b": 2, "s": 1, "C": 4},
        ),
    ],
    ids=["drained", "summed"],
)
def test_stage_with_simd_under_stalls_and_a_reset(spacetime, types, output, elements, tmp_path):
    design = array(spacetime, SMALL, types=types, output=output)
    assert {port.name: port.elements for port in design.ports[2:]} == elements
    jobs = seeded_jobs(design, 2)
    check(design, jobs)
    check(design, jobs, stall=0.5, reset_at=30)
    assert lint(design, tmp_path) == ""


def test_an_int8_layer_feeds_another():
    design, rng = array({"space": {"k": 2}}, SMALL, types=INT8 | {"b": "int32"}, output=LAYER), np.random.default_rng(0)
    simulated = by_formula = rng.integers(-128, 128, (4, 6), np.int8)
    for channels in (5, 3):
        weights = rng.integers(-128, 128, (simulated.shape[1], channels), np.int8)
        bias, scale = rng.integers(0, 5000, channels, np.int32), rng.uniform(0.002, 0.01, channels).astype(np.float32)
        simulated = check(design, [design.job({"A": simulated, "B": weights, "b": bias, "s": scale})]).jobs[0].output
        by_formula = np.rint((by_formula.astype(int) @ weights + bias).astype(np.float32) * scale).clip(0, 127)
        assert simulated.dtype == np.int8 and np.array_equal(simulated, by_formula)
    assert len(np.unique(simulated)) > 4


def test_relu_on_integers_keeps_bits_that_f32_lacks():
    design = array({"space": {"j": 2}}, SMALL, output={"relu": True}, accumulate=True)
    job = design.job({"A": np.ones((1, 1)), "B": np.ones((1, 3)), "C": np.array([[1 << 30, -5, 2]])})
    assert check(design, [job]).jobs[0].output.tolist() == [[(1 << 30) + 1, 0, 3]]


def test_relu_keeps_nan_and_clears_the_sign_of_zero():
    # On the shortest way through a grid, and with a scale that needs converting earlier than the sum does.
    output = {"scale": "s[j]", "relu": True}
    design = array({"space": {"j": 1}}, SMALL, types=BF16 | {"s": "int8"}, output=output)
    job = design.job({"A": np.ones((1, 1)), "B": np.array([[0, -np.nan, -np.inf, -2]]), "s": np.array([-1, 1, 1, -3])})
    zero, nan, cleared, six = check(design, [job]).jobs[0].output[0]
    assert (zero, cleared, six) == (0, 0, 6) and np.isnan(nan) and not np.signbit([zero, cleared]).any()


def test_seeded_results_are_mostly_unsaturated_with_ties_and_extremes():
    job = seeded_jobs(array({"space": {"j": 2}}, {"i": 32, "j": 128, "k": 64}, output=LAYER))[0]
    a, b, bias, scale = (job.inputs[name] for name in ("A", "B", "b", "s"))
    with np.errstate(all="ignore"):
        unrounded = ((a.astype(int) @ b).astype(np.float32) + bias) * scale
        assert 0.02 < np.mean(abs(unrounded) > 127) < 0.25
        assert np.count_nonzero(unrounded % 1 == 0.5) >= 8
    assert not np.isfinite(unrounded).all()


def test_seeded_factors_shrink_when_no_scale_brings_sums_into_range():
    job = seeded_jobs(array({"space": {"j": 2}}, {"i": 16, "j": 16, "k": 8}, output={"type": "int8"}))[0]
    assert len(np.unique(job.expected())) > 64


def test_a_stage_that_does_nothing_builds_nothing():
    plain = array({"space": {"j": 2}})
    assert array({"space": {"j": 2}}, output={"type": "int32", "relu": False}).mapping == plain.mapping


def test_a_tensor_read_again_by_the_stage_has_another_port():
    design = array({"space": {"j": 2}}, output={"bias": "B[0, j]", "scale": "B[1, j]"})
    assert [port.name for port in design.ports] == ["A", "B", "B_2", "B_3", "C"]
    assert list(seeded_jobs(design)[0].inputs) == ["A", "B"]


def test_explain_tells_of_the_stage_and_the_resolved_config_keeps_it(cli, tmp_path):
    assert "relu((sum + b[j]) * s[j]) in f32, to int8" in cli("explain", "layer_int8").out
    design = ropewalk.load_design("layer_int8")
    (tmp_path / "again.yaml").write_text(config_text(design.resolved_config()))
    assert ropewalk.load_design(tmp_path / "again.yaml").mapping == design.mapping


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("kernel.accumulate=true", "kernel.output.type: with accumulate, Y is read as int32"),
        ("kernel.output.scale=s[k]", "kernel.output.scale: s[k] uses k, which is summed over"),
        ("kernel.output.scale=[j]", 'kernel.output.scale: expected a tensor with subscripts, such as "s[j]"'),
        ("kernel.output.scale=0.5", 'or "s[0]" for one value'),
        ("kernel.output.scale=s", 'kernel.output.scale: expected "[" at column 2, found the end; write one tensor'),
        ("kernel.output.scale=s[j] * t[i]", "expected the end at column 6"),
        ("kernel.output.scale=Y[i, j]", "Y is both the output and the scale"),
        ("kernel.output.scale=b[i, j]", "kernel.output: b has 1 subscripts in one place and 2 in another"),
        ("kernel.output.scale=cmd[j]", "names the command port"),
        ("kernel.output.scale=s[j - 1]", "kernel.output: s[j - 1] reads index -1"),
        ("kernel.output.gelu=true", "the keys here are bias, scale, relu, type"),
        ("kernel.output.type=int65", 'kernel.output.type: no type named "int65"'),
    ],
)
def test_a_bad_stage_is_refused(override, cause):
    with pytest.raises(InputError) as refusal:
        ropewalk.load_design("layer_int8", [override])
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("spacetime", "depth"),
    [({"space": {"i": 2, "j": 9}}, 40), ({"space": {"j": 3, "k": 2}, "simd": {"j": 3}}, 2)],
    ids=["drained", "summed"],
)
def test_on_memory_the_stage_has_only_the_lanes_that_the_bus_can_drain(spacetime, depth, tmp_path):
    design = array(
        spacetime, {"i": 9, "j": 20, "k": depth}, types=INT8 | {"b": "int32"}, bus={"width": 32}, output=LAYER
    )
    assert (design.output.elements, design.explain()["output"]["lanes"]) == (9, 3)
    jobs = seeded_jobs(design, 2)
    check(design, jobs)
    check(design, jobs, stall=0.5, reset_at=150)
    assert lint(design, tmp_path) == ""


@pytest.mark.parametrize(("element", "largest"), [("fp8_e4m3", 448), ("fp8_e5m2", 57_344)])
def test_an_fp8_result_saturates(element, largest):
    design = array({"space": {"j": 2}}, SMALL, types={"A": element, "B": "f32", "C": "f32"}, output={"type": element})
    job = design.job({"A": np.ones((1, 1)), "B": np.array([[1e9, -np.inf, np.nan, 1.0625]])})
    np.testing.assert_array_equal(check(design, [job]).jobs[0].output.astype(float), [[largest, -largest, np.nan, 1]])
