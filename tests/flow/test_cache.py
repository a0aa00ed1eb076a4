import re
import time
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import pytest

import ropewalk
from ropewalk import ToolError
from ropewalk.flow.cache import cached
from ropewalk.flow.verilog import SOURCES


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROPEWALK_CACHE", str(tmp_path))


def test_parallel_runs_build_once_and_see_it_whole(tmp_path):
    def build(folder):
        with (tmp_path / "builds").open("a") as file:
            file.write("x")
        time.sleep(0.3)
        (folder / "result").write_text("whole")

    def run():
        assert (cached("kind", "key", build) / "result").read_text() == "whole"

    processes = [get_context("fork").Process(target=run) for _ in range(4)]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 4
    assert (tmp_path / "builds").read_text() == "x"


def test_a_failed_build_is_done_again_from_nothing():
    def fail(folder):
        (folder / "half").touch()
        raise OSError("disk full")

    with pytest.raises(ToolError, match="disk full"):
        cached("kind", "key", fail)
    folder = cached("kind", "key", lambda folder: (folder / "whole").touch())
    assert [path.name for path in folder.glob("[a-z]*")] == ["whole"]


def test_the_key_of_the_verilog_covers_every_module_that_the_hardware_imports():
    root = Path(ropewalk.__file__).parent
    covered = {path.resolve() for pattern in SOURCES for path in root.glob(pattern)}
    texts = (path.read_text() for path in root.glob("rtl/**/*.py"))
    for name in {name for text in texts for name in re.findall(r"^\s*from (ropewalk\S*) import", text, re.M)}:
        assert Path(find_spec(name).origin).resolve() in covered, name
