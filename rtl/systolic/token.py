"""What the array is told on each step. Every PE obeys the same tokens, each at its own delay."""

from math import prod

from amaranth import Value
from amaranth.lib import data

from ropewalk.spacetime.buffers import Buffer, Store
from ropewalk.spacetime.flows import Flow
from ropewalk.spacetime.mapping import Mapping


def transfer_layout(mapping: Mapping, flow: Flow, depth: int) -> data.StructLayout:
    """One step of a load or a drain: word `word` of the PE at position `slot` along the chain."""
    return data.StructLayout({"active": 1, "slot": range(mapping.chain(flow)), "word": range(depth)})


def edges(buffer: Buffer) -> dict[int, list[int]]:
    """For each axis on which a read may fall outside the tensor, the indices of the first beat's elements."""
    return {n: sorted({lane[n] for lane in buffer.lanes}) for n, sides in enumerate(buffer.padded) if any(sides)}


def buffer_layout(buffer: Buffer) -> data.StructLayout:
    address, has_taps = range(buffer.capacity), buffer.store is Store.TAPS
    return data.StructLayout(
        {
            "take": 1,  # a beat of the port
            "write": buffer.port_lanes,  # each of these elements, or shift the taps
            "spare": range(buffer.port_lanes),  # so many of them come from the beat before
            "write_address": 0 if has_taps else address,
            "read_address": address if buffer.store is Store.RAM else 0,
            "opens": has_taps * (len(buffer.shape) - 1),  # the element is the first of an index on each of these axes
            "inside": data.StructLayout({f"axis{n}": len(x) for n, x in edges(buffer).items()}),
        }
    )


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
            "buffers": data.StructLayout({x.flow.name: buffer_layout(x) for x in mapping.buffers}),
        }
    )


def reads(mapping: Mapping, token: data.View, flow: Flow) -> Value:
    """Whether the array uses a beat of this input on this token. A zero point comes with its operand."""
    for n, operand in enumerate(mapping.inputs):
        if flow in (operand, mapping.zero_points.get(operand.name)):
            return token.takes[n]
    return token.yields
