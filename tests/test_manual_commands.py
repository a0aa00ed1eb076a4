"""The manual's shell commands, run as a reader would: in one folder for each page, in order."""

import json
import os
import re
import shlex
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import jschon
import manual
import numpy as np
import pytest
import typer
import yaml
from networks import quantised
from onnx_networks import IMAGE, convolutional

import ropewalk
from ropewalk.base.toolchain import find_tool
from ropewalk.cli.main import app
from ropewalk.config.loader import shipped_configs

BLOCKS = {page: re.findall(r"^```(\w*)\n(.*?)^```", manual.text(page), re.S | re.M) for page in manual.PAGES}
PAGES = [name for name, blocks in BLOCKS.items() if "sh" in dict(blocks)]
QUICK = ("kernel.md", "space-time.md", "filters.md", "assembly.md", "configs.md", "encoding.md", "python-programs.md")
# A file that a command names is the last listing of its language above.
LISTINGS = {".s": "asm", ".py": "python", ".yaml": "yaml", ".c": "c"}
# These install, need a cluster, build the bitstreams of `make bench`, or are this very test.
NOT_RUN = re.compile(
    r"^(make|pip|git|source|dask|srun) |--scheduler|(rope_axi|chat) --board (ulx3s|ecp)|ropewalk\.regress"
)
# Results that a page promises.
PRINTED = {"kernel.md": ("789", "[ 21  70 119]"), "model.md": (" Paris. Paris is the largest city in",)}
TOPOLOGY = "Layer,M,N,K,\nfirst,16,32,24,\nsecond,16,8,32,\n"
MODEL = {
    "model_type": "llama",
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_attention_heads": 2,
    "num_hidden_layers": 1,
}
# What the pages take a reader to have.
DATA = {
    "net.csv": lambda path: path.write_text(TOPOLOGY),
    "config.json": lambda path: path.write_text(json.dumps(MODEL | {"vocab_size": 64})),
    "net.onnx": lambda path: quantised(convolutional().save(path.with_stem("float")), [IMAGE]).rename(path),
    "inputs.npz": lambda path: np.savez(path, **IMAGE),
    "a.npz": lambda path: np.savez(path, A=np.eye(8) + 0.1),
    "image.npz": lambda path: np.savez(path, **image_job()),
}


def image_job():
    design = ropewalk.load_design("conv_axi", ["kernel.shapes.X=[9, 12, 8]"])
    return design.random_job(np.random.default_rng(0)).inputs


def commands(block):
    lines = [] if block.startswith("#!") else block.replace("\\\n", " ").splitlines()
    return [line for line in lines if shlex.split(line, comments=True)]


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_option_exists(page):
    for line in (x for language, block in BLOCKS[page] if language == "sh" for x in commands(block)):
        program, *words = shlex.split(line.partition(" > ")[0], comments=True)
        command = typer.main.get_command(app)
        while program == "ropewalk" and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        options = {flag for parameter in command.params for flag in parameter.opts}
        assert program != "ropewalk" or {word for word in words if re.match("--?[a-z]", word)} <= options


@pytest.mark.parametrize("page", [pytest.param(x, marks=[pytest.mark.regress] * (x not in QUICK)) for x in PAGES])
def test_the_commands_succeed(page, tmp_path, request):
    tools = [Path(sys.executable).parent, os.environ["PATH"], find_tool("iverilog").path.parent]
    place, listings = (
        {"cwd": tmp_path, "env": os.environ | {"PATH": os.pathsep.join(map(str, tools))}, "text": True},
        {},
    )
    (tmp_path / "examples").symlink_to(manual.ROOT / "examples")
    served, printed = None, ""
    for language, block in BLOCKS[page]:
        listings[language] = block
        for line in (x for x in commands(block * (language == "sh")) if not NOT_RUN.search(x)):
            words = shlex.split(line, comments=True)
            for before, path in ((x, tmp_path / y) for x, y in pairwise(words) if re.fullmatch(r"[\w.]+", y)):
                if path.name in DATA:
                    DATA[path.name](path)
                elif LISTINGS.get(path.suffix) in listings and not path.exists() and before != "-o":
                    path.write_text(listings[LISTINGS[path.suffix]])
            if "--serve" in words:
                # A reader leaves this running in another terminal. Here it takes any free port.
                server = subprocess.Popen(
                    [*words[: words.index("--serve")], "--serve", "0"], stdout=subprocess.PIPE, **place
                )
                request.addfinalizer(server.communicate)
                request.addfinalizer(server.terminate)
                served = next(found[0] for x in server.stdout if (found := re.search(r"litex://\S+", x)))
                continue
            command = re.sub(r"litex://\S+", served, line) if "litex://" in line else line
            run = subprocess.run(["bash", "-c", command], capture_output=True, **place)
            assert run.returncode == 0, f"{line}\n{run.stdout}\n{run.stderr}"
            printed += run.stdout
    assert [x for x in PRINTED.get(page, ()) if x not in printed or x not in manual.text(page)] == []


@pytest.mark.parametrize(("name", "options"), [("config-reference.md", ["--markdown"]), ("config.schema.json", [])])
def test_the_reference_is_the_schemas(cli, name, options):
    assert cli("schema", *options).out == (manual.ROOT / "docs/reference" / name).read_text()


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_editor_accepts_the_shipped_configs_and_marks_mistakes(cli):
    jschon.create_catalog("2020-12")
    schema = jschon.JSONSchema(cli("schema", "--json").json)
    assert schema.validate().valid
    configs = {name: yaml.safe_load(path.read_text()) for name, path in shipped_configs().items()}
    assert [name for name, keys in configs.items() if not schema.evaluate(jschon.JSON(keys)).valid] == []
    for wrong in ({"spacetime": {"space": {"i": 65}}}, {"bus": {"widht": 32}}, {"interface": "pci"}):
        assert not schema.evaluate(jschon.JSON(configs["gemm"] | wrong)).valid
