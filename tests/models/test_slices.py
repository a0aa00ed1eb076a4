"""Large tensors are drawn, converted and summed in slices, which must not show in any bit."""

import hashlib
import io
import tracemalloc

import numpy as np
import pytest
from support import CONV, CONV_TYPES, array

from ropewalk import InputError
from ropewalk.design.values import convert
from ropewalk.dtypes import BF16, INT8

F32 = dict.fromkeys("ABC", "f32")
STAGE = {"bias": "b[i, j]", "scale": "s[i, j]"}
LOOPS = {"i": 37, "j": 29, "k": 5}
CONV_LOOPS = {"o": 5, "r": 7, "c": 6, "i": 2, "p": 3, "q": 3}
PADDED = CONV.replace("out[r,", "out[2*r,").replace("r + p,", "r + p - 1,")
# Each with a digest of its inputs and output at seed 0, from a version that had no slices.
KERNELS = {
    "accumulate": ({"loops": LOOPS, "types": F32, "accumulate": True, "output": STAGE}, "75b9d7fc7344"),
    "to int8": ({"loops": LOOPS, "output": {"bias": "b[j]", "relu": True, "type": "int8"}}, "b4192b105a7e"),
    "bf16": ({"loops": LOOPS, "types": F32 | {"A": "bf16", "B": "bf16", "s": "int8"}, "output": STAGE}, "4349b8813236"),
    "strided": (
        {"loops": CONV_LOOPS, "body": PADDED, "types": CONV_TYPES, "shapes": {"in": [7, 8, 2]}},
        "ed210526faea",
    ),
}


def digest(keys):
    job = array({"space": {"i": 2}}, **keys).random_job(np.random.default_rng(0))
    # Which NaN a sum ends with depends on the processor.
    tensors = [x.astype(np.float64) for x in (*job.inputs.values(), job.expected())]
    return hashlib.sha256(b"".join(np.where(np.isnan(x), 0.5, x).tobytes() for x in tensors)).hexdigest()[:12]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("size", [1, 37, 1 << 30])
@pytest.mark.parametrize("name", KERNELS)
def test_seeded_data_and_results_are_the_same_in_slices(name, size, monkeypatch):
    monkeypatch.setattr("ropewalk.models.nest._SLICE", size)
    monkeypatch.setattr("ropewalk.design.values._SLICE", size)
    assert digest(KERNELS[name][0]) == KERNELS[name][1]


def test_conversion_counts_and_places_across_slices(monkeypatch, caplog):
    monkeypatch.setattr("ropewalk.design.values._SLICE", 7)
    values = np.arange(250.0, 280).reshape(6, 5).T
    assert np.array_equal(convert("A", values, BF16), values.astype(BF16.storage))
    assert "A: 12 of 30 values changed" in caplog.text
    with pytest.raises(InputError, match=r"A\[3, 5\] is 128"):
        convert("A", values - 150, INT8)


def test_no_temporary_is_as_large_as_the_output(monkeypatch):
    monkeypatch.setattr("ropewalk.models.nest._SLICE", 1 << 10)
    monkeypatch.setattr("ropewalk.design.values._SLICE", 1 << 10)
    design = array({"space": {"i": 2}}, {"i": 512, "j": 512, "k": 2}, types=F32, accumulate=True, output=STAGE)
    tracemalloc.start()
    job = design.random_job(np.random.default_rng(0))
    output = job.expected()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sum(x.nbytes for x in job.inputs.values()) + 2 * output.nbytes


@pytest.mark.parametrize(("many", "is_shown"), [(210, True), (211, False)])
def test_a_long_job_shows_its_progress(many, is_shown, monkeypatch):
    screen = io.StringIO()
    screen.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("ropewalk.models.nest._SLICE", 8)
    monkeypatch.setattr("ropewalk.models.nest._MANY_ITERATIONS", many)
    array({"space": {"i": 2}, "simd": {"k": 4}}).random_job(np.random.default_rng(0)).expected()
    assert ("210 of 210" in screen.getvalue()) == is_shown
