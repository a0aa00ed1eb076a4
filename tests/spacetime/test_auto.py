import itertools
import random

import pytest
from support import array, check

from ropewalk import InputError
from ropewalk.regress.draws import random_kernel
from ropewalk.spacetime.cycles import least_cycles, predict
from ropewalk.spacetime.dependence import candidates
from ropewalk.spacetime.schedule import Schedule, map_kernel


def every_array(kernel, macs):
    for loops, lanes in itertools.product(candidates(kernel), range(1, macs + 1)):
        for pes in itertools.product(range(1, macs + 1), repeat=len(loops)):
            if pes[0] * (pes[1:] or [1])[0] * lanes <= macs and (len(loops) == 1 or min(pes) > 1):
                for loop in kernel.loops if lanes > 1 else loops[:1]:
                    yield {"space": dict(zip(loops, pes, strict=True)), "simd": {loop: lanes}}


@pytest.mark.parametrize("seed", range(8))
def test_auto_finds_what_brute_force_finds(seed):
    section = random_kernel(random.Random(seed))
    chosen = array({"auto": {"pes": 4}}, **section)
    cycles = {1: [], 2: [], 3: [], 4: []}
    for spacetime in every_array(chosen.kernel, 4):
        design = array(spacetime, **section)
        cycles[design.mapping.simd.lanes].append(predict(design.mapping, design.kernel.loops).cycles)
        plain = map_kernel(design.kernel, Schedule(design.schedule.space, design.schedule.order, design.schedule.simd))
        assert least_cycles(plain, design.kernel.loops) <= cycles[design.mapping.simd.lanes][-1]
    assert chosen.macs <= 4
    assert chosen.explain()["cycles"] == min(map(min, cycles.values()))
    assert array({"auto": {"pes": 4}, "simd": {}}, **section).explain()["cycles"] == min(cycles[1])


def test_auto_says_why_and_its_choice_runs():
    design = array({"auto": {"pes": 6}, "simd": {}}, {"i": 2, "j": 30, "k": 3})
    assert design.macs == 6
    cycles = check(design).jobs[0].cycles
    assert f"takes {cycles} cycles" in design.explain()["why"]
    assert "The best on other loops" in design.explain()["why"]


def test_auto_keeps_what_is_given():
    design = array({"auto": {"pes": 32}, "simd": {"k": 2}, "tile": {"i": 6}}, dict.fromkeys("ijk", 48))
    assert design.mapping.simd.lanes == 2 and design.macs == 32 and design.schedule.tile_of("i") == 6
    with pytest.raises(InputError, match="too few for 4 SIMD lanes"):
        array({"auto": {"pes": 3}, "simd": {"k": 4}})
