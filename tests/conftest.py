import json
import logging
from dataclasses import dataclass

import pytest

from ropewalk.cli.main import main


def pytest_addoption(parser):
    parser.addoption("--every-array", action="store_true", help="simulate every legal array of every shipped kernel")


def pytest_generate_tests(metafunc):
    for name, count in (
        ("array_seed", 16),
        ("rope_seed", 4),
        ("axi_seed", 4),
        ("vector_seed", 2),
        ("recurrence_seed", 8),
    ):
        if name in metafunc.fixturenames:
            metafunc.parametrize(name, range(count))


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Runs the command line in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    yield run
    # The program's handler writes to this test's stderr, which is about to close.
    logging.getLogger("ropewalk").handlers = []
