"""Bodies on the golden model against numpy, what they compile to, and their refusals."""

import numpy as np
import pytest

import ropewalk
from ropewalk import InputError

DESIGN = ropewalk.load_design("softmax", ["vector.formats=[bf16, f16, f32, int8, q4_0, q8_0]"])
RNG = np.random.default_rng(0)
X, W, S = (RNG.standard_normal(shape).astype(np.float32) for shape in ((2, 3, 37), (37,), (3, 1)))
TENSORS = {"x": X, "w": W, "s": S}
CENTRED = X - X.mean(-1, keepdims=True)


def job(body, tensors=TENSORS, **types):
    return DESIGN.job(
        tensors, body, {name: x for name, x in ({"y": "f32"} | types).items() if f"{name} =" in str(body)}
    )


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("y = -x / w + s * 2", -X / W + S * 2),
        ("y = (x > w) + (x <= s) + (x != x) + (0 < x < 1)", 1.0 * (X > W) + (X <= S) + ((X > 0) & (X < 1))),
        ("y = where(index(-1) <= index(1), x, -inf)", np.where(np.arange(37) <= np.arange(3)[:, None], X, -np.inf)),
        ("y = clip(round(8 * x), -3, abs(s))", np.clip(np.round(8 * X), -3, abs(S))),
        ("y = maximum(x, w) - minimum(x, s)", np.maximum(X, W) - np.minimum(X, S)),
        ("y = argmax(x) + 100 * argmax(s)", X.argmax(-1, keepdims=True)),
        ("y = min(x) + sum(s)", X.min(-1, keepdims=True) + S),
        ("\n    t = 2\n    y = t * s\n", 2 * S),
        ("d = x - mean(x); y = d * rsqrt(mean(d * d)); y += w", CENTRED / X.std(-1, keepdims=True) + W),
        ("y = log(sum(exp(x))) + tanh(x)", np.log(np.exp(X).sum(-1, keepdims=True)) + np.tanh(X)),
    ],
)
def test_a_body_means_what_it_does_in_numpy(body, wanted):
    found = job(body).expected()
    assert found.shape == wanted.shape
    np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("body", "per_element", "passes"),
    [
        ("y = x + w", 1, 1),
        ("y = x * rsqrt(mean(x * x) + 1e-5) * w", 2, 2),
        ("y = silu(x) * w", 2, 1),
        ("e = exp(x - max(x)); y = e / sum(e)", 3, 3),
    ],
)
def test_elementwise_work_fuses_with_its_reduction(body, per_element, passes):
    compiled = job(body).compiled
    assert (sum(not (x.is_constant or x.is_scalar) for x in compiled.entries), compiled.passes) == (per_element, passes)


@pytest.mark.parametrize("step", ["gelu({})", "log({})", "round({})", "x - sum({})", "(w * 1.5) + ({})"])
def test_there_is_room_for_32_operations(step):
    body = "x"
    for _ in range(32 // (1 + (step[0] in "x("))):
        body = step.format(body)
    assert job(f"y = {body}").output_shape == X.shape


def test_a_body_of_its_own_takes_only_its_outputs_from_the_config():
    design = ropewalk.load_design("rmsnorm")
    own = design.job({"x": X, "s": 2.0}, "w = x * s; y = w - x", {"y": "f32"})
    assert list(own.results) == ["y"] and np.array_equal(own.expected(), X)
    with pytest.raises(InputError, match='no tensor named "Y"'):
        design.job({"x": X}, "y = x", {"Y": "f32"})


def system(**section):
    vector = {"lanes": 1, "shape": [2, 8], "types": {"x": "q8_0", "y": "f32"}, "body": "y = x"} | section
    return ropewalk.build_design(ropewalk.parse_config({"name": "dut", "vector": vector, "sequencer": {}}))


@pytest.mark.parametrize(
    ("body", "length", "wanted"),
    [(None, 40, 127), ("y = mean(x) + 0 * x", 40, 127), ("y = sum(max(x)) + sum(2)", 1, 129), ("y = 3", 5, 3)],
)
def test_a_graph_knows_the_types_and_lengths_that_it_declared(body, length, wanted):
    design = system()
    graph = design.graph()
    graph.vector({"x": graph.input("x", "q8_0", (2, length)), "y": graph.output("y", "f32", (2, length))}, body=body)
    found = design.assembly_job(graph.assembly(), {"x": np.full((2, length), 127, np.float32)}).expected()
    np.testing.assert_allclose(found, np.full((2, length), wanted), rtol=1e-5)


def test_a_program_is_refused_if_its_strides_spread_a_rows_one_value():
    design = system()
    graph = design.graph()
    graph.vector(
        {"x": graph.input("x", "f32", (2, 8)), "y": graph.output("y", "f32", (2, 8))[:, :1]}, body="y = max(x)"
    )
    with pytest.raises(InputError, match="set out0_stride3 to 0"):
        design.assembly_job(
            graph.assembly().replace("CMD START", "CMD SET.VECTOR out0_stride3, 4\nCMD START")
        ).expected()


def test_the_body_is_no_part_of_the_hardware():
    one = ropewalk.load_design("softmax")
    other = ropewalk.load_design("softmax", ["vector.types={a: f32, b: q8_0}", "vector.body=b = a", "vector.shape=[3]"])
    assert (one.hardware, one.build) == (other.hardware, other.build)
    assert one.specification().paragraphs() == other.specification().paragraphs()


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (["t = x", "y = t + q"], 'line 2, column 9: no value named "q"'),
        ("y = 1 + relu(x)", 'line 1, column 9: no function named "relu"'),
        ("y = max(x, 0)", "line 1, column 5: max takes 1 operand.*use maximum"),
        ("y = x ** 2", "line 1, column 5: a body has only"),
        ("y = x[0]", "line 1, column 5: a body has only"),
        ("y = __import__('os')", 'no function named "__import__"'),
        ("y = (x", "line 1, column 5"),
        ("x + w", "line 1, column 1: expected a name"),
        ("t = x", "assigns to no tensor"),
        ("y = index(3) + x", "line 1, column 5: index takes one axis of the job, from -3 to 2"),
        ("y = x" + " + w" * 65, "past the limit of 64 operations"),
        ("y = x + short", r"line 1, column 9: short has shape \[5\], which does not broadcast with \[2, 3, 37\]"),
        ("y = x + wide", "line 1, column 9: wide is int16, which this unit cannot read; add it to vector.formats"),
        ("y = x; q4 = x", "line 1, column 8: q4 is q4_0, which this unit cannot write"),
        ("q8 = sum(x)", "which is no block"),
        ("y = x; q8 = x; q4 = x", "line 1, column 16: q4 is past the limit of 2 outputs"),
        ("y = x + w + s + short + wide", "line 1, column 25: wide is past the limit of 4 inputs"),
        ("w = w + 1; y = x * w", "line 1, column 5: w is written, but later rows still read it"),
        ("ε = 1e-5; y = ε + foo(x)", "line 1, column 19: no function"),
        ("x = sum(x)", "x is read and written, but with different shapes"),
    ],
)
def test_a_bad_body_is_refused_with_its_place(body, message):
    with pytest.raises(InputError, match=message):
        job(body, TENSORS | {"short": np.ones(5, "f4"), "wide": np.ones(1, "i2")}, q4="q4_0", q8="q8_0")


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("vector.lanes=3", "vector.lanes: .*use 1, 2, 4, 8"),
        ("vector.body=[y = sin(x)]", "vector.body: line 1, column 5"),
        ("vector.types.z=f32", 'vector.types: "z" is none'),
        ("vector.shapes={x: [3]}", r"^softmax: vector.body: line 1, column 9: x has shape \[3\], which does not"),
        ("vector.formats=[f32]", "vector.body: line 1, column 9: x is bf16"),
        ("interface=stream", "set interface: axi"),
    ],
)
def test_a_bad_config_is_refused(override, message):
    with pytest.raises(InputError, match=message):
        ropewalk.load_design("softmax", [override])
