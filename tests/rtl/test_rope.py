import numpy as np
import pytest
from support import SIMULATORS, check, rope, seeded_jobs

from ropewalk.rope.unit import Style


@pytest.mark.parametrize("rounding", ["bang", "once"])
@pytest.mark.parametrize("dtype", ["f16", "bf16", "f32"])
def test_types_and_roundings_with_random_settings_per_job(dtype, rounding):
    design = rope(dtype=dtype, rounding=rounding, lanes=1, head_dim=12)
    check(design, seeded_jobs(design, 5))


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_every_placement_of_the_rotary_part_on_three_lanes(simulator):
    design = rope(lanes=3, head_dim=14, shape={"seq": 1, "heads": 2})
    inputs = {"x": seeded_jobs(design)[0].inputs["x"], "pos_ids": np.array([3])}
    jobs = [
        design.job(inputs, style=style, rotary_dim=size, rotary_offset=offset)
        for style in Style
        for size in range(2, 15, 2)
        for offset in range(15 - size)
    ]
    check(design, jobs, simulator)
    check(design, jobs[::7], simulator, stall=0.4, reset_at=20)


def test_32_lanes_on_heads_of_any_even_size():
    design = rope(lanes=32, head_dim=130, shape={"seq": 2, "heads": 2})
    check(design, seeded_jobs(design, 3))


@pytest.mark.parametrize("head_dim", [2, 10, 14])
def test_buffers_keep_the_full_rate_and_survive_filling_up(head_dim):
    design = rope(lanes=1, head_dim=head_dim, shape={"seq": 140 // head_dim, "heads": 1})
    check(design)
    check(design, stall=0.7)


def test_all_eight_types_of_position_id():
    design = rope(lanes=1, head_dim=12)
    x = seeded_jobs(design)[0].inputs["x"]
    types = [f"{kind}{size}" for kind in "iu" for size in (1, 2, 4, 8)]
    result = check(design, [design.job({"x": x, "pos_ids": np.array([127, 0, 5], dtype)}) for dtype in types])
    assert len({job.output.tobytes() for job in result.jobs}) == 1


def test_a_table_row_crosses_once_for_all_heads():
    design = rope(head_dim=64, lanes=4, shape={"seq": 5, "heads": 9})
    (job,) = seeded_jobs(design)
    assert {port.name: job.beats(port) for port in design.ports} == {"x": 360, "sin": 40, "cos": 40, "y": 360}
