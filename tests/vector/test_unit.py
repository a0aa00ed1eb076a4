"""One build of the vector unit, on many bodies."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from support import check

import ropewalk
from ropewalk import Injection, Status
from ropewalk.dtypes import BF16, element_type
from ropewalk.dtypes.elements import Q8_0
from ropewalk.models.quantization import block_values, quantize
from ropewalk.regress.exhaustive.functions import REFERENCES, measure
from ropewalk.regress.scenarios import scattered
from ropewalk.regress.stimulus.vector import job_with_random_body
from ropewalk.vector import program

pytestmark = pytest.mark.xdist_group("vector")

FORMATS = "[bf16, f16, f32, int8, uint8, int32, q4_0, q8_0, mxint8, mxfp8, mxfp4]"
SOFTMAX, RMSNORM = "e = exp(x - max(x)); y = e / sum(e)", "y = x * rsqrt(mean(x * x) + 1e-5) * w"


@cache
def device():
    return ropewalk.Device(ropewalk.load_design("rmsnorm", [f"vector.formats={FORMATS}"]))


def run(body, result="f32", types=None, **tensors):
    return device()(tensors, body=body, types={"y": result} | (types or {}), check=True)


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def test_random_bodies():
    design, rng = device().design, np.random.default_rng(0)
    jobs = [job_with_random_body(design, rng, 150) for _ in range(60)]
    places = [scattered(design, job, spacing=1 + n % 3) if n % 2 else None for n, job in enumerate(jobs)]
    result = device().run(jobs, places=places)
    assert (result.fault, result.mismatches) == (None, 0)


@pytest.mark.parametrize("function", REFERENCES)
def test_a_function_on_every_16_bit_input_and_some_of_f32(function):
    errors = measure(device(), function, 50_000)
    assert errors.passed and errors.f32 < 2**-14


def test_functions_give_limits_and_are_exact_where_they_must_be():
    x = np.array([-np.inf, 0, 1, np.inf], np.float32)
    assert run("y = exp(x)", x=x)[[0, 1, 3]].tolist() == [0, 1, np.inf]
    assert run("y = tanh(x)", x=x)[[0, 1, 3]].tolist() == [-1, 0, 1]
    assert run("y = gelu(x)", x=x)[[0, 1, 3]].tolist() == [0, 0, np.inf]
    assert run("y = log(x)", x=x)[1:].tolist() == [-np.inf, 0, np.inf]


def test_softmax_of_a_row_that_starts_with_infinities():
    """Dao-AILab/flash-attention issue 2082."""
    assert run(SOFTMAX, x=np.array([-np.inf, -np.inf, -200, -200], np.float32)).tolist() == [0, 0, 0.5, 0.5]


def test_rmsnorm_of_f16_whose_squares_overflow_it():
    """pytorch/pytorch PR 133085."""
    assert run(RMSNORM, "f16", x=np.array([300, -300], np.float16), w=np.ones(2, np.float16)).tolist() == [1, -1]


def test_a_row_is_read_again_only_if_it_is_too_long_and_gives_the_same_bits():
    x, read = np.full(49_152, -np.inf, np.float32), []
    x[:2048] = normal(2048)
    results = []
    for length in (2048, 49_152):
        results.append(run(SOFTMAX, x=x[:length])[:2048])
        read.append(device().last.bytes_read // (4 * length))
    assert read == [1, 3] and np.array_equal(*results)
    assert run("y = argmax(x)", "int32", x=np.roll(x, 40_000)).tolist() == [40_000 + x.argmax()]


@pytest.mark.parametrize("name", ["mxint8", "mxfp8", "mxfp4"])
def test_mx_is_written_as_the_host_quantises_it(name):
    x = normal(270, 40) * np.exp2(np.arange(-145.0, 125), dtype=np.float32)[:, None]
    x[0, 0], x[1, 33], x[2] = np.inf, np.nan, 0
    assert np.array_equal(run("y = x", name, x=x), quantize(element_type(name), x))


def test_q8_0_is_within_its_bounds_at_every_magnitude():
    x = normal(900, 32) * np.exp2(np.arange(900) / 15 - 40, dtype=np.float32)[:, None]
    stored = run("y = x", "q8_0", x=x)
    scales, usual = (y[:, :2].copy().view(np.uint16).astype(int) for y in (stored, quantize(Q8_0, x)))
    elements, scale = block_values(Q8_0, stored)
    assert abs(scales - usual).max() == 1
    assert (abs(elements[:, 0] * scale - x) <= 0.5 * scale).all()
    assert not run("y = x", "q8_0", x=np.zeros(5, np.float32)).any()


def test_int8_with_a_scale_and_a_zero_point():
    x, z, s = np.arange(-128, 128, dtype=np.int8), np.array([3], np.int8), np.array([0.75], np.float32)
    found = run("y = round((x - z) * s) + 100", "uint8", x=x, z=z, s=s)
    assert np.array_equal(found, np.clip(np.round((x.astype(int) - 3) * 0.75) + 100, 0, 255))


def test_two_outputs_of_views_and_one_in_place():
    x, w = normal(3, 4, 5, 12), normal(12, 5)
    buffer = device().upload(x)
    view, body = buffer.transpose(1, 0, 2, 3)[..., 1::2], "m = max(x); x = x * w - m"
    device()({"x": view, "w": w.T[:, ::2]}, body=body, types={"m": "f32"}, out=view, check=True)
    most = x[..., 1::2].max(-1, keepdims=True)
    x[..., 1::2] = x[..., 1::2] * w.T[:, ::2] - most
    assert np.array_equal(device().read(buffer), x)
    assert np.array_equal(device().last.outputs["m"], most.transpose(1, 0, 2, 3))


@pytest.mark.parametrize(("body", "most"), [("y = x + w", 1.1), (RMSNORM, 3), ("y = silu(x) * w", 3), (SOFTMAX, 4)])
def test_cycles(body, most):
    cycles = []
    for rows in (1, 9):
        run(body, "bf16", x=normal(rows, 576).astype(BF16.storage), w=normal(576).astype(BF16.storage))
        cycles.append(device().last.cycles)
        assert cycles[-1] == pytest.approx(device().last.predicted_cycles, 0.01)
    each = (cycles[1] - cycles[0]) / 8
    assert each <= most * 576 / 2 and cycles[0] - each <= 250


def test_a_bus_narrower_than_a_beat_of_f32_still_takes_a_word_each_cycle():
    narrow = ropewalk.Device(
        ropewalk.load_design("softmax", ["vector.lanes=2", "vector.formats=[bf16, f32]", "bus.width=32"])
    )
    narrow({"x": normal(4, 2048).astype(BF16.storage)}, body="y = x", types={"y": "bf16"}, check=True)
    assert narrow.last.cycles == pytest.approx(narrow.last.predicted_cycles, 0.01)
    assert narrow.last.cycles < 1.1 * 4 * 2048 / 2


@pytest.mark.parametrize(("lanes", "wide", "width"), [(1, "f32", 32), (8, "int40", 64)])
def test_programs_of_odd_and_even_lines_on_the_narrowest_and_the_widest_beats(lanes, wide, width):
    """The widest beat holds two lines of a program."""
    section = {"lanes": lanes, "shape": [32], "types": {"x": wide, "y": wide}, "body": ["y = x"]}
    design = ropewalk.build_design(ropewalk.parse_config({"name": "dut", "vector": section, "bus": {"width": width}}))
    x = np.arange(32).astype(element_type(wide).storage)
    bodies = ("y = x" + "".join(f" + {n}" for n in range(1, terms)) for terms in (1, 6, 10))
    jobs = [design.job({"x": x}, body, section["types"]) for body in bodies]
    assert [len(job.compiled.encoded) // program.LINE_BYTES for job in jobs] == [1, 2, 3]
    check(design, jobs, stall=0.1)
    # Results that come only after the last read show how long their writing takes.
    timed = ((9, "y = x"), (16, "y = x"), (4, "y = x + 1 + 2"))
    check(design, [design.job({"x": np.tile(x, n)}, body, section["types"]) for n, body in timed])


def test_a_job_that_the_unit_cannot_run_ends_with_a_status():
    design, rng = device().design, np.random.default_rng(0)
    refusals = {"in0_type": (3, Status.BAD_TENSOR_DTYPE), "out0_type": (2, Status.BAD_TENSOR_DTYPE)}
    refusals |= {"body_passes": (1, Status.BAD_PARAM), "out1_type": (66, Status.BAD_PARAM)}
    refusals |= {"body_lines": (65, Status.BAD_PARAM), "size3": (0, Status.BAD_TENSOR_SHAPE)}
    refusals |= {"out0_address": (1, Status.BAD_TENSOR_STRIDES), "in0_stride2": (1 << 31, Status.ADDRESS_WRAPS)}
    injections = [Injection(status, registers={name: value}) for name, (value, status) in refusals.items()]
    jobs = [design.random_job(rng) for _ in range(len(injections) + 2)]
    # An output that is stored twice would run past its end.
    *others, last = jobs[-2].compiled.entries
    jobs[-2].compiled.encoded = program.encode([*others, last._replace(ends_pass=0), last])
    assert device().run(jobs, injections=[*injections, Injection(Status.BAD_PARAM), None]).passed


def test_bus_errors():
    design = device().design
    job = design.random_job(np.random.default_rng(0))
    places = design.places(job)
    at = {name: range(place.address, place.address + 1) for name, place in places.items()}
    reading = Injection(Status.READ_ERROR)
    injections = [
        *(replace(reading, read_errors=at[x]) for x in (".body", "w")),
        Injection(Status.WRITE_ERROR, write_errors=at["y"]),
    ]
    assert device().run([job] * 4, injections=[*injections, None]).passed


SYSTEM = {
    "name": "dut",
    "kernel": {
        "loops": {"t": 2, "o": 3, "d": 32},
        "body": "Y[t, o] += X[t, d] * W[o, d]",
        "types": {"X": "q8_0", "W": "q8_0", "Y": "f32"},
    },
    "spacetime": {"space": {"o": 1}},
    "vector": {"lanes": 1, "shape": [2, 9], "types": {"a": "f32", "b": "q8_0"}, "body": ["b = a - mean(a)"]},
    "bus": {"width": 32},
}


def test_a_graph_gives_each_job_its_own_body():
    system = ropewalk.build_design(ropewalk.parse_config(SYSTEM | {"sequencer": {"instructions": 1024}}))
    graph, (x, w) = system.graph(), (normal(2, 32), normal(3, 32))
    given = {"x": graph.input("x", "f32", x.shape), "q": graph.output("q", "q8_0", x.shape)}
    scores, best = graph.output("scores", "f32", (2, 3)), graph.output("best", "f32", (2, 1))
    graph.vector(given, body="q = x * rsqrt(mean(x * x)) / 8")
    graph.array({"X": given["q"], "W": graph.input("w", "q8_0", w.shape), "Y": scores})
    graph.vector({"x": scores, "y": scores, "n": best}, body=f"{SOFTMAX}; n = argmax(x)")
    jobs = [system.assembly_job(graph.assembly(), {"x": x, "w": w}), system.random_job(np.random.default_rng(0))]
    result = ropewalk.simulate(system, jobs, simulator="icarus")
    assert result.passed
    powers = np.exp(x / np.sqrt((x * x).mean(-1, keepdims=True)) / 8 @ w.T)
    np.testing.assert_allclose(result.jobs[0].outputs["scores"], powers / powers.sum(-1, keepdims=True), atol=0.01)
    assert result.jobs[0].outputs["best"][:, 0].tolist() == powers.argmax(-1).tolist()


def test_a_host_drives_it_as_a_unit_of_a_system():
    system = ropewalk.build_design(ropewalk.parse_config(SYSTEM))
    check(system, [system.job({"a": normal(2, 9)})])
