"""Small sequencers, and programs for them."""

import numpy as np

import ropewalk
from ropewalk.design.sequencer import trace_steps
from ropewalk.isa.assembler import assemble
from ropewalk.isa.machine import Effect


def sequencer(**keys):
    section = {"instructions": 1024, "registers": 128, "data": 16} | keys
    return ropewalk.build_design(ropewalk.parse_config({"name": "dut", "sequencer": section}))


def words(text):
    """A semicolon ends a line."""
    return assemble(text.replace(";", "\n"), unchecked=True).words


def job(design, text, *tracing):
    return design.job({"program": np.array(words(text))}, *tracing)


def written(trace):
    """The last whole value that each register took."""
    return {step.target: step.value for step in trace_steps(trace) if step.effect == Effect.REGISTER}
