"""Seeded draws of nests, mappings, recurrences, RoPE units and systems, each as the keys of a config."""

import random
import re
from math import lcm
from typing import Any

from ropewalk.base.errors import InputError
from ropewalk.config.array import KernelSection
from ropewalk.config.nest import build_kernel
from ropewalk.design import build_design
from ropewalk.design.base import Design
from ropewalk.design.kinds import parse_config
from ropewalk.dtypes import BLOCK
from ropewalk.dtypes.elements import BLOCK_TYPES
from ropewalk.nest.kernel import Kernel
from ropewalk.nest.statements import Access, Affine
from ropewalk.spacetime.dependence import candidates

Keys = dict[str, Any]

INTEGERS = ["int4", "int8", "uint8", "int16", "uint16", "int32"]
FLOATS = ["f16", "bf16", "f32"]
FP8 = ["fp8_e4m3", "fp8_e5m2"]
BLOCKS = [x.name for x in BLOCK_TYPES]


def design_of(keys: Keys) -> Design:
    return build_design(parse_config({"name": "dut"} | keys))


def random_kernel(rng: random.Random) -> Keys:
    loops = {name: rng.randint(1, 7) for name in "ijklm"[: rng.choice([2, 3, 3, 3, 4, 4, 5])]}
    loops[rng.choice(list(loops))] += rng.choice([0, 0, 12])
    while len(loops) > 3 and sum(loops.values()) > 20:
        loops[max(loops, key=loops.__getitem__)] -= 1

    def some_loops(least: int) -> list[str]:
        return rng.sample(list(loops), rng.randint(least, len(loops)))

    def subscripts() -> list[str]:
        terms = [f"{rng.choice([1, 1, 1, 2])}*{loop}" for loop in some_loops(1)]
        if len(terms) > 1 and rng.random() < 0.3:
            terms.append(f"{terms.pop()} + {terms.pop()}")
        return terms

    factors = {name: subscripts() for name in "XWV"[: rng.choice([2, 2, 3])]}
    shapes = {}
    if rng.random() < 0.25:
        factors["X"][0] += " - 1"
        shapes["X"] = [rng.randint(2, 8) for _ in factors["X"]]
    output = some_loops(1)[: len(loops) - (rng.random() < 0.9)]
    product = " * ".join(f"{name}[{', '.join(terms)}]" for name, terms in factors.items())
    pool, usual = (FLOATS, "f32") if rng.random() < 0.3 else (INTEGERS, "int32")
    return {
        "loops": loops,
        "body": f"Y[{', '.join(output)}] += {product}",
        "types": {name: rng.choice(pool) for name in factors} | {"Y": rng.choice([usual] * 12 + pool)},
        "shapes": shapes,
        "accumulate": rng.random() < 0.3,
    }


def _any_integer(rng: random.Random, most: int) -> str:
    return f"{rng.choice(['int', 'int', 'uint'])}{rng.randint(2, most)}"


def _parallel_access(rng: random.Random, tensor: str, kernel: Kernel) -> str:
    loops = rng.sample(kernel.parallel_loops, rng.randint(0, len(kernel.parallel_loops)))
    return f"{tensor}[{', '.join(rng.choice([x, x, f'2*{x} + 1']) for x in loops) or 0}]"


def _with_random_formats(rng: random.Random, section: Keys, *, axi: bool) -> Keys:
    """Integers of any width with zero points, fp8, or blocks."""
    kernel = build_kernel(KernelSection(**section))
    names, kind = [x.tensor for x in kernel.statement.factors], rng.choice(["integers", "fp8", "blocks", "blocks"])
    if kind == "fp8":
        return section | {"types": {x: rng.choice(FP8 * 2 + FLOATS) for x in names} | {"Y": rng.choice(FLOATS)}}
    if kind == "integers" or not kernel.reduction_loops:
        types = {x: rng.choice(["int4x2", _any_integer(rng, 10), _any_integer(rng, 32)]) for x in names}
        zero_points = {x: _parallel_access(rng, f"z{x}", kernel) for x in names if rng.random() < 0.5}
        return section | {"types": types | {"Y": _any_integer(rng, 64)}, "zero_points": zero_points}

    loop, chosen = rng.choice(kernel.reduction_loops), names[: 1 + (len(names) == 2 and rng.random() < 0.7)]
    last, shapes = Affine(((loop, 1),)), dict(section["shapes"])

    def along_blocks(access: Access) -> Access:
        outer = (x for x in access.subscripts[:-1] if loop not in dict(x.terms) or not chosen[1:])
        return Access(access.tensor, (*outer, last))

    factors = [along_blocks(x) if x.tensor in chosen else x for x in kernel.statement.factors]
    bound = rng.randint(1, 100)
    for tensor in shapes.keys() & chosen:
        shapes[tensor] = [*shapes[tensor][: len(factors[0].subscripts) - 1], BLOCK * rng.randint(1, 3)]
    listed = {x: rng.sample(BLOCKS, rng.choice([1, 1, 2, 3]) if axi else 1) for x in chosen}
    return section | {
        "loops": {x: min(n, 4) if x in kernel.reduction_loops else n for x, n in kernel.loops.items()} | {loop: bound},
        "body": f"{kernel.output} += {' * '.join(map(str, factors))}",
        "types": {x: rng.choice(FLOATS + FP8) for x in names} | listed | {"Y": "f32"},
        "shapes": shapes,
    }


def _with_random_stage(rng: random.Random, section: Keys, kernel: Kernel, *, any_format: bool) -> Keys:
    output: Keys = {"relu": rng.random() < 0.5}
    types, integers, floats = dict(section["types"]), INTEGERS, FLOATS + FP8 * any_format
    if any_format:
        integers = [_any_integer(rng, 64) for _ in range(4)]
    shifts = any_format and "int" in types["Y"] and rng.random() < 0.6
    for key, tensor in (("bias", "b"), ("scale", "s"))[: 1 if shifts else 2]:
        if rng.random() < 0.7:
            output[key] = _parallel_access(rng, tensor, kernel)
            types[tensor] = rng.choice(integers if shifts else ["f32"] * 6 + integers + floats)
    if not section["accumulate"]:
        output["type"] = rng.choice(integers if shifts else integers + floats)
    if shifts:
        output["shift"] = rng.choice([0, 1, rng.randint(2, 16), rng.randint(2, 63)])
    if any_format and "int" in output.get("type", types["Y"]) and rng.random() < 0.5:
        output["zero_point"] = _parallel_access(rng, "zY", kernel)
    return section | {"output": output, "types": types}


def random_array(seed: int, *, axi: bool = False) -> Keys:
    """Every third seed draws from all the formats, and every fourth has an output stage."""
    rng, any_format = random.Random(seed), seed % 3 == 2
    section = random_kernel(rng)
    if any_format:
        section = _with_random_formats(rng, section, axi=axi)
    kernel = build_kernel(KernelSection(**section))
    legal = candidates(kernel)
    chosen = list(rng.choice(legal + [loops for loops in legal if len(loops) == 2] * 2))
    rng.shuffle(chosen)
    space = {loop: rng.randint(1, 4 if len(chosen) == 1 else 3) for loop in chosen}
    simd = {rng.choice(list(kernel.loops)): rng.randint(2, 3)} if rng.random() < 0.35 else {}
    if loop := kernel.block_loop:
        simd = {loop: 1 << rng.randint(1, 6)} if loop in simd or rng.random() < 0.5 else simd
        if loop in space:
            space[loop] = rng.choice([1, 2, 3 if simd.get(loop, 1) >= BLOCK else 4])
    spacetime: Keys = {"space": space, "simd": simd}
    if rng.random() < 0.6:
        spacetime["latency"] = {loop: rng.randint(1, 3) for loop in kernel.parallel_loops}
    if rng.random() < 0.5:
        steps = {loop: rng.randint(1, 3) for loop in kernel.loops if rng.random() < 0.7}
        spans = {x: space.get(x, 1) * simd.get(x, 1) * spacetime.get("latency", {}).get(x, 1) for x in steps}
        spacetime["tile"] = {loop: n * lcm(spans[loop], kernel.granules.get(loop, 1)) for loop, n in steps.items()}
    if rng.random() < 0.4:
        spacetime["order"] = rng.sample(list(kernel.loops), len(kernel.loops))
    if seed % 4 == 3 or (any_format and rng.random() < 0.3):
        section = _with_random_stage(rng, section, kernel, any_format=any_format)
    keys: Keys = {"spacetime": spacetime}
    if axi:
        widths = [64, 64, 128, 256, 512] if any_format else [32, 32, 64, 128]
        keys |= {"interface": "axi", "bus": {"width": rng.choice(widths), "max_burst": rng.choice([2, 16, 256])}}
        if "2*" in section["body"] and rng.random() < 0.6:
            section |= {"body": section["body"].replace("2*", "t*", 1), "strides": {"t": [2, 1, 3]}}
        if "latency" in spacetime and not section.get("accumulate") and rng.random() < 0.5:
            # A float sum keeps the order of its terms.
            free = kernel.parallel_loops if kernel.types[kernel.output.tensor].is_float else kernel.loops
            spans = {x: space.get(x, 1) * simd.get(x, 1) * spacetime["latency"].get(x, 1) for x in free}
            spacetime["tile_shapes"] = [
                {x: rng.randint(1, 3) * lcm(span, kernel.granules.get(x, 1)) for x, span in spans.items()} for _ in "12"
            ]
    return {"kernel": section} | keys


def random_rope(seed: int, *, axi: bool = False) -> Keys:
    rng = random.Random(seed)
    head_dim = 2 * rng.randint(1, 24)
    rotary_dim = rng.choice([head_dim, 2 * rng.randint(1, head_dim // 2)])
    section = {
        "dtype": rng.choice(FLOATS),
        "head_dim": head_dim,
        "lanes": rng.choice([1, 2, 3, 4, 5]),
        "style": rng.choice(["neox", "gptj"]),
        "rounding": rng.choice(["bang", "once"]),
        "rotary_dim": rotary_dim,
        "rotary_offset": rng.randint(0, head_dim - rotary_dim),
        "inverse": rng.random() < 0.3,
        "shape": {"batch": rng.randint(1, 2), "seq": rng.randint(1, 5), "heads": rng.randint(1, 4)},
    }
    if not axi:
        return {"rope": section}
    section |= {"lanes": rng.randint(1, 2), "cores": rng.randint(1, 2), "buffer_bytes": rng.choice([24, 64, 256])}
    bus = {"width": rng.choice([32, 64, 128]), "max_burst": rng.choice([1, 4, 256])}
    return {"rope": section, "interface": "axi", "bus": bus}


def random_system(seed: int) -> Keys:
    """Three to five units, driven through registers or by a program."""
    rng = random.Random(seed)
    draws = [rng.choice([random_array, random_array, random_rope]) for _ in range(rng.choice([3, 3, 4, 5]))]
    units = {f"unit{n}": draw(rng.getrandbits(32), axi=True) for n, draw in enumerate(draws)}
    buses = [(unit.pop("bus"), unit.pop("interface")) for unit in units.values()]
    # Only an element of more than 32 bits needs a wider bus.
    keys = {"units": units, "bus": buses[0][0] | {"width": 64 if re.search(r"int(3[3-9]|[4-6]\d)", str(units)) else 32}}
    return keys | ({"sequencer": {"instructions": 2048, "registers": 64, "data": 16}} if rng.random() < 0.5 else {})


def random_recurrence(seed: int) -> Keys:
    """Draws again where guards make a dependence that no array has."""
    attempt = 0
    while True:
        keys = _statements(f"{seed} {attempt}")
        try:
            design_of(keys)
        except InputError as error:
            if attempt == 20 or not any(cause in str(error) for cause in ("a guard on", "not uniform")):
                raise
            attempt += 1
        else:
            return keys


def _statements(seed: str) -> Keys:
    """Two values, each an input until a guard holds, and then a function of its neighbours and of the other."""
    rng, element = random.Random(seed), random.Random(seed).choice(["bf16", "f16", "int8", "uint16", "int4"])
    loops = {"a": rng.randint(2, 3), "b": rng.randint(1, 3), "t": rng.randint(1, 6)}
    reach = {"a": 0, "b": 0, "t": 0}

    def value(depth: int) -> str:
        if depth and rng.random() < 0.8:
            return f"({value(depth - 1)} {rng.choice('+-*' + '/' * ('f' in element))} {value(depth - 1)})"
        steps = {"a": rng.randint(0, 1), "b": rng.randint(0, 1), "t": rng.choice([0, 0, 1, 2])}
        name = rng.choice("ST") if any(steps.values()) else "S"
        reach.update({loop: max(reach[loop], step) for loop, step in steps.items()})
        neighbour = f"{name}[{', '.join(f'{loop} - {step}' for loop, step in steps.items())}]"
        return rng.choice([neighbour, neighbour, f"-{neighbour}", "X[b, t]", "X[a, t + 1]", "3"])

    body = ["S[a, b, t] = X[b, t]", "T[a, b, t] = 1"]
    for own in "ST":
        formula, extra = value(2), rng.choice(["", "", " and t != a", " and t > b", " and a + b != 2"])
        body.append(f"{own}[a, b, t] = {formula} if {' and '.join(f'{x} >= {n}' for x, n in reach.items())}{extra}")
    body += [f"Y[b, t] = T[a, b, t] if a == {loops['a'] - 1}", "Z[a, t] = S[a, b, t] * T[a, b, t] if b == 0"]
    space = {loop: loops[loop] for loop in rng.choice(["ab", "ba"])}
    return {"kernel": {"loops": loops, "body": body, "types": {"X": element}}, "spacetime": {"space": space}}
