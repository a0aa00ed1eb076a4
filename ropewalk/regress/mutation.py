"""How many planted faults the benches catch."""

import os
from collections.abc import Sequence
from typing import Any
from unittest import mock

from ropewalk.base.errors import HardwareError
from ropewalk.design.base import Design
from ropewalk.regress.mutants import SELECTOR, plant
from ropewalk.regress.scenarios import Scenario
from ropewalk.regress.subjects import subject

FAULTS = 100
# Each subject, with the registers to which its faults are confined.
MUTATED = {
    "array": (),
    "rope": (),
    "dma": ("unit.reader.*", "unit.writer.*", "m_axi_*"),
    "vector": ("unit.engine.*",),
}


def measure(name: str, seed: int) -> list[dict[str, Any]]:
    """For each fault: the scenario that caught it, or else whether it is proved harmless."""
    design, scenarios = subject(name, seed)
    mutants = plant(design, FAULTS, seed, MUTATED[name])
    verilog = mutants.verilog
    if alarm := first_complaint(design, scenarios, verilog, 0):
        raise HardwareError(f"{name} fails with no fault planted, in {alarm}")
    # Where a proof holds, it is quicker than the long scenarios.
    short, long = [x for x in scenarios if not x.is_long], [x for x in scenarios if x.is_long]
    verdicts = []
    for number, fault in enumerate(mutants.faults, 1):
        caught = first_complaint(design, short, verilog, number)
        harmless = not caught and mutants.is_harmless(number)
        if not caught and not harmless:
            caught = first_complaint(design, long, verilog, number)
            harmless = not caught and mutants.is_harmless_at_depth(number)
        verdicts.append({"fault": fault, "caught": caught, "harmless": harmless})
    return verdicts


def first_complaint(design: Design, scenarios: Sequence[Scenario], verilog: bytes, number: int) -> str | None:
    with mock.patch.dict(os.environ, {SELECTOR: str(number)}):
        for scenario in scenarios:
            if complaint := scenario.complaint(design, verilog):
                return f"{scenario.name}: {complaint}"
    return None
