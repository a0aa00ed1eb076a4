"""Accelerators at the sizes that the manual quotes."""

import numpy as np
import pytest
from support import check

from ropewalk import MemoryTiming, load_design

pytestmark = pytest.mark.regress

CONVOLUTION = [
    "kernel.loops={o: 64, r: 28, c: 28, i: 64, p: 3, q: 3}",
    "kernel.shapes={X: [28, 28, 64]}",
    "spacetime.space={o: 16, i: 16}",
    "bus.width=128",
]


@pytest.mark.parametrize("preset", ["ST3", "ST4", "ST5"])
def test_a_large_product_keeps_the_array_busy(preset):
    design = load_design("gemm_axi", [f"spacetime={{preset: {preset}, shape: [16, 16]}}"])
    assert design.explain()["on_chip_bytes"] <= 64 * 1024
    assert check(design, simulator="native").jobs[0].utilization >= 0.98


def test_a_small_product_needs_few_bursts_in_flight():
    design = load_design("gemm_axi")
    job = design.random_job(np.random.default_rng(0), bounds=dict.fromkeys("ijk", 128))
    assert check(design, [job], "native", timing=MemoryTiming(bursts=8)).jobs[0].cycles <= 9800


def test_a_convolution_keeps_the_array_busy():
    assert check(load_design("conv_axi", CONVOLUTION), simulator="native").jobs[0].utilization >= 0.95


def test_decoding_one_token_keeps_the_bus_busy():
    design = load_design("gemm_axi", ["kernel.loops={i: 1, j: 2048, k: 2048}", "spacetime.space={j: 16, k: 16}"])
    assert 2048 * 2048 / design.bus.bytes / check(design, simulator="native").jobs[0].cycles >= 0.9
