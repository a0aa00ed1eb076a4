"""The emitted files say what a design computes, and the data sheet draws a job."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest
from sequencer_programs import sequencer
from tiny_designs import TINY

import ropewalk
from ropewalk.flow.emit import verilog
from ropewalk.flow.project.timing_diagram import Trace

FIXED_CONVOLUTION = [
    "spacetime={space: {o: 2}, latency: {o: 1, r: 1, c: 2}, tile: {o: 2, r: 1, c: 2, i: 1, p: 1, q: 1}}",
    "spacetime.order=[o, r, c, i, p, q]",
]


def told(config, *keys):
    return ropewalk.load_design(config, keys).specification()


def emitted(design, folder):
    return {path.name.removeprefix(design.name): path.read_text() for path in ropewalk.emit(design, folder)}


@pytest.mark.parametrize(
    ("config", "keys", "line"),
    [
        ("gemm", ["kernel.accumulate=true"], "C[i, j] = C[i, j] + sum over k of A[i, k] * B[k, j]"),
        ("layer_int8", [], "Y[i, j] = relu((sum + b[j]) * s[j]), where sum = sum over k of X[i, k] * W[k, j]"),
        ("conv_axi", FIXED_CONVOLUTION, "X[2*r + p - 1, 2*c + q - 1, i] * W[o, p, q, i], if s = 2"),
        ("conv_axi", FIXED_CONVOLUTION, "An element of X outside its shape reads as 0."),
        ("lu", [], "V[i, j] = V[i, j] - (F[k, j, i] * P[k, j, i]) if j >= k and j >= k + 1 and i >= k + 1"),
        ("rope_axi", [], "Tensor sin: input, bf16, shape [table_rows, rotary_dim / 2], axes [position, pair]"),
        ("system", [], "Tensor Y: output, bf16, shape [t_bound, o_bound], axes [t, o]"),
        ("sequencer", [], "Tensor program: input, int32, shape [words], axes [address]"),
    ],
)
def test_each_kind_gives_its_formula_and_tensors(config, keys, line):
    assert line in "\n".join(told(config, *keys).paragraphs())


@pytest.mark.parametrize("config", ["conv2d_strided", "fir", "mttkrp", "layer_int8", "rope"])
def test_shapes_in_terms_of_settings_are_those_of_the_configs_job(config):
    specification = told(config)
    settings = {name + end: n for name, n in specification.job["settings"].items() for end in ("", "_bound")}
    shapes = {x.name: [eval(size, settings) for size in x.shape] for x in specification.tensors}
    assert shapes == specification.job["shapes"]


@pytest.mark.parametrize(
    ("config", "keys", "change"),
    [
        (
            "conv_axi",
            FIXED_CONVOLUTION,
            ["kernel.loops.r=3", "kernel.strides={s: [2, 1]}", "kernel.shapes.X=[9, 9, 8]"],
        ),
        ("rope", [], ["rope.style=gptj", "rope.rotary_dim=8", "rope.shape.seq=3"]),
        ("rope_axi", [], ["rope.style=gptj", "rope.rotary_dim=8", "rope.shape.seq=3"]),
    ],
)
def test_the_header_does_not_depend_on_the_default_job(config, keys, change):
    first, second = told(config, *keys), told(config, *keys, *change)
    assert first.paragraphs() == second.paragraphs()
    assert first.job != second.job


def test_every_file_of_an_accelerator_says_what_it_computes(tmp_path):
    design = TINY["array_axi"]()
    files, specification = emitted(design, tmp_path), design.specification()
    for suffix in (".v", ".h", ".registers.md", ".ports.md", ".json"):
        assert specification.formula[0] in files[suffix], suffix
        assert "Latency" in files[suffix].title(), suffix
    description = json.loads(files[".json"])
    assert description["format"] == 1
    assert description["computes"]["job"]["cycles"] == design.explain()["cycles"]
    assert "a memory that answers after 40 cycles" in files[".registers.md"]
    assert re.search(r"^\| `irq` \| 1 \| (\d+) \| \1 \|$", files[".ports.md"], re.M)


def test_a_users_text_stays_in_its_comment_or_cell(tmp_path):
    design, text = TINY["array_axi"](), "a | b */\n#error /* c"
    own = design.specification()
    design.specification = lambda: replace(own, formula=(text,), tensors=(replace(own.tensors[0], name=text),))
    files = emitted(design, tmp_path)
    for suffix in (".v", ".h"):
        assert "#error" in files[suffix]
        assert "#error" not in re.sub(r"/\*.*?\*/", "", files[suffix], flags=re.S)
    assert "| `a \\| b */ #error /* c` | input |" in files[".ports.md"]
    assert "\n#error" not in files[".ports.md"]


@pytest.mark.parametrize("build", [TINY["array"], TINY["rope"], sequencer], ids=["array", "rope", "sequencer"])
def test_the_diagram_has_the_jobs_beats_and_cycles(build, tmp_path):
    design = build()
    job, sheet = design.small_job(np.random.default_rng(0)), emitted(design, tmp_path)[".ports.md"]
    assert f"takes {job.predicted_cycles} cycles from the command" in sheet
    for port in design.ports:
        assert f"| `{port.prefix}` | {job.beats(port)} |" in sheet


@pytest.mark.parametrize("driver", [{}, {"sequencer": {"instructions": 256}}], ids=["registers", "program"])
def test_a_system_tells_each_unit_and_draws_a_job(driver, tmp_path):
    units = {"spin": {"rope": {"dtype": "bf16", "head_dim": 2, "lanes": 1}}}
    config = {"name": "both", "units": units, "bus": {"width": 32}} | driver
    files = emitted(ropewalk.build_design(ropewalk.parse_config(config)), tmp_path)
    for suffix in (".v", ".h"):
        assert "\n *\n * Unit spin: this RoPE operator computes:" in files[suffix]
        assert re.search(r"Latency: .*\n \*     \w", files[suffix])
    assert "### Unit `spin`" in files[".registers.md"]
    assert "| `irq` | 1 |" in files[".ports.md"]


def test_a_long_steady_stretch_is_cut_and_the_ruler_skips_it():
    diagram = Trace({"a": "#" + "." * 100 + "-#"}).diagram()
    assert diagram.splitlines() == ["cycle  |0    |97", "a      #....~....-#"]


def test_a_design_that_is_slow_to_simulate_has_no_diagram(tmp_path, monkeypatch):
    monkeypatch.setattr("ropewalk.flow.project.files._DIAGRAM_WORK", 100)
    design = TINY["array"]()
    files = emitted(design, tmp_path)
    assert "too large to simulate" in files[".ports.md"]
    assert files[".v"] == verilog(design).decode()
