"""Seeded designs with `spacetime.once`: filters of one to three axes, and any sum of products that allows it."""

import random

from ropewalk.base.errors import InputError
from ropewalk.config.array import KernelSection
from ropewalk.config.nest import build_kernel
from ropewalk.regress.draws import Keys, design_of, random_array
from ropewalk.spacetime.dependence import candidates


def random_once(seed: int) -> Keys:
    """Draws again where no order of the loops suits the inputs."""
    rng = random.Random(seed)
    while True:
        keys = _filter(rng, is_steady=seed % 3 == 0) if seed % 3 < 2 else random_array(rng.getrandbits(32))
        inputs = build_kernel(KernelSection(**keys["kernel"])).inputs
        keys["spacetime"]["once"] = [x for n, x in enumerate(inputs) if rng.random() < (0.7 if n else 0.95)]
        try:
            if keys["spacetime"]["once"] and design_of(keys):
                return keys
        except InputError as error:
            if "spacetime.once" not in str(error):
                raise


def _filter(rng: random.Random, *, is_steady: bool) -> Keys:
    """A steady one has its whole window in space and no stride, so that it takes a step for each output."""
    places = "rcz"[: rng.choice([1, 1, 2, 2, 2, 3])]
    windowed = sorted(rng.sample(places, min(rng.randint(1, 2), len(places))))
    taps = {x: rng.randint(1, 3 if places[1:] else 7) for x in "pq"[: len(windowed)]}
    loops = {x: rng.randint(1, 6 if places[1:] else 30) for x in places} | taps
    subscripts, shape, is_padded = [], [], rng.random() < 0.6
    for place in places:
        stride, text, size = 1 if is_steady else rng.choice([1, 1, 2, 3]), "", 0
        if place in windowed:
            tap, dilation = "pq"[windowed.index(place)], rng.choice([1, 1, 1, 2])
            size, is_backward = dilation * (taps[tap] - 1), rng.random() < 0.4
            before, after = (is_padded * rng.randint(0, size) for _ in "12")
            text = f" {'-' if is_backward else '+'} {dilation}*{tap} + {size * is_backward} - {before}"
            size += is_padded * (not is_steady) * rng.choice([0, 0, 1, 3]) - before - after
        subscripts.append(f"{stride}*{place}{text}")
        shape.append(max(stride * (loops[place] - 1) + 1 + size, 1))

    inputs, outputs = ([x] * (not is_steady and rng.random() < 0.4) for x in "io")
    loops |= {x: rng.randint(1, 5) for x in inputs + outputs}
    weights, result = ", ".join([*outputs, *taps, *inputs]), ", ".join([*places, *outputs])
    element = rng.choice(["int8", "int8", "uint8", "int5", "int4x2", "int16", "bf16"])
    section: Keys = {
        "loops": loops,
        "body": f"Y[{result}] += X[{', '.join(subscripts + inputs)}] * W[{weights}]",
        "types": {"X": element, "W": element, "Y": "f32" if element == "bf16" else "int40"},
        "shapes": {"X": shape + [loops[x] for x in inputs]} if is_padded else {},
    }
    if element not in ("bf16", "int4x2") and rng.random() < 0.3:
        section["zero_points"] = {"X": "zx[0]"}
    if element != "bf16" and rng.random() < 0.3:
        section["output"] = {"shift": 3, "bias": f"b[{rng.choice([*outputs, '0', places[0]])}]", "type": "int16"}

    if is_steady:
        first, *others = taps
        wide = {first: taps[first] + (rng.random() < 0.2)}
        if others or rng.random() < 0.5:
            return {"kernel": section, "spacetime": {"space": wide, "simd": {x: taps[x] for x in others}}}
        return {"kernel": section, "spacetime": {"space": {rng.choice([first, "r"]): 1}, "simd": wide}}
    space = {x: rng.randint(1, 3) for x in rng.choice(candidates(build_kernel(KernelSection(**section))))}
    simd = {rng.choice(list(loops)): rng.randint(2, 3)} if rng.random() < 0.4 else {}
    return {"kernel": section, "spacetime": {"space": space, "simd": simd}}
