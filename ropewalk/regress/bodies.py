"""Seeded bodies for a vector unit, and configs that hold one."""

import random
from collections.abc import Sequence
from typing import Any

from ropewalk.vector.values import FUNCTIONS

FORMATS = ["f32", "bf16", "f16", "fp8_e4m3", "fp8_e5m2", "int8", "uint8", "int4", "uint13", "int32", "int40"]
BLOCKS = ["q8_0", "mxint8", "mxfp8", "mxfp4"]
_REDUCTIONS = ("sum", "mean", "max", "min", "argmax")
# These make a NaN of half of all values, which would hide the rest of a body.
_OF_SIZES = ("log", "sqrt", "rsqrt")


def random_body(rng: random.Random, inputs: Sequence[str], outputs: Sequence[str], rank: int) -> list[str]:
    """It reads every input. The first output has the job's shape, and another may have one value for a row."""
    names = list(inputs)

    def value(depth: int) -> str:
        draw = rng.random()
        if not depth or draw < 0.1:
            return rng.choice(
                [*names, *names, f"{rng.uniform(-2, 2):.3f}", "2", f"index({rng.randrange(-rank, rank)})"]
            )
        if draw < 0.5:
            return (
                f"({value(depth - 1)} {rng.choice([*'++--***/', '<', '<=', '>', '>=', '==', '!='])} {value(depth - 1)})"
            )
        if draw < 0.56:
            return f"-{value(depth - 1)}"
        name = rng.choice([*FUNCTIONS, *_REDUCTIONS[:3]])
        operands = ", ".join(value(depth - 1 if n == 0 else min(depth - 1, 1)) for n in range(FUNCTIONS[name][0]))
        return f"{name}(abs({operands}))" if name in _OF_SIZES else f"{name}({operands})"

    body = []
    for n in range(rng.randint(0, 2)):
        body.append(f"t{n} = {value(2)}")
        names.append(f"t{n}")
    body.append(f"{outputs[0]} = {value(3)} {rng.choice('+*')} ({' + '.join(inputs)})")
    names.append(outputs[0])
    return body + [f"{x} = {rng.choice(['', '', *_REDUCTIONS])}({value(2)})" for x in outputs[1:]]


def random_vector(seed: int) -> dict[str, Any]:
    rng, lanes = random.Random(seed), random.Random(seed).choice([1, 1, 2, 2, 4, 8])
    shape = [rng.randint(1, 3) for _ in range(rng.randint(0, 3))] + [
        rng.choice([1, 5, 32, 33, rng.randint(1, 70 * lanes)])
    ]
    inputs, outputs = list("xuvw"[: rng.randint(1, 4)]), list("yz"[: rng.randint(1, 2)])
    shapes = {x: [rng.choice([n, n, 1]) for n in shape[rng.randrange(len(shape)) :]] for x in inputs[1:]}
    scalars = rng.sample(FORMATS, 2) + ["f32", "bf16"] * rng.randint(0, 1)
    blocks = rng.sample(BLOCKS, rng.randint(0, 2))
    types = {x: rng.choice(scalars) for x in (*inputs, *outputs)}
    types |= {"x": rng.choice(scalars + blocks + ["q4_0"] * bool(blocks)), "y": rng.choice(scalars + blocks * 2)}
    body = random_body(rng, inputs, outputs, len(shape))
    section = {"lanes": lanes, "shape": shape, "shapes": shapes, "types": types, "body": body}
    widths = [64, 128, 256] + [32] * ("int40" not in types.values())
    return {"vector": section, "bus": {"width": rng.choice(widths), "max_burst": rng.choice([2, 16, 256])}}
