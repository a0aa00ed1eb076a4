"""What the array is told on each step. Every PE obeys the same tokens, each at its own delay."""

from math import prod

from amaranth.lib import data

from ropewalk.spacetime.flows import Flow
from ropewalk.spacetime.mapping import Mapping


def transfer_layout(mapping: Mapping, flow: Flow, depth: int) -> data.StructLayout:
    """One step of a load or a drain: word `word` of the PE at position `slot` along the chain."""
    return data.StructLayout({"active": 1, "slot": range(mapping.chain(flow)), "word": range(depth)})


def token_layout(mapping: Mapping) -> data.StructLayout:
    """An all-zero token does nothing."""
    loads = {
        flow.name: data.StructLayout(
            {
                "load": transfer_layout(mapping, flow, flow.depth),
                "swap": 1,  # one word per PE: the loaded word comes into use
                "bank": 1,  # several: the half that is in use, while the other is loaded
            }
        )
        for flow in mapping.residents
    }
    return data.StructLayout(
        {
            "takes": len(mapping.inputs),  # a beat of each of these inputs
            "yields": 1,  # an output beat
            "final": 1,  # the job's last one
            "compute": 1,
            "first": 1,  # a sum starts
            "release": 1,  # a sum is finished
            "opens": int(mapping.block_level is not None),  # a block's exact sum starts
            "closes": int(mapping.block_level is not None),  # and is finished
            "live": data.StructLayout({x: range(mapping.width(x) + 1) for x in mapping.masked_loops}),
            "address": range(mapping.ring_depth),
            "member": range(mapping.group_size),  # the accumulator's place in a full group
            "result": range(mapping.group_size),  # its place in this group, which may be clipped
            "step": range(prod(mapping.digits[level].extent or 1 for level in mapping.step_pitches)),
            "drain": transfer_layout(mapping, mapping.output, mapping.group_size),
            "residents": data.StructLayout(loads),
        }
    )
