"""The per-user cache: folders named by what went into them, checked at each use, and safe under parallel runs."""

import hashlib
import json
import logging
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from filelock import FileLock

from ropewalk.base.errors import ToolError

_log = logging.getLogger(__name__)

# Written last. It holds a checksum of each file that the build left.
_FINISHED = ".finished"
# The kind of entry that is too large to read at each use, or to fetch again. `toolchain` checks and repairs it.
TOOLS = "tools"


def cache_root() -> Path:
    return Path(os.environ.get("ROPEWALK_CACHE") or platformdirs.user_cache_dir("ropewalk")).absolute()


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def cached(kind: str, key: str, build: Callable[[Path], object]) -> Path:
    """The folder for `key`, which `build` fills unless it holds just what an earlier build left.

    It is built in place, as a toolchain cannot be moved. Only a tool's failure leaves it unfinished, for the log.
    """
    folder, checksums = cache_root() / kind / key, kind != TOOLS
    usable = _is_intact if checksums else lambda folder: (folder / _FINISHED).exists()
    if not usable(folder):
        with locked(folder):
            if not usable(folder):
                _fill(folder, build, checksums=checksums)
    return folder


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Makes this run the only one that changes an entry."""
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.parent / f"{folder.name}.lock"):
            yield
    except OSError as error:
        raise ToolError(f"cannot build in {folder} ({error}); make room, or move ROPEWALK_CACHE or TMPDIR") from None


def _is_intact(folder: Path) -> bool:
    try:
        listed = json.loads((folder / _FINISHED).read_bytes())
        return all(_checksum(folder / name) == checksum for name, checksum in listed.items())
    except (OSError, ValueError, AttributeError):
        return False


def _checksum(path: Path) -> str:
    """Of all that makes a file usable: its bytes, and whether it may be run."""
    if path.is_symlink():
        return digest(str(path.readlink()))
    with path.open("rb") as file:
        return digest(hashlib.file_digest(file, "sha256").digest(), path.stat().st_mode & stat.S_IXUSR)


def _fill(folder: Path, build: Callable[[Path], object], *, checksums: bool) -> None:
    finished = folder / _FINISHED
    # An empty list is from a Ropewalk that kept no checksums.
    if finished.exists() and finished.stat().st_size:
        _log.warning("%s is damaged; building it again", folder)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        folder.mkdir()
        build(folder)
        files = [path for path in folder.rglob("*") if not path.is_dir()] if checksums else []
        finished.write_text(json.dumps({str(path.relative_to(folder)): _checksum(path) for path in files}))
    except ToolError:
        raise
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
