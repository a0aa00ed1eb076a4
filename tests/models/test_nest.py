import numpy as np
import pytest
from support import BF16 as BF16_TYPES
from support import CONV, MTTKRP, array, seeded_jobs

from ropewalk.dtypes import BF16, F16
from ropewalk.models.nest import evaluate
from ropewalk.models.rounding import round_to
from ropewalk.nest.kernel import SumDigit


@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32"])
def test_floats_are_within_the_error_bound_of_float64_einsum(dtype):
    loops = {"i": 5, "j": 4, "k": 6, "l": 7}
    design = array({"space": {"k": 4}, "simd": {"l": 3}}, loops, MTTKRP, dict.fromkeys("ABC", dtype) | {"D": "f32"})
    rng = np.random.default_rng(0)
    job = design.job({name: rng.standard_normal(design.kernel.shape(name)) for name in "ABC"})
    wide = [job.inputs[name].astype(np.float64) for name in "ABC"]
    # Each term meets two product roundings and at most one sum rounding per term.
    roundings = (6 * 7 + 2) * 2.0**-24
    bound = roundings / (1 - roundings) * np.einsum("ikl,kj,jl->ij", *map(np.abs, wide))
    assert np.all(np.abs(job.expected() - np.einsum("ikl,kj,jl->ij", *wide)) <= bound)


@pytest.mark.parametrize(
    ("accumulator", "low", "size"), [("int4", -8, 16), ("uint16", 0, 2**16), ("int32", -(2**31), 2**32)]
)
def test_integers_wrap(accumulator, low, size):
    (job,) = seeded_jobs(array({"space": {"i": 1}}, types={"A": "int32", "B": "int32", "C": accumulator}))
    exact = job.inputs["A"].astype(object) @ job.inputs["B"].astype(object)
    assert job.expected().tolist() == ((exact - low) % size + low).tolist()


def test_strided_padded_convolution_equals_windows_of_a_padded_image():
    body = CONV.replace("r + p, c + q", "2*r + p - 1, 2*c + q - 1")
    loops, types = {"o": 2, "r": 3, "c": 3, "i": 2, "p": 3, "q": 3}, {"in": "int8", "w": "int8", "out": "int32"}
    (job,) = seeded_jobs(array({"space": {"o": 2}}, loops, body, types, shapes={"in": [5, 5, 2]}))
    padded = np.pad(job.inputs["in"].astype(int), ((1, 1), (1, 1), (0, 0)))
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (0, 1))[::2, ::2]
    assert np.array_equal(job.expected(), np.einsum("rcipq,opqi->rco", windows, job.inputs["w"]))


def test_the_order_of_summation_shows_in_the_bits():
    design = array({"space": {"i": 1}}, {"i": 1, "j": 1, "k": 4}, types=BF16_TYPES)
    inputs = design.job({"A": np.array([[2.0**24, 1, 1, 1]]), "B": np.ones((4, 1))}).inputs
    assert evaluate(design.kernel, inputs).item() == 2**24
    assert evaluate(design.kernel, inputs, [SumDigit("k", 2), SumDigit("k", 1, 2, tree=True)]).item() == 2**24 + 2


def test_a_sum_starts_from_positive_zero():
    design = array({"space": {"i": 1}}, {"i": 1, "j": 1, "k": 1}, types=BF16_TYPES)
    assert not np.signbit(design.job({"A": np.array([[-0.0]]), "B": np.ones((1, 1))}).expected())


@pytest.mark.parametrize("element", [BF16, F16], ids=str)
def test_rounding_from_float64_happens_once(element):
    half = 2.0**-element.precision
    values = np.array([1 + half, 1 + half + 2.0**-40, 1 + 3 * half - 2.0**-40, 1e300, -1e-300])
    assert round_to(values, element).astype(float).tolist() == [1, 1 + 2 * half, 1 + 2 * half, np.inf, 0]
