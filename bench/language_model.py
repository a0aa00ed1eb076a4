"""SmolLM2-135M and GPT-2 on `chat`, behind a board's memory: accuracy, cycles, speed on the host, and size."""

import time
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from pathlib import Path
from statistics import median

import numpy as np
from measuring import Result, cost, report

import ropewalk
from ropewalk.sim.native.harness import build_native

SMOL, GPT2 = "HuggingFaceTB/SmolLM2-135M-Instruct", "openai-community/gpt2"
BOARD = ropewalk.MemoryTiming(latency=40, bandwidth=0.5)
OUT = Path(__file__).parent.parent / "build" / "language_model"
TEXTS = (
    "A systolic array is a grid of small processors that pass data to their neighbours on every tick of a clock. "
    "Because each value is used many times on its way across the grid, the array needs far less memory bandwidth than "
    "the same number of independent multipliers would, and that is why so many accelerators are built around one.",
    "The ferry left the harbour a little after seven. By the time the town had sunk below the horizon, most of the "
    "passengers had gone inside for coffee, and only an old man and his granddaughter were still standing at the rail. "
    '"Will we see whales?" she asked. He said that he had made the crossing forty times, and had seen them twice.',
    'def median(values):\n    """Return the middle value of a list."""\n    ordered = sorted(values)\n'
    "    middle = len(ordered) // 2\n    if len(ordered) % 2:\n        return ordered[middle]\n"
    "    return (ordered[middle - 1] + ordered[middle]) / 2\n",
)


@cache
def compiled(model: str, weights: str, layers: int | None = None) -> ropewalk.CompiledModel:
    return ropewalk.compile_model(model, OUT / f"{Path(model).name}-{weights}-{layers}", weights=weights, layers=layers)


def compiling() -> Iterator[Result]:
    compiled(SMOL, "q8_0")  # The download is not measured.
    seconds, mebibytes = cost(["compile", SMOL, "-o", str(OUT / "timed")])
    yield f"compile: {seconds:.1f} s (target 60), {mebibytes:,.0f} MiB (2,048)", seconds < 60 and mebibytes < 2048


def accuracy() -> Iterator[Result]:
    import torch
    from transformers import AutoModelForCausalLM

    for name, weights, target in ((SMOL, "q8_0", 0.01), (SMOL, "q4_0", np.inf), (GPT2, "q8_0", np.inf)):
        model, reference = compiled(name, weights), AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
        texts = [model.text.encode(text) for text in TEXTS]
        with ropewalk.Runtime(model, on="model") as runtime, torch.no_grad():
            ours = torch.cat([torch.from_numpy(runtime.infer(ids)) for ids in texts]).log_softmax(1)
            theirs = torch.cat([reference(torch.tensor([ids])).logits[0] for ids in texts]).log_softmax(1)
        divergence = (theirs.exp() * (theirs - ours)).sum(1).mean().item()
        same = (ours.argmax(1) == theirs.argmax(1)).float().mean().item()
        line = f"{name}, {weights}: mean KL {divergence:.4f} over {len(ours)} tokens, same choice for {same:.1%}"
        yield line, divergence <= target


def token() -> Iterator[Result]:
    for weights, target in (("q4_0", 12_200_000), ("q8_0", np.inf)):
        model = compiled(SMOL, weights)
        build_native(model.design)  # Nor is the simulator's build.
        start, found = time.perf_counter(), ropewalk.profile_model(model, position=127, timing=BOARD)
        rate, error = found.cycles / (time.perf_counter() - start), found.predicted_cycles / found.cycles - 1
        filled = found.bytes_read / (found.cycles * model.design.bus.bytes * BOARD.bandwidth)
        line = f"a token in {weights} at position 127: {found.cycles:,} cycles, predicted {error:+.2%}"
        yield f"{line}; reads fill {filled:.1%} of the memory", found.cycles <= target and abs(error) <= 0.03
        yield f"  the RTL runs {rate:,.0f} cycles a second (target 100,000)", rate >= 100_000


def prompt() -> Iterator[Result]:
    """A layer is the difference between two and one."""
    for weights in ("q4_0", "q8_0"):
        one, two = (ropewalk.profile_model(compiled(SMOL, weights, n), tokens=64, timing=BOARD) for n in (1, 2))
        cycles = two.cycles - one.cycles
        busy, predicted = (two.work - one.work) / (two.macs * cycles), two.predicted_cycles - one.predicted_cycles
        line = f"a layer in {weights} on 64 tokens: {cycles:,} cycles, predicted {predicted / cycles - 1:+.2%}"
        yield (
            f"{line}; {busy:.1%} of the multipliers busy (target 80%)",
            busy >= 0.8 and abs(predicted / cycles - 1) <= 0.03,
        )


def golden() -> Iterator[Result]:
    for weights in ("q4_0", "q8_0"):
        with ropewalk.Runtime(compiled(SMOL, weights), on="model") as runtime:
            times = [time.perf_counter() for _ in runtime.generate("The capital of France is", 20)]
        rate = 1 / median(after - before for before, after in pairwise(times))
        yield f"--on model in {weights}: {rate:.2f} tokens a second (target 2)", rate >= 2


def size() -> Iterator[Result]:
    used = ropewalk.synthesize(ropewalk.load_design("chat"), "ecp5").netlist.resources
    for cells, count, target in (
        ("LUT4", used.luts, 62_000),
        ("DSPs", used.dsps, 152),
        ("block RAMs", used.brams, 170),
    ):
        yield f"chat on ECP5: {count:,} {cells} (target {target:,})", count <= target


if __name__ == "__main__":
    report(compiling, golden, token, prompt, size, accuracy)
