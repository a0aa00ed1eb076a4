import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
from language_models import write_model

ROOT = Path(__file__).parent.parent
pytestmark = pytest.mark.xdist_group("wheel")


def printed(site, *arguments):
    # -S leaves out the editable install, which would fill in for anything the wheel lacks.
    environment = os.environ | {"PYTHONPATH": f"{site}:{sysconfig.get_path('purelib')}"}
    command = [sys.executable, "-S", "-m", "ropewalk", *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.parametrize(("config", "smaller"), [("gemm", "spacetime.space={i: 4, j: 4}"), ("rope", "rope.lanes=1")])
def test_the_wheel_simulates_outside_the_checkout(unpacked_wheel, config, smaller, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sizes = "kernel.loops={i: 5, j: 5, k: 5}" if config == "gemm" else "rope.shape={seq: 1, heads: 1}"
    assert printed(unpacked_wheel, "sim", config, "--set", smaller, "--set", sizes).startswith(f"PASS {config}")


def test_the_wheel_compiles_a_model_and_generates_the_checkouts_text(unpacked_wheel, cli, tmp_path):
    write_model(tmp_path / "tiny", "llama")
    printed(unpacked_wheel, "compile", "tiny", "-o", "out")
    generate = ("generate", "out", "--prompt", "The capital", "--tokens", "4", "--on", "model")
    assert printed(unpacked_wheel, *generate) == cli(*generate).out != ""


@pytest.fixture(scope="module")
def unpacked_wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    ignored = shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    shutil.copytree(ROOT, folder / "source", symlinks=True, ignore=ignored)
    command = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, folder / "source"]
    subprocess.run(command, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"
