"""RoPE operators, and seeded jobs for them with tensors laid out in awkward ways."""

import random

import numpy as np
from support import check

import ropewalk
from ropewalk.design.values import random_values
from ropewalk.hardware.bus import Place
from ropewalk.rope.operator import ID_TYPES
from ropewalk.rope.unit import Style


def operator(bus=None, **keys):
    section = {"dtype": "bf16", "head_dim": 16, "lanes": 1} | keys
    config = {"name": "dut", "rope": section, "interface": "axi", "bus": bus or {}}
    return ropewalk.build_design(ropewalk.parse_config(config))


def random_operator(seed):
    rng = random.Random(seed)
    return operator(
        {
            "width": 32 << seed % 5,
            "address_bits": rng.choice([24, 32, 40, 64]),
            "max_burst": rng.choice([1, 4, 16, 256, 256]),
        },
        dtype=rng.choice(["f16", "bf16", "f32"]),
        head_dim=64,
        buffer_bytes=rng.choice([8, 24, 40, 64, 100, 256]),
        lanes=rng.choice([1, 2, 3, 4]),
        cores=1 + seed % 4,
    )


def rope_job(design, shape, *, ids="i8", shared_ids=False, rows=50, seed=0, **changes):
    """Random tables, so that no row or column looks like another."""
    rng, dtype = np.random.default_rng(seed), design.spec.dtype
    table = (rows, changes.get("rotary_dim", shape[-1] - changes.get("rotary_offset", 0)) // 2)
    tensors = {name: random_values(rng, size, dtype) for name, size in (("x", shape), ("sin", table), ("cos", table))}
    tensors["pos_ids"] = rng.integers(rows, size=shape[-3:-2] if shared_ids else shape[:-2]).astype(ids)
    return design.job(tensors, **changes)


def scattered(design, job, rng, *, in_place=False):
    """Axes in any order with gaps between them, each tensor from any element of a page."""
    places, address = {}, 0
    for name, operand in design.operands(job).items():
        size, strides, is_table = operand.dtype.itemsize, {}, name in ("sin", "cos")
        axes, step = list(range(len(operand.shape)))[::-1], size
        fixed = 2 if is_table else name != "pos_ids"
        for n, axis in enumerate(axes[:fixed] + rng.sample(axes[fixed:], len(axes) - fixed)):
            strides[axis] = step + (n >= fixed) * size * rng.choice([0, 0, 1, 3, 24])
            step = strides[axis] * operand.shape[axis]
        address = (address // 4096 + 1) * 4096 + size * rng.choice([0, rng.randrange(4096 // size), 4096 // size - 3])
        places[name] = Place(address, tuple(strides[axis] for axis in sorted(strides)))
        address += step
    return places | {"y": places["x"]} if in_place else places


def run_cases(design, cases, simulator="native", **options):
    """Checks jobs, each with its places, and returns their results."""
    jobs, places = zip(*cases, strict=True)
    return check(design, jobs, simulator, places=places, **options).jobs


def random_case(design, seed, *, most=(3, 5, 4), longest=48):
    """A job and its places."""
    rng = random.Random(seed)
    head_dim = rng.randint(2, longest)
    rotary_dim = 2 * rng.choice([head_dim // 2, rng.randint(1, head_dim // 2)])
    job = rope_job(
        design,
        (*(rng.randint(1, n) for n in most[rng.random() < 0.3 :]), head_dim),
        ids=rng.choice(ID_TYPES),
        shared_ids=rng.random() < 0.4,
        seed=seed,
        rotary_dim=rotary_dim,
        rotary_offset=rng.randint(0, head_dim - rotary_dim),
        style=rng.choice(list(Style)),
        inverse=rng.random() < 0.3,
    )
    return job, scattered(design, job, rng, in_place=rng.random() < 0.3)
