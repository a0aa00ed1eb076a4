import re

import numpy as np
import pytest
from manual import PAGES, listings, text
from systems import device, passes, programmed, run

import ropewalk
from ropewalk.isa.machine import CSRS


def examples(heading, page="python.md"):
    return listings(page, "python", heading)


@pytest.mark.xdist_group("infinicore")
@pytest.mark.parametrize(
    "heading", ["RoPE as InfiniCore has it", pytest.param("Hardware as a function", marks=pytest.mark.regress)]
)
def test_the_native_examples_hold(heading):
    (example,) = examples(heading)
    assert "assert" in example
    exec(example, {})


@pytest.mark.regress
def test_the_vector_units_example_holds():
    (example,) = examples("The vector unit", "vector.md")
    exec(example, {})


@pytest.mark.parametrize("page", ["filters.md", "numerics.md", pytest.param("fpga.md", marks=pytest.mark.regress)])
def test_a_pages_one_example_holds(page):
    (example,) = listings(page, "python")
    assert "assert" in example
    exec(example, {})


@pytest.mark.regress
def test_the_language_models_example_holds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = examples("From Python", "language-models.md")
    exec(example, {})


@pytest.mark.regress
def test_the_compilers_example_holds_and_so_do_those_on_kept_memory():
    (example,) = examples("The compiler", "system.md")
    buffers, program = examples("Memory that stays on the device")
    exec(example + buffers + program, {})


@pytest.mark.xdist_group("system")
def test_the_program_of_commands_runs():
    (program,) = listings("system.md", "asm")
    assert [level for _, level in run(program).edges] == [1, 0]


@pytest.mark.xdist_group("system")
def test_the_python_program_of_commands_runs(tmp_path):
    (tmp_path / "triangle.py").write_text(examples("From a Python program", "system.md")[0])
    job = programmed().program_job(tmp_path / "triangle.py", {"x": np.ones((4, 64))})
    result = passes(device().run([job]))
    (start, _), (end, _) = result.edges
    assert (result.outputs["y"].astype(int) == 64 * np.tri(4)).all() and end - start == 10


def test_the_page_of_commands_is_the_tables(cli):
    entries = cli("encoding", "report", "commands", "--markdown").out
    assert entries.split("\n## ")[1:] == text("command-table.md").split("\n## ")[1:] != []


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    (first,), (bench, runner) = examples("Using Ropewalk from Python"), examples("A cocotb bench of your own")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_bench.py").write_text(bench)
    exec(first, {})
    exec(runner, {})
    assert int(capsys.readouterr().out) > 64**3 // 6


@pytest.mark.parametrize("page", PAGES.values(), ids=PAGES)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_python_reference_has_every_public_name():
    assert {x.rpartition(".")[2] for x in re.findall(r"^::: (\S+)", text("api.md"), re.M)} >= set(ropewalk.__all__)


def test_the_table_of_csrs_has_each_at_its_address():
    rows = re.findall(r"^\| `&([0-9A-F]{2})` \| `(\w+)`", text("sequencer.md"), re.M)
    assert {name: int(address, 16) for address, name in rows} == {name: x.address for name, x in CSRS.items()}


def test_the_readme_is_short():
    assert len(text("README.md").split()) <= 900
