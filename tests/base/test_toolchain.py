import io
import json
import os
import shutil
import subprocess
import tarfile
from pathlib import Path

import pytest
from support import array, check, preset

from ropewalk.base import toolchain
from ropewalk.base.errors import ToolError
from ropewalk.base.toolchain import doctor, find_tool, installed_tools
from ropewalk.sim.simulators import Simulator, tool_environment


def put_on_path(folder, monkeypatch, name, banner):
    tool = folder / name
    tool.write_text(f"#!/bin/sh\necho '{banner}'\nexit 1\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(folder), prepend=":")
    return tool


@pytest.mark.parametrize(
    ("name", "banner", "used"),
    [
        ("verilator", "Verilator 5.042 2025-11-02", False),
        ("verilator", "Verilator 5.044 2026-01-01", True),
        ("verilator", "Verilator 5.100 2029-01-01", True),
        ("yosys", "Yosys 0.9 (git sha1 1979e0b)", False),
        ("yosys", "Yosys 0.70+12", True),
        ("iverilog", "command failed", False),
    ],
)
def test_a_tool_on_path_is_used_if_new_enough(name, banner, used, tmp_path, monkeypatch):
    tool = put_on_path(tmp_path, monkeypatch, name, banner)
    assert (find_tool(name).path == tool) == used


def test_an_old_simulator_on_path_does_not_shadow_ours(tmp_path, monkeypatch):
    for name in ("iverilog", "vvp"):
        put_on_path(tmp_path, monkeypatch, name, "Icarus Verilog version 10.3")
    check(array(preset(3, 2, 2)))


def test_a_space_in_the_caches_path_is_named_as_what_stops_verilator(tmp_path):
    with pytest.raises(ToolError, match="has a space; set ROPEWALK_CACHE"):
        tool_environment(Simulator.VERILATOR, tmp_path / "my cache")


def publish(channel, name, version):
    """A conda package with one program, which prints its version. Returns its row in the channel's index."""
    index = {"name": name, "version": version, "build": "0", "build_number": 0, "subdir": "noarch", "depends": []}
    files = {f"bin/{name}": f"#!/bin/sh\necho {version}\n", "info/files": f"bin/{name}\n"}
    archive = channel / "noarch" / f"{name}-{version}-0.tar.bz2"
    with tarfile.open(archive, "w:bz2") as tar:
        for path, text in (files | {"info/index.json": json.dumps(index)}).items():
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(text), 0o755
            tar.addfile(member, io.BytesIO(text.encode()))
    return archive.name, index


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A channel in a folder, for a user with no tools and an empty cache."""
    channel = tmp_path / "channel"
    (channel / "noarch").mkdir(parents=True)
    rows = dict(publish(channel, *package) for package in (toolchain._PINNED | {"ccache": "1.0"}).items())
    (channel / "noarch/repodata.json").write_text(json.dumps({"packages": rows}))
    monkeypatch.setenv("ROPEWALK_CONDA_MIRROR", str(channel))
    monkeypatch.setenv("ROPEWALK_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(channel))
    return channel


def next_run():
    toolchain._find.cache_clear()


@pytest.mark.parametrize("spell", [str, Path.as_uri, os.path.relpath])
def test_the_tools_come_from_a_mirror_once(mirror, monkeypatch, spell):
    monkeypatch.setenv("ROPEWALK_CONDA_MIRROR", spell(mirror))
    tools = doctor()
    assert tools["yosys"].path.read_text() == f"#!/bin/sh\necho {tools['yosys'].version}\n"
    shutil.rmtree(mirror)
    next_run()
    assert doctor() == tools


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: os.truncate(path, 12)], ids=["deleted", "cut short"])
@pytest.mark.parametrize("name", ["bin/yosys", "conda-meta/yosys-*.json"])
def test_only_a_damaged_package_is_fetched_again(mirror, name, damage):
    (path,) = find_tool("yosys").path.parents[1].glob(name)
    size = path.stat().st_size
    damage(path)
    for archive in mirror.glob("noarch/[!y]*.bz2"):
        archive.unlink()
    next_run()
    find_tool("yosys")
    assert path.stat().st_size == size


@pytest.mark.parametrize("use", [lambda _: doctor(), lambda folder: tool_environment(Simulator.VERILATOR, folder)])
def test_doctor_and_a_verilator_build_repair_the_helpers_too(mirror, use):
    ccache = find_tool("verilator").helpers / "ccache"
    os.truncate(ccache, 0)
    use(mirror)
    assert ccache.read_text() == "#!/bin/sh\necho 1.0\n"


def test_a_package_that_comes_back_in_another_version_is_not_fetched_yet_again(mirror):
    ccache = doctor()["yosys"].helpers / "ccache"
    ccache.unlink()
    index = json.loads((mirror / "noarch/repodata.json").read_text())
    index["packages"].update([publish(mirror, "ccache", "10.0")])
    (mirror / "noarch/repodata.json").write_text(json.dumps(index))
    doctor()
    assert ccache.read_text() == "#!/bin/sh\necho 10.0\n"
    assert [path.name for path in ccache.parents[1].glob("conda-meta/ccache*")] == ["ccache-10.0-0.json"]


def test_a_repair_that_fails_says_what_to_do_and_leaves_the_other_tools(mirror):
    os.truncate(find_tool("yosys").path, 0)
    shutil.rmtree(mirror)
    next_run()
    with pytest.raises(ToolError, match=r"from the channel in ROPEWALK_CONDA_MIRROR .* put verilator 5\.044 or newer"):
        find_tool("yosys")
    assert find_tool("iverilog").path.read_text() == "#!/bin/sh\necho 13.0\n"


def test_ccache_outlives_damage_to_all_of_its_files(tmp_path):
    environment = tool_environment(Simulator.VERILATOR, tmp_path)
    ccache, compiler = installed_tools("ccache") / "ccache", next(installed_tools("gcc*").glob("*-linux-gnu-gcc"))
    environment |= {"CCACHE_DIR": str(tmp_path / "ccache"), "CCACHE_TEMPDIR": str(tmp_path / "ccache/tmp")}
    (tmp_path / "a.c").write_text("#include <stdio.h>\nint a;\n")

    def compile_it():
        subprocess.run([ccache, compiler, "-c", "a.c"], cwd=tmp_path, env=environment, check=True)
        return (tmp_path / "a.o").read_bytes()

    whole = compile_it()
    for path in filter(Path.is_file, tmp_path.glob("ccache/**/*")):
        os.truncate(path, min(path.stat().st_size // 2, 200))
    assert compile_it() == whole
