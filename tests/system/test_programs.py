"""Compiled programs, against the golden models called directly."""

from dataclasses import replace

import numpy as np
import pytest
from attention import Sizes, attention_scores
from support import lint
from systems import device, passes, programmed, run

import ropewalk
from ropewalk import Injection, InputError, MemoryTiming, Status, Waits
from ropewalk.dtypes import BF16
from ropewalk.models.rope import rotate

pytestmark = pytest.mark.xdist_group("system")
SIZES = Sizes(tokens=4, hidden=16, heads=2, key_heads=1, head_dim=8)


def product(x, w):
    """Ascending sums in f32, rounded once to bf16."""
    sums = np.zeros((len(x), len(w)), np.float32)
    with np.errstate(all="ignore"):
        for a, b in zip(x.T.astype(np.float32), w.T.astype(np.float32), strict=True):
            sums += np.outer(a, b)
    return sums.astype(BF16.storage)


def rotated(x, given):
    heads = x.reshape(SIZES.tokens, -1, SIZES.head_dim)
    sin, cos = (given[name][given["pos_ids"], None] for name in ("sin", "cos"))
    return np.concatenate(rotate(*np.split(heads, 2, axis=-1), sin, cos), axis=-1)


def bits(values):
    return np.where(np.isnan(values), -1, values.view(np.uint16).astype(int)).ravel().tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"simulator": "native"},
        {"simulator": "icarus"},
        pytest.param({"simulator": "verilator", "stall": 0.4, "reset_at": 900}, marks=pytest.mark.regress),
    ],
    ids=lambda options: options["simulator"],
)
def test_one_program_gives_projections_rotations_and_scores(options):
    job = programmed().assembly_job(attention_scores(programmed(), SIZES).assembly())
    native = options["simulator"] == "native"
    result = passes(device().run([job]) if native else ropewalk.simulate(programmed(), [job], **options))
    q, k, v = (product(job.inputs["x"], job.inputs[f"w_{name}"]) for name in "qkv")
    q, k = rotated(q, job.inputs), rotated(k, job.inputs)
    wanted = {"q": q, "k": k, "v": v, "scores": np.stack([product(q[:, head], k[:, 0]) for head in range(2)])}
    assert {x: bits(y) for x, y in result.outputs.items()} == {x: bits(y) for x, y in wanted.items()}
    assert np.isfinite(wanted["scores"].astype(float)).mean() > 0.5
    if "stall" not in options:
        assert result.cycles == pytest.approx(result.predicted_cycles, 0.03)


def test_overlap_is_quicker_than_the_same_commands_in_series():
    graph = attention_scores(programmed(), SIZES)
    together, apart = (run(graph.assembly(overlap=overlap)) for overlap in (True, False))
    assert together.registers["commands"] == apart.registers["commands"]
    assert together.cycles < 0.9 * apart.cycles


def test_control_is_under_2_percent_of_a_layer():
    result = run(attention_scores(programmed(), replace(SIZES, tokens=8, hidden=576, head_dim=16)).assembly())
    assert 0.98 < result.registers["busy_cycles"] / result.cycles < 1


def two_jobs(*, rope_writes):
    """A long product of x and w into y, and then a rotation of z into one of those."""
    graph = programmed().graph()
    shapes = {"x": (4, 128), "w": (16, 128), "z": (4, 64), "sin": (4, 4), "cos": (4, 4)}
    t = {name: graph.input(name, "bf16", shape) for name, shape in shapes.items()}
    t |= {"pos_ids": graph.input("pos_ids", "int8", (4,), below=4), "y": graph.output("y", "bf16", (4, 16))}
    graph.array({"X": t["x"], "W": t["w"], "Y": t["y"]})
    target = t[rope_writes][-4:, -16:].reshape(4, 2, 8)
    graph.rope(t | {"x": t["z"][:, 16:32].reshape(4, 2, 8), "y": target})
    return graph.assembly()


@pytest.mark.parametrize(
    ("written", "commands"),
    [("y", ["MMA &write=0", "ROPE &wait=0"]), ("w", ["MMA &read=1", "ROPE &wait=1"]), ("z", ["MMA", "ROPE"])],
)
def test_barriers_follow_from_the_tensors(written, commands):
    lines = two_jobs(rope_writes=written).splitlines()
    assert [line.removeprefix("CMD ") for line in lines if line.startswith(("CMD MMA", "CMD ROPE"))] == commands


@pytest.mark.parametrize(("written", "wait"), [("y", " &wait=0"), ("w", " &wait=1")])
def test_removing_a_wait_corrupts_the_result(written, wait):
    text = two_jobs(rope_writes=written)
    run(text)
    result = device().run([programmed().assembly_job(text.replace(wait, ""))])
    assert result.fault is None and result.mismatches > 0


def test_a_read_barrier_falls_before_a_write_barrier():
    text = two_jobs(rope_writes="w")
    assert run(text).cycles < run(text.replace("&read=1", "&write=1")).cycles - MemoryTiming().latency


@pytest.mark.parametrize("waits", Waits)
def test_the_shared_bus_serves_any_legal_slave(waits):
    job = programmed().assembly_job(two_jobs(rope_writes="z"))
    slow = ropewalk.Device(programmed(), timing=MemoryTiming(7, 0.3))
    passes(slow.run([job], injections=[Injection(waits=waits)], places=[programmed().places(job, 0x7FFF_0FC0)]))


@pytest.mark.parametrize(
    ("tensor", "way"), [(".program", "read"), ("w", "read"), ("sin", "read"), ("y", "write"), ("z", "write")]
)
def test_a_bus_error_in_any_part_stops_all_and_the_next_job_works(tensor, way):
    job = programmed().assembly_job(two_jobs(rope_writes="z"))
    start = programmed().places(job)[tensor].address
    trouble = Injection(Status[f"{way.upper()}_ERROR"], **{f"{way}_errors": range(start, start + 128)})
    result = device().run([job, job], injections=[trouble, None])
    passes(result)
    assert [x.status for x in result.jobs] == [trouble.expect, Status.SUCCESS]


def test_lint(tmp_path):
    assert lint(programmed(), tmp_path) == ""


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: {"X": t["X"].copy()}, "X is a copy or runs backwards"),
        (lambda t: {"X": t["X"][::-1]}, "X is a copy or runs backwards"),
        (lambda t: {"Y": t["X"]}, "X overlaps Y"),
        (lambda t: {"Y": t["Y"][:2]}, r"Y is bfloat16 of shape \[2, 4\]; this job needs"),
    ],
)
def test_the_compiler_refuses(change, message):
    graph = programmed().graph()
    tensors = {name: graph.input(name, "bf16", (4, 4)) for name in "XWY"}
    with pytest.raises(InputError, match=f"operation 0: {message}"):
        graph.array(tensors | change(tensors))
