"""A job chooses the shape of its tiles, and with it nothing but its cycles."""

import numpy as np
import pytest
from support import check, lint

import ropewalk

DESIGNS = {
    "padded, strided and resident": (
        "conv_axi",
        "spacetime={space: {o: 2, i: 2}, tile: {o: 4, r: 2, c: 3, i: 4, p: 3}, tile_shapes: [{c: 7, p: 1, q: 3}]}",
        {"o": 5, "r": 4, "c": 7, "i": 5},
    ),
    "drained": (
        "gemm_axi",
        "spacetime={space: {i: 2, j: 2}, latency: {}, tile: {i: 6, j: 2, k: 8}, tile_shapes: [{i: 2, j: 16, k: 3}]}",
        {"i": 13, "j": 19, "k": 17},
    ),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_each_shape_gives_the_same_values_in_its_predicted_cycles(name, tmp_path):
    config, spacetime, bounds = DESIGNS[name]
    design = ropewalk.load_design(config, [spacetime, "bus.width=32"])
    options = {"bounds": bounds, "strides": dict.fromkeys(design.kernel.strides, 2)}
    inputs = design.random_job(np.random.default_rng(0), **options).inputs
    jobs = [design.job(inputs, tile_shape=shape, **options) for shape in (0, 1, None)]
    first, second, chosen = (x.cycles for x in ropewalk.run(design, jobs).jobs)
    assert first != second and chosen == min(first, second)
    assert [x.predicted_cycles for x in jobs] == pytest.approx([first, second, chosen], rel=0.03)
    check(design, jobs[:2], stall=0.3)
    assert lint(design, tmp_path) == ""


def test_the_memories_are_as_large_as_the_largest_shape_and_no_larger():
    def bytes_of(tiles):
        report = ropewalk.load_design("gemm_axi", [f"spacetime={{space: {{j: 4, k: 4}}, {tiles}}}"]).explain()
        return report["tile_memories"]["C"]["bytes"]

    assert bytes_of("tile: {i: 64, j: 16, k: 16}, tile_shapes: [{i: 16, j: 64}]") == 2 * 64 * 16 * 4


@pytest.mark.parametrize(
    ("config", "overrides", "message"),
    [
        ("gemm", ["spacetime.tile_shapes=[{i: 32}]"], "set interface: axi"),
        ("gemm_axi", ["spacetime.tile_shapes=[{l: 32}]"], 'tile_shapes.0: no loop named "l"'),
        ("gemm_axi", ["spacetime.tile_shapes=[{}, {i: 17}]"], "tile_shapes.1.i: 17 is not a multiple"),
        ("gemm_axi", ["spacetime.tile_shapes=[{k: 1000000}]"], "bytes on chip, past the limit"),
        ("gemm_axi", ["spacetime.tile_shapes=[{k: 8}]", "kernel.accumulate=true"], "with accumulate"),
        (
            "conv2d",
            [
                *("interface=axi", "kernel.types={X: f32, W: f32, Y: f32}"),
                "spacetime={space: {o: 2}, tile: {i: 4, p: 3}, tile_shapes: [{i: 2}]}",
            ],
            "in different orders",
        ),
    ],
)
def test_shapes_that_cannot_be_built_are_refused(config, overrides, message):
    with pytest.raises(ropewalk.InputError, match=message):
        ropewalk.load_design(config, overrides)
