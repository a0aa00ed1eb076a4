"""Bad input: status 2, one line that names the cause, and nothing written."""

from pathlib import Path

import numpy as np
import pytest


def assert_refused(outcome, *phrases):
    assert outcome.status == 2
    assert outcome.out == ""
    assert len(outcome.err.splitlines()) == 1
    for phrase in phrases:
        assert phrase in outcome.err


@pytest.mark.parametrize(
    ("config", "override", "cause"),
    [
        ("gemm", "spacetime.spcae={i: 2}", "spacetime.spcae: unknown key; the keys here are space, preset"),
        ("gemm", "kernel.loops={i: 2, i: 3}", 'the key "i" is repeated'),
        ("gemm", "kernel.loops={i:2, j:2, k:2}", "space after each colon"),
        ("gemm", "kernel.loops.i=0", "kernel.loops.i: expected greater than or equal to 1"),
        ("gemm", "kernel.loops.i=2.5", "kernel.loops.i: expected a valid integer"),
        ("gemm", "kernel.loops.i=true", "kernel.loops.i: expected a valid integer"),
        ("gemm", "kernel.loops.i=1e12", "past the limit of 16,777,215"),
        ("gemm", "kernel.types.A=int1", 'kernel.types.A: no type named "int1"'),
        ("gemm", "kernel.types.A=f16", "all integers or all floats"),
        ("gemm", "kernel.types={A: int8, C: int32}", "B has no type"),
        ("gemm", "kernel.body=C[i, j] += A[i, k] * C[k, j]", "both the output and a factor"),
        ("gemm", "kernel.body=C[i, j] += A[i - 1, k] * B[k, j]", "give kernel.shapes.A"),
        ("gemm", "kernel.shapes={C: [3, 3]}", "writes outside C"),
        ("gemm", "spacetime.space={l: 2}", 'spacetime.space: no loop named "l"; the loops are i, j, k'),
        ("gemm", "spacetime.space.i=65", "past the limit of 64"),
        ("gemm", "spacetime.space.k=2", "3 entries are past the limit of 2"),
        ("gemm", "spacetime.preset=ST6", "ST5 [j, k]"),
        ("gemm", "spacetime.preset=ST0", "such as [16]"),
        ("gemm", "spacetime.latency={k: 2}", "k is a reduction loop"),
        ("gemm", "spacetime.tile={i: 20}", "multiple of 16"),
        ("gemm", "spacetime.tile={i: 16000, j: 16000}", "past the limit of 65,536"),
        ("gemm", "name=a; endmodule", "name: not a usable name"),
        ("gemm", "name=NULL", "name: expected text; if it is a word such as null or on, put it in quotes"),
        ("gemm", "kernel.types={~: int8}", "kernel.types.~: not a usable name"),
        ("gemm", "spacetime.order=[null]", 'no loop named "null"'),
        ("conv2d", "spacetime.space={i: 4, p: 3}", "first, i, can be one, so give p lanes instead, with simd: {p: 3}"),
        ("gemm", "name=clk", "choose another name"),
        ("gemm", "name", "expected key=value"),
        ("gemm", "kernel=!!python/object/apply:os.getcwd []", "could not determine a constructor"),
        ("rope", "rope.rotary_dim=7", "rope.rotary_dim: the rotary size is 7"),
        ("rope", "rope.rotary_dim=66", "does not fit in a head of 64"),
        ("rope", "rope.head_dim=7", "rope.head_dim: 7 is odd"),
        ("rope", "rope.lanes=33", "past the limit of 32"),
        ("rope", "rope.dtype=int8", "use f16, bf16 or f32"),
        ("rope", "rope.dtype=fp8", "use f16, bf16 or f32"),
        ("rope", "rope.rotary_offset=64", "rope.rotary_offset: offset 64 leaves no pair"),
        ("rope", "rope.shape={batch: 65536, seq: 65536}", "rope.shape: the number of tokens"),
        ("rope", "rope.style=llama", "'neox' or 'gptj'"),
        ("rope", "rope.theta=nan", "rope.theta"),
    ],
)
def test_bad_config(cli, config, override, cause):
    assert_refused(cli("emit", config, "-o", "out", "--set", override), f"{config}: ", cause)
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "expected keys and values"),
        (b"rope: {}\nrope: {}\n", 'line 2, column 1: the key "rope" is repeated'),
        (b"rope:\n\tdtype: f16\n", "line 2, column 1: YAML takes no tab here; replace the tabs with spaces"),
        (b"rope:\n  dtype: f16\n  \tlanes: 1\n", "line 3, column 3: YAML takes no tab"),
        (b"rope:\t{}\n", "line 1, column 6: YAML takes no tab"),
        (b"```yaml\nsequencer: {}\n```\n", "line 1: a Markdown fence is not YAML; keep only the lines between"),
        (b"Try this:\n\n  ~~~yaml\n  sequencer: {}\n  ~~~\n", "line 3: a Markdown fence"),
        ("sequencer: {}\r\n```".encode("utf-16"), "line 2: a Markdown fence"),
        (b"# ```\nrope: [", "line 2"),
        (b"name: \xe9\n", "UTF-8"),
        (b"a: " + b"[" * 5000, "nested too deeply"),
        (b"#" * 70_000, "64 KiB"),
    ],
    ids=[
        "empty",
        "repeated",
        *(f"tab{n}" for n in range(3)),
        *(f"fence{n}" for n in range(4)),
        "latin-1",
        "deep",
        "large",
    ],
)
def test_bad_config_file(cli, content, cause):
    Path("bad.yaml").write_bytes(content)
    assert_refused(cli("explain", "bad.yaml"), "bad.yaml: ", cause)


@pytest.mark.parametrize("name", ["gem", "gemm.yaml"])
def test_a_missing_config_lists_the_shipped_ones(cli, name):
    assert_refused(cli("explain", name), "No such file", "gemm, ")


def test_a_usage_error_is_json_too(cli):
    outcome = cli("sim", "gemm", "--sim", "vcs", "--json")
    assert outcome.status == outcome.json["status"] == 2 and "vcs" in outcome.json["error"]


def test_emit_never_replaces_its_config(cli):
    text = '{"rope": {"dtype": "f16", "head_dim": 2, "lanes": 1}}'
    Path("mine.json").write_text(text)
    assert_refused(cli("emit", "mine.json", "-o", "."), "mine.json")
    assert [path.read_text() for path in Path().iterdir()] == [text]


def test_one_output_inside_another(cli):
    assert_refused(cli("model", "rope", "--output", "q.npz", "--save-input", "q.npz/b.npz"), "lies inside")
    assert not Path("q.npz").exists()


SQUARE, X, TABLE = np.ones((2, 2), np.int8), np.ones((1, 1, 4), np.float32), np.ones((2, 2), np.float32)


@pytest.mark.parametrize(
    ("config", "tensors", "cause"),
    [
        ("gemm", {"A": SQUARE}, 'no tensor named "B"'),
        ("gemm", {"A": SQUARE, "B": np.ones((3, 2), np.int8)}, "so k is 2, but B[k, j] has shape [3, 2]"),
        ("gemm", {"A": SQUARE, "B": SQUARE[0]}, "needs 2 axes"),
        ("gemm", {"A": SQUARE[:0], "B": SQUARE}, "none of them empty"),
        ("gemm", {"A": SQUARE, "B": np.array([[1, 128], [0, 0]])}, "B[0, 1] is 128, which does not fit int8"),
        ("gemm", {"A": SQUARE, "B": SQUARE / 2}, "is 0.5"),
        ("gemm", {"A": SQUARE, "B": SQUARE * 1j}, "complex"),
        ("gemm", {"A": SQUARE, "B": SQUARE.astype(object)}, "plain numeric tensors"),
        ("rope", {"x": X, "pos_ids": [2], "sin": TABLE, "cos": TABLE}, "position 2, outside the table"),
        ("rope", {"x": X, "pos_ids": [0], "sin": TABLE[:0], "cos": TABLE[:0]}, "sin and cos have no rows"),
        ("rope", {"x": X, "pos_ids": [-1]}, "position -1, outside the table"),
        ("rope", {"x": X, "pos_ids": [0.0]}, "BAD_TENSOR_DTYPE"),
        ("rope", {"x": X, "pos_ids": np.zeros(1, "m8[s]")}, "BAD_TENSOR_DTYPE"),
        ("rope", {"x": X, "pos_ids": [0, 1]}, "BAD_TENSOR_SHAPE"),
        ("rope", {"x": X, "pos_ids": [0], "sin": TABLE}, 'no tensor named "cos"'),
        ("rope", {"x": X, "pos_ids": [0], "sin": X[0], "cos": X[0]}, "[positions, 2]"),
        ("rope", {"x": np.ones((1, 1, 66)), "pos_ids": [0]}, "raise rope.head_dim"),
        ("rope", {"x": np.ones((1, 1, 5)), "pos_ids": [0]}, "even"),
    ],
)
@pytest.mark.parametrize("command", ["sim", "model"])
def test_bad_tensors(cli, command, config, tensors, cause):
    np.savez("in.npz", **tensors)
    Path("out.npz").write_text("kept")
    assert_refused(cli(command, config, "--input", "in.npz", "--output", "out.npz"), "in.npz: ", cause)
    assert Path("out.npz").read_text() == "kept"


@pytest.mark.parametrize("name", ["in.npz", "in.safetensors", "in.txt"])
def test_a_damaged_tensor_file(cli, name):
    Path(name).write_bytes(b"PK\x03\x04 and no more")
    assert_refused(cli("sim", "gemm", "--input", name), f"{name}: ")


@pytest.mark.parametrize(
    "arguments",
    [
        ["sim", "gemm", "--set", "kernel.loops={i: 4096, j: 4096, k: 4096}"],
        ["sim", "rope", "--set", "rope.shape.seq=1e7"],
        ["model", "gemm", "--output", "out.npz", "--set", "kernel.loops={i: 1e6, j: 1e6, k: 1e6}"],
        ["model", "rope", "--output", "out.npz", "--set", "rope.shape.seq=1e7"],
    ],
)
def test_a_job_past_a_limit(cli, arguments):
    assert_refused(cli(*arguments), "past the limit")


def test_one_bad_destination_stops_both_files(cli):
    Path("file").touch()
    assert_refused(cli("model", "gemm", "--output", "out.npz", "--save-input", "file/in.npz"), "not a folder")
    assert_refused(cli("model", "gemm", "--output", "out.npz", "--save-input", "out.npz"), "named twice")
    assert [path.name for path in Path().iterdir()] == ["file"]


def test_a_refusal_under_json_is_an_object_too(cli):
    outcome = cli("sim", "gemm", "--stall", "1", "--json")
    assert (outcome.status, outcome.json["error"]) == (2, outcome.err.strip())


@pytest.mark.parametrize(("taps", "blamed"), [(4, "up.yaml: kernel.body"), (2, "p: 4, i: 2), the config is refused")])
def test_an_output_that_two_loops_write_is_the_configs_fault(cli, taps, blamed):
    Path("up.yaml").write_text(f"""
        name: up
        kernel:
          loops: {{t: 3, o: 2, p: {taps}, i: 2}}
          body: Y[2*t + p, o] += X[t, i] * W[o, p, i]
          types: {{X: int8, W: int8, Y: int32}}
        spacetime: {{space: {{o: 2}}}}
    """)
    np.savez("in.npz", X=np.ones((3, 2)), W=np.ones((2, 4, 2)))
    assert_refused(cli("sim", "up.yaml", "--input", "in.npz"), blamed, "becomes Y[u, r] += X[u - q] * W[2*q + r]")
