"""A small system, with and without a sequencer."""

from functools import cache

import ropewalk

UNITS = {
    "kernel": {
        "loops": {"t": 4, "o": 16, "d": 12},
        "body": "Y[t, o] += X[t, d] * W[o, d]",
        "types": {"X": "bf16", "W": "bf16", "Y": "f32"},
        "output": {"type": "bf16"},
    },
    "spacetime": {"space": {"t": 2, "o": 2}},
    "rope": {"dtype": "bf16", "head_dim": 8, "lanes": 1, "shape": {"seq": 4, "heads": 2}},
    "bus": {"width": 64},
}
SEQUENCER = {"instructions": 1024, "registers": 64, "data": 16, "ttl_pins": 8}


def build(**keys):
    return ropewalk.build_design(ropewalk.parse_config({"name": "dut"} | keys))


@cache
def programmed():
    return build(**UNITS, sequencer=SEQUENCER)


@cache
def device():
    return ropewalk.Device(programmed())


def passes(result):
    assert result.fault is None
    assert [job.comparison.examples for job in result.jobs] == [()] * len(result.jobs)
    return result.jobs[0]


def run(text, **options):
    return passes(device().run([programmed().assembly_job(text, **options)]))
