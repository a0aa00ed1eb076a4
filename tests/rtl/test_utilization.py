"""Simulated cycles, fill and drain included."""

import numpy as np
import pytest
from support import BF16, array, check, preset, rope


def cube(size):
    return dict.fromkeys("ijk", size)


@pytest.mark.parametrize("number", [3, *(pytest.param(x, marks=pytest.mark.regress) for x in (4, 5))])
def test_int8_on_16x16(number):
    design = array(preset(number, 16, 16), cube(64))
    assert check(design, simulator="verilator").jobs[0].cycles <= 1100
    large = design.random_job(np.random.default_rng(0), bounds=cube(256))
    assert check(design, [large], "verilator").jobs[0].utilization >= 0.998


@pytest.mark.parametrize("number", [0, 1, 2])
def test_int8_on_a_line_of_16(number):
    assert check(array(preset(number, 16, 1), cube(64)), simulator="verilator").jobs[0].utilization >= 0.98


@pytest.mark.parametrize("number", [3, 4, 5])
def test_bf16_on_4x4(number):
    design = array(preset(number, 4, 4), cube(64), types=BF16)
    result = check(design, simulator="verilator").jobs[0]
    assert result.utilization >= 0.99
    # Special values are there, and do not drown the ordinary sums.
    assert 0.8 < np.isfinite(result.output).mean() < 1


@pytest.mark.parametrize("style", ["neox", "gptj"])
def test_rope_on_4_lanes(style):
    design = rope(head_dim=64, lanes=4, style=style, shape={"seq": 64, "heads": 9})
    assert check(design, simulator="verilator").jobs[0].utilization >= 0.99
