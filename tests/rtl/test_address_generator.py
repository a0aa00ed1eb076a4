"""The strided address generator alone, against nested loops."""

import random
from itertools import product
from operator import ge

import pytest
from amaranth.sim import Simulator

from ropewalk.hardware.bus import Bus
from ropewalk.rtl.tensor.descriptor import Pattern
from ropewalk.rtl.tensor.generator import AddressGenerator

BUS = Bus()
PATTERNS = {
    "one run": Pattern(BUS, 9),
    "four axes": Pattern(BUS, 9, (3, 1, 4, 2), packet_axes=2),
    "padded": Pattern(BUS, 9, (4, 3), packet_axes=2, places=64, padded=True),
    "ends midway": Pattern(BUS, 9, (3, 4), packet_axes=2, split_axes=2),
    "starts midway": Pattern(BUS, 9, (5, 3, 4, 2), packet_axes=1, split_axes=3, seeks=True),
}


def random_walk(pattern, rng):
    """A descriptor, and the address, length, place and `closes` of each of its runs."""
    lasts, split = [rng.randrange(count) for count in pattern.counts], pattern.split_axes
    points = list(product(*(range(last + 1) for last in lasts)))
    first, final = sorted(rng.choice(points)[:split] for _ in range(2))
    first = first if pattern.seeks else (0,) * split
    axes = [
        {"last": last, "skip": rng.randint(0, last * pattern.padded), "pitch": rng.randrange(pattern.places)}
        | {"stride": rng.choice([0, rng.randrange(1 << 24)])}
        | ({"first": first[n], "final": final[n]} if n < split else {})
        for n, last in enumerate(lasts)
    ]
    points = [x for x in points if first <= x[:split] <= final and all(map(ge, x, (axis["skip"] for axis in axes)))]
    address, length, outer = rng.randrange(1 << 24), rng.randint(1, pattern.longest), len(axes) - pattern.packet_axes

    def offset(point, step):
        return sum(index * axis[step] for index, axis in zip(point, axes, strict=True))

    closing = {point[:outer]: point for point in points}.values()
    runs = [(address + offset(x, "stride"), length, offset(x, "pitch") % pattern.places, x in closing) for x in points]
    return {"run": {"address": address, "length": length}} | {f"axis{n}": x for n, x in enumerate(axes)}, runs


@pytest.mark.parametrize("stall", [0, 0.5])
@pytest.mark.parametrize("pattern", PATTERNS.values(), ids=PATTERNS)
def test_runs_are_those_of_nested_loops_until_the_job_ends(pattern, stall):
    rng, dut, found = random.Random(0), AddressGenerator(pattern), []
    walks = [random_walk(pattern, rng) for _ in range(20)]

    async def offer(ctx):
        # The last stays on offer, and must not be walked again.
        for n, (descriptor, _) in enumerate(walks, 1):
            ctx.set(dut.i.payload, descriptor | {"ends_job": n == len(walks)})
            ctx.set(dut.i.valid, 1)
            await ctx.tick().until(dut.i.ready)

    async def take(ctx):
        for _ in range(1500):
            ctx.set(dut.o.ready, rng.random() >= stall)
            *_, moves, run = await ctx.tick().sample(dut.o.valid & dut.o.ready, dut.o.payload)
            if moves:
                found.append((run.address, run.length, run.tag.place, run.tag.closes))
        assert ctx.get(dut.ended & dut.idle)

    simulator = Simulator(dut)
    simulator.add_clock(1e-8)
    simulator.add_testbench(offer)
    simulator.add_testbench(take)
    simulator.run()
    assert found == [run for _, runs in walks for run in runs]
