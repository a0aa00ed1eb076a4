from pathlib import Path

import manual
import pytest

import ropewalk
from ropewalk.base import toolchain

I, J, K = (f"for (int {x} = 0; {x} < {n}; {x}++) " for x, n in (("i", 4), ("j", 5), ("k", 6)))  # noqa: E741
SUM = "C[i][j] += A[i][k] * B[k][j];"
ZEROED = f"{{ C[i][j] = 0; {K}{SUM} }}"
MATMUL = {
    "loops": {"i": 4, "j": 5, "k": 6},
    "body": "C[i, j] += A[i, k] * B[k, j]",
    "types": {"A": "f32", "B": "f32", "C": "f32"},
}


def keys(config):
    return config.kernel.model_dump(exclude_unset=True)


@pytest.mark.parametrize(
    "nest",
    [
        I + J + ZEROED,
        I + J + f"{{ C[i][j] = 0.0f; {K} C[i][j] = B[k][j] * A[i][k] + C[i][j]; }}",
        I + J + f"{{ float s = 0; {K} s += A[i][k] * B[k][j]; C[i][j] = s; }}",
        I + J + f"{{ float s = 0; {K} {{ s += A[i][k] * B[k][j]; C[i][j] = s; }} }}",
        I + J + K + f"{{ if (k == 0) C[i][j] = 0; {SUM} }}",
        I + J + K + f"{{ if (!k) C[i][j] = 0; if (k < 6) {SUM} }}",
        J + I + "C[i][j] = 0;" + I + J + K + SUM,
        "for (int n = 0; n < 4 * 5; n++) C[n / 5][n % 5] = 0;" + I + J + K + SUM,
        "memset(C, 0, sizeof(C));" + I + J + K + SUM,
        "int i, j; for (i = 0; i <= 3; ++i) for (j = 0; 5 > j; j += 1)" + ZEROED,
        "for (int i = 3; i >= 0; i--) for (size_t j = 0; j != 0x5; j = j + 1)" + ZEROED,
        I + J + "{ C[i][j] = 0; for (int k = 2; k < 13; k += 2) C[i][j] += A[i][(k - 2) / 2] * B[k / 2 - 1][j]; }",
        I + J + "{ C[i][j] = 0; for (int k = 1; k <= 6; k++) { int h = k - 1; C[i][j] += A[i][h] * B[h][j]; } }",
        f"goto start; C[0][0] = 1; start: {I}{J}{ZEROED} goto done; done:",
        I + J + f"{{ goto zero; sum: {K}{SUM} goto next; zero: also: C[i][j] = 0; goto sum; next: ; }}",
        f"rows: {I}\n#pragma HLS pipeline\n{J}{ZEROED}",
    ],
)
def test_spellings_of_matmul_give_one_config(from_c, nest):
    config = from_c(nest)
    assert keys(config) == MATMUL
    assert config.spacetime.model_dump(exclude_unset=True) == {"auto": {"pes": 16}, "simd": {}}


@pytest.mark.parametrize(
    "nest", [I + J + K + SUM, I + J + f"{{ float s = C[i][j]; {K} s += A[i][k] * B[k][j]; C[i][j] = s; }}"]
)
def test_no_zeroing_means_accumulate(from_c, nest):
    assert keys(from_c(nest)) == MATMUL | {"accumulate": True}


PROGRAM = """\
#include <sys/time.h>
#include <vendor/board.h>
#include "sizes.h"
static double now(void) { board_clock c = board_now("}"); return c.seconds; }
enum { ROWS = 3, COLUMNS = ROWS + 1, WIDE };
int main(int argc, char **argv) {
  const int DEPTH = 2 * HALF;  /* caf\xe9 */
  FILE *log = fopen("log", "w");
#ifdef TRANSPOSED
  static data_t B[WIDE][DEPTH];
#else
  static data_t B[DEPTH][WIDE] __attribute__((aligned(64)));
#endif
  static data_t A[COLUMNS][DEPTH];
  alignas(64) int32_t C[COLUMNS][WIDE];
  static_assert(WIDE > 1, "too narrow");
#pragma scop
  for (int i = 0; i < COLUMNS; i++)
    for (int j = 0; j < WIDE; j++) {
      // C[i][j] = 0;
      for (int k = 0; k < DEPTH; k++) C[i][j] += (int)A[i][k] * B[k][j];
    }
#pragma endscop
  board_clock later = now();
}
"""


@pytest.mark.parametrize("on_path", [True, False], ids=["cpp on PATH", "the toolchain's cpp"])
def test_a_whole_program_as_people_save_it(tmp_path, monkeypatch, on_path):
    if not on_path:
        folder = tmp_path / "tools/env/bin"
        folder.mkdir(parents=True)
        real = toolchain.find_preprocessor()
        (folder / "any-linux-gnu-cpp").write_text(f'#!/bin/sh\nexec "{real}" "$@"\n')
        (folder / "any-linux-gnu-cpp").chmod(0o755)
        monkeypatch.setattr(toolchain, "cached", lambda *_: tmp_path / "tools")
        monkeypatch.setattr(toolchain.shutil, "which", lambda _: None)
    (tmp_path / "sizes.h").write_text('#include "stdio.h"\ntypedef unsigned short data_t;\n#define HALF 3\n')
    (tmp_path / "my mm.c").write_bytes(b"\xef\xbb\xbf" + PROGRAM.replace("\n", "\r\n").encode("latin-1"))
    config = ropewalk.import_config(tmp_path / "my mm.c")
    assert config.name == "my_mm"
    assert keys(config) == MATMUL | {"types": {"A": "uint16", "B": "uint16", "C": "int32"}, "accumulate": True}


def test_starts_steps_flat_pointers_and_larger_arrays(from_c):
    nest = "for (int i = 1; i < 8; i += 3) for (int k = 0; k < 2; k++) y[i] += x[4 * i + k] * w[1 - k];"
    kernel = from_c(nest, "char *x, w[2]; int y[10];").kernel
    assert kernel.loops == {"i": 3, "k": 2}
    assert kernel.body == "y[3*i + 1] += w[-k + 1] * x[12*i + k + 4]"
    assert kernel.shapes == {"y": [10]}


@pytest.mark.parametrize(
    ("element", "product", "expected"),
    [
        ("int", "Z[k] * B[k][j] * A[i][k]", "A[i, k] * B[k, j] * Z[k]"),
        ("float", "Z[k] * B[k][j] * A[i][k]", "B[k, j] * Z[k] * A[i, k]"),
        ("float", "Z[k] * (B[k][j] * A[i][k])", "A[i, k] * B[k, j] * Z[k]"),
    ],
)
def test_factors_are_sorted_only_where_bits_stay(from_c, element, product, expected):
    config = from_c(I + J + K + f"C[i][j] += {product};", f"{element} A[4][6], B[6][5], C[4][5], Z[6];")
    assert config.kernel.body == f"C[i, j] += {expected}"


WINDOW = "for (int p = 0; p < 3; p++) for (int q = 0; q < 3; q++)"
INSIDE = "y >= 0 && y < 4 && x > -1 && 4 >= x"


@pytest.mark.parametrize(
    "window",
    [
        f"{WINDOW} {{ int y = i + p - 1, x = j + q - 1; if ({INSIDE}) s += X[y][x] * W[p][q]; }}",
        f"{WINDOW} {{ int y = i + p - 1, x = j + q - 1; short v = {INSIDE} ? X[y][x] : 0; s += v * W[p][q]; }}",
        f"{WINDOW} {{ int y = i + p - 1, x = j + q - 1; s = W[p][q] * (!({INSIDE}) ? 0 : X[y][x]) + s; }}",
        """int y, x;
        for (int p = 0; p < 3; p++) {
          y = i + p - 1;
          if (y < 0 || y >= 4) continue;
          for (int q = 0; q < 3; q++) { x = j + q - 1; if (x >= 0) if (x < 5) s += X[y][x] * W[p][q]; }
        }""",
    ],
    ids=["if", "temporary", "conditional factor", "continue"],
)
def test_bounds_checks_are_zero_padding(from_c, window):
    config = from_c(I + J + f"{{ int s = 0; {window} Y[i][j] = s; }}", "short X[4][5], W[3][3]; int Y[4][5];")
    assert config.kernel.body == "Y[i, j] += W[p, q] * X[i + p - 1, j + q - 1]"
    assert config.kernel.shapes == {"X": [4, 5]}


def test_a_causal_filter_is_padded_though_its_shape_is_as_far_as_it_reaches(from_c):
    kernel = from_c(I + K + "if (i >= k) y[i] += h[k] * x[i - k];", "float *x, *h, *y;").kernel
    assert (kernel.body, kernel.shapes) == ("y[i] += h[k] * x[i - k]", {"x": [4]})


def test_a_float_sum_keeps_its_direction(from_c):
    assert "A[i, -k + 5]" in from_c(I + J + "for (int k = 5; k >= 0; k--)" + SUM).kernel.body


@pytest.mark.parametrize(
    ("nest", "reason"),
    [
        (I + J + K + "\nC[i][j] += A[i][k * j] * B[k][j];", "subscript k * j of A is not affine"),
        (I + J + K + "\nC[i][j] += A[i][k / 2] * B[k][j];", "k / 2 of A is not affine"),
        (I + J + K + "\nC[i][j] += A[i][(int)B[k][0]] * B[k][j];", "B[k, 0] of A is not affine"),
        (I + J + "\nfor (int k = 0; k <= i; k++)" + SUM, "depends on i"),
        (I + J + "\nfor (int k = 1; k < 6; k *= 2)" + SUM, "not affine"),
        (I + J + "\nfor (int k = 0; k < 6; k--)" + SUM, "never ends"),
        (I + J + "\nfor (int k = 0; k < 0; k++)" + SUM, "never runs"),
        (I + J + "\nfor (int k = 0; k < 1 << 30; k++)" + SUM, "limit"),
        (I + J + "\nfor (int k = 0; k < N; k++)" + SUM, "N is not declared"),
        ("int n;" + I + J + "\nfor (int k = 0; k < n; k++)" + SUM, "n gets its value outside"),
        (I + J + "\nwhile (1)" + SUM, "only for loops"),
        ("again:" + I + J + K + SUM + "\ngoto again;", "repeats code"),
        (I + J + K + "{" + SUM + "\ngoto out; } out: ;", "leaves its block"),
        (I + J + K + "{\ngoto sum; int k; sum:" + SUM + "}", "jumps over a declaration"),
        (I + J + K + "{ if (k)\ngoto next;" + SUM + "next: ; }", "leaves its block"),
        ("/* \xe9 */\nfloat gr\xf6\xdfe;" + I + J + K + SUM, "'gr\xf6\xdfe' holds U+00F6, which is not ASCII; retype"),
        ("\nfloat \u884c;" + I + J + K + SUM, "'\u884c' holds U+884C"),
        (I + J + K + "\nC[i][j] += A[i][k] \xd7 B[k][j];", "U+00D7"),
        (I + J + K + "\n\xa0" + SUM, "U+00A0"),
        (I + J + K + "{" + SUM + "\nk++; }", "changes the loop index"),
        (I + J + K + "\nif (k < j)" + SUM, "no check of a subscript"),
        (I + J + K + "\nif (A[i][k] != 0)" + SUM, "no check of a subscript"),
        (I + J + K + "\nif (k > 0 || k < 5)" + SUM, "no check of a subscript"),
        (I + J + K + "\nif (k > 1) C[i][j] += A[i][k - 1] * B[k][j];", "no check of a subscript"),
        (I + J + K + "\nif (k > 0) C[i][j] += A[i][k - 1] * B[k + 1][j];", "falls outside B"),
        (I + J + K + "\nif (k > 0) C[i][j] += A[i][2 * k - 1] * B[k][j];", "no check of a subscript"),
        (I + J + K + "\nC[i][j] = (k > 0 ? C[i][j] : 0) + A[i][k - 1] * B[k][j];", "does not add one product"),
        (I + J + K + "\nC[i][j] += (k > 0 ? A[i][k - 1] : 0.0) * B[k][j];", "computed in f64"),
        (I + J + K + "\nif (k > 0) C[i][j] = 0; else " + SUM, "an else"),
        (I + J + "{ if (j > 0)\nC[i][j] = 0;" + K + SUM + "}", "C is set under a condition"),
        (I + J + K + "{ float a = 0; if (k) a = A[i][k];\nC[i][j] += a * B[k][j]; }", "no check of a subscript"),
        (I + J + K + "{ float a = A[0][0]; if (k) a = A[i][k];\nC[i][j] += a * B[k][j]; }", "a is set under a"),
        (I + J + "{ float s;" + K + "{ if (k == 0) s = 0; s += A[i][k] * B[k][j]; }\nC[i][j] = s; }", "s is set under"),
        (I + J + K + "\nif (k == j)" + SUM, "under a condition"),
        (I + J + K + "\nC[i][j] = A[i][k] * B[k][j];", "overwrites"),
        (I + J + K + "\nC[i][j] -= A[i][k] * B[k][j];", "is neither"),
        (I + J + K + "\nC[i][j] += 2 * A[i][k] * B[k][j];", "2 is neither"),
        (I + J + K + "\nC[i][j] += fabs(A[i][k]) * B[k][j];", "fabs"),
        (I + J + K + "\nC[i][j] = C[i][0] + A[i][k] * B[k][j];", "recurrence"),
        (I + J + K + "\nC[i][j] += C[i][0] * B[k][j];", "both the output and a factor"),
        (I + "for (int j = 0; j < 2; j++)\nC[0][i + j] += A[i][0] * B[0][j];", "no systolic link"),
        (I + J + K + "\nC[i][j] += A[i][k + 1] * B[k][j];", "falls outside A"),
        (I + J + K + "{\nC[i][j] = 0;" + SUM + "}", "zeroes C after"),
        (I + J + "{" + K + SUM + "\nC[i][j] = 0; }", "zeroes C after"),
        (I + "\nC[i][0] = 0;" + I + J + K + SUM, "leaves C[0, 1]"),
        (I + J + "{ C[i][j] = 1;" + K + "\n" + SUM + "}", "one sum of products"),
        (I + J + "{ float t = C[i][j];" + K + "\nC[i][j] = t + A[i][k] * B[k][j]; }", "before it was overwritten"),
        ("float s = 0;" + I + J + "{" + K + "s += A[i][k] * B[k][j];\nC[i][j] = s; }", "s carries a value"),
        (I + J + "{ float s = 0;" + K + "s = A[i][k] * B[k][j];\nC[i][j] = s; }", "s is read after the loop"),
        (I + J + "{ double s = 0;" + K + "s += A[i][k] * B[k][j];\nC[i][j] = s; }", "computed in f64"),
        (I + J + K + "\nC[i][j] += (double)A[i][k] * B[k][j];", "computed in f64"),
        (I + J + K + "{ float t = A[i][k];\n" + "t = t * t;" * 40 + "}", "limit"),
        (I + "\nC[i][0] += A[i][0] * B[0][0];", "2 to 8 loops"),
        (I + J + K + "\nC[i][j] += A[i][k] B[k][j];", "cannot parse"),
        (I + J + K + "\nC[i][j] += A[i][k] * ;", "cannot parse"),
        (I + J + K + SUM + "\n#pragma scop", "a second"),
        ('\n#include "gone.h"', 'cannot find the header "gone.h"'),
        ("\n#error no sizes", "no sizes"),
    ],
)
def test_refusals_name_the_line_and_the_reason(from_c, nest, reason):
    with pytest.raises(ropewalk.InputError) as refusal:
        from_c(nest)
    assert str(refusal.value).startswith("nest.c:5: ")
    assert reason in str(refusal.value)


def test_types_that_would_change_the_bits_are_refused(from_c):
    with pytest.raises(ropewalk.InputError, match=r"nest\.c:2: A holds f64"):
        from_c(I + J + ZEROED, "double A[4][6], B[6][5], C[4][5];")
    nest, arrays = I + J + K + "{ %s t = A[i][k] * B[k][j]; C[i][j] += t; }", "char A[4][6], B[6][5]; int C[4][5];"
    assert from_c(nest % "short", arrays).kernel.types == {"A": "int8", "B": "int8", "C": "int32"}
    with pytest.raises(ropewalk.InputError, match="computed in int8"):
        from_c(nest % "char", arrays)


def test_a_function_may_start_with_a_jump_to_the_nest(from_c):
    assert keys(from_c(I + J + ZEROED, "float A[4][6], B[6][5], C[4][5]; goto start; start:")) == MATMUL


def test_the_sizeof_a_parameter_is_not_the_array_s(from_text):
    nest = f"memset(C, 0, sizeof C); {I}{J}{K}{SUM}"
    with pytest.raises(ropewalk.InputError, match=r"f\.c:3: C is a parameter"):
        from_text(
            "f.c", f"void f(float A[4][6], float B[6][5], float C[4][5]) {{\n#pragma scop\n{nest}\n#pragma endscop\n}}"
        )


def test_the_manual_s_example_gives_the_config_that_it_shows(cli):
    page = manual.text("import.md")
    source, command, config = (page.split(f"```{kind}\n")[1].split("```")[0] for kind in ("c", "sh", "yaml"))
    Path("mm.c").write_text(source)
    assert cli(*command.splitlines()[0].replace("'", "").split()[1:]).status == 0
    assert Path("mm.yaml").read_text() == config


@pytest.mark.parametrize(
    ("factors", "cast", "element"),
    [("unsigned", "(long)", "uint32"), ("int", "(long)", "int32"), ("short", "", "int16")],
)
def test_a_long_sum_keeps_the_sign_of_its_factors(from_c, factors, cast, element):
    config = from_c(f"{I}{J}{K} C[i][j] += {cast}A[i][k] * B[k][j];", f"{factors} A[4][6], B[6][5]; long C[4][5];")
    assert keys(config)["types"] == {"A": element, "B": element, "C": "int64"}


@pytest.mark.parametrize("factors", ["int", "unsigned", "unsigned short"])
@pytest.mark.parametrize("term", ["A[i][k] * B[k][j]", "(long)(A[i][k] * B[k][j])"])
def test_a_product_that_wraps_before_it_joins_a_long_sum_is_refused(from_c, factors, term):
    with pytest.raises(ropewalk.InputError, match="computed in int32"):
        from_c(f"{I}{J}{K} C[i][j] += {term};", f"{factors} A[4][6], B[6][5]; long C[4][5];")
