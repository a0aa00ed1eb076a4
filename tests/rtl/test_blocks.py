"""Block types: the exact sum in every kind of mapping, and their bytes in memory."""

from fractions import Fraction

import gguf
import numpy as np
import pytest
from support import array, check, lint, seeded_jobs

import ropewalk
from ropewalk import Injection, InputError, Place, Status
from ropewalk.design.memory import dense_places
from ropewalk.dtypes.elements import BLOCK_TYPES, Q4_0, Q8_0
from ropewalk.flow.driver import c_header
from ropewalk.flow.emit import verilog
from ropewalk.models.quantization import quantize

BODY = "Y[i, j] += X[i, k] * W[j, k]"
LOOPS = {"i": 2, "j": 3, "k": 150}
GGUF = {"X": "q8_0", "W": "q4_0", "Y": "f32"}
LANES = {"space": {"j": 1}, "simd": {"k": 8}}
MAPPINGS = {
    "a term a step": {"space": {"i": 2, "j": 2}},
    "lanes on a parallel loop": {"space": {"i": 2}, "simd": {"j": 2}, "latency": {"i": 1, "j": 1}},
    "a block a step": {"space": {"j": 1}, "simd": {"k": 32}},
    "two blocks a step": {"space": {"k": 2}, "simd": {"k": 64}},
    "PEs share a part of a block": {"space": {"j": 2, "k": 4}, "simd": {"k": 2}},
    "PEs share blocks": {"space": {"k": 6}, "simd": {"k": 16}},
    "a PE a term": {"space": {"k": 64}},
    "odd lanes": {"space": {"k": 4}, "simd": {"k": 24}},
}


def product(spacetime=LANES, types=GGUF, loops=LOOPS, **keys):
    return array(spacetime, loops, BODY, types, **keys)


def by_fractions(x, w, length):
    """From gguf's decoder, whose values are exact in float64."""
    x, w = (gguf.dequantize(y, gguf.GGMLQuantizationType(t.code)).tolist() for y, t in ((x, Q8_0), (w, Q4_0)))
    result = np.zeros((len(x), len(w)), np.float32)
    for i, j in np.ndindex(result.shape):
        for start in range(0, length, 32):
            terms = range(start, min(start + 32, length))
            result[i, j] += np.float32(float(sum(Fraction(x[i][k]) * Fraction(w[j][k]) for k in terms)))
    return result


@pytest.mark.parametrize("mapping", MAPPINGS)
def test_every_mapping_gives_the_bits_of_the_exact_sum(mapping):
    rng, design = np.random.default_rng(0), product(MAPPINGS[mapping])
    x, w = (quantize(t, rng.standard_normal((n, 160), np.float32)) for t, n in ((Q8_0, 2), (Q4_0, 3)))
    first = check(design, [design.job({"X": x, "W": w}), *seeded_jobs(design, 2)]).jobs[0]
    assert np.array_equal(first.output, by_fractions(x, w, 150))
    assert design.explain()["reduction_order"] == [{"loop": "k", "step": 32, "count": None, "tree": False}]


def test_rows_of_blocks_that_touch_move_in_one_burst_though_the_tile_is_wider():
    tiled = LANES | {"tile": {"i": 1, "j": 16, "k": 256}}
    design = product(tiled, GGUF | {"W": ["q8_0", "q4_0"]}, {"i": 1, "j": 32, "k": 96}, bus={"width": 128})
    jobs = [design.random_job(np.random.default_rng(0), types={"W": x}) for x in ("q8_0", "q4_0")]
    result = check(design, jobs, "native", timing=ropewalk.MemoryTiming(200, bursts=1))
    assert all(job.cycles < 32 * 200 / 3 for job in result.jobs)


def test_any_two_types_meet_in_one_build(tmp_path):
    names, rng = [x.name for x in BLOCK_TYPES], np.random.default_rng(0)
    design = product(types={"X": names, "W": names, "Y": "f32"}, loops={"i": 9, "j": 40, "k": 45}, bus={"width": 256})
    jobs = [design.random_job(rng, types={"X": x, "W": w}) for x in names for w in names]
    results = np.concatenate([job.output for job in check(design, jobs, "native").jobs])
    assert 0 < np.isnan(results).mean() < 0.2
    assert lint(design, tmp_path) == ""
    refused = [Injection(Status.BAD_TENSOR_DTYPE, registers={"W_type": code}) for code in (0, 3)]
    assert ropewalk.run(design, jobs[:2], injections=refused).passed
    assert "#define ROPEWALK_TYPE_q4_0 2u" in c_header(design)


@pytest.mark.parametrize("block", BLOCK_TYPES, ids=str)
def test_a_block_meets_a_scalar(block):
    """With a factor of 1 and a sum from -0, each result is a decoded element, to the sign of its zero."""
    design = product(
        {"space": {"j": 1}}, {"X": "bf16", "W": block.name, "Y": "f32"}, {"i": 1, "j": 1024, "k": 1}, accumulate=True
    )
    stored = np.random.default_rng(0).integers(0, 256, (1024, block.cell_bytes), np.uint8)
    stored[:, block.scale_bits // 8] = np.arange(1024) % 256
    stored[:16, : block.scale_bits // 8] = np.repeat([0, 1, 124, 255], 4)[:, None]
    check(design, [design.job({"X": np.ones((1, 1)), "W": stored, "Y": np.full((1, 1024), -0.0)})])


def test_a_nan_past_the_bound_reaches_no_result():
    design = product({"space": {"j": 1, "k": 2}}, {"X": "mxfp8", "W": "mxfp8", "Y": "f32"}, {"i": 1, "j": 2, "k": 3})
    ones = np.array([[127, *[0x38] * 3, *[0x7F] * 29]] * 2, np.uint8)
    ones[1, 3] = 0xFF
    (result,) = check(design, [design.job({"X": ones[:1], "W": ones})]).jobs
    np.testing.assert_array_equal(result.output, [[3, np.nan]])


@pytest.mark.parametrize("width", [32, 512])
def test_blocks_lie_at_any_address_and_with_gaps(width):
    design = product(loops={"i": 2, "j": 3, "k": 96}, bus={"width": width})
    jobs = seeded_jobs(design) * 4
    dense = dense_places(design.operands(jobs[0]))
    spread = [Place(0x8001, (54, 18)), Place(0x803F, (57, 18)), Place(0x801E, (60, 19)), Place(0x8FFF, (21, 0))]
    jobs[-1] = design.job({"X": jobs[0].inputs["X"], "W": np.tile(jobs[0].inputs["W"][:, :18], 3)})
    places = [dense | {"W": place} for place in spread]
    check(design, jobs, places=places)
    top = Injection(Status.ADDRESS_WRAPS, registers={"W_address": (1 << 32) - 9 * 18 + 1})
    assert ropewalk.simulate(design, jobs[:1], simulator="icarus", injections=[top]).passed


def test_a_second_job_does_not_start_on_the_first_ones_blocks():
    design = array(
        {"space": {"i": 1}, "simd": {"k": 2}, "tile": {"k": 32}},
        {"i": 2, "k": 33},
        "Y[i] += X[k, i, k] * W[k]",
        GGUF | {"W": "f32"},
        {"width": 64},
    )
    assert design.tiling.sliced_level(design.tiling.inputs[0]) is not None
    rng = np.random.default_rng(0)
    check(design, [design.job({"X": rng.standard_normal((33, 2, 33)), "W": np.ones(33)}) for _ in range(2)])


def test_the_order_of_a_list_changes_only_the_default():
    one, other = (product(types=GGUF | {"W": x}, bus={"width": 64}) for x in (["q4_0", "q8_0"], ["q8_0", "q4_0"]))
    assert verilog(one) == verilog(other)
    settings = (x.settings(job, x.places(job)) for x in (one, other) for job in seeded_jobs(x))
    assert [x["W_type"] for x in settings] == [2, 8]


@pytest.mark.parametrize(
    ("tensors", "bound"),
    [
        ({"X": (np.uint8, 170), "W": (np.uint8, 90)}, 150),
        ({"X": (np.uint8, 68), "W": (np.uint8, 36)}, 64),
        ({"X": (np.float32, 40), "W": (np.uint8, 36)}, 40),
        ({"X": (np.int8, 7), "W": (np.float16, 7)}, 7),
    ],
)
def test_the_bound_that_inputs_give(tensors, bound):
    job = product().job({name: np.ones((1, size), dtype) for name, (dtype, size) in tensors.items()})
    assert (job.command["k"], job.inputs["W"].shape) == (bound, (1, -(-bound // 32) * 18))


def programmed(listed, bound=64):
    keys = {"kernel": {"loops": {"i": 1, "j": 2, "k": bound}, "body": BODY, "types": GGUF | {"W": listed}}}
    keys |= {"name": "dut", "spacetime": LANES, "sequencer": {"instructions": 256}, "bus": {"width": 64}}
    return ropewalk.build_design(ropewalk.parse_config(keys))


@pytest.mark.parametrize(("size", "bounds", "terms"), [(40, {}, 40), (64, {}, 64), (40, {"k": 35}, 35)])
def test_a_graph_reads_blocks_as_they_are_declared(size, bounds, terms):
    """Both of W's types have 33 bytes, and the config's bound ends in the last block."""
    design = programmed(["mxint8", "mxfp8"], 50)
    graph = design.graph()
    x, w, y = (
        graph.input("x", "q8_0", (1, size)),
        graph.input("w", "mxfp8", (1, size)),
        graph.output("y", "f32", (1, 1)),
    )
    graph.array({"X": x, "W": w, "Y": y}, bounds=bounds)
    # Every scale and element is 1, past the declared size too.
    ones = {"x": [0, 0x3C, *[1] * 32], "w": [127, *[0x38] * 32]}
    job = design.assembly_job(graph.assembly(), {name: np.array([block * 2], "u1") for name, block in ones.items()})
    assert job.expected().item() == terms


def test_a_program_refuses_what_differs_from_its_declarations():
    design = programmed("mxint8")
    graph = design.graph()
    x, w = graph.input("x", "q8_0", (1, 64)), graph.input("w", "mxfp8", (1, 64))
    with pytest.raises(InputError, match="W cannot be mxfp8"):
        graph.array({"X": x, "W": w, "Y": graph.output("y", "f32", (1, 1))})
    with pytest.raises(InputError, match=r"so k is 64, but W.* so k is 40"):
        graph.array({"X": x, "W": graph.input("v", "mxint8", (1, 40))})
    with pytest.raises(InputError, match=r"has shape \[1, 33\], but the program declares \[1, 64\]"):
        design.assembly_job("INPUT x q8_0 1x64\nCLO P TTL 1\n", {"x": np.ones((1, 33))})
    with pytest.raises(InputError, match="below 2049 does not suit int12"):
        graph.input("ids", "int12", (1,), below=2049)


def test_a_program_chooses_each_jobs_type():
    design = programmed(["q4_0", "q8_0"])
    assert "#define ROPEWALK_TYPE_q4_0 2u" in c_header(design)
    graph = design.graph()
    x = graph.input("x", "q8_0", (1, 96))
    for name in ("q4_0", "q8_0"):
        w, y = graph.input(f"w_{name}", name, (2, 64)), graph.output(f"y_{name}", "f32", (1, 2))
        graph.array({"X": x[:, 34:], "W": w, "Y": y})
    job = design.assembly_job(
        graph.assembly(), {"x": np.ones((1, 96)), "w_q4_0": np.full((2, 64), -8), "w_q8_0": np.full((2, 64), 127)}
    )
    result = ropewalk.simulate(design, [job], simulator="icarus")
    assert result.passed
    assert [x[0, 0] for x in result.jobs[0].outputs.values()] == pytest.approx([-8 * 64, 127 * 64], 1e-3)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: array(LANES, LOOPS, "Y[i, j] += X[i, k] * W[k, j]", GGUF), "transpose the tensor"),
        (lambda: array(LANES, LOOPS, "Y[i, j] += X[k, k] * W[j, k]", GGUF), "use k only in its last subscript"),
        (lambda: product({"space": {"k": 3}, "simd": {"k": 8}}), "is 24, which would break .* such as 32"),
        (lambda: product(LANES | {"tile": {"k": 16}}), "use a multiple of 32"),
        (lambda: product(types=GGUF | {"Y": "bf16"}), "blocks are summed in f32"),
        (lambda: product(types=GGUF | {"X": "int8"}), "A block type is a float"),
        (lambda: product(types=GGUF | {"W": ["q4_0", "q8_0"]}), "set interface: axi"),
        (lambda: product(types=GGUF | {"W": ["q4_0", "f16"]}), "only among block types"),
        (
            lambda: product().job({"X": np.ones((1, 34), "u1"), "W": np.ones((1, 18), "u1")}, bounds={"k": "32"}),
            "whole number",
        ),
        (
            lambda: product().job({"X": np.ones((1, 34), "i1"), "W": np.ones((1, 18), "u1")}),
            r"\[1, 34\] in q8_0 elements \(only uint8 is taken as its bytes",
        ),
        (lambda: product(output={"type": "q8_0"}), "cannot write it"),
        (
            lambda: product().job({"X": np.ones((1, 34), "u1"), "W": np.ones((1, 32), "u1")}),
            "not whole q4_0 blocks of 18",
        ),
        (lambda: product().job({"X": np.ones((1, 32)), "W": np.ones((1, 32))}, types={"W": "q8_0"}), "list that type"),
    ],
)
def test_refusals_name_the_remedy(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_auto_tries_only_grids_that_keep_the_exact_sum():
    design = product({"auto": {"pes": 24}}, loops={"i": 1, "j": 1, "k": 960})
    assert design.mapping.width("k") == 16


def test_predicted_rates():
    """`make bench` simulates these."""
    one, many = (
        ropewalk.load_design("gemm_gguf", [f"kernel.loops={{t: {t}, o: {n}, d: {n}}}"]).explain()
        for t, n in ((1, 2048), (256, 256))
    )
    assert 2048 * 64 * Q4_0.cell_bytes / 16 >= 0.95 * one["cycles"]
    assert many["utilization"] >= 0.99
