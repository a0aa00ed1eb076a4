"""The formula against the simulator is in every RTL test; these are its own properties."""

import pytest
from support import BF16, array, preset

from ropewalk.regress.draws import design_of, random_array
from ropewalk.spacetime.streams import PADDING, beat_count, stream_order


def test_the_largest_job_is_predicted_without_walking_it():
    size = 2**24 - 16
    report = array(preset(3, 16, 16), dict.fromkeys("ijk", size)).explain()
    assert report["cycles"] == size**3 // 256 + 57


@pytest.mark.parametrize(
    ("spacetime", "loops", "cause"),
    [
        ({"space": {"i": 4, "j": 4}}, (64, 64, 64), "compute"),
        ({"space": {"i": 4, "j": 4}, "tile": {"i": 4, "j": 4}}, (64, 64, 64), "C: a partial sum takes 8 steps"),
        ({"space": {"i": 16, "j": 16}}, (512, 512, 2), "C: draining"),
        ({"space": {"i": 4, "k": 4}}, (512, 1, 4), "A: loading"),
        ({"space": {"i": 4, "j": 4}}, (1, 512, 512), "empty lanes: the bound of i"),
        ({"space": {"i": 4, "j": 4}}, (4, 4, 1), "fill and drain"),
    ],
)
def test_the_bottleneck_is_named(spacetime, loops, cause):
    assert array(spacetime, dict(zip("ijk", loops, strict=True)), types=BF16).explain()["bottleneck"].startswith(cause)


@pytest.mark.parametrize("number", range(6))
def test_defaults_are_no_slower_than_any_latency_in_a_range(number):
    loops = {"i": 37, "j": 22, "k": 19}
    tried = [preset(number, 3, 4) | {"latency": {"i": i, "j": j}} for i in range(1, 14) for j in range(1, 23)]
    fewest = min(array(spacetime, loops, types=BF16).explain()["cycles"] for spacetime in tried)
    assert array(preset(number, 3, 4), loops, types=BF16).explain()["cycles"] <= fewest


def test_defaults_spend_no_memory_that_saves_no_cycle():
    assert array(preset(3, 16, 16), dict.fromkeys("ijk", 256)).mapping.ring_depth == 1
    assert array(preset(3, 4, 4), dict.fromkeys("ijk", 64), types=BF16).mapping.ring_depth == 8


@pytest.mark.parametrize("seed", range(40))
def test_each_output_crosses_its_port_once(seed):
    design = design_of(random_array(seed))
    mapping, kernel = design.mapping, design.kernel
    order = stream_order(mapping, mapping.output, kernel)
    assert len(order) == beat_count(mapping, mapping.output, kernel.loops)
    assert sorted(order[order != PADDING]) == list(range(order.max() + 1))
