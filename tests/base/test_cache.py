import os
import re
import time
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path

import pytest

import ropewalk
from ropewalk import ToolError
from ropewalk.base.cache import TOOLS, cached
from ropewalk.flow.verilog import SOURCES


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROPEWALK_CACHE", str(tmp_path))


@pytest.mark.parametrize("damaged", [False, True])
def test_parallel_runs_build_once_and_see_it_whole(tmp_path, damaged):
    if damaged:
        os.truncate(cached("kind", "key", lambda folder: (folder / "result").write_text("whole")) / "result", 2)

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


def fill(folder):
    (folder / "bin").mkdir()
    (folder / "bin/program").write_text("whole")
    (folder / "bin/program").chmod(0o755)
    (folder / "link").symlink_to("bin/program")


def refuse(folder):
    raise AssertionError(f"{folder} was built again")


DAMAGE = {
    "cut short": lambda folder: os.truncate(folder / "bin/program", 2),
    "changed": lambda folder: (folder / "bin/program").write_text("whale"),
    "deleted": lambda folder: (folder / "bin/program").unlink(),
    "not executable": lambda folder: (folder / "bin/program").chmod(0o644),
    "link deleted": lambda folder: (folder / "link").unlink(),
    "checksums cut short": lambda folder: os.truncate(folder / ".finished", 20),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_entry_is_built_again(damage, caplog):
    folder = cached("kind", "key", fill)
    DAMAGE[damage](folder)
    assert cached("kind", "key", fill) == cached("kind", "key", refuse) == folder
    assert (folder / "link").read_text() == "whole"
    assert os.access(folder / "link", os.X_OK)
    assert caplog.messages == [f"{folder} is damaged; building it again"]


def test_a_file_added_to_an_entry_is_no_damage():
    (cached("kind", "key", fill) / "notes").touch()
    assert (cached("kind", "key", refuse) / "notes").exists()


@pytest.mark.parametrize(("kind", "content"), [("kind", "whole"), (TOOLS, "old")])
def test_of_entries_without_checksums_only_the_toolchain_is_kept(kind, content, caplog):
    folder = cached(kind, "key", fill)
    (folder / ".finished").write_text("")
    (folder / "link").write_text("old")
    assert (cached(kind, "key", fill) / "link").read_text() == content
    assert caplog.messages == []
