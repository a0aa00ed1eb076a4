"""Decoders and quantisers against llama.cpp's `gguf` and the OCP formats of `gfloat`."""

import gfloat
import gguf
import numpy as np
import pytest
from gfloat import formats

from ropewalk.dtypes import F32
from ropewalk.dtypes.elements import E2M1, E8M0, FP8_E4M3, FP8_E5M2, INT4X2, MXFP4, MXFP8, MXINT8, Q4_0, Q8_0
from ropewalk.models.quantization import dequantize, quantize
from ropewalk.models.rounding import round_to
from ropewalk.sim.scoreboard import compare

SCALARS = {
    FP8_E4M3: formats.format_info_ocp_e4m3,
    FP8_E5M2: formats.format_info_ocp_e5m2,
    E2M1: formats.format_info_ocp_e2m1,
    E8M0: formats.format_info_ocp_e8m0,
}
MX = {MXINT8: formats.format_info_mxint8, MXFP8: formats.format_info_mxfp8_e4m3, MXFP4: formats.format_info_mxfp4_e2m1}


def blocks_of_values():
    """Of many magnitudes, some with ties, one of zeros, and one of subnormals."""
    rng = np.random.default_rng(0)
    values = rng.standard_normal((60, 32)) * np.exp2(rng.integers(-20, 12, (60, 1)))
    ties = rng.integers(-254, 255, (20, 32)) / 2
    ties[:, 0] = 127
    return np.concatenate([values, ties, np.zeros((1, 32)), values[:1] / abs(values[0]).max() * 1e-39]).astype("f4")


def codes_of(block, stored):
    codes = stored[1:].tolist()
    return [int(stored[0]), *(codes if block.bits == 8 else [x & 15 for x in codes] + [x >> 4 for x in codes])]


@pytest.mark.parametrize("element", SCALARS, ids=str)
def test_every_pattern_has_its_value(element):
    patterns = np.arange(1 << element.bits)
    wanted = [gfloat.decode_float(SCALARS[element], x).fval for x in patterns.tolist()]
    np.testing.assert_array_equal(element.from_bits(patterns).astype(np.float64), wanted)


@pytest.mark.parametrize("element", [FP8_E4M3, FP8_E5M2], ids=str)
def test_rounding_to_fp8_saturates(element):
    every = (np.arange(1 << 16, dtype=np.uint32) << 16).view(np.float32)
    with np.errstate(all="ignore"):
        values = np.concatenate([every, np.nextafter(every, np.float32(0))]).astype(np.float64)
        wanted = gfloat.round_ndarray(SCALARS[element], values, sat=True)
    np.testing.assert_array_equal(round_to(values, element).astype(np.float64), wanted)


@pytest.mark.parametrize("block", [Q8_0, Q4_0, MXFP4], ids=str)
def test_any_bytes_decode_as_in_gguf(block):
    kind = gguf.GGMLQuantizationType(block.code)
    stored = np.random.default_rng(0).integers(0, 256, (4000, block.cell_bytes), np.uint8)
    assert (kind.name.lower(), gguf.GGML_QUANT_SIZES[kind]) == (block.name, (32, block.cell_bytes))
    # gguf takes the MX scale that is NaN for a number, and has no -0.
    stored = stored[stored[:, 0] < 255]
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(dequantize(block, stored), gguf.dequantize(stored, kind))


@pytest.mark.parametrize("block", [Q8_0, Q4_0], ids=str)
def test_values_quantise_to_the_bytes_of_gguf(block):
    values = blocks_of_values()[:-1]
    assert np.array_equal(quantize(block, values), gguf.quantize(values, gguf.GGMLQuantizationType(block.code)))


@pytest.mark.parametrize("block", MX, ids=str)
def test_mx_bytes_decode_as_in_gfloat(block):
    stored = np.random.default_rng(0).integers(0, 256, (256, block.cell_bytes), np.uint8)
    stored[:, 0] = np.arange(256)
    with np.errstate(all="ignore"):
        wanted = np.array([list(gfloat.decode_block(MX[block], codes_of(block, x))) for x in stored]).astype("f4")
    assert compare("x", F32, dequantize(block, stored), wanted).examples == ()


@pytest.mark.parametrize("block", MX, ids=str)
def test_values_quantise_to_mx_as_in_gfloat(block):
    values = blocks_of_values()
    wanted = [gfloat.quantize_block(MX[block], x.astype(np.float64), gfloat.compute_scale_amax) for x in values]
    np.testing.assert_array_equal(dequantize(block, quantize(block, values)), np.array(wanted, np.float32))


def test_int4x2_holds_neighbours_with_the_low_nibble_first():
    stored = quantize(INT4X2, np.array([[1, -2, 7]], np.int8))
    assert stored.tolist() == [[0xE1, 0x07]]
    assert dequantize(INT4X2, stored).tolist() == [[1, -2, 7, 0]]
