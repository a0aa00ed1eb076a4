"""Outputs written where something already is."""

import os
import stat
from pathlib import Path

import pytest

from ropewalk import InputError
from ropewalk.base.files import write_files


@pytest.fixture(autouse=True)
def old(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("old").write_text("old")
    return Path("old")


@pytest.mark.parametrize("target", ["old", "new", "folder/new"])
def test_links_stay_and_their_target_is_written(target):
    Path("out").mkdir()
    Path("out/first").symlink_to("../second")
    Path("second").symlink_to(target)
    write_files({Path("out/first"): b"new"})
    assert Path(target).read_text() == "new"
    assert [str(Path(link).readlink()) for link in ("out/first", "second")] == ["../second", target]


@pytest.mark.parametrize("mode", [0o600, 0o664, 0o755])
def test_a_file_keeps_its_mode_and_owner(old, mode):
    old.chmod(mode)
    owner = (1234, 5678) if os.geteuid() == 0 else (old.stat().st_uid, old.stat().st_gid)
    os.chown(old, *owner)
    write_files({old: b"new"})
    found = old.stat()
    assert (old.read_text(), stat.S_IMODE(found.st_mode), found.st_uid, found.st_gid) == ("new", mode, *owner)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("old", "old: is read-only"),
        ("to_old", "to_old: is read-only"),
        ("loop", "loop: is a link that leads back to itself"),
        ("loop/file", "is not a folder"),
        ("to_new", "to_new: is the same file as new"),
        ("to_new/file", "to_new/file: lies inside new"),
    ],
)
def test_a_refusal_leaves_everything_as_it_was(old, name, message):
    old.chmod(0o444)
    for link, target in {"to_old": "old", "to_new": "new", "loop": "loop"}.items():
        Path(link).symlink_to(target)
    with pytest.raises(InputError, match=message):
        write_files({Path("new"): b"new", Path(name): b"new"})
    assert sorted(path.name for path in Path().iterdir()) == ["loop", "old", "to_new", "to_old"]
    assert old.read_text() == "old"
