"""Reading users' files within a limit, and writing files whole or not at all."""

import errno
import os
import stat
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from ropewalk.base import limits
from ropewalk.base.errors import InputError, LimitError
from ropewalk.base.signals import uninterrupted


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


def write_files(contents: Mapping[Path, bytes | Callable[[Path], None]]) -> None:
    """Every file is written aside before any takes its place, so a failure leaves the old ones. Links are followed.

    A large file's content is a function, which writes it to the path that it is given.
    """
    drafts: dict[Path, Path] = {}
    targets = {path: _target(path) for path in contents}
    for path, target in targets.items():
        check_writable(path)
        if inside := [other for other in contents if target in targets[other].parents]:
            raise InputError(f"{inside[0]}: lies inside {path}, which is to be a file; choose another place")
        if twins := [other for other in contents if other != path and targets[other] == target]:
            raise InputError(f"{twins[0]}: is the same file as {path}, so one would overwrite the other; rename one")
    new_folders = {folder for target in targets.values() for folder in target.parents if not os.path.lexists(folder)}
    try:
        for path, target in targets.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = target.with_name(f".{target.name}.{os.getpid()}.part")
            content = contents[path]
            content(drafts[path]) if callable(content) else drafts[path].write_bytes(content)
            _inherit(target, drafts[path])
        with uninterrupted():
            for path, draft in drafts.items():
                draft.replace(targets[path])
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


def _target(path: Path) -> Path:
    """Where its links lead. `Path.resolve` would raise on a loop of them."""
    return Path(os.path.realpath(path))


def _inherit(old: Path, draft: Path) -> None:
    """Gives a draft the mode, group and owner of any file that it replaces, as far as user and file system allow."""
    if old.exists():
        found = old.stat()
        for owner in (-1, found.st_uid):
            with suppress(OSError):
                os.chown(draft, owner, found.st_gid)
        with suppress(OSError):
            draft.chmod(stat.S_IMODE(found.st_mode))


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
    # Root may write to anything, so the mode is asked too.
    if os.path.exists(path) and not (os.access(path, os.W_OK) and path.stat().st_mode & 0o222):  # noqa: PTH110
        raise InputError(f"{path}: is read-only; make it writable, or give another name")
    target = _target(path)
    if os.path.islink(target):  # noqa: PTH114
        raise InputError(f"{path}: is a link that leads back to itself; remove it, or give another name")
    nearest = next(parent for parent in target.parents if os.path.lexists(parent))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"{path}: {nearest} is not a folder that can be written to; choose another place")
