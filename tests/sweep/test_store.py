import json
import shutil
from pathlib import Path

import pytest

from ropewalk.sweep import store
from ropewalk.sweep.store import Store, Task

TASK = Task("module:function", {"loops": {"i": 2, "j": 3}})


@pytest.fixture
def kept(tmp_path):
    kept = Store(tmp_path)
    kept[TASK] = {"cycles": 1234}
    return kept


def test_an_entry_is_json_in_the_folder_of_its_format(kept, tmp_path):
    (path,) = (tmp_path / "v1").iterdir()
    entry = json.loads(path.read_text())
    assert list(entry) == ["function", "arguments", "generator", "result", "checksum"]
    assert entry["result"] == kept[TASK] == {"cycles": 1234}


@pytest.mark.parametrize(
    "other",
    [
        Task("module:other", TASK.arguments),
        Task(TASK.function, {"loops": {"i": 2, "j": 4}}),
        Task(TASK.function, {"loops": {"j": 3, "i": 2}}),
    ],
)
def test_another_task_is_not_answered_even_by_a_copied_entry(kept, other):
    shutil.copy(kept.folder / f"{TASK.key}.json", kept.folder / f"{other.key}.json")
    with pytest.raises(KeyError):
        kept[other]


@pytest.mark.parametrize(
    "damage",
    [
        lambda x: b"",
        lambda x: x[:-9],
        lambda x: x.replace(b": 1234", b": 1235"),
        lambda x: b"[]",
        lambda x: b"\xff" + x,
    ],
)
def test_a_damaged_entry_is_missing(kept, damage, caplog):
    (path,) = kept.folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(KeyError):
        kept[TASK]
    assert f"{path} is damaged" in caplog.text


@pytest.mark.parametrize(
    "changed", ["rtl/systolic/core.py", "sim/native/memory.h", "flow/driver.h.jinja", "isa/commands/table.json"]
)
def test_a_result_follows_the_generator_s_content_and_not_its_place(kept, changed, tmp_path, monkeypatch):
    copy = tmp_path / "ropewalk"
    shutil.copytree(Path(store.__file__).parent.parent, copy, ignore=shutil.ignore_patterns("__pycache__"))
    monkeypatch.setattr(store, "__file__", str(copy / "sweep" / "store.py"))
    monkeypatch.setattr(store, "generator", store.generator.__wrapped__)
    assert kept[TASK] == {"cycles": 1234}
    (copy / changed).write_text((copy / changed).read_text() + "\n")
    with pytest.raises(KeyError):
        kept[TASK]
