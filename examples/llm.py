"""SmolLM2-135M-Instruct on the simulated RTL of `system`: all its layers against transformers, or the first few."""

import argparse
import json
import logging
import sys
import time
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from llama import Llama, Sizes
from tokenizers import Tokenizer

import ropewalk
from ropewalk.design.programmed import ProgrammedSystem
from ropewalk.dtypes import Array, Tensors

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "The quick brown fox jumps over the lazy dog"
TOKENS = 8


class Hardware:
    """Runs programs natively, holds each to the golden models, and sums their counts."""

    def __init__(self, system: ProgrammedSystem) -> None:
        self.system, self.device = system, ropewalk.Device(system)
        self.cycles = self.busy = self.work = self.values = 0

    def __call__(self, program: str, tensors: Tensors) -> Tensors:
        job = self.system.assembly_job(program, tensors)
        result = self.device.run([job])
        if not result.passed:
            sys.exit(f"FAIL: {result.fault or result.jobs[0].comparison.examples[0]}")
        (done,) = result.jobs
        self.cycles += done.cycles
        self.busy += done.registers["busy_cycles"]
        self.work += job.work
        self.values += sum(x.size for x in done.outputs.values())
        return done.outputs

    def __str__(self) -> str:
        return f"{self.cycles:,} cycles, utilisation {self.work / (self.system.macs * self.cycles):.2%}"


def load() -> tuple[Sizes, int, Tensors, Tokenizer]:
    config, weights, words = (
        Path(hf_hub_download(MODEL, name)) for name in ("config.json", "model.safetensors", "tokenizer.json")
    )
    keys = json.loads(config.read_bytes())
    hidden, heads = keys["hidden_size"], keys["num_attention_heads"]
    widths = (hidden, heads, keys["num_key_value_heads"], hidden // heads)
    sizes = Sizes(TOKENS, *widths, keys["rope_theta"], keys["rms_norm_eps"])
    return sizes, keys["num_hidden_layers"], ropewalk.load_tensors(weights), Tokenizer.from_file(str(words))


def transformers_logits(ids: list[int]) -> Array:
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype=torch.bfloat16, attn_implementation="eager")
    with torch.no_grad():
        return model(torch.tensor([ids])).logits[0].float().numpy()


def compare_logits(ours: Array, theirs: Array, tokenizer: Tokenizer) -> None:
    next_tokens = [tokenizer.decode([int(logits[-1].argmax())]) for logits in (ours, theirs)]
    print(f"largest difference of a logit from transformers: {np.abs(ours - theirs).max():.4g}", end=", ")
    print(f"and {np.abs(ours - theirs)[-1].max():.4g} for the next token, whose logits reach {theirs[-1].max():.4g}")
    print("next token: {!r} on the hardware, {!r} in transformers".format(*next_tokens))
    if ours[-1].argmax() != theirs[-1].argmax():
        sys.exit("FAIL: they differ")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, help="stop after this many, which needs no torch")
    parser.add_argument("--prompt", default=PROMPT, help=f"its first {TOKENS} tokens are used")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("ropewalk").setLevel(logging.INFO)

    sizes, layers, weights, tokenizer = load()
    ids = tokenizer.encode(options.prompt).ids[:TOKENS]
    if len(ids) < TOKENS:
        parser.error(f"the prompt has {len(ids)} tokens; give at least {TOKENS}")
    if options.layers is not None and not 1 <= options.layers <= layers:
        parser.error(f"the model has {layers} layers; give 1 to {layers}")
    print(f"{MODEL} on {tokenizer.decode(ids)!r}", flush=True)
    system, start = ropewalk.load_design("system"), time.monotonic()
    hardware = Hardware(system)
    model = Llama(system, sizes, weights, hardware)
    x = model.embed(ids)
    for n in range(options.layers or layers):
        x = model.layer(n, x)
        print(f"layer {n + 1:2} of {layers}: {hardware} so far, {time.monotonic() - start:.0f} s", flush=True)
    if not options.layers:
        print("the logits", flush=True)
        ours = model.logits(x).astype(np.float32)
    print(f"{hardware}; control {1 - hardware.busy / hardware.cycles:.2%}; {time.monotonic() - start:.0f} s")
    print(f"all {hardware.values:,} values from the hardware equal the golden models'")
    if not options.layers:
        compare_logits(ours, transformers_logits(ids), tokenizer)


if __name__ == "__main__":
    main()
