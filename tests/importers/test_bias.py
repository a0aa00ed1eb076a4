"""A sum that starts from another array's element, in C and in MLIR."""

from pathlib import Path

import numpy as np
import pytest

import ropewalk

I, J, K = (f"for (int {x} = 0; {x} < {n}; {x}++) " for x, n in (("i", 4), ("j", 5), ("k", 6)))  # noqa: E741
SUM = "C[i][j] += A[i][k] * B[k][j];"
ARRAYS = "float A[4][6], B[6][5], C[4][5], b[5], D[4][5], wide[12];"

C_FILE = """void mv(float A[2][2], float x[2], float b[2], float y[2]) {{
#pragma scop
{}
#pragma endscop
}}"""
ROWS, ADD = "for (int i = 0; i < 2; i++)", "for (int k = 0; k < 2; k++) {} += A[i][k] * x[k];"
MLIR_FILE = """func.func @mv(%A: memref<2x2xf32>, %x: memref<2xf32>, %b: memref<2xf32>, %y: memref<2xf32>) {{
{}
return
}}"""
FOR, LOAD = "affine.for %i = 0 to 2 {", "%first = affine.load %b[%i] : memref<2xf32>"
STORE = "affine.store {}, %y[%i] : memref<2xf32>"
PRODUCT = """%a = affine.load %A[%i, %k] : memref<2x2xf32>
%v = affine.load %x[%k] : memref<2xf32>
%p = arith.mulf %a, %v : f32
%s = arith.addf %t, %p : f32"""
COPY = f"{LOAD}\n{STORE.format('%first')}"
UPDATE = f"affine.for %k = 0 to 2 {{ %t = affine.load %y[%i] : memref<2xf32>\n{PRODUCT}\n{STORE.format('%s')} }}"
FORMS = {
    "same nest": (f"{ROWS} {{ y[i] = b[i]; {ADD.format('y[i]')} }}", f"{FOR} {COPY}\n{UPDATE} }}"),
    "earlier nest": (f"{ROWS} y[i] = b[i]; {ROWS} {ADD.format('y[i]')}", f"{FOR} {COPY} }}\n{FOR} {UPDATE} }}"),
    "first step": (
        f"{ROWS} for (int k = 0; k < 2; k++) {{ if (k == 0) y[i] = b[i]; y[i] += A[i][k] * x[k]; }}",
        FOR + UPDATE.replace("{", f"{{ affine.if affine_set<(d0) : (d0 == 0)>(%k) {{ {COPY} }}\n", 1) + "}",
    ),
    "scalar": (
        f"{ROWS} {{ float s = b[i]; {ADD.format('s')} y[i] = s; }}",
        f"{FOR} {LOAD}\n%r = affine.for %k = 0 to 2 iter_args(%t = %first) -> (f32) {{ {PRODUCT}\n"
        f"affine.yield %s : f32 }}\n{STORE.format('%r')} }}",
    ),
}


def keys(config):
    return config.kernel.model_dump(exclude_unset=True)


@pytest.mark.parametrize("form", FORMS)
def test_c_and_mlir_give_the_same_bias(from_text, form):
    c, mlir = FORMS[form]
    config = from_text("mv.c", C_FILE.format(c))
    assert config == from_text("mv.mlir", MLIR_FILE.format(mlir))
    assert keys(config) == {
        "loops": {"i": 2, "k": 2},
        "body": "y[i] += A[i, k] * x[k]",
        "types": dict.fromkeys("Axyb", "f32"),
        "output": {"bias": "b[i]"},
    }


def test_the_hardware_adds_the_bias(cli):
    Path("mv.mlir").write_text(MLIR_FILE.format(FORMS["same nest"][1]))
    assert "may round otherwise" in cli("import", "mv.mlir", "-o", "mv.yaml").out
    np.savez("in.npz", A=[[1, 2], [3, 4]], x=[1, 1], b=[10, 20])
    assert cli("sim", "mv.yaml", "--sim", "icarus", "--input", "in.npz", "--output", "out.npz").status == 0
    assert np.load("out.npz")["y"].tolist() == [13, 27]


def test_a_copied_buffer_that_is_read_again_is_a_bias(from_text):
    body = f"memref.copy %x, %y : memref<2xf32> to memref<2xf32>\n{FOR} {UPDATE} }}"
    assert keys(from_text("mv.mlir", MLIR_FILE.format(body)))["output"] == {"bias": "x[i]"}


@pytest.mark.parametrize(
    ("nest", "bias", "shapes"),
    [
        (I + J + K + f"{{ if (k == 0) C[i][j] = b[j]; {SUM} }}", "b[j]", {}),
        (I + J + f"{{ float s = 0; {K} s += A[i][k] * B[k][j]; C[i][j] = s + b[j]; }}", "b[j]", {}),
        ("for (int n = 0; n < 20; n++) C[n / 5][n % 5] = b[n % 5];" + I + J + K + SUM, "b[j]", {}),
        (I + "for (int k = 4; k >= 0; k--) C[i][k] = b[4 - k];" + I + J + K + SUM, "b[-j + 4]", {}),
        (I + "for (int j = 4; j >= 0; j--) { C[i][j] = b[j];" + K + SUM + "}", "b[j]", {}),
        (J + I + "C[i][j] = wide[2 * i + 1];" + I + J + K + SUM, "wide[2*i + 1]", {"wide": [12]}),
        (I + J + "C[i][j] = b[2];" + I + J + K + SUM, "b[2]", {"b": [5]}),
        ("memcpy(C, D, sizeof C);" + I + J + K + SUM, "D[i, j]", {}),
    ],
)
def test_a_bias_is_stated_in_the_loops_of_the_sum(from_c, nest, bias, shapes):
    kernel = from_c(nest, ARRAYS).kernel
    assert (kernel.body, kernel.accumulate) == ("C[i, j] += A[i, k] * B[k, j]", False)
    assert (kernel.output.bias, kernel.shapes) == (bias, shapes)


@pytest.mark.parametrize(
    ("nest", "reason"),
    [
        (I + J + K + "{\nC[i][j] = b[j];" + SUM + "}", "sets C after"),
        (I + J + "{" + K + SUM + "\nC[i][j] = b[j]; }", "sets C after"),
        (I + "\nC[i][0] = b[0];" + I + J + K + SUM, "leaves C[0, 1]"),
        (I + J + "\nC[i][j] = b[j];" + I + J.replace("5", "4") + K + SUM, "sets C[0, 4], which no sum adds to"),
        (I + J + "\nC[i][j] = b[j / 2];" + I + J + K + SUM, "is not affine in the loops"),
        (I + J + K + "\nC[i][j] = wide[k];" + I + J + K + SUM, "copy it once"),
        (I + J + "{\nC[i][j] = b[j]; C[i][j] = 0;" + K + SUM + "}", "one copy of a bias"),
        (I + J + "{\nC[i][j] = b[j]; float s = 0;" + K + "s += A[i][k] * B[k][j]; C[i][j] = s; }", "one copy"),
        (I + J + "{\nD[i][j] = b[j];" + K + SUM + "}", "this writes D[i, j]"),
        (I + J + K + "\nC[i][j] = b[j] + A[i][k] * B[k][j];", "overwrites"),
        (I + J + K + "\nC[i][j] += b[j] + A[i][k] * B[k][j];", "does not add one product"),
        (I + J + "{ C[i][j] = b[j + 1];\n" + K + SUM + "}", "falls outside b"),
        (I + J + "{\nC[i][j] = (_Float16)b[j];" + K + SUM + "}", "computed in f16"),
        ("\nmemcpy(C, b, sizeof b);" + I + J + K + SUM, "whole, like arrays"),
    ],
)
def test_a_start_that_is_no_bias_is_refused(from_c, nest, reason):
    with pytest.raises(ropewalk.InputError) as refusal:
        from_c(nest, ARRAYS)
    assert str(refusal.value).startswith("nest.c:5: ")
    assert reason in str(refusal.value)


def layer(from_c, bias, output, depth):
    nest = I + J + "{ C[i][j] = b[j];" + K.replace("6", str(depth)) + SUM + "}"
    return from_c(nest, f"int8_t A[4][{depth}], B[{depth}][5]; {bias} b[5]; {output} C[4][5];")


def test_an_integer_bias_is_exact_at_the_extremes(from_c):
    design = ropewalk.build_design(layer(from_c, "short", "int", 1022))
    a, b = np.full((4, 1022), -128), np.full((1022, 5), -128)
    bias = np.array([32767, 32765, 1, -1, -32768])
    np.testing.assert_array_equal(design.expected(design.job({"A": a, "B": b, "b": bias}))["C"], a @ b + bias)


@pytest.mark.parametrize(
    ("bias", "output", "depth"),
    [("short", "int", 1023), ("int", "int", 6), ("char", "short", 6), ("char", "unsigned", 6), ("float", "int", 6)],
    ids=["past 2^24", "wide bias", "wraps", "wraps below 0", "truncates"],
)
def test_an_integer_bias_that_f32_or_saturation_could_change_is_refused(from_c, bias, output, depth):
    with pytest.raises(ropewalk.InputError, match=r"nest\.c:4: .* give b's values as the output's initial value"):
        layer(from_c, bias, output, depth)
