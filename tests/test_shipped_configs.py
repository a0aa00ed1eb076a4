import re
from functools import partialmethod

import numpy as np
import pytest
from support import check, lint, seeded_jobs

from ropewalk import load_config, load_design, run
from ropewalk.config.loader import shipped_configs
from ropewalk.design.graph import Graph
from ropewalk.flow.emit import verilog

LEAST_UTILIZATION = {"conv2d": 0.95, "mttkrp": 0.95, "ttmc": 0.95, "gemm_axi": 0.98}
CONFIGS = {name: load_config(name) for name in shipped_configs()}
KERNELS = [
    x
    for x, config in CONFIGS.items()
    if config.kernel and isinstance(config.kernel.body, str) and config.interface == "stream"
]


def pytest_generate_tests(metafunc):
    everything = metafunc.config.getoption("every_array")
    if "on_memory" in metafunc.fixturenames:
        metafunc.parametrize("on_memory", KERNELS if everything else ["attention", "depthwise", "fir", "mttkrp"])
    if "listed" in metafunc.fixturenames:
        # Without --every-array, all of convolution's, and the last of each other kernel.
        arrays = {name: load_design(name).explain()["candidates"] for name in KERNELS}
        cases = [(name, x) for name, xs in arrays.items() for x in (xs if everything or name == "conv2d" else xs[-1:])]
        metafunc.parametrize(("name", "listed"), cases, ids=[f"{name}-{x['preset']}" for name, x in cases])


# `compiler/` runs `chat`, and `system/` a smaller `system`. `compiler/` has a smaller `vision` too.
@pytest.mark.parametrize(
    "name",
    [pytest.param(x, marks=[pytest.mark.regress] * (x in ("chat", "system", "vision"))) for x in shipped_configs()],
)
def test_shipped_config_is_commented_lints_and_passes(name, tmp_path, monkeypatch):
    assert shipped_configs()[name].read_text().startswith("# ")
    design = load_design(name)
    assert design.name == name
    assert lint(design, tmp_path) == ""
    # What Amaranth calls a signal whose name it cannot tell, which is of no help in a waveform or a critical path.
    assert re.findall(rb"(\w*(?:signal|like)[_\d]*) <?=", verilog(design)) == []
    if name == "vision":
        # Its three units compete for the bus, which the cycle model leaves out. In series they do not.
        result = run(design, seeded_jobs(design))
        assert result.passed
        assert result.jobs[0].cycles == pytest.approx(result.jobs[0].predicted_cycles, 0.05)
        monkeypatch.setattr(Graph, "assembly", partialmethod(Graph.assembly, overlap=False))
    result = check(design, simulator="native" if design.config.interface == "axi" else None)
    if name in LEAST_UTILIZATION:
        assert result.jobs[0].utilization >= LEAST_UTILIZATION[name]


def test_a_listed_array_matches_the_model(name, listed):
    # Three PEs would not divide a block.
    shape = [2] if (name, listed["space"]) == ("gemm_mx", ["k"]) else [3, 2][: len(listed["space"])]
    design = load_design(name, [f"spacetime={{preset: {listed['preset']}, shape: {shape}}}"])
    bounds = {loop: min(n, 4 if loop in listed["space"] else 2) for loop, n in design.kernel.loops.items()}
    check(design, [design.random_job(np.random.default_rng(0), bounds=bounds)])


def test_a_kernel_runs_from_memory(on_memory):
    last = load_design(on_memory).explain()["candidates"][-1]["preset"]
    design = load_design(on_memory, ["interface=axi", "bus.width=32", f"spacetime={{preset: {last}, shape: [2, 2]}}"])
    check(design, [design.random_job(np.random.default_rng(0), bounds=dict.fromkeys(design.kernel.loops, 3))])
