"""Tasks, and the folder that keeps their results by content."""

import json
import logging
import os
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ropewalk.base.cache import digest
from ropewalk.base.files import check_writable, write_files

_log = logging.getLogger(__name__)

FORMAT = 1
# What a wheel holds, so that a checkout and its wheel are the same generator.
_SOURCES = (".py", ".v", ".cpp", ".h", ".jinja", ".json", ".yaml")


@dataclass(frozen=True)
class Task:
    """A call of `function`, written `module:name`, with `arguments` as keywords. Those and its result are JSON.

    The arguments must be all that it depends on besides Ropewalk's own files: a file's content, never its path.
    """

    function: str
    arguments: dict[str, Any]

    @property
    def key(self) -> str:
        # Keys stay unsorted, as the order of a config's loops is part of the design.
        return digest(generator(), self.function, json.dumps(self.arguments))


@cache
def generator() -> str:
    """Changes with any file of Ropewalk, and not with where it is installed."""
    root = Path(__file__).parent.parent
    paths = [Path(folder, name) for folder, _, names in os.walk(root, followlinks=True) for name in names]
    sources = [path for path in paths if path.suffix in _SOURCES and not path.name.startswith(".")]
    return digest(version("amaranth"), sorted((x.relative_to(root).as_posix(), x.read_bytes()) for x in sources))


class Store:
    """One file a task, in a folder for each format."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / f"v{FORMAT}"

    def __getitem__(self, task: Task) -> Any:
        path = self._path(task)
        try:
            content = path.read_bytes()
        except OSError:
            raise KeyError(task.key) from None
        try:
            entry = json.loads(content)
            if entry["checksum"] == _checksum(task, entry["result"]):
                return entry["result"]
        except (ValueError, LookupError, TypeError):
            pass
        _log.warning("%s is damaged; running its task again", path)
        raise KeyError(task.key)

    def __setitem__(self, task: Task, result: Any) -> None:
        entry = asdict(task) | {"generator": generator(), "result": result, "checksum": _checksum(task, result)}
        write_files({self._path(task): json.dumps(entry, indent=1).encode()})

    def check_writable(self, task: Task) -> None:
        check_writable(self._path(task))

    def _path(self, task: Task) -> Path:
        return self.folder / f"{task.key}.json"


def _checksum(task: Task, result: Any) -> str:
    return digest(task.key, json.dumps(result))
