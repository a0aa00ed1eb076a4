"""The registers that describe an array's job, and what the array makes of them."""

from ropewalk.base import limits
from ropewalk.dtypes import BlockType
from ropewalk.hardware.registers import Register, RegisterMap, byte_register
from ropewalk.hardware.status import Status
from ropewalk.spacetime.tiles.tiling import Tiling

_COUNTS = range(1, limits.BOUND + 1)


def array_registers(tiling: Tiling) -> RegisterMap:
    registers = [
        Register(f"{loop}_bound", f"loop {loop} runs from 0 to one less", 1, _COUNTS, Status.BAD_TENSOR_SHAPE)
        for loop in tiling.mapping.loops
    ]
    for name, values in zip(tiling.strides, zip(*tiling.variants, strict=True), strict=True):
        allowed, choices = range(min(values), max(values) + 1), tuple(sorted(set(values)))
        registers.append(Register(f"{name}_value", f"{name} in the body", 1, allowed, choices=choices))
    if count := len(tiling.mapping.shapes):
        registers.append(Register("tile_shape", "0 for the config's tile, and from 1 its tile_shapes", 1, range(count)))
    for tensor, memory in {memory.flow.access.tensor: memory for memory in tiling.memories}.items():
        axes = range(len(memory.flow.access.subscripts))
        registers.append(byte_register(f"{tensor}_address", f"of {tensor}'s first element", tiling.bus))
        steps = ["step"] * axes[-1] + [
            f"step of {size} elements" if (size := memory.flow.type.per_cell) > 1 else "step"
        ]
        registers += [byte_register(f"{tensor}_stride{n}", f"bytes a {steps[n]} on axis {n}", tiling.bus) for n in axes]
        registers += [
            Register(f"{tensor}_size{n}", f"axis {n} reads as 0 from here on", 1, _COUNTS, Status.BAD_TENSOR_SHAPE)
            for n in axes
            if memory.padded
        ]
        if codes := {
            x.name: x.code for x in memory.flow.type.options if isinstance(x, BlockType) and x != memory.flow.type
        }:
            meaning = ", ".join(f"{code} for {name}" for name, code in codes.items())
            choices = tuple(codes.values())
            allowed = range(min(choices), max(choices) + 1)
            registers.append(Register(f"{tensor}_type", meaning, 1, allowed, Status.BAD_TENSOR_DTYPE, choices=choices))
    return RegisterMap(tuple(registers))


def array_behaviour(tiling: Tiling) -> dict[str, object]:
    """What the `build` register stands for. The grid and the tiles count only through the order of a float sum."""
    mapping, stage = tiling.mapping, tiling.mapping.output_stage
    order = mapping.reduction_order if mapping.output.type.is_float else ()
    tensors = []
    for memory in tiling.memories:
        subscripts = ([[sorted(x.terms), x.offset] for x in box.access.subscripts] for box in memory.boxes)
        by_strides = sorted(zip(tiling.variants, subscripts, strict=False))
        tensors.append([memory.flow.access.tensor, memory.flow.type.name, by_strides])
    return {
        "tensors": tensors,
        "accumulator": mapping.output.type.name,
        "accumulate": mapping.accumulate,
        "bias": bool(mapping.bias),
        "scale": bool(mapping.scale),
        "shift": stage and stage.shift,
        "zero_points": {name: flow.name for name, flow in mapping.zero_points.items()},
        "output_zero_point": bool(mapping.output_zero_point),
        "relu": bool(stage and stage.relu),
        "order": [[x.loop, x.step, x.count, x.tree] for x in order],
    }
