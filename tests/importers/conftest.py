import pytest

import ropewalk

MATRICES = "float A[4][6], B[6][5], C[4][5];"


@pytest.fixture
def from_text(tmp_path, monkeypatch):
    """Imports a file with this name and text."""
    monkeypatch.chdir(tmp_path)

    def run(name, text, sizes=None):
        (tmp_path / name).write_text(text)
        return ropewalk.import_config(name, sizes)

    return run


@pytest.fixture
def from_c(from_text):
    """Imports a nest, whose first line is line 4 of nest.c."""

    def run(nest, declarations=MATRICES, sizes=None):
        return from_text("nest.c", f"void f(void) {{\n{declarations}\n#pragma scop\n{nest}\n#pragma endscop\n}}", sizes)

    return run
