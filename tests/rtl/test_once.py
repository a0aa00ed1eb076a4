"""`spacetime.once`: each named input crosses its port once, and the design holds what it needs again."""

import json

import numpy as np
import pytest
from amaranth.sim import Simulator
from support import INT8, MATMUL, array, check

import ropewalk
from ropewalk import InputError
from ropewalk.flow.emit import verilog
from ropewalk.hardware.command import command_word
from ropewalk.regress.draws import design_of
from ropewalk.regress.filters import random_once
from ropewalk.regress.stimulus.jobs import varied

TYPES = {"X": "int8", "W": "int8", "Y": "int32"}
FIR, IMAGE = "Y[n] += X[n - t] * W[t]", "Y[r, c] += X[r + p - 1, c + q - 1] * W[p, q]"
WINDOW = {"space": {"p": 3}, "simd": {"q": 3}}


def filtered(body, loops, spacetime, **kernel):
    return array({"once": ["X", "W"]} | spacetime, loops, body, TYPES, **kernel)


def fir(**spacetime):
    return filtered(FIR, {"n": 20, "t": 4}, spacetime or {"space": {"t": 4}}, shapes={"X": [20]})


def image(rows=4, columns=9, **spacetime):
    return filtered(IMAGE, {"r": rows, "c": columns, "p": 3, "q": 3}, WINDOW | spacetime, shapes={"X": [rows, columns]})


def data(*shape):
    return np.random.default_rng(shape).integers(-128, 128, shape)


def exact(design, jobs):
    result = check(design, jobs)
    assert [x.cycles for x in result.jobs] == [x.predicted_cycles for x in jobs]
    return result


def test_an_image_of_any_width_up_to_the_configs_takes_a_cycle_for_each_pixel():
    design, taps, pictures = image(), data(3, 3), [data(*shape) for shape in ((4, 9), (30, 5), (3, 1), (1, 2))]
    result = exact(design, [design.job({"X": x, "W": taps}) for x in pictures])
    for x, job in zip(pictures, result.jobs, strict=True):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, 1), (3, 3))
        assert np.array_equal(job.output, np.einsum("rcpq,pq->rc", windows, taps))
    assert result.jobs[1].cycles - result.jobs[0].cycles == 30 * 5 - 4 * 9 + (9 - 10)
    assert [port.elements for port in design.ports] == [1, 1, 1]
    with pytest.raises(InputError, match="c would be 10, and this array is for up to"):
        design.job({"X": data(2, 10), "W": taps})


def test_the_hardware_does_not_depend_on_the_outermost_bound():
    short, long = (verilog(image(rows)).partition(b"\nmodule ")[2] for rows in (4, 4000))
    assert short == long


@pytest.mark.parametrize(
    ("spacetime", "store"), [({"space": {"t": 4}}, "taps"), ({"space": {"t": 1}}, "ram"), ({"space": {"n": 3}}, "ram")]
)
def test_a_stream_that_is_cut_into_jobs_gives_the_outputs_of_one_long_job(spacetime, store):
    design, x, taps = fir(**spacetime), data(50), data(4)
    jobs = [design.job({"X": x[:1], "W": taps})]
    for part in np.split(x, [1, 2, 9, 31])[1:]:
        jobs.append(design.job({"X": part}, after=jobs[-1]))
    result = check(design, jobs, stall=0.2)
    assert np.array_equal(np.concatenate([x.output for x in result.jobs]), np.convolve(x, taps)[:50])
    assert design.explain()["buffers"]["X"]["store"] == store
    assert [job.beats(design.ports[1]) for job in jobs] == [4, 0, 0, 0, 0]


def test_jobs_with_keep_give_an_output_in_every_cycle():
    core, cycles = fir().component(), []

    async def bench(ctx):
        commands = [command_word(x) for x in ((9, 4, 0), (5, 4, 1), (7, 4, 1))]
        for port in (core.s_axis_X.valid, core.s_axis_W.valid, core.m_axis_Y.ready):
            ctx.set(port, 1)
        for cycle in range(60):
            ctx.set(core.s_axis_cmd.valid, bool(commands))
            ctx.set(core.s_axis_cmd.payload.data.as_value(), commands[0] if commands else 0)
            *_, taken, gives = await ctx.tick().sample(core.s_axis_cmd.ready, core.m_axis_Y.valid)
            del commands[:taken]
            cycles.extend([cycle] * gives)

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()
    assert cycles == list(range(cycles[0], cycles[0] + 9 + 5 + 7))


@pytest.mark.parametrize(("multipliers", "lanes"), [(2, 1), (3, 2), (4, 2), (8, 4)])
def test_a_decimators_port_has_the_fewest_lanes_that_keep_it_busy(multipliers, lanes):
    design = filtered("Y[n] += X[4*n + t] * W[t]", {"n": 40, "t": 8}, {"space": {"t": 1}, "simd": {"t": multipliers}})
    x, taps = data(4 * 60 + 4), data(8)
    (job,) = exact(design, [design.job({"X": x, "W": taps})]).jobs
    assert np.array_equal(job.output, np.correlate(x, taps)[::4])
    assert design.ports[0].elements == lanes and job.cycles < 60 * -(-8 // multipliers) + 30


def test_padding_is_the_zero_point_whichever_of_the_two_comes_once():
    for once in (["X"], ["zx"], ["X", "zx"]):
        extras = {"shapes": {"X": [5]}, "zero_points": {"X": "zx[0]"}}
        design = filtered(FIR, {"n": 5, "t": 2}, {"space": {"t": 2}, "once": once}, **extras)
        job = design.job({"X": np.arange(8, 13), "W": [1, 1], "zx": [7]})
        assert exact(design, [job]).jobs[0].output.tolist() == [1, 3, 5, 7, 9]


def test_a_beat_need_not_divide_the_stride():
    design = filtered("Y[n] += X[7*n + t] * W[t]", {"n": 9, "t": 16}, {"space": {"t": 1}, "simd": {"t": 4}})
    assert design.ports[0].elements == 2
    exact(design, [design.random_job(np.random.default_rng(0), bounds={"t": t}) for t in (16, 12, 3)])


def test_a_long_echo_lies_in_ram():
    design = filtered("Y[n] += X[n - 512*t] * W[t]", {"n": 1100, "t": 3}, {"space": {"t": 3}}, shapes={"X": [1100]})
    x = data(1100)
    (job,) = exact(design, [design.job({"X": x, "W": [1, 2, 3]})]).jobs
    assert job.output[-1] == x[-1] + 2 * x[-513] + 3 * x[-1025]
    assert len(verilog(design)) < 2 * len(verilog(fir()))


def test_a_stream_of_packed_elements_continues():
    types = {"X": "int4x2", "W": "int4x2", "Y": "int32"}
    design = array({"space": {"t": 4}, "once": ["X", "W"]}, {"n": 6, "t": 4}, FIR, types, shapes={"X": [6]})
    first = design.job({"X": np.arange(1, 6), "W": np.ones(4, int)})
    assert check(design, [first, design.job({"X": np.ones(3, int)}, after=first)]).jobs[1].output.tolist() == [
        13,
        11,
        8,
    ]


def test_a_stream_continues_only_through_the_configs_window():
    design = filtered("Y[b, n] += X[2*b + n + t] * W[t]", {"b": 2, "n": 8, "t": 3}, {"space": {"t": 3}})
    first = design.random_job(rng := np.random.default_rng(0), bounds={"n": 7})
    with pytest.raises(InputError, match="X can continue only with the config's n of 8"):
        design.random_job(rng, after=first)


def test_auto_counts_the_buffers_and_keeps_to_their_limit():
    spacetime = {"auto": {"pes": 9}, "on_chip_bytes": 300}
    design = filtered(IMAGE, {"r": 36, "c": 64, "p": 3, "q": 3}, spacetime, shapes={"X": [36, 64]})
    assert design.explain()["cycles"] <= image(36, 64).explain()["cycles"]


def test_channels_strides_and_dilation_need_only_some_lines():
    loops = {"o": 2, "r": 30, "c": 4, "i": 3, "p": 2, "q": 2}
    body = "Y[r, c, o] += X[2*r + 2*p - 1, 2*c + q - 1, i] * W[o, p, q, i]"
    design = array({"space": {"o": 2}, "once": ["X"]}, loops, body, TYPES, shapes={"X": [59, 7, 3]})
    report = design.explain()
    assert report["order"][0] == "r" and report["buffers"]["X"]["bytes"] <= 8 * 7 * 3
    exact(design, [design.random_job(np.random.default_rng(0), bounds={"r": 3, "c": c}) for c in (4, 2)])


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(n, marks=pytest.mark.regress) for n in range(12, 120))])
def test_a_drawn_design_gives_the_models_bits_in_the_predicted_cycles(seed):
    design = design_of(random_once(seed))
    jobs = varied(design, np.random.default_rng(seed), 6)
    for job, result in zip(jobs, check(design, jobs).jobs, strict=True):
        # A command that is taken early waits for the job before.
        assert result.cycles == job.predicted_cycles or (job.follows and design.mapping.chains)


def test_explain_the_picture_and_the_data_sheet_show_each_buffer(cli, tmp_path):
    lines = "3 line buffers of 1,920 and 3 delay lines of 3: 5,769 bytes"
    outcome = cli("explain", "image_filter", "--svg", "filter.svg", "--json")
    assert outcome.json["buffers"]["X"]["bytes"] == 3 * 1920 + 9
    assert lines in outcome.err and "9 registers" in outcome.err
    assert all(x in (tmp_path / "filter.svg").read_text() for x in ("buffer-X", "buffer-W", "5,769"))
    assert cli("emit", "image_filter", "-o", "out").status == 0
    sheet, facts = ((tmp_path / "out" / f"image_filter.{x}").read_text() for x in ("ports.md", "json"))
    assert lines in sheet and "`keep`" in sheet and "[r_bound, c_bound] comes once" in sheet
    assert json.loads(facts)["streams"]["s_axis_X"]["order"] == {"row_major": ["r_bound", "c_bound"]}


def test_on_memory_default_tiles_read_an_image_little_more_than_once():
    sizes = ["kernel.loops={r: 480, c: 640, p: 3, q: 3}", "kernel.shapes.X=[480, 640]", "interface=axi"]
    assert ropewalk.load_design("image_filter", sizes).explain()["bytes_read"] <= 1.2 * 480 * 640


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: image(order=["c", "r"]), r"not read in row-major order; spacetime.order: \[r, c, p, q\] would work"),
        (lambda: image(columns=400_000), "1,200,018 bytes, past the limit of 1,048,576.*no other order"),
        (
            lambda: array({"space": {"k": 2}, "order": ["j"], "once": ["A"]}, {"i": 2000, "j": 2, "k": 2000}),
            r"A\[i, k\] makes the buffers.*order: \[i, j, k\] would work",
        ),
        (lambda: filtered("Y[n] += X[30 - n + t] * W[t]", {"n": 9, "t": 2}, {"space": {"t": 2}}), "row-major"),
        (lambda: fir(space={"t": 4}, once=["Y"]), 'no input named "Y"; the inputs are X, W'),
        (
            lambda: array(
                {"space": {"t": 2}, "once": "X"},
                {"n": 4, "t": 2},
                "Y[n] += X[n] * X[n + t]",
                {"X": "int8", "Y": "int32"},
            ),
            "X is read twice",
        ),
        (
            lambda: array(
                {"space": {"i": 2}, "once": "A"},
                dict.fromkeys("ijk", 32),
                MATMUL,
                {"A": "q8_0", "B": "f32", "C": "f32"},
            ),
            "A is in blocks",
        ),
        (
            lambda: array({"space": {"i": 2}, "once": "A"}, {"i": 2, "j": 2, "k": 2, "keep": 2}, MATMUL, INT8),
            "named keep",
        ),
        (lambda: ropewalk.load_design("lu", ["spacetime.once=[A]"]), "a recurrence"),
    ],
)
def test_what_no_buffer_can_hold_is_refused_with_a_remedy(build, cause):
    with pytest.raises(InputError, match=f"spacetime.once: .*{cause}"):
        build()


def test_a_job_with_keep_must_suit_the_one_before():
    design = image()
    first = design.job({"X": data(4, 9), "W": data(3, 3)})
    second = design.job({"X": data(2, 9)}, after=first)
    for attempt, cause in (
        (lambda: design.job({"X": data(2, 8)}, after=first), "c would be 8, and was 9 in the job before"),
        (lambda: design.job({"X": data(2, 9), "W": -data(3, 3)}, after=first), "W is kept from the job before"),
        (lambda: ropewalk.simulate(design, [second]), "put that one just before it"),
        (lambda: array({"space": {"i": 2}}).job({}, after=first), "only a design with spacetime.once"),
    ):
        with pytest.raises(InputError, match=cause):
            attempt()
