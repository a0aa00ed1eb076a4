import ml_dtypes
import numpy as np
import pytest

from ropewalk.dtypes import BF16, F16, F32
from ropewalk.models import rope
from ropewalk.models.rope_descriptor import RopeError, create
from ropewalk.models.tables import rope_tables
from ropewalk.rope.unit import Style


def tensors(element=F32, shape=(2, 3, 2, 8)):
    x = np.random.default_rng(0).standard_normal(shape).astype(element.storage)
    sin, cos = rope_tables(np.arange(10), shape[-1], 1e4, element)
    return {"y": np.zeros_like(x), "x": x, "pos_ids": np.array([[1, 2, 3], [9, 0, 4]]), "sin": sin, "cos": cos}


def run(given, style=Style.NEOX, **options):
    rope.calculate(create(**given, algo=style), **given, **options)
    return given["y"].copy()


@pytest.mark.parametrize("rounding", ["bang", "once"])
@pytest.mark.parametrize("style", Style)
@pytest.mark.parametrize("element", [F16, BF16, F32], ids=str)
def test_is_within_the_error_bound_of_complex_rotation(element, style, rounding):
    given = tensors(element)
    y = run(given, style, rounding=rounding).astype(float)
    first, second = (np.s_[..., :4], np.s_[..., 4:]) if style is Style.NEOX else (np.s_[..., ::2], np.s_[..., 1::2])
    x, sin, cos = (given[name].astype(float) for name in ("x", "sin", "cos"))
    exact = (x[first] + 1j * x[second]) * (cos + 1j * sin)[given["pos_ids"]][:, :, None]
    # Two roundings on the way to each part, of terms that together are no larger than |x| |table|.
    unit = 2.0**-element.precision
    bound = (2 * unit + unit**2) * np.abs(exact) + 2 * float(ml_dtypes.finfo(element.storage).smallest_subnormal)
    assert np.all(np.abs(y[first] - exact.real) <= bound)
    assert np.all(np.abs(y[second] - exact.imag) <= bound)


def test_bang_rounds_each_product_and_once_does_not():
    x0, x1, sin, cos = (np.array([v], BF16.storage) for v in (1 + 2**-7, 1 + 2**-6, 1, 1 + 2**-7))
    assert rope.rotate(x0, x1, sin, cos, "bang")[0].item() == 0
    assert rope.rotate(x0, x1, sin, cos, "once")[0].item() == 2**-14


def test_ten_tasks_split_three_three_two_two():
    assert rope.split_tasks(10) == [range(3), range(3, 6), range(6, 8), range(8, 10)]


def test_cached_positions_count_against_the_chunk():
    assert rope.chunk_pairs(64, 4, 0) == 64
    assert rope.chunk_pairs(10_000, 4, 0) == 3397
    assert rope.chunk_pairs(10_000, 4, 72_000) == 2397
    assert rope.chunk_pairs(10_000, 4, 130_000) == 3397


@pytest.mark.parametrize("style", Style)
def test_chunks_cores_and_working_in_place_change_no_bit(style):
    given = tensors()
    whole = run(given, style)
    assert np.array_equal(run(tensors(), style, buffer_bytes=1152 + 48 + 3 * 72, cores=3), whole)
    assert np.array_equal(run(given | {"y": given["x"]}, style, buffer_bytes=1152 + 48 + 72), whole)


def test_the_inverse_undoes_the_rotation():
    given = tensors()
    assert np.allclose(run(tensors() | {"x": run(given)}, inverse=True), given["x"], atol=1e-6)


@pytest.mark.parametrize(
    ("name", "spoil", "status"),
    [
        ("sin", lambda t: t.astype(np.float16), 10),
        ("pos_ids", lambda t: t.astype(np.float32), 10),
        ("y", lambda t: t[0], 11),
        ("pos_ids", lambda t: t.T, 11),
        ("cos", lambda t: t[:5], 11),
        ("x", np.asfortranarray, 12),
        ("sin", np.asfortranarray, 12),
        ("pos_ids", lambda t: t + 1, 3),
        ("pos_ids", lambda t: t - 1, 3),
    ],
)
def test_status_codes(name, spoil, status):
    given = tensors()
    given[name] = spoil(given[name])
    with pytest.raises(RopeError) as refusal:
        run(given)
    assert refusal.value.code == status
    assert not given["y"].any()


def test_an_unknown_algo_is_a_bad_parameter():
    with pytest.raises(RopeError, match="BAD_PARAM"):
        create(**tensors(), algo=2)
