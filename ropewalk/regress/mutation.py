"""How many planted faults the benches catch."""

import logging
import os
from collections.abc import Sequence
from typing import Any, NamedTuple
from unittest import mock

from ropewalk.base.errors import HardwareError
from ropewalk.design.base import Design
from ropewalk.regress.mutants import SELECTOR, plant
from ropewalk.regress.scenarios import Scenario
from ropewalk.regress.subjects import subject

FAULTS = 100


class Scope(NamedTuple):
    """Faults go in the blocks of `subject` that match the pattern `blocks`. At least `floor` percent must be caught."""

    subject: str
    blocks: str
    floor: int


# The slowest come first, so that the workers end together.
MUTATED = {
    "launcher": Scope("launcher", "control.Launcher|memory.Arbiter|tiles.Boxes", 80),
    "vector": Scope("vector", "vector|arith", 95),
    "blocks": Scope("blocks", "arith.(DotProduct|Scaler)|systolic.InputStage|tiles.(BlockUnpacker|Funnel)", 80),
    "rope_axi": Scope("rope_axi", "rope_operator|tensor|memory.(Aligner|Splitter|WordCache)", 80),
    "tiles": Scope("array_axi", "tiles|memory.Banks", 80),
    "commands": Scope("commands", "commands", 80),
    "quantised": Scope(
        "quantised", "arith.(FloatTo|IntegerTo|Widener)|systolic.(Output|Resident|Ring|Bank|Transfer)", 80
    ),
    "sequencer": Scope("sequencer", "sequencer", 85),
    "control": Scope("dma", "control", 80),
    "dma": Scope("dma", "bus", 95),
    "rope": Scope("rope", "", 95),
    "array": Scope("array", "", 95),
    "recurrence": Scope("recurrence", "arith.Divider|systolic", 90),
    "ring": Scope("ring", "systolic.(InputBuffer|Loader)", 75),
    "taps": Scope("taps", "systolic", 85),
    "narrowed": Scope("narrowed", "arith.Narrower|systolic.Output", 85),
    "packed": Scope("packed", "arith|systolic.ProcessingElement", 95),
}


def measure(name: str, seed: int) -> list[dict[str, Any]]:
    """For each fault: the scenario that caught it, or else whether it is proved harmless."""
    design, scenarios = subject(MUTATED[name].subject, seed)
    mutants = plant(design, FAULTS, seed, MUTATED[name].blocks)
    verilog = mutants.verilog
    if alarm := first_complaint(design, scenarios, verilog, 0):
        raise HardwareError(f"{name} fails with no fault planted, in {alarm}")
    quick, slow = [x for x in scenarios if x.is_quick], [x for x in scenarios if not x.is_quick]
    verdicts = []
    for number, fault in enumerate(mutants.faults, 1):
        # The cheapest step comes first.
        caught = first_complaint(design, quick, verilog, number)
        harmless = not caught and mutants.is_dead(number)
        if not caught and not harmless:
            caught = first_complaint(design, slow, verilog, number)
            harmless = not caught and mutants.is_harmless(number)
        verdicts.append({"fault": fault, "caught": caught, "harmless": harmless})
    return verdicts


def first_complaint(design: Design, scenarios: Sequence[Scenario], verilog: bytes, number: int) -> str | None:
    # A model's notices about the stimulus, such as a zero pivot, would come again for each fault.
    quiet = mock.patch.object(logging.getLogger("ropewalk"), "handlers", [logging.NullHandler()])
    with quiet, mock.patch.dict(os.environ, {SELECTOR: str(number)}):
        for scenario in scenarios:
            if complaint := scenario.complaint(design, verilog):
                return f"{scenario.name}: {complaint}"
    return None
