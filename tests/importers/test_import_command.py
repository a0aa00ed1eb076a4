from pathlib import Path

import numpy as np
import pytest

import ropewalk

SOURCE = """
void mm(signed char A[3][4], signed char B[2][4], int C[3][2]) {
#pragma scop
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 2; j++) {
      int sum = 0;
      for (int k = 3; k >= 0; k--) sum += B[j][k] * A[i][k];
      C[i][j] = sum;
    }
#pragma endscop
}
"""
SIZES = "{kernel[]->space_time[4];kernel[]->array_part[2,4,2];kernel[]->array_part_L2[2,2,2];kernel[]->hbm_A[2]}"


def test_an_imported_nest_computes_what_its_source_does(cli):
    Path("mm.c").write_text(SOURCE)
    imported = cli("import", "mm.c", "-o", "tiny.yaml", "--sa-sizes", SIZES, "--json")
    assert imported.json["spacetime"]["space"] == {"i": 2, "k": 4}
    for reading in ("array_part[2, 4, 2]: i 2, k 4, j 2", "array_part_L2[2, 2, 2]: ignored", "hbm_A[2]: ignored"):
        assert reading in imported.err
    rng = np.random.default_rng(0)
    a, b = rng.integers(-128, 128, (3, 4)), rng.integers(-128, 128, (2, 4))
    np.savez("in.npz", A=a, B=b)
    assert cli("sim", "tiny.yaml", "--sim", "icarus", "--input", "in.npz", "--output", "out.npz").status == 0
    assert np.array_equal(np.load("out.npz")["C"], a @ b.T)


@pytest.mark.parametrize(
    ("name", "text", "output", "reason"),
    [
        ("mm.c", SOURCE, "./mm.c", "is the file to import"),
        ("mm.txt", SOURCE, "old.yaml", "must end in .c"),
        ("mm.c", None, "old.yaml", "No such file"),
        ("mm.c", "", "old.yaml", "no #pragma scop"),
        ("mm.c", SOURCE.replace("#pragma endscop", ""), "old.yaml", "mm.c:3: no #pragma endscop"),
        ("mm.c", SOURCE.replace("= 0;", "= " + "(" * 999 + "0" + ")" * 999 + ";"), "old.yaml", "too deeply"),
        ("mm.c", " " * 600_000, "old.yaml", "limit"),
        ("mm.c", SOURCE.encode("utf-16-le").decode(), "old.yaml", "save it as UTF-8"),
        ("mm.c", SOURCE.replace("< 3", "< " + "9" * 5000), "old.yaml", "mm.c:4: "),
        ("mm.mlir", "module {}", "old.yaml", "no affine.for"),
    ],
    ids=[
        "onto itself",
        "suffix",
        "missing",
        "empty",
        "unclosed",
        "deep",
        "large",
        "UTF-16",
        "long number",
        "empty MLIR",
    ],
)
def test_a_refusal_changes_no_file(cli, name, text, output, reason):
    Path("old.yaml").write_text("kept")
    if text is not None:
        Path(name).write_text(text)
    before = {path: path.read_bytes() for path in Path().iterdir()}
    outcome = cli("import", name, "-o", output)
    assert (outcome.status, reason in outcome.err) == (2, True)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


HEADER = "#ifndef DEPTH\n#define DEPTH 4\n#endif\n#define MATRIX(name, rows) signed char name[rows][DEPTH]\n"
WITH_MACROS = "#include <m.h>" + SOURCE.replace("signed char A[3][4]", "MATRIX(A, 3)")


@pytest.mark.parametrize(
    "text",
    [
        WITH_MACROS,
        "#include <m.h>" + SOURCE.replace("i < 3", "i < ROWS"),
        "#include <m.h>\nconst int n = ROWS;" + SOURCE.replace("i < 3", "i < n"),
        "#include <m.h>" + SOURCE.replace("A[i][k]", "AT(A, i, k)"),
        "#include <m.h>\n#if AT_LEAST(2)\n#endif" + SOURCE,
    ],
    ids=["declaration", "bound", "constant", "access", "condition"],
)
def test_a_refusal_names_the_header_that_was_not_found(cli, text):
    Path("mm.c").write_text("#include <stdio.h>\n" + text)
    outcome = cli("import", "mm.c", "-o", "mm.yaml")
    assert outcome.status == 2
    assert "if this needs <m.h>, which was not found, give its folder with -I" in outcome.err


def test_a_skipped_header_is_noted(cli):
    Path("mm.c").write_text("#include <stdio.h>\n#include <m.h>" + SOURCE)
    assert cli("import", "mm.c", "-o", "mm.yaml", "--json").json["notes"] == ["<m.h> was not found and is skipped"]


@pytest.mark.parametrize("folder", ["inc", "-", "my $(headers)"])
def test_include_folders_and_macros_are_given_as_to_a_compiler(cli, folder):
    Path(folder).mkdir()
    Path(folder, "m.h").write_text(HEADER)
    Path("mm.c").write_text(WITH_MACROS.replace("i < 3", "i < ROWS"))
    outcome = cli("import", "mm.c", "-o", "mm.yaml", "-I", folder, "-DROWS=2", "-D", "DEPTH=(2 + 4)", "--json")
    assert outcome.json["kernel"]["loops"] == {"i": 2, "j": 2, "k": 4}
    assert outcome.json["kernel"]["shapes"] == {"A": [3, 6], "C": [3, 2]}
    assert outcome.json["notes"] == ["-D ROWS=2", "-D DEPTH=(2 + 4)"]
    config = ropewalk.import_config("mm.c", include_dirs=[folder], defines=["ROWS=2", "DEPTH=6"])
    assert config == ropewalk.load_config("mm.yaml")


@pytest.mark.parametrize(
    ("name", "options", "reason"),
    [
        ("mm.c", {"include_dirs": ["gone"]}, "-I gone: is not a folder"),
        ("mm.c", {"defines": ["=4"]}, "expected NAME or NAME=VALUE"),
        ("mm.c", {"defines": ["M=4\n#error"]}, "expected NAME or NAME=VALUE"),
        ("mm.c", {"defines": ["N=4"]}, "mm.c:1: this #define overrides -D N; put it inside #ifndef N"),
        ("mm.c", {"defines": "DEBUG"}, "are lists"),
        ("mm.mlir", {"defines": ["N=4"]}, "-I and -D are for C files"),
    ],
)
def test_an_option_that_would_not_take_effect_is_refused(cli, name, options, reason):
    Path(name).write_text("#define N 3" + SOURCE)
    with pytest.raises(ropewalk.InputError, match=reason):
        ropewalk.import_config(name, **options)
