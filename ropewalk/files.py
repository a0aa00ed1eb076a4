"""Reading users' files within a limit, and writing files whole or not at all."""

import errno
import os
import stat
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from ropewalk import limits
from ropewalk.errors import InputError, LimitError
from ropewalk.stopping import uninterrupted


def check_file(path: Path, limit: int, *, pipes: bool = False) -> None:
    """Refuses, without opening it, what is too large or may have no end. The caller words an `OSError`."""
    found = path.stat()
    if stat.S_ISDIR(found.st_mode):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR))
    if not (stat.S_ISREG(found.st_mode) or (pipes and stat.S_ISFIFO(found.st_mode))):
        raise InputError("is a pipe or a device; give an ordinary file")
    _check_size(found.st_size, limit)


def read_file(path: Path, limit: int) -> bytes:
    """A file, or a pipe such as the shell's `<(...)`."""
    check_file(path, limit, pipes=True)
    # A plain open would wait for ever on a pipe with no writer.
    with open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)) as file:
        os.set_blocking(file.fileno(), True)
        content = file.read(limit + 1) if file.peek(1) else b""
    if not content and path.is_fifo():
        raise InputError("is a pipe that nothing writes to; give an ordinary file")
    _check_size(len(content), limit)
    return content


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise LimitError(f"larger than the limit of {limits.in_units(limit)} for such a file; trim or split it")


def write_files(contents: Mapping[Path, bytes]) -> None:
    """Every file is written aside before any takes its place, so a failure leaves the old ones."""
    drafts: dict[Path, Path] = {}
    for path in contents:
        check_writable(path)
        if inside := [other for other in contents if path.absolute() in other.absolute().parents]:
            raise InputError(f"{inside[0]}: lies inside {path}, which is to be a file; choose another place")
    new_folders = {folder for path in contents for folder in path.absolute().parents if not os.path.lexists(folder)}
    try:
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.with_name(f".{path.name}.{os.getpid()}.part")
            drafts[path].write_bytes(content)
        with uninterrupted():
            for path, draft in drafts.items():
                draft.replace(path)
            new_folders.clear()
    except OSError as error:
        raise InputError(f"{path}: cannot write it ({error.strerror}); choose another place") from None
    finally:
        for draft in drafts.values():
            if os.path.lexists(draft):
                draft.unlink()
        for folder in sorted(new_folders, reverse=True):
            with suppress(OSError):
                folder.rmdir()


def same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return False


def check_writable(path: Path) -> None:
    """Refuses a hopeless destination before the work that would fill it."""
    if os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise InputError(f"{path}: is a folder; give a file's name")
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110
        raise InputError(f"{path}: is a pipe or a device, which a file would replace; give a file's name")
    nearest = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{path}: {nearest} is not a folder that can be written to; choose another place")
