import re

import pytest

from ropewalk import load_config, load_design, parse_config
from ropewalk.config.text import read_yaml
from ropewalk.config.writer import config_text

CLEAN = """\
name: mm
kernel:
  loops: {i: 100, j: 10, k: 10}
  body: C[i, j] += A[i, k] * B[k, j]
  types: {A: bf16, B: bf16, C: f32}
spacetime:
  preset: ST3
  shape: [2, 3]
"""


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("\n", "  # é\r\n").encode(),
        CLEAN.replace(" ", "\xa0").encode(),
        CLEAN.replace("ST3", "st3").replace("bf16", "BFloat16").replace("f32", "np.float32").encode(),
        CLEAN.replace("100", "1e2").replace("j: 10, k: 10", "j: &n 010, k: *n").encode(),
        CLEAN.replace("{A: bf16, B: bf16,", "{<<: {A: bf16, B: bf16, C: f16},").encode(),
    ],
    ids=["bom", "utf-16", "crlf", "no-break spaces", "spellings", "numbers", "merge"],
)
def test_files_as_people_save_them(saved, tmp_path):
    (tmp_path / "clean.yaml").write_text(CLEAN)
    (tmp_path / "saved.yaml").write_bytes(saved)
    assert load_config(tmp_path / "saved.yaml") == load_config(tmp_path / "clean.yaml")


@pytest.mark.parametrize(("stem", "name"), [("my gemm-é.v2", "my_gemm_e_v2"), ("3x3", "design_3x3")])
def test_the_name_defaults_to_the_files(stem, name, tmp_path):
    path = tmp_path / f"{stem}.yaml"
    path.write_text(CLEAN.replace("name: mm\n", ""))
    assert load_config(path).name == name


@pytest.mark.parametrize(
    ("overrides", "space"),
    [
        (["spacetime.space={k: 4}"], {"k": 4}),
        (["spacetime.space.j=4"], {"i": 16, "j": 4}),
        (["spacetime.preset=ST5"], {"j": 16, "k": 16}),
        (["spacetime.shape=[2, 3]", "spacetime.preset=ST4"], {"i": 2, "k": 3}),
        (["spacetime.preset=ST2", "spacetime.shape=8"], {"k": 8}),
        (["spacetime.preset=ST2", "spacetime.space={j: 3}"], {"j": 3}),
    ],
)
def test_set_replaces_and_drops_the_other_ways_to_choose(overrides, space):
    assert load_design("gemm", overrides).mapping.space == space


@pytest.mark.parametrize("word", ["null", "Null", "NULL", "yes", "No", "on", "OFF", "true", "False", "None", "y"])
@pytest.mark.parametrize("role", ["k", "A"], ids=["loop", "tensor"])
def test_a_word_that_yaml_knows_is_a_name_like_any_other(word, role, tmp_path):
    text = CLEAN + "  order: [k]\n  tile: {k: 2}\n  latency: null\n"
    (tmp_path / "mm.yaml").write_text(re.sub(rf"\b{role}\b", word, text))
    design = load_design(tmp_path / "mm.yaml")
    assert word in (design.config.spacetime.order if role == "k" else design.kernel.inputs)
    assert design.config.spacetime.latency is None
    assert parse_config(read_yaml(config_text(design.config))) == design.config


def test_a_second_reduction_takes_the_lanes_that_its_refusal_suggests():
    assert load_design("conv2d", ["spacetime.space={i: 4}", "spacetime.simd={p: 3}"]).macs == 12
