"""Small designs, and the checks that every simulation of one must pass."""

import numpy as np
import pytest

import ropewalk
from ropewalk.design.memory import MemoryDesign
from ropewalk.regress.cross import lint as lint

MATMUL = "C[i, j] += A[i, k] * B[k, j]"
CONV = "out[r, c, o] += in[r + p, c + q, i] * w[o, p, q, i]"
MTTKRP = "D[i, j] += A[i, k, l] * B[k, j] * C[j, l]"
INT8 = {"A": "int8", "B": "int8", "C": "int32"}
BF16 = {"A": "bf16", "B": "bf16", "C": "f32"}
CONV_TYPES = {"in": "int8", "w": "int8", "out": "int32"}
MTTKRP_TYPES = {"A": "int8", "B": "int8", "C": "int8", "D": "int32"}
SIMULATORS = ["icarus", "verilator"]


def array(spacetime, loops=None, body=MATMUL, types=INT8, bus=None, **kernel):
    """With `bus`, it is an accelerator."""
    kernel |= {"loops": loops or {"i": 7, "j": 5, "k": 6}, "body": body, "types": types}
    config = {"name": "dut", "kernel": kernel, "spacetime": spacetime}
    return ropewalk.build_design(ropewalk.parse_config(config | ({"interface": "axi", "bus": bus} if bus else {})))


def rope(**keys):
    section = {"dtype": "bf16", "head_dim": 8, "lanes": 2, "shape": {"seq": 3, "heads": 2}} | keys
    return ropewalk.build_design(ropewalk.parse_config({"name": "dut", "rope": section}))


def preset(number, rows, columns):
    return {"preset": f"ST{number}", "shape": [rows] if number < 3 else [rows, columns]}


def seeded_jobs(design, count=1, seed=0):
    rng = np.random.default_rng(seed)
    return [design.random_job(rng, vary=n > 0) for n in range(count)]


def check(design, jobs=None, simulator="icarus", **options):
    """Every value equals the model's and, with no stall, so does the first job's cycle count: on memory, nearly."""
    jobs = jobs or seeded_jobs(design)
    if simulator == "native":
        result = ropewalk.run(design, jobs, **options)
    else:
        result = ropewalk.simulate(design, jobs, simulator=simulator, **options)
    assert result.fault is None
    assert [job.comparison.examples for job in result.jobs] == [()] * len(jobs)
    if options.get("stall"):
        return result
    if not isinstance(design, MemoryDesign):
        assert result.jobs[0].cycles == jobs[0].predicted_cycles
    else:
        assert [job.cycles for job in result.jobs] == pytest.approx([x.predicted_cycles for x in result.jobs], 0.02, 16)
    return result
