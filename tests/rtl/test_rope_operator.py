"""What one build of the RoPE operator does with a job.

Besides the values and the cycles, each run checks that only elements of y are written and only the tensors are read.
"""

import random

import numpy as np
import pytest
from rope_jobs import random_case, rope_job, run_cases, scattered
from support import SIMULATORS, check

import ropewalk
from ropewalk.design.memory import dense_places
from ropewalk.hardware.bus import MemoryTiming, Place
from ropewalk.hardware.status import Status
from ropewalk.rope.operator import ID_TYPES
from ropewalk.rope.unit import Style
from ropewalk.sim.memory_job import Injection, MemoryJob
from ropewalk.sim.plan import beat_file

pytestmark = pytest.mark.xdist_group("rope_axi")
styles = pytest.mark.parametrize("style", Style, ids=lambda style: style.name)

DESIGN = ropewalk.load_design("rope_axi")


def run(job, **places):
    return run_cases(DESIGN, [(job, dense_places(DESIGN.operands(job)) | places)])[0]


def run_scattered(job, **options):
    return run_cases(DESIGN, [(job, scattered(DESIGN, job, random.Random(seed), **options)) for seed in range(3)])


def with_position(job, token, position):
    """Behind the back of the host's own check."""
    job.inputs["pos_ids"].reshape(-1)[token] = position
    return job


@styles
def test_a_prefill_of_128_tokens_takes_under_70000_cycles(style):
    result = run(rope_job(DESIGN, (128, 32, 128), rows=256, style=style))
    assert result.cycles <= 70_000
    assert result.cycles == result.predicted_cycles
    assert result.bottleneck == "bus: reads"


@pytest.mark.parametrize("head_dim", [64, 512], ids=["whole", "in chunks"])
@styles
def test_x_and_the_ids_are_read_once_and_table_rows_once_a_token(style, head_dim):
    job = rope_job(DESIGN, (2, 4, 5, head_dim), style=style)
    result, x, rows = run(job), job.inputs["x"].nbytes, 8 * 2 * job.inputs["sin"][0].nbytes
    assert result.bytes_read == result.predicted_bytes_read == x + rows + job.inputs["pos_ids"].nbytes
    assert result.bytes_written == result.predicted_bytes_written == x


def test_ids_that_all_batches_share_come_from_the_cache():
    job = rope_job(DESIGN, (6, 40, 1, 16), shared_ids=True)
    assert run(job).bytes_read == 2 * job.inputs["x"].nbytes + job.inputs["pos_ids"].nbytes


def test_more_ids_than_the_cache_holds_are_read_again():
    job = rope_job(DESIGN, (2, 200, 1, 16), shared_ids=True)
    assert run(job).bytes_read == 2 * job.inputs["x"].nbytes + 2 * job.inputs["pos_ids"].nbytes


def test_the_cache_forgets_the_ids_of_the_job_before():
    check(DESIGN, [rope_job(DESIGN, (4, 1, 16), seed=seed) for seed in range(2)], "native")


@pytest.mark.parametrize("shared", [True, False], ids=["seq", "batch x seq"])
@pytest.mark.parametrize("ids", ID_TYPES)
def test_ids_of_each_type_pick_their_rows(ids, shared):
    rows = min(np.iinfo(ids).max + 1, 70_000)
    job = rope_job(DESIGN, (2, 9, 2, 6), ids=ids, shared_ids=shared, rows=rows)
    run_scattered(with_position(with_position(job, 0, rows - 1), 1, 0))


@styles
def test_axes_may_have_any_order_stride_and_alignment(style):
    run_scattered(rope_job(DESIGN, (2, 3, 4, 22), style=style))


def test_a_stride_of_zero_repeats_x():
    job = rope_job(DESIGN, (3, 2, 2, 16))
    job.inputs["x"][1:] = job.inputs["x"][0]
    run(job, x=Place(0x20000, (0, 64, 32, 2)))


def test_bytes_between_the_rows_of_y_stay_as_they_were(monkeypatch):
    memories, output = [], MemoryJob.outputs

    def keep_memory(self, folder, n):
        gaps = ~self.image.mask("y")
        memories.append(np.fromfile(beat_file(folder, n, "memory"), np.uint8)[gaps])
        return output(self, folder, n)

    def write(self, folder, n, *arguments, write=MemoryJob.write):
        write(self, folder, n, *arguments)
        keep_memory(self, folder, n)

    monkeypatch.setattr(MemoryJob, "write", write)
    monkeypatch.setattr(MemoryJob, "outputs", keep_memory)
    run(rope_job(DESIGN, (3, 4, 10)), y=Place(0x20FF6, (94, 22, 2)))
    before, after = memories
    assert np.array_equal(before, after)


@pytest.mark.parametrize("head_dim", [30, 300], ids=["whole", "in chunks"])
@styles
def test_y_may_be_x(style, head_dim):
    run_scattered(rope_job(DESIGN, (2, 3, 2, head_dim), style=style, rotary_dim=head_dim - 4), in_place=True)


@pytest.mark.parametrize("head_dim", [128, 130, 256, 1000])
@styles
def test_a_head_longer_than_the_buffer_goes_in_chunks(style, head_dim):
    run_scattered(rope_job(DESIGN, (2, 2, head_dim), style=style))


def test_the_longest_head():
    run(rope_job(DESIGN, (1, 1, 1 << 16), rows=2))


@pytest.mark.parametrize(
    ("head_dim", "offset", "rotary_dim"), [(24, 0, 8), (24, 16, 8), (23, 3, 14), (192, 128, 64), (451, 131, 170)]
)
@styles
def test_only_the_rotary_part_rotates(style, head_dim, offset, rotary_dim):
    run_scattered(rope_job(DESIGN, (2, 2, head_dim), style=style, rotary_offset=offset, rotary_dim=rotary_dim))


@styles
def test_the_inverse_is_the_rotation_with_sin_negated(style):
    job = rope_job(DESIGN, (3, 2, 140), style=style, inverse=True)
    forward = DESIGN.job(job.inputs | {"sin": -job.inputs["sin"]}, style=style)
    assert np.array_equal(*(run(x).output.astype(np.float32) for x in (job, forward)), equal_nan=True)


def test_tables_that_the_input_lacks_are_made_for_its_positions():
    run(DESIGN.job({"x": rope_job(DESIGN, (3, 2, 16)).inputs["x"], "pos_ids": np.array([70_000, 0, 5])}))


BAD_POSITIONS = [
    *((ids, 50) for ids in ID_TYPES),
    *((ids, -1) for ids in ID_TYPES[:4]),
    ("u4", 1 << 24),
    ("i4", -(1 << 31)),
    ("i8", 1 << 32),
    ("u8", 1 << 63),
]


@pytest.mark.parametrize(("ids", "position"), BAD_POSITIONS)
def test_a_bad_position_ends_the_job_and_the_next_works(ids, position):
    good = rope_job(DESIGN, (2, 20, 3, 16), ids=ids)
    bad = [with_position(rope_job(DESIGN, (2, 20, 3, 16), ids=ids), token, position) for token in (0, 25, 39)]
    result = ropewalk.run(DESIGN, [*bad, good], injections=[Injection(Status.BAD_PARAM)] * 3 + [None])
    assert (result.fault, result.mismatches, len(result.jobs)) == (None, 0, 4)
    assert result.jobs[0].bytes_written == 0


@pytest.mark.parametrize(("ids", "position"), [("i1", -128), ("i2", -32768)])
def test_a_negative_position_is_bad_though_its_bits_name_a_row(ids, position):
    job = with_position(rope_job(DESIGN, (1, 1, 2), ids="i4", rows=40_000), 0, 0)
    job.inputs["pos_ids"] = np.array([position], ids)
    assert ropewalk.run(DESIGN, [job], injections=[Injection(Status.BAD_PARAM)]).passed


REFUSALS = [
    *(({name: 0}, Status.BAD_TENSOR_SHAPE) for name in ("batch", "seq", "heads", "rotary_dim", "table_rows")),
    ({"seq": 1 << 24}, Status.BAD_TENSOR_SHAPE),
    ({"head_dim": (1 << 16) + 2}, Status.BAD_TENSOR_SHAPE),
    ({"rotary_dim": 7}, Status.BAD_TENSOR_SHAPE),
    ({"rotary_offset": 1}, Status.BAD_TENSOR_SHAPE),
    ({"pos_ids_type": 8}, Status.BAD_TENSOR_DTYPE),
    ({"style": 2}, Status.BAD_PARAM),
    ({"y_head_stride": 30}, Status.BAD_TENSOR_STRIDES),
    ({"x_address": 0x1000, "y_address": 0x1000, "y_seq_stride": 128}, Status.BAD_TENSOR_STRIDES),
    ({"x_seq_stride": 65}, Status.BAD_TENSOR_STRIDES),
    ({"pos_ids_address": 0x2004}, Status.BAD_TENSOR_STRIDES),
    *(({f"{name}_address": (1 << 32) - 8}, Status.ADDRESS_WRAPS) for name in ("x", "y", "pos_ids", "sin", "cos")),
    ({"x_seq_stride": (1 << 32) - 64}, Status.ADDRESS_WRAPS),
]


@pytest.mark.parametrize(("registers", "status"), REFUSALS, ids=[str(registers) for registers, _ in REFUSALS])
def test_a_job_that_makes_no_sense_is_refused_before_any_access(registers, status):
    job = rope_job(DESIGN, (3, 2, 16))
    result = ropewalk.run(DESIGN, [job, job], injections=[Injection(status, registers=registers), None])
    assert (result.fault, result.mismatches) == (None, 0)
    assert (result.jobs[0].bytes_read, result.jobs[0].bytes_written) == (0, 0)


@pytest.mark.parametrize(
    "timing", [MemoryTiming(), MemoryTiming(1), MemoryTiming(150, 0.4), MemoryTiming(bursts=8)], ids=str
)
def test_random_jobs(timing):
    run_cases(DESIGN, [random_case(DESIGN, 100 * timing.latency + n, longest=300) for n in range(20)], timing=timing)


@pytest.mark.parametrize("shape", [(30, 300, 1, 8), (1, 2, 5000, 8), (3, 500, 2, 138)], ids=str)
def test_the_model_holds_past_the_tasks_that_it_follows(shape):
    result = run(rope_job(DESIGN, shape, shared_ids=True))
    assert result.predicted_bytes_read == pytest.approx(result.bytes_read, 0.02)


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_jobs_and_a_bad_position_under_stalls(simulator):
    jobs = [
        with_position(rope_job(DESIGN, (4, 2, 16)), 3, 50),
        rope_job(DESIGN, (2, 2, 2, 18), ids="i2", style=Style.GPTJ, rotary_offset=3, rotary_dim=12, inverse=True),
        rope_job(DESIGN, (2, 1, 134), ids="u1"),
    ]
    places = [scattered(DESIGN, job, random.Random(n), in_place=n == 2) for n, job in enumerate(jobs)]
    injections = [Injection(Status.BAD_PARAM), None, None]
    check(DESIGN, jobs, simulator, places=places, injections=injections, stall=0.4)
