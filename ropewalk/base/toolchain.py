"""Finds Verilator, Icarus and Yosys on PATH, or installs pinned ones for this user."""

import fnmatch
import json
import logging
import os
import re
import shutil
import subprocess
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from ropewalk.base.cache import TOOLS, cached, digest, locked
from ropewalk.base.errors import ToolError
from ropewalk.base.processes import capture

_log = logging.getLogger(__name__)

_PINNED = {"verilator": "5.052", "iverilog": "13.0", "yosys": "0.69"}
# ccache spares every Verilator build after the first from compiling Verilator's own runtime again.
_PACKAGES = (*(f"{name}=={version}" for name, version in _PINNED.items()), "ccache")
# The variable that gives the URL or folder of a channel to use in place of conda-forge.
_MIRROR = "ROPEWALK_CONDA_MIRROR"

# How each tool is asked its version, and the oldest that Ropewalk has been run with.
REQUIRED = {
    "verilator": ("--version", "5.044"),
    "iverilog": ("-V", "12.0"),
    "yosys": ("-V", "0.62"),
}


@dataclass(frozen=True)
class Tool:
    path: Path
    version: str
    # Where its compiler and helpers are, if we installed it.
    helpers: Path | None = None


def find_tool(name: str) -> Tool:
    return _find(name, shutil.which(name), os.environ.get("ROPEWALK_CACHE"))


def find_preprocessor() -> Path:
    """The C preprocessor on PATH, or else the one that comes with the installed Verilator's compiler."""
    if on_path := shutil.which("cpp"):
        return Path(on_path)
    folder = installed_tools("gcc*")
    if installed := sorted(folder.glob("*-linux-gnu-cpp")):
        return installed[0]
    raise ToolError(f"no C preprocessor on PATH or in {folder}; install gcc or clang, which bring cpp")


def doctor() -> dict[str, Tool]:
    """Finds Verilator, Icarus and Yosys, installing them if need be, and returns each one's `path` and `version`."""
    tools = {name: find_tool(name) for name in REQUIRED}
    if any(tool.helpers for tool in tools.values()):
        installed_tools()
    for name, tool in tools.items():
        if tool.helpers and not _usable_version(name, tool.path, tool.helpers):
            raise ToolError(f"{tool.path} does not run; delete {tool.helpers.parents[1]} and run ropewalk doctor")
    return tools


@cache
def _find(name: str, on_path: str | None, _cache_setting: str | None) -> Tool:
    if on_path and (version := _usable_version(name, Path(on_path))):
        return Tool(Path(on_path).absolute(), version)
    folder = installed_tools(name)
    return Tool(folder / name, _PINNED[name], folder)


def _usable_version(name: str, path: Path, helpers: Path | None = None) -> str | None:
    flag, oldest = REQUIRED[name]
    environment = os.environ | {"PATH": search_path(helpers)}
    try:
        result = capture([path, flag], env=environment, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return None
    found = re.search(r"\d+\.\d+", result.stdout)
    return found[0] if found and _numbers(found[0]) >= _numbers(oldest) else None


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]


def search_path(helpers: Path | None) -> str:
    """PATH with an installed toolchain last, as it brings a Python of its own."""
    return os.pathsep.join(filter(None, [os.environ.get("PATH"), str(helpers or "")]))


def installed_tools(packages: str = "*") -> Path:
    """The installed programs' folder. Of the packages that match the pattern, any that is damaged is fetched again."""
    folder = cached(TOOLS, digest(_PACKAGES), _install)
    if _damaged(folder, packages):
        with locked(folder):
            if _damaged(folder, packages):
                _install(folder, _damaged(folder, "*"))
    return folder / "env" / "bin"


def _records(folder: Path) -> dict[str, Path]:
    """conda's record of each installed package, which is named NAME-VERSION-BUILD.json."""
    return {path.name.rsplit("-", 2)[0]: path for path in folder.glob("env/conda-meta/*.json")}


def _damaged(folder: Path, packages: str) -> set[str]:
    records = _records(folder)
    names = fnmatch.filter({*records, *_PINNED}, packages)
    return {name for name in names if name not in records or not _has_its_files(records[name])}


def _has_its_files(record: Path) -> bool:
    """By their sizes, as reading them takes seconds. Python may rewrite a `.pyc`, and a link has no size on record."""
    prefix = record.parents[1]
    try:
        for entry in json.loads(record.read_bytes())["paths_data"]["paths"]:
            if not entry["_path"].endswith(".pyc"):
                size = os.lstat(f"{prefix}/{entry['_path']}").st_size
                if entry["path_type"] == "hardlink" and size != entry.get("size_in_bytes", size):
                    return False
    except (OSError, ValueError, LookupError):
        return False
    return True


def _install(folder: Path, damaged: Collection[str] = ()) -> None:
    """Packages that are there already stay as they are, unless `damaged`."""
    import asyncio

    import rattler

    mirror = os.environ.get(_MIRROR)
    if mirror and "://" not in mirror:
        # rattler would take it for the name of someone's channel on anaconda.org.
        mirror = Path(mirror).absolute().as_uri()
    # A mirror's address may hold a password.
    source = f"the channel in {_MIRROR}" if mirror else "conda-forge"

    async def install() -> None:
        old = _records(folder)
        sound = [rattler.PrefixRecord.from_path(path) for name, path in old.items() if name not in damaged]
        gateway = rattler.Gateway(cache_dir=folder / "downloads")
        virtual = rattler.VirtualPackage.detect()
        records = await rattler.solve(
            [mirror or "conda-forge"], _PACKAGES, gateway=gateway, virtual_packages=virtual, pinned_packages=sound
        )
        new = [record for record in records if record.name not in [x.name for x in sound]]
        _log.info("downloading %d packages, %d MB", len(new), sum(record.size or 0 for record in new) // 10**6)
        await rattler.install(records, folder / "env", cache_dir=folder / "downloads", installed_packages=sound)
        # A damaged package may have come back in another version, whose files its old record does not describe.
        for name in damaged:
            if name in old and old[name].stem not in [f"{name}-{x.version}-{x.build}" for x in new]:
                old[name].unlink()

    if damaged:
        _log.warning("files of %s in %s are damaged; fetching them from %s", ", ".join(sorted(damaged)), folder, source)
    else:
        _log.info("installing Verilator, Icarus and Yosys from %s into %s; this happens once", source, folder)
    try:
        asyncio.run(install())
    except Exception as error:  # rattler's exceptions share no base class
        raise ToolError(
            f"cannot install the tools from {source} ({' '.join(str(error).split())}); check the network, "
            f"set {_MIRROR} to a mirror of conda-forge, or put "
            + ", ".join(f"{name} {oldest} or newer" for name, (_, oldest) in REQUIRED.items())
            + " on PATH"
        ) from None
    shutil.rmtree(folder / "downloads", ignore_errors=True)
