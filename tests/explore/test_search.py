from dataclasses import replace
from itertools import product
from math import prod
from unittest import mock

import pytest
from support import CONV, CONV_TYPES, INT8, MATMUL

import ropewalk
from ropewalk import InputError
from ropewalk.config.array import KernelSection
from ropewalk.config.schema import BusSection
from ropewalk.explore.network import Network
from ropewalk.explore.screening import Screening
from ropewalk.hardware.bus import Bus
from ropewalk.importers.workload import Layer, Workload
from ropewalk.spacetime.dependence import candidates
from ropewalk.spacetime.schedule import Schedule, map_kernel
from ropewalk.spacetime.tiles.defaults import interleaved
from ropewalk.spacetime.tiles.tiling import tile_kernel


def products(*sizes, types=INT8):
    layers = [Layer(f"layer{n}", dict(zip("ijk", size, strict=True)), repeats=n + 1) for n, size in enumerate(sizes)]
    kernel = KernelSection(loops=layers[0].loops, body=MATMUL, types=types)
    return Workload("net", kernel, tuple(layers), BusSection(width=32))


def every_schedule(kernel, pes):
    for loops in candidates(kernel):
        for shape in (x for x in product(range(len(loops), pes + 1), repeat=len(loops)) if prod(x) <= pes):
            grid = Schedule(dict(zip(loops, shape, strict=True)), ())
            sizes = (range(grid.width(x), n + grid.width(x), grid.width(x)) for x, n in kernel.loops.items())
            for tile, order in product(product(*sizes), ("ijk", "jik")):
                schedule = replace(grid, tile=dict(zip("ijk", tile, strict=True)), order=tuple(order))
                yield from (schedule, interleaved(kernel, schedule))


def brute_force(workload, pes, memory):
    network = Network(workload)
    kernel = network.kernel
    tilings = (tile_kernel(kernel, map_kernel(kernel, x), Bus(32)) for x in every_schedule(kernel, pes))
    return min(
        sum(layer.repeats * x.cycles for layer, x in zip(workload.layers, network.predict(tiling), strict=True))
        for tiling in tilings
        if tiling.on_chip_bytes <= memory
    )


@pytest.mark.parametrize(
    ("sizes", "pes", "memory"),
    [
        ([(4, 3, 4), (1, 4, 2)], 4, 4096),
        pytest.param([(6, 6, 8), (2, 7, 5)], 4, 1500, marks=pytest.mark.regress),
    ],
)
def test_on_a_small_space_it_finds_what_brute_force_finds(sizes, pes, memory):
    found = ropewalk.explore_designs(products(*sizes), pes, on_chip_bytes=memory, simd=1)
    assert found.winners[0].cycles == brute_force(products(*sizes), pes, memory)


@pytest.fixture(scope="module")
def limited():
    workload = products((200, 96, 160), (50, 300, 64))
    with mock.patch("ropewalk.explore.search._EFFORT", 2000):
        return ropewalk.explore_designs(workload, 8, dsps=4, on_chip_bytes=8000, bus_width=100, simd=2, top=3)


@pytest.mark.xdist_group("limited")
def test_every_design_keeps_to_the_limits(limited):
    rows = [limited.summary(candidate) for candidate in limited.ranked]
    assert [row["cycles"] for row in rows] == sorted(row["cycles"] for row in rows)
    assert [max(row[key] for row in rows) for key in ("macs", "dsps", "bus_width")] == [8, 4, 64]
    assert 4000 < max(row["on_chip_bytes"] for row in rows) <= 8000
    assert max(lanes for row in rows for lanes in row["simd"].values()) == 2
    assert (rows[0]["pack"], rows[0]["cycles_from"]) == (True, "model")


@pytest.mark.xdist_group("limited")
def test_nothing_beats_a_design_on_the_front(limited):
    def costs(x):
        return x.cycles, x.resources.luts, x.resources.dsps, x.resources.brams

    assert len(limited.front) > 2
    assert limited.front[0].cycles == limited.ranked[0].cycles
    for member, other in product(limited.front, (x for x in limited.ranked if x.layers)):
        assert costs(other) == costs(member) or any(map(int.__gt__, costs(other), costs(member)))


@pytest.mark.xdist_group("limited")
def test_a_winners_config_is_the_design_that_was_ranked(limited):
    for winner in limited.winners:
        design = ropewalk.build_design(limited.config(winner))
        assert design.tiling == winner.tiling
        assert design.explain()["cycles"] == limited.layers(winner)[0]["cycles"]


def test_the_work_does_not_grow_with_a_layers_size():
    def work(rows, columns):
        loops = {"o": 32, "r": rows, "c": columns, "i": 32, "p": 3, "q": 3}
        kernel = KernelSection(loops=loops, body=CONV, types=CONV_TYPES)
        network = Network(Workload("net", kernel, (Layer("frame", loops),)))
        screening = Screening(network, Schedule({"o": 16, "i": 16}, tuple(loops)), Bus())
        ((rough, schedule),) = screening.best(60_000, 1)
        tiling = tile_kernel(network.kernel, map_kernel(network.kernel, schedule), Bus())
        assert rough == pytest.approx(network.predict(tiling)[0].cycles, 0.05)
        return screening.cycles.size, network.effort(tiling)

    assert work(1080, 1920) == work(108_000, 192_000)


@pytest.mark.parametrize(
    ("limits", "cause"),
    [
        ({"pes": 0}, "--pes is 0"),
        ({"pes": 10**6}, "from 1 to 4,096"),
        ({"pes": 4, "bus_width": 16}, "--max-bus-width is 16"),
        ({"pes": 2, "on_chip_bytes": 100}, "no design fits in 100 bytes"),
    ],
)
def test_limits_that_leave_no_design_are_refused(limits, cause):
    with pytest.raises(InputError, match=cause):
        ropewalk.explore_designs(products((8, 8, 8)), **limits)


@pytest.mark.parametrize(
    "types", [{"A": "q8_0", "B": "q4_0", "C": "f32"}, {"A": "int4x2", "B": "int4x2", "C": "int40"}], ids=str
)
def test_designs_keep_cells_whole_and_have_a_bus_for_their_types(types):
    layer = Layer("layer", {"i": 2, "j": 3, "k": 69})
    kernel = KernelSection(loops=layer.loops, body="C[i, j] += A[i, k] * B[j, k]", types=types)
    found = ropewalk.explore_designs(Workload("net", kernel, (layer,), BusSection(width=64)), 2)
    assert all(x.schedule.tile["k"] % (32 if types["C"] == "f32" else 2) == 0 for x in found.ranked)
    for winner in found.front:
        assert ropewalk.build_design(found.config(winner)).explain()["cycles"] == winner.cycles


def test_a_kernel_that_no_grid_can_build_is_refused_with_the_cause():
    with pytest.raises(InputError, match="needs a bus of 64 bits"):
        ropewalk.explore_designs(products((2, 2, 2), types=INT8 | {"C": "int40"}), 2)
