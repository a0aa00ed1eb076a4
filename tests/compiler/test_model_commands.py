import json
from itertools import pairwise

import numpy as np
import pytest
from language_models import END, VOCABULARY, logits, prompt, tokenizer, write_model

import ropewalk
from ropewalk.compiler.runtime import sample

on_rtl = pytest.mark.xdist_group("chat")
SLOW_MEMORY = ["--memory-latency", 40, "--memory-bandwidth", 0.5]


@on_rtl
def test_from_file_to_token_on_the_rtl(cli, source):
    sizes = cli("compile", source, "-o", "out", "--json").json
    assert 0 < sizes["weight_bytes"] < sizes["memory_bytes"]
    command = ["generate", "out", "--prompt", "The capital of France is", "--tokens", 4]
    rtl, model = (cli(*command, "--on", on, "--mhz", 50, "--json").json for on in ("rtl", "model"))
    assert rtl["ids"] == model["ids"] and model["cycles"] == [None] * 4
    assert rtl["cycles"][0] > rtl["cycles"][1] > 0
    assert rtl["tokens_per_second"] == pytest.approx(50e6 / np.mean(rtl["cycles"][1:]))


@on_rtl
def test_infer_writes_the_logits_of_each_token(cli, compiled):
    np.savez("in.npz", input_ids=prompt(3))
    for on in ("model", "rtl"):
        done = cli("infer", compiled.folder, "--input", "in.npz", "--output", "out.npz", "--on", on, "--json")
        assert (done.json["cycles"] is None) == (on == "model")
        assert (np.load("out.npz")["logits"] == logits(compiled, prompt(3))).all()


@on_rtl
@pytest.mark.parametrize("options", [["--position", 70], ["--position", 30, "--tokens", 66]])
def test_a_profile_is_predicted_and_its_trace_shows_units_side_by_side(options, cli, compiled, tmp_path):
    found = cli("profile", compiled.folder, *options, *SLOW_MEMORY, "--trace", "trace.json", "--json").json
    assert found["macs"] == 64 and found["cycles"] == pytest.approx(found["predicted_cycles"], 0.03)
    assert found["bytes_read"] > sum(x["bytes_read"] for x in found["operations"]) > 0
    events = [x for x in json.loads((tmp_path / "trace.json").read_text())["traceEvents"] if x["ph"] == "X"]
    assert sum(x["args"]["cycles"] for x in events) == sum(x["cycles"] for x in found["operations"])
    neighbours = pairwise(sorted(events, key=lambda x: x["ts"]))
    overlapping = [(a["tid"], b["tid"]) for a, b in neighbours if b["ts"] < a["ts"] + a["dur"]]
    assert overlapping and all(a != b for a, b in overlapping)


@on_rtl
def test_the_table_has_a_row_for_all_layers(cli, compiled):
    (row,) = (x.split() for x in cli("profile", compiled.folder).out.splitlines() if "ffn_down" in x)
    assert row[:2] == ["layers.*.ffn_down", "array"] and row[3].endswith("%")


def test_text_is_printed_whole_and_stops_at_the_end_token(cli, source, tmp_path):
    def generated(model, *options):
        cli("compile", model, "-o", "out")
        return cli("generate", "out", "--prompt", "café", "--tokens", 30, "--on", "model", "--temperature", 2, *options)

    found = generated(source, "--json").json
    assert found["text"] == tokenizer().decode(found["ids"]) and END not in found["ids"]
    assert generated(source).out == "".join(x for x in found["text"] if x in "\t\n" or x.isprintable()) + "\n"
    ending = write_model(tmp_path / "ending", "llama", eos_token_id=[END, found["ids"][5]])
    assert generated(ending, "--json").json["ids"] == found["ids"][:6]


def test_chat_puts_the_prompt_in_the_template(cli, compiled):
    ids = tokenizer().encode("<s>user: {{ 1 + 1 }}</s><s>assistant:").ids
    command = ["generate", compiled.folder, "--tokens", 5, "--on", "model", "--json"]
    assert cli(*command, "--chat", "--prompt", "{{ 1 + 1 }}").json == cli(*command, "--ids", str(ids)).json


def test_the_hardware_can_be_explained_from_the_folder(cli, compiled):
    assert cli("explain", compiled.folder / "config.yaml", "--json").json == cli("explain", "chat", "--json").json


def test_sampling_follows_its_seed(compiled):
    with ropewalk.Runtime(compiled, on="model") as runtime:
        runs = [[x.id for x in runtime.generate([5], 6, top_p=0.9, seed=seed)] for seed in (1, 1, 2)]
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.parametrize(
    ("temperature", "top_p", "shares"),
    [(1, 1, [0.1, 0.6, 0.3]), (1, 0.7, [0, 2 / 3, 1 / 3]), (0.5, 1, [1 / 46, 36 / 46, 9 / 46]), (1e-300, 1, [0, 1, 0])],
)
def test_samples_have_the_shares_that_were_asked_for(temperature, top_p, shares):
    rng = np.random.default_rng(0)
    drawn = [sample(np.log([0.1, 0.6, 0.3]), temperature, top_p, rng) for _ in range(3000)]
    assert np.bincount(drawn, minlength=3) / 3000 == pytest.approx(shares, abs=0.025)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["generate", "--ids", "2," * 101], "101 tokens, past the context of 100"),
        (["generate", "--ids", "2,3", "--tokens", 100], "100 are to follow, past the context"),
        (["generate", "--ids", VOCABULARY], "token 301 is not in the vocabulary"),
        (["generate", "--ids", "1.5"], "whole numbers"),
        (["generate", "--prompt", ""], "no token"),
        (["generate"], "either --prompt or --ids"),
        (["generate", "--ids", 2, "--chat"], "give --prompt"),
        (["generate", "--ids", 2, "--top-p", 0], "--top-p above 0"),
        (["generate", "--ids", 2, "--on", "fpga"], 'no place named "fpga"'),
        (["generate", "--ids", 2, "--on", "model", *SLOW_MEMORY], "use --on rtl"),
        (["profile", "--position", 100], "past the context"),
        (["infer", "--input", "in.npz", "--output", "out.npz"], "input_ids, of shape"),
    ],
)
def test_bad_input_is_refused(arguments, message, cli, compiled):
    np.savez("in.npz", input_ids=np.ones((2, 2), int))
    outcome = cli(arguments[0], compiled.folder, *arguments[1:])
    assert outcome.status == 2 and message in " ".join(outcome.err.split())
