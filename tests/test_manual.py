import re
from pathlib import Path

import numpy as np
import pytest
from systems import device, passes, programmed, run

DOCS = Path(__file__).parent.parent / "docs"


def examples(heading, page="python.md"):
    section = (DOCS / page).read_text().split(f"# {heading}\n")[1].split("\n## ")[0]
    return re.findall(r"```python\n(.*?)```", section, re.S)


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


def test_the_filters_example_holds():
    (example,) = examples("Running for ever", "filters.md")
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
    (program,) = re.findall(r"```asm\n(.*?)```", (DOCS / "system.md").read_text(), re.S)
    assert [level for _, level in run(program).edges] == [1, 0]


@pytest.mark.xdist_group("system")
def test_the_python_program_of_commands_runs(tmp_path):
    (tmp_path / "triangle.py").write_text(examples("From a Python program", "system.md")[0])
    job = programmed().program_job(tmp_path / "triangle.py", {"x": np.ones((4, 64))})
    result = passes(device().run([job]))
    (start, _), (end, _) = result.edges
    assert (result.outputs["y"].astype(int) == 64 * np.tri(4)).all() and end - start == 10


def test_the_page_of_commands_is_the_tables(cli):
    assert cli("encoding", "report", "commands", "--markdown").out == (DOCS / "command-table.md").read_text()


def test_the_python_examples_run(tmp_path, monkeypatch, capsys):
    (first,), (bench, runner) = examples("Python API"), examples("A cocotb bench of your own")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "my_bench.py").write_text(bench)
    exec(first, {})
    exec(runner, {})
    assert int(capsys.readouterr().out) > 64**3 // 6


@pytest.mark.parametrize("page", [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / (target or page.name)
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
