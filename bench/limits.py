"""How soon input past a limit is refused, the cost of a job ten times as large, and that of the largest models."""

import os
import shlex
import sys
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from measuring import cost

REFUSAL_SECONDS = 2
REFUSAL_MIB = 200
# Ten, and a margin for noise.
MOST_GROWTH = 12
# The peak memory of `model`, over the size of its inputs and output.
MOST_MEMORY = 3

REFUSALS = {
    "a 65x16 grid": "emit gemm -o out --set spacetime.space.i=65",
    "a loop of 10^12": "explain gemm --set kernel.loops.i=1e12",
    "a tensor of 2^30 elements": "model gemm --output y.npz --set kernel.loops.i=16777215",
    "too many cycles": "run gemm --set 'kernel.loops={i: 2048, j: 2048, k: 2048}'",
    "too many cycles on memory": "run gemm_axi --set 'kernel.loops={i: 2048, j: 2048, k: 2048}'",
    "those cycles, before a search": "run gemm_axi --set spacetime.auto.pes=256 --set kernel.loops.i=1e4",
    "the longest loops on memory": "run gemm_axi --set 'kernel.loops={i: 16777215, j: 16777215, k: 16777215}'",
    "too many tokens": "sim rope --set rope.shape.seq=1000000",
    "too many tokens on memory": "run rope_axi --set rope.shape.seq=1000000",
    "a larger LU": "explain lu --set kernel.loops.k=5000",
    "a compressed 512 MiB input": "run gemm --input bomb.npz",
    "that input on memory": "run gemm_axi --input bomb.npz",
    "that input, before a search": "run gemm_axi --set spacetime.auto.pes=256 --input bomb.npz",
    "that input on a system": "run system --input bomb.npz",
    "a sparse 20 GB input": "run rope --input sparse.npz",
    "20 GB of Verilog": "sim gemm --verilog sparse.npz",
    "a config with no end": "explain /dev/zero",
}

GRID = ["--set", "spacetime.space={i: 4, j: 4}"]
# Each design's options, its inputs' shapes for a size, and its usual size in `model` and `run`, then in `sim`.
DESIGNS = {
    "gemm": (GRID, lambda n: {"A": (n, 128), "B": (128, 128)}, 256, 4),
    "rope": ([], lambda n: {"x": (n, 9, 64), "pos_ids": (n,)}, 2048, 64),
    "gemm_axi": (GRID, lambda n: {"A": (n, 128), "B": (128, 128)}, 256, 4),
    "lu": (
        ["--set", "kernel.loops={k: 3, j: 3, i: 3}", "--set", "spacetime.space={k: 3, j: 3}"],
        lambda n: {"A": (n, 3, 3)},
        20_000,
        1000,
    ),
}

LARGEST = "gemm --set 'kernel.loops={i: 8192, j: 8192, k: 4}'"
STAGED = (
    f"{LARGEST} --set 'kernel.types={{A: f32, B: f32, C: f32}}' --set kernel.accumulate=true "
    "--set 'kernel.output.bias=b[j]' --set 'kernel.output.scale=s[j]'"
)
# Each with its output file and the MiB of its large tensors.
MODELS = {
    "int8 to int32": (LARGEST, "y.npz", 256),
    "that, to .safetensors": (LARGEST, "y.safetensors", 256),
    "f32, accumulate, bias and scale": (STAGED, "y.npz", 512),
    "a bias and scale for each element": (STAGED.replace("[j]", "[i, j]"), "y.npz", 1024),
    "bf16 RoPE": ("rope --set 'rope.shape={seq: 32768, heads: 32}'", "y.npz", 256),
}


def largest() -> bool:
    held = True
    for name, (arguments, output, tensors) in MODELS.items():
        seconds, mib = cost(["model", *shlex.split(arguments), "--output", output])
        print(f"{name:34} {seconds:4.1f} s, {mib:5,.0f} MiB, {mib / tensors:3.1f} times its tensors", flush=True)
        held &= mib <= MOST_MEMORY * tensors
    return held


def refusals() -> bool:
    with zipfile.ZipFile("bomb.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, shape in {"A": (1 << 16, 1 << 10), "B": (1 << 10, 1 << 8)}.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.lib.format.write_array(file, np.broadcast_to(0.0, shape))
    Path("sparse.npz").touch()
    os.truncate("sparse.npz", 20 * 10**9)
    held = True
    for name, command in REFUSALS.items():
        seconds, mib = cost(shlex.split(command), status=2)
        print(f"{name:30} refused in {seconds:4.2f} s, {mib:3.0f} MiB", flush=True)
        held &= seconds < REFUSAL_SECONDS and mib < REFUSAL_MIB
    return held


def growth(config: str) -> bool:
    options, shapes, native_size, cocotb_size = DESIGNS[config]
    rng, held = np.random.default_rng(0), True

    def job(command: list[str], size: int) -> tuple[float, float]:
        np.savez("x.npz", **{name: rng.integers(1, 100, shape, np.int8) for name, shape in shapes(size).items()})
        return cost([*command, config, *options, "--input", "x.npz", "--output", "y.npz"])

    for command, size in ((["model"], native_size), (["run"], native_size), (["sim", "--sim=verilator"], cocotb_size)):
        job(command, 1)  # builds
        (seconds, mib), (more_seconds, more_mib) = job(command, size), job(command, 10 * size)
        print(
            f"{command[0]:5} {config:8} {size:6,} and {10 * size:7,}: {seconds:4.1f} and {more_seconds:4.1f} s, "
            f"{mib:3.0f} and {more_mib:4.0f} MiB",
            flush=True,
        )
        held &= max(more_seconds / seconds, more_mib / mib) <= MOST_GROWTH
    return held


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        others = {"refusals": refusals, "largest": largest}
        parts = sys.argv[1:] or [*others, *DESIGNS]
        if missed := [part for part in parts if not (others[part]() if part in others else growth(part))]:
            sys.exit(f"too slow or too large: {', '.join(missed)}")
