"""Inputs of the kinds that broke other tools, with their right results. Docstrings name reports on github.com."""

from dataclasses import replace

import numpy as np
import pytest
from rope_jobs import operator
from support import CONV, CONV_TYPES, array, check, preset, rope

import ropewalk
from ropewalk import Injection, InputError, Place, Status
from ropewalk.design.memory import dense_places
from ropewalk.dtypes import element_type

X = np.array([[[1, 2, 3, 4]]], np.float32)
TRAINED = "original_max_position_embeddings"
OPERATOR = operator({"width": 32}, dtype="f32", head_dim=4)


def assert_multiplies(design):
    (job,) = jobs = [design.random_job(np.random.default_rng(0))]
    (result,) = check(design, jobs).jobs
    assert np.array_equal(result.output, job.inputs["A"].astype(np.int32) @ job.inputs["B"])
    return result


def rotated(design, x, positions):
    return check(design, [design.job({"x": x, "pos_ids": np.array(positions)})]).jobs[0].output.astype(float)


def imported(folder, declarations, loops, body, sizes=None):
    nest = "".join(f"for (int {x} = 0; {x} < {n}; {x}++) " for x, n in loops.items())
    (folder / "nest.c").write_text(f"void f(void) {{\n{declarations}\n#pragma scop\n{nest}{body}\n#pragma endscop\n}}")
    return ropewalk.import_config(folder / "nest.c", sizes)


@pytest.mark.parametrize("number", range(6))
def test_a_product_with_one_row_in_every_mapping(number):
    """UCLA-VAST/AutoSA issue 9."""
    assert_multiplies(array(preset(number, 2, 2), {"i": 1, "j": 10, "k": 64}))


def test_both_tiles_of_a_reduction_in_space_are_summed():
    """UCLA-VAST/AutoSA issue 7."""
    assert_multiplies(array({"space": {"k": 4}}, {"i": 4, "j": 4, "k": 8}))


def test_a_product_through_a_temporary_in_c_is_the_same_design(tmp_path):
    """UCLA-VAST/AutoSA issue 12."""
    nest = ("float A[4][6], B[6][5], C[4][5];", {"i": 4, "j": 5, "k": 6})
    zero = "if (k == 0) C[i][j] = 0;"
    through = imported(tmp_path, *nest, f"{{ {zero} float t = A[i][k] * B[k][j]; C[i][j] = C[i][j] + t; }}")
    assert through == imported(tmp_path, *nest, f"{{ {zero} C[i][j] += A[i][k] * B[k][j]; }}")
    assert through.kernel.body == "C[i, j] += A[i, k] * B[k, j]"


@pytest.mark.parametrize("simulated", [False, pytest.param(True, marks=pytest.mark.regress)])
def test_autosas_sizes_for_a_convolution_give_a_2x4_grid_that_passes(tmp_path, simulated):
    """UCLA-VAST/AutoSA issue 16."""
    sizes = "{kernel[]->space_time[4];kernel[]->array_part[8,8,4,8];kernel[]->latency[4,2,4];kernel[]->simd[1,1,1,2]}"
    loops = {"o": 16, "r": 16, "c": 16, "i": 16, "p": 3, "q": 3}
    body = "out[r][c][o] += in[r + p][c + q][i] * w[o][p][q][i];"
    design = ropewalk.build_design(imported(tmp_path, "float ***out, ***in, ****w;", loops, body, sizes))
    assert (design.mapping.space, design.macs) == ({"o": 2, "r": 4}, 16)
    if simulated:
        check(design, simulator="native")


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (3, 5), (32, 32)])
def test_grids_that_are_tiny_odd_or_large(rows, columns):
    """ucb-bar/gemmini issue 383."""
    assert_multiplies(array({"space": {"i": rows, "j": columns}}, {"i": rows + 1, "j": columns, "k": 2}))


def test_the_report_says_why_sixteen_times_the_pes_on_one_bus_gain_less():
    """ucb-bar/gemmini issue 397."""
    small, large = (
        array({"space": {"i": n, "j": n}}, dict.fromkeys("ijk", 64), bus={"width": 32}).explain() for n in (4, 16)
    )
    assert large["cycles"] < small["cycles"] < 4 * large["cycles"]
    assert "the bus" not in small["bottleneck"]
    assert "the bus" in large["bottleneck"]


def test_predicted_cycles_are_the_simulated_ones_when_a_job_just_fills_the_grid():
    """scalesim-project/SCALE-Sim issue 125."""
    design = array({"space": {"i": 4, "j": 4}}, dict.fromkeys("ijk", 4))
    assert assert_multiplies(design).cycles == design.explain()["cycles"]


@pytest.mark.parametrize("bus", [None, {"width": 512}], ids=["stream", "axi"])
def test_a_full_hd_convolution_is_predicted_without_walking_it(bus):
    """scalesim-project/SCALE-Sim issue 69. A walk of its 75 million steps would not end within the test run."""
    loops = {"o": 32, "r": 1080, "c": 1920, "i": 32, "p": 3, "q": 3}
    report = array({"space": {"o": 16, "i": 16}}, loops, CONV, CONV_TYPES, bus).explain()
    least = 1080 * 1920 * 32 * 32 * 9 // 256
    assert least < report["cycles"] < 1.05 * least


@pytest.mark.regress
def test_a_bus_far_wider_than_the_grid_does_not_hang():
    """harvard-acc/gem5-aladdin issue 43."""
    assert_multiplies(array({"space": {"i": 2, "j": 2}}, bus={"width": 512}))


@pytest.mark.parametrize(
    ("style", "wanted"), [("neox", [-1.9841, 1.9599, 2.4624, 4.0198]), ("gptj", [-1.1426, 1.9221, 2.9599, 4.0298])]
)
def test_each_style_pairs_its_own_elements(style, wanted):
    """huggingface/transformers issue 25199."""
    assert rotated(rope(dtype="f32", lanes=1, style=style), X, [1]).ravel() == pytest.approx(wanted, abs=1e-4)


def test_bf16_tells_positions_256_and_257_apart():
    """EleutherAI/gpt-neox PR 1016."""
    y = rotated(rope(), np.array([[[1, 0]]] * 2), [256, 257])
    assert y.ravel() == pytest.approx([-0.0398, -1, 0.8203, -0.5742], abs=1e-4)


@pytest.mark.parametrize("position", [2, -1])
def test_a_position_outside_the_table_is_refused_by_the_host_and_by_the_hardware(position):
    """microsoft/onnxruntime PR 27597."""
    tensors = {"x": X, "sin": np.ones((2, 2)), "cos": np.ones((2, 2))}
    with pytest.raises(InputError, match=f"position {position}, outside the table"):
        OPERATOR.job(tensors | {"pos_ids": np.array([position])})
    job = OPERATOR.job(tensors | {"pos_ids": np.array([0])})
    job.inputs["pos_ids"][0] = position
    result = ropewalk.simulate(OPERATOR, [job], simulator="icarus", injections=[Injection(Status.BAD_PARAM)])
    assert (result.fault, result.jobs[0].status, result.jobs[0].bytes_written) == (None, Status.BAD_PARAM, 0)


def test_a_partial_rotation_in_place_leaves_the_gaps_between_heads_untouched():
    """ggml-org/llama.cpp PRs 14580 and 20274. The bench fails a write to any byte outside y."""
    job = OPERATOR.job({"x": np.tile(X, (1, 2, 1)), "pos_ids": np.array([1])}, rotary_dim=2)
    places = dense_places(OPERATOR.operands(job))
    heads = Place(places["x"].address, (48, 24, 4))
    (result,) = check(OPERATOR, [job], places=[places | {"x": heads, "y": heads}]).jobs
    assert result.output.ravel() == pytest.approx([-1.1426, 1.9221, 3, 4] * 2, abs=1e-4)


def test_a_stride_that_passes_the_address_width_is_refused_and_not_wrapped():
    """vllm-project/vllm PR 43166."""
    job = OPERATOR.job({"x": np.tile(X, (3, 1, 1)), "pos_ids": np.arange(3)})
    places = dense_places(OPERATOR.operands(job))
    for stride in (1 << 31, (1 << 32) + 16):
        far = places | {"x": replace(places["x"], strides=(stride, 16, 4))}
        with pytest.raises(InputError, match="past what 32 bits reach"):
            ropewalk.simulate(OPERATOR, [job], simulator="icarus", places=[far])
    injection = Injection(Status.ADDRESS_WRAPS, registers={"x_seq_stride": 1 << 31})
    result = ropewalk.simulate(OPERATOR, [job], simulator="icarus", injections=[injection])
    assert (result.fault, result.jobs[0].status, result.jobs[0].bytes_read) == (None, Status.ADDRESS_WRAPS, 0)


@pytest.mark.parametrize(("keys", "cos"), [({"mscale": 1, "mscale_all_dim": 1}, 1), ({}, 1.2773)])
def test_yarns_two_equal_mscales_cancel(keys, cos):
    """vllm-project/vllm issue 48621."""
    design = rope(dtype="f32", lanes=1, scaling={"rope_type": "yarn", "factor": 16, TRAINED: 4096} | keys)
    assert rotated(design, np.ones((1, 1, 8)), [0]).ravel() == pytest.approx([cos] * 8, abs=1e-4)


@pytest.mark.parametrize(("length", "angles"), [(4, [1, 0.1, 0.005, 0.0005]), (5, [0.5, 0.025, 0.002, 0.000125])])
def test_longrope_takes_the_long_factors_only_past_the_trained_length(length, angles):
    """unslothai/unsloth PR 10681."""
    scaling = {"type": "longrope", "factor": 64, "short_factor": [1, 1, 2, 2], "long_factor": [2, 4, 5, 8], TRAINED: 4}
    y = rotated(rope(dtype="f32", lanes=1, scaling=scaling), np.array([[[1] * 4 + [0] * 4]] * length), range(length))
    assert y[1, 0] == pytest.approx(2 * np.hstack([np.cos(angles), np.sin(angles)]), rel=1e-5)


def decoded_by_hardware(element, stored, count):
    """The product with an identity matrix."""
    types = {"x": element, "one": "f32", "y": "f32"}
    design = array({"space": {"n": 1}}, {"r": 1, "n": count, "k": count}, "y[r, n] += x[r, k] * one[n, k]", types)
    return check(design, [design.job({"x": stored, "one": np.eye(count)})]).jobs[0].output


def test_the_nibbles_of_a_q4_0_byte_are_16_elements_apart():
    """kekzl/imp PR 722."""
    stored = np.array([[*np.float16(0.5).tobytes(), 0xF0, *[0x88] * 15]], np.uint8)
    assert decoded_by_hardware("q4_0", stored, 32).tolist() == [[-4, *[0] * 15, 3.5, *[0] * 15]]


def test_the_top_binade_of_e4m3():
    """ml-explore/mlx issue 4135."""
    stored = np.array([[0x7E], [0x7F], [0xFF]], np.uint8).view(element_type("fp8_e4m3").storage)
    np.testing.assert_array_equal(decoded_by_hardware("fp8_e4m3", stored, 1), [[448], [np.nan], [np.nan]])


def test_the_ends_of_an_mx_scale():
    """NVIDIA/TransformerEngine PR 3262."""
    stored = np.array([[scale, *[0x38] * 32] for scale in (0, 127, 255)], np.uint8)
    np.testing.assert_array_equal(decoded_by_hardware("mxfp8", stored, 1), [[2.0**-127], [1], [np.nan]])


@pytest.mark.parametrize("bus", [None, {"width": 32}])
def test_padding_is_the_zero_point(bus):
    """apache/tvm PR 4807."""
    keys = {"types": {"x": "uint8", "w": "int8", "y": "int32"}, "shapes": {"x": [1]}, "zero_points": {"x": "z[0]"}}
    design = array({"space": {"t": 2}}, {"n": 1, "t": 3}, "y[n] += x[n + t - 1] * w[t]", bus=bus, **keys)
    job = design.job({"x": np.array([130]), "w": np.ones(3), "z": np.array([128])})
    assert check(design, [job]).jobs[0].output.tolist() == [2]
