"""What callers really pass for a job's settings gives the plain value's job, or a refusal that names it."""

import numpy as np
import pytest
from support import array, rope

from ropewalk import InputError, MemoryTiming, Place
from ropewalk.rope.unit import Style
from ropewalk.sim.memory_job import MemoryJob

HEADS = {"x": np.ones((1, 1, 8)), "pos_ids": np.array([1])}
IMAGE = {"A": np.ones(300), "B": np.ones(3)}


def padded():
    keys = {"shapes": {"A": [4]}, "strides": {"s": [1, 3]}, "bus": {"width": 32}}
    return array({"space": {"i": 2}}, {"i": 4, "k": 3}, "C[i] += A[s*i + k - 1] * B[k]", **keys)


@pytest.mark.parametrize("number", [np.int8, np.uint8, float, np.float32])
def test_any_type_of_whole_number(number):
    design = padded()
    plain, other = (design.job(IMAGE, bounds={"i": n(100)}, strides={"s": n(3)}) for n in (int, number))
    assert other.work == 300 and other.predicted_cycles == plain.predicted_cycles
    assert other.expected().tolist() == [2] + [3] * 99

    def writes(n):
        places = {"A": Place(n(4), (n(1),)), "B": Place(n(0), (n(1),)), "C": Place(4096, (n(8),))}
        return MemoryJob(design, plain, MemoryTiming(), places).writes

    assert writes(number) == writes(int)
    job = rope(head_dim=8).job(HEADS, rotary_dim=number(4), rotary_offset=number(3))
    assert repr((job.settings.rotary_dim, job.settings.rotary_offset)) == "(4, 3)"


@pytest.mark.parametrize("value", [4.5, "4", None, float("nan")])
def test_a_bound_that_is_no_whole_number(value):
    with pytest.raises(InputError, match=r"the bound of i is .*; give a whole number"):
        padded().job(IMAGE, bounds={"i": value})


@pytest.mark.parametrize("style", ["gptj", "GPT-J", 0, Style.GPTJ])
def test_a_style_by_name_or_number(style):
    assert rope(head_dim=8, style="neox").job(HEADS, style=style).settings.style is Style.GPTJ


@pytest.mark.parametrize(
    ("name", "value"),
    [("style", "llama"), ("style", 5), ("inverse", 2), ("inverse", "no"), ("rotary_offset", 1.5), ("heads", 1)],
)
def test_a_bad_rope_setting_is_named(name, value):
    with pytest.raises(InputError, match=name):
        rope(head_dim=8).job(HEADS, **{name: value})
