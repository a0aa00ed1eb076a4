"""The array with `interface: axi`. The benches also check, on every job, that no byte outside the output changes."""

import json
import re
import subprocess

import numpy as np
import pytest
from support import BF16, CONV_TYPES, array, check, preset, seeded_jobs

import ropewalk
from ropewalk import Injection, InputError, MemoryTiming, Place, Status
from ropewalk.base.toolchain import find_tool
from ropewalk.flow.emit import verilog

TILES = {"i": 8, "j": 8, "k": 8}
STRIDED = "out[r, c, o] += in[s*r + p, s*c + q, i] * w[o, p, q, i]"
WINDOW = {"o": 4, "r": 5, "c": 4, "i": 4, "p": 3, "q": 3}


def matmul(number=3, width=32, **keys):
    return array(preset(number, 2, 2) | {"tile": TILES}, dict.fromkeys("ijk", 16), bus={"width": width}, **keys)


def sized(design, *sizes, **options):
    bounds = dict(zip(design.kernel.loops, sizes, strict=True))
    return design.random_job(np.random.default_rng(sum(sizes)), bounds=bounds, **options)


def convolution(strides):
    spacetime = {"space": {"o": 2, "c": 2}, "tile": WINDOW | {"r": 2}, "latency": {}, "order": list(WINDOW)}
    return array(spacetime, WINDOW, STRIDED, CONV_TYPES, bus={"width": 32}, strides={"s": strides})


@pytest.mark.parametrize("number", range(6))
def test_every_mapping_under_pauses_on_all_channels(number):
    design = matmul(number)
    check(design, [sized(design, 9, 5, 11), sized(design, 1, 3, 2)], stall=0.3, seed=number)


def test_one_build_runs_any_size():
    design, rng = matmul(), np.random.default_rng(0)
    sizes = [(1, 1, 1), (8, 8, 8), (9, 9, 9), (1, 1, 700), (300, 1, 1), *rng.integers(1, 70, (15, 3)).tolist()]
    check(design, [sized(design, *size) for size in sizes], "native")


@pytest.mark.parametrize(
    "places",
    [
        pytest.param({"A": (0x1FFD, (11, 1)), "B": (0x4003, (13, 1)), "C": (0x6FF4, (52, 4))}, id="across pages"),
        pytest.param({"A": (0x1000, (5001, 1)), "B": (0x20000, (19, 1)), "C": (0x30000, (4100, 4))}, id="long rows"),
        pytest.param({"A": (0x1000, (1, 9)), "B": (0x2000, (1, 11)), "C": (0x3000, (4, 36))}, id="transposed"),
        pytest.param({"A": (0x1000, (33, 3)), "B": (0x2000, (26, 2)), "C": (0x3000, (104, 8))}, id="every other"),
        pytest.param({"A": (0, (11, 1)), "B": (99, (13, 1)), "C": (2**32 - 468, (52, 4))}, id="both ends of memory"),
    ],
)
def test_tensors_are_used_where_they_lie(places):
    design = matmul()
    check(design, [sized(design, 9, 13, 11)], "native", places=[{x: Place(*at) for x, at in places.items()}])


@pytest.mark.parametrize("bursts", [1, 2, 8])
def test_the_model_follows_a_limit_on_bursts_in_flight(bursts):
    design = matmul()
    jobs = [sized(design, 32, 24, 40), sized(design, 24, 8, 8)]
    free, limited = (check(design, jobs, "native", timing=MemoryTiming(bursts=x)).jobs[0] for x in (None, bursts))
    # Each row of a box is a burst of two beats.
    assert limited.cycles >= max(free.bytes_read // 8 * 42 // bursts, free.cycles)
    assert ("bursts are too short" in limited.bottleneck) == (bursts < 8)


@pytest.mark.parametrize(
    ("sizes", "address", "joined"),
    [((64, 8, 8), 0x1000, True), ((64, 8, 8), 0x1001, False), ((64, 4, 4), 0x1000, True), ((64, 8, 7), 0x1000, False)],
    ids=["whole rows", "rows that share words", "short rows of whole words", "ragged rows"],
)
def test_rows_that_touch_move_in_one_burst(sizes, address, joined):
    design, (_, j, k) = matmul(), sizes
    places = {"A": Place(address, (k, 1)), "B": Place(0x2001, (j, 1)), "C": Place(0x3000, (4 * j, 4))}
    result = check(design, [sized(design, *sizes)], "native", places=[places], timing=MemoryTiming(200, bursts=1))
    assert (result.jobs[0].cycles < 64 * 200 / 4) == joined


def test_rows_with_gaps_are_not_joined_at_any_stride():
    """A's rows are padded to 11 places on chip, which is more than the bits of a row's length hold."""
    spacetime = preset(3, 2, 2) | {"simd": {"k": 3}, "tile": {"i": 2, "j": 2, "k": 6}}
    design = array(spacetime, bus={"width": 32})
    assert design.tiling.inputs[0].boxes[0].pitches[0] == 11
    others = {"B": Place(0x2000, (2, 1)), "C": Place(0x3000, (8, 4))}
    cases = [(k, stride) for k in (1, 3, 4, 6) for stride in (k, k + 8, 11)]
    places = [others | {"A": Place(0x1000, (stride, 1))} for _, stride in cases]
    assert ropewalk.simulate(
        design, [sized(design, 2, 2, k) for k, _ in cases], places=places, simulator="icarus"
    ).passed


def test_the_array_starts_on_a_box_that_is_still_arriving():
    tiles = {"tile": {"i": 4, "j": 4, "k": 32}, "latency": {"i": 2, "j": 2}}
    design = array(preset(3, 2, 2) | tiles, {"i": 4, "j": 8, "k": 32}, bus={"width": 32})
    jobs = [sized(design, 4, 8, 32), sized(design, 7, 9, 67), sized(design, 3, 5, 2)]
    fast, slow = (check(design, jobs, "native", timing=MemoryTiming(2, x)).jobs[0].cycles for x in (1, 0.5))
    # A's 32 beats and the last 16 of C take twice as long. B's 32 hide behind the work on its first rows.
    assert slow - fast < 32 + 16 + 16
    check(design, jobs, stall=0.5)


def test_default_tiles_give_long_bursts():
    design = ropewalk.load_design("gemm_axi")
    job = sized(design, 128, 128, 128)
    assert design.predict(job, design.places(job), MemoryTiming(bursts=8)).cycles <= 9800


def test_an_input_is_read_once_for_each_tile_that_it_does_not_depend_on():
    design = matmul()
    many, one = check(design, [sized(design, 32, 24, 40), sized(design, 8, 8, 8)], "native").jobs
    assert (many.bytes_read, many.bytes_written) == (32 * 40 * 3 + 40 * 24 * 4, 32 * 24 * 4)
    assert (one.bytes_read, one.bytes_written) == (2 * 8 * 8, 8 * 8 * 4)
    assert (many.predicted_bytes_read, many.predicted_bytes_written) == (many.bytes_read, many.bytes_written)


def test_a_box_that_the_next_tile_needs_too_is_kept():
    design = matmul()
    assert check(design, [sized(design, 8, 64, 8)], "native").jobs[0].bytes_read == 8 * 8 + 8 * 64


def test_a_convolution_takes_its_stride_from_a_register_and_needs_no_im2col():
    design = convolution([1, 2, 3])
    jobs = [sized(design, *WINDOW.values(), strides={"s": stride}) for stride in (1, 3, 2)]
    result = check(design, jobs, "native").jobs[0]
    # Tiles of 2, 2 and 1 output rows each read two rows more, of 6 x 4 bytes. The weights are read once.
    assert result.bytes_read == (4 + 4 + 3) * 6 * 4 + jobs[0].inputs["w"].size
    with pytest.raises(InputError, match=r"add them to kernel\.strides"):
        sized(design, *WINDOW.values(), strides={"s": 4})


def test_a_stride_between_the_declared_ones_is_refused_by_the_hardware():
    design = array(
        {"space": {"i": 1}}, {"i": 2, "k": 2}, "C[i] += A[s*i + k] * B[k]", bus={"width": 32}, strides={"s": [1, 3]}
    )
    injections = [Injection(Status.BAD_PARAM, registers={"s_value": 2}), None]
    result = ropewalk.simulate(design, [sized(design, 2, 2)] * 2, simulator="icarus", injections=injections)
    assert result.passed and result.jobs[0].bytes_read == 0


def test_the_verilog_is_the_same_whichever_stride_is_the_default():
    assert verilog(convolution([1, 2, 3])) == verilog(convolution([3, 1, 2]))


def test_the_widest_bus_with_floats_and_an_initial_value():
    design = array(preset(5, 2, 1), types=BF16, bus={"width": 512, "address_bits": 64}, accumulate=True)
    far = {"A": Place(2**40 + 2, (12, 2)), "B": Place(2**63 + 62, (10, 2)), "C": Place(2**33 - 8, (20, 4))}
    check(design, seeded_jobs(design), places=[far], stall=0.2)


@pytest.mark.parametrize("side", [2, 4], ids=["one pass in a tile", "four passes"])
def test_initial_values_reach_sums_that_stay_in_their_pes_over_many_tiles(side):
    design = array(preset(3, 2, 2) | {"tile": {"i": side, "j": side, "k": 2}}, bus={"width": 32}, accumulate=True)
    jobs = [sized(design, 7, 5, 11), sized(design, 5, 3, 2), sized(design, 3, 6, 3)]
    check(design, jobs, stall=0.1)


@pytest.mark.parametrize("more", [[], ["kernel.zero_points={a: 'z[j]'}"]], ids=["alone", "with a zero point"])
def test_a_resident_factor_that_ignores_the_innermost_tiles_still_arrives(more):
    kernel = "kernel={loops: {j: 4, k: 2, l: 9}, body: 'y[j] += a[j,k] * b[k,l]', types: {a: int8, b: int8, y: int32}}"
    schedule = "spacetime={space: {j: 2, k: 2}, tile: {j: 2, k: 2, l: 2}, order: [j, k, l]}"
    design = ropewalk.load_design("gemm_axi", [kernel, *more, schedule, "bus.width=32"])
    check(design, [sized(design, 5, 3, 9), sized(design, 3, 2, 1)], stall=0.1)


def test_the_model_follows_the_memory_and_names_the_bottleneck():
    design = matmul()
    jobs = [sized(design, 64, 64, 64)]
    fast, slow = (check(design, jobs, "native", timing=x).jobs[0] for x in (MemoryTiming(), MemoryTiming(40, 0.125)))
    assert fast.utilization > 0.98
    assert "the bus" not in fast.bottleneck
    assert slow.cycles > 8 * slow.bytes_read / design.bus.bytes
    assert "the bus is reading" in slow.bottleneck


def test_tile_memories_become_block_ram(tmp_path):
    design = array(preset(3, 2, 2) | {"tile": dict.fromkeys("ijk", 64)}, dict.fromkeys("ijk", 256), bus={"width": 32})
    (tmp_path / "dut.v").write_bytes(verilog(design))
    # Of synth_ecp5, only the steps that lead to the choice of RAM cells.
    script = (
        "read_verilog dut.v; hierarchy -top dut; proc; flatten; opt -nosdff; memory_dff; opt_clean; memory_collect; "
        "memory_libmap -lib +/lattice/lutrams_trellis.txt -lib +/lattice/brams_16kd.txt; write_json netlist.json"
    )
    subprocess.run([find_tool("yosys").path, "-q", "-p", script], cwd=tmp_path, check=True)
    cells = json.loads((tmp_path / "netlist.json").read_text())["modules"]["dut"]["cells"]
    banks = [cell["type"] for name, cell in cells.items() if "banks.bank" in name and not cell["hide_name"]]
    assert len(banks) >= sum(memory.banks for memory in design.tiling.memories)
    assert all("16KD" in kind for kind in banks), banks


def test_no_result_depends_on_what_a_memory_held_at_power_up():
    design = matmul()
    unswept, memories = re.subn(rb"(\[n\] = )(\d+)'d0", rb"\1{\2{1'b1}}", verilog(design))
    assert memories > len(design.tiling.memories)
    check(design, [sized(design, 9, 5, 11)], verilog=unswept)


def test_default_tiles_keep_to_the_budget():
    keys = {"loops": dict.fromkeys("ijk", 512), "bus": {"width": 32}}
    usual, small = (array(preset(3, 8, 8) | x, **keys).explain() for x in ({}, {"on_chip_bytes": 8192}))
    assert small["on_chip_bytes"] <= 8192 < usual["on_chip_bytes"] <= 64 * 1024
    assert usual["cycles"] < small["cycles"]
    with pytest.raises(InputError, match="bytes on chip"):
        array(preset(3, 8, 8) | {"on_chip_bytes": 1024}, **keys)


def test_auto_weighs_the_bus():
    keys = {"loops": {"i": 1, "j": 64, "k": 64}, "bus": {"width": 32}}
    chosen, square = (array(x, **keys).explain() for x in ({"auto": {"pes": 4}}, preset(3, 2, 2)))
    assert 64 * 64 / 4 < chosen["cycles"] < 0.7 * square["cycles"]


def test_gemm_axi_has_at_most_64_kib_on_chip():
    assert ropewalk.load_design("gemm_axi").explain()["on_chip_bytes"] <= 64 * 1024
