import pytest

import ropewalk

C_NEST = """
for (int i = 0; i < 4; i++) for (int j = 0; j < 5; j++) {
  C[i][j] = 0;
  for (int k = 0; k < 6; k++) C[i][j] += A[i][k] * B[k][j];
}"""
LOADS = """%a = affine.load %arg0[%arg3, %arg5] : memref<4x6xf32>
%b = affine.load %arg1[%arg5, %arg4] : memref<6x5xf32>
%p = arith.mulf %b, %a : f32"""
CELL = "%arg2[%arg3, %arg4] : memref<4x5xf32>"
UPDATE = f"%c = affine.load {CELL}\n%s = arith.addf %c, %p : f32\naffine.store %s, {CELL}"
ROWS = "affine.for %arg3 = 0 to 4 { affine.for %arg4 = 0 to 5 {"
DEPTH = "affine.for %arg5 = 0 to 6"
ZERO = f"affine.store %cst, {CELL}"
CARRIED = f"%r = {DEPTH} iter_args(%t = %cst) -> (f32) {{ {LOADS}\n%s = arith.addf %t, %p : f32"
FIRST = "affine.if affine_set<(d0) : (d0 == 0)>(%arg5)"
COPY = "memref.copy {}, {} : memref<4x5xf32> to memref<4x5xf32>"
PLAIN = f"{ROWS} {ZERO}\n{DEPTH} {{ {LOADS}\n{UPDATE} }} }} }}"


def function(body):
    """`body` starts on line 4."""
    return f"""module attributes {{llvm.target_triple = "x86_64", polygeist.tune = #vendor.cpu<"generic">}} {{
func.func @mm(%arg0: memref<4x6xf32>, %arg1: memref<6x5xf32>, %arg2: memref<4x5xf32>, %n: index) {{
%cst = arith.constant 0.000000e+00 : f32
{body}
return
}} }}"""


@pytest.mark.parametrize(
    "text",
    [
        function(PLAIN),
        function(f"{ROWS} {ZERO} }} }}\n{ROWS} {DEPTH} {{ {LOADS}\n{UPDATE} }} }} }}"),
        function(f"{ROWS} {CARRIED}\naffine.yield %s : f32 }}\naffine.store %r, {CELL} }} }}"),
        function(f"{ROWS} {ZERO}\n{CARRIED}\naffine.store %s, {CELL}\naffine.yield %s : f32 }} }} }}"),
        function("%six = arith.constant 6 : index\n" + PLAIN.replace("to 6", "to %six")),
        function(PLAIN).replace("memref<4x", "memref<?x"),
        function(PLAIN).replace(") {\n%cst", ") attributes {llvm.linkage = #llvm.linkage<external>} {\n%cst"),
        function(
            f"""%m = memref.alloca() : memref<f32>
            %u = llvm.mlir.undef : f32
            affine.store %u, %m[] : memref<f32>
            {ROWS} affine.store %cst, %m[] : memref<f32>
            {DEPTH} {{ {LOADS}\n{UPDATE.replace(CELL, "%m[] : memref<f32>")} }}
            %r = affine.load %m[] : memref<f32>
            affine.store %r, {CELL} }} }}"""
        ),
        function(PLAIN.replace(": f32", ": f32 loc(#loc1)")) + ' loc(#loc1)\n#loc1 = loc("mm.py":1:2)',
        function("%z = arith.constant 0 : index\n" + PLAIN.replace("%arg5]", "%arg5 + symbol(%z)]")),
        function("%B = memref.get_global @B : memref<6x5xf32>\n" + PLAIN.replace("%arg1", "%B")).replace(
            "func.func", 'memref.global "private" @B : memref<6x5xf32> = dense<\n1.0> {alignment = 64 : i64}\nfunc.func'
        ),
        function(
            f"""%C = memref.alloc() : memref<4x5xf32>
            {ROWS} {ZERO.replace("%arg2", "%C")} }} }}
            {COPY.format("%C", "%arg2")}
            {ROWS} {DEPTH} {{ {LOADS}\n{UPDATE} }} }} }}
            %cast = memref.cast %arg2 : memref<4x5xf32> to memref<?x?xf32, strided<[?, ?], offset: ?>>"""
        ),
        function(f"cf.br ^bb1\n^bb1:\n{PLAIN}"),
        function(
            "%six = arith.constant 6 : index\ncf.br ^bb1(%six, %arg2 : index, memref<4x5xf32>)\n"
            "^bb1(%depth: index, %out: memref<4x5xf32>):\n"
            + PLAIN.replace("to 6", "to %depth").replace("%arg2", "%out")
        ),
        function(
            f"""cf.br ^zero
            ^sum: {ROWS} {DEPTH} {{ {LOADS}\n{UPDATE} }} }} }}
            cf.br ^end
            ^dead: {ROWS} {ZERO} }} }}
            cf.br ^end
            ^zero: {ROWS} {ZERO} }} }}
            cf.br ^sum
            ^end:"""
        ),
        function(f"{ROWS} {DEPTH} {{ {FIRST} {{ {ZERO} }}\n{LOADS}\n{UPDATE} }} }} }}"),
    ],
    ids=[
        *("plain", "zeroing nest", "iter_args", "stored as it runs", "constant", "dynamic", "linkage", "alloca"),
        *("debug info", "symbol", "global", "bufferized", "jump", "block arguments", "blocks out of order"),
        "zeroed under an if",
    ],
)
def test_mlir_and_c_give_one_config(from_text, from_c, text):
    assert from_text("nest.mlir", text) == from_c(C_NEST)


INSIDE = "affine.if #inside(%i, %k)[%one]"
X, W = "%a = affine.load %x[%i + %k - 1] : memref<4xf32>", "%b = affine.load %w[%k] : memref<3xf32>"
ADD = f"{W}\n%p = arith.mulf %a, %b : f32\n%s = arith.addf %t, %p : f32"
Y = "%y[%i] : memref<4xf32>"
WINDOWS = {
    "store": f"""affine.store %cst, {Y}
        affine.for %k = 0 to 3 {{ {INSIDE} {{ %t = affine.load {Y}\n{X}\n{ADD}\naffine.store %s, {Y} }} }}""",
    "sum": f"""%r = affine.for %k = 0 to 3 iter_args(%t = %cst) -> (f32) {{
        %u = {INSIDE} -> (f32) {{ {X}\n{ADD}\naffine.yield %s : f32 }} else {{ affine.yield %t : f32 }}
        affine.yield %u : f32 }}\naffine.store %r, {Y}""",
    "factor": f"""%r = affine.for %k = 0 to 3 iter_args(%t = %cst) -> (f32) {{
        %a = {INSIDE} -> f32 {{ {X.replace("%a", "%v")}\naffine.yield %v : f32 }} else {{ affine.yield %cst : f32 }}
        {ADD}\naffine.yield %s : f32 }}\naffine.store %r, {Y}""",
}


@pytest.mark.parametrize("form", WINDOWS)
def test_a_bounds_check_is_zero_padding_as_in_c(from_text, from_c, form):
    text = f"""#inside = affine_set<(d0, d1)[s0] : (d0 + d1 - s0 >= 0, -d0 - d1 + 4 >= 0)>
    func.func @fir(%w: memref<3xf32>, %x: memref<4xf32>, %y: memref<4xf32>) {{
    %cst = arith.constant 0.0 : f32
    %one = arith.constant 1 : index
    affine.for %i = 0 to 4 {{ {WINDOWS[form]} }}
    return }}"""
    nest = """for (int i = 0; i < 4; i++) { y[i] = 0; for (int k = 0; k < 3; k++) {
      float a = 0; if (i + k >= 1 && i + k < 5) a = x[i + k - 1]; y[i] += a * w[k]; } }"""
    config = from_text("nest.mlir", text)
    assert (config.kernel.body, config.kernel.shapes) == ("y[i] += w[k] * x[i + k - 1]", {"x": [4]})
    assert config == from_c(nest, "float w[3], x[4], y[4];")
    with pytest.raises(ropewalk.InputError, match="no check of a subscript"):
        from_text("nest.mlir", text.replace("+ 4 >=", "+ 3 >="))


FIR = """#window = affine_map<(d0, d1)[s0] -> (d0 * 2 + d1 + s0)>
func.func @fir(%x: memref<10xi8>, %w: memref<3xi8>, %y: memref<4xi32>) {
  %c1 = arith.constant 1 : index
  affine.for %t = 0 to 4 {
    affine.for %tap = 1 to 4 {
      %0 = affine.apply #window(%t, %tap)[%c1]
      %1 = affine.load %x[%0 - 1] : memref<10xi8>
      %2 = affine.load %w[%tap - 1] : memref<3xi8>
      %3 = arith.extui %1 : i8 to i32
      %4 = arith.extsi %2 : i8 to i32
      %5 = arith.muli %3, %4 : i32
      %6 = affine.load %y[%t] : memref<4xi32>
      %7 = arith.addi %6, %5 : i32
      affine.store %7, %y[%t] : memref<4xi32>
    }
  }
  return
}"""


def test_maps_names_and_signs(from_text):
    assert from_text("fir.mlir", FIR).kernel.model_dump(exclude_unset=True) == {
        "loops": {"t": 4, "tap": 3},
        "body": "y[t] += w[tap] * x[2*t + tap + 1]",
        "types": {"w": "int8", "x": "uint8", "y": "int32"},
        "accumulate": True,
    }


def test_floats_widen_before_they_multiply(from_text):
    text = FIR.replace("i8", "bf16").replace("i32", "f32").replace("muli", "mulf").replace("addi", "addf")
    text = text.replace("extui", "extf").replace("extsi", "extf")
    assert from_text("fir.mlir", text).kernel.types == {"w": "bf16", "x": "bf16", "y": "f32"}
    narrow = text.replace(
        "%5 = arith.mulf %3, %4 : f32", "%p = arith.mulf %1, %2 : bf16 %5 = arith.extf %p : bf16 to f32"
    )
    with pytest.raises(ropewalk.InputError, match=r"fir\.mlir:14: .* computed in bf16"):
        from_text("fir.mlir", narrow)


@pytest.mark.parametrize(
    ("old", "new", "line", "reason"),
    [
        ("to 6", "to %n", 5, "%n gets its value outside"),
        ("to 6", "to affine_map<(d0) -> (d0 + 1)>(%arg3)", 5, "depends on i"),
        ("to 6", "to min affine_map<(d0) -> (d0, 6)>(%arg3)", 5, "min or a max"),
        ("[%arg3, %arg5]", "[%arg3, %arg5 floordiv 2]", 10, "k floordiv 2 of A is not affine"),
        ("[%arg3, %arg5]", "[%arg3, %arg5 * %arg4]", 5, "cannot read"),
        ("[%arg3, %arg5]", "[%arg3]", 5, "A has 2 dimensions"),
        ("arith.mulf", "arith.maximumf", 7, "arith.maximumf is no part"),
        ("arith.mulf", "linalg.matmul", 7, "linalg.matmul"),
        (DEPTH, "affine.parallel (%arg5) = (0) to (6)", 5, "affine.parallel is no part"),
        ("%p =", f"%C = memref.alloc() : memref<4x5xf32>\n{COPY.format('%arg2', '%C')}\n%p =", 8, "this writes"),
        ("} } }", f"}} }} }}\n%C = memref.alloc() : memref<4x5xf32>\n{COPY.format('%C', '%arg2')}", 12, "this writes"),
        ("} } }", "} } }\ncf.br ^bb1\n^bb1: cf.br ^bb1\n^bb2:", 12, "repeats code"),
        ("} } }", "} } }\ncf.br ^bb1\n^bb1(%m: index):", 11, "does not pass the arguments"),
        ("} } }", "} } }\ncf.cond_br %n, ^bb1, ^bb1\n^bb1:", 11, "cf.cond_br is no part"),
        ("%p =", f"{FIRST} {{ }} else {{ {ZERO} }}\n%p =", 7, "an else may only yield"),
        ("%p =", f"%r = {FIRST} -> f32 {{ affine.yield %a : f32 }}\n%p =", 7, "does not yield one value"),
        ("%p =", f"{FIRST.replace('%arg5', '')} {{ }}\n%p =", 7, "a value for each of its dimensions"),
        ("%p =", f"{FIRST.replace('==', '>=')} {{ {ZERO} }}\n%p =", 7, "C is set under a condition"),
        ("%p =", "cf.br ^bb1\n^bb1: %p =", 5, "cannot read"),
        ("%p =", "%gr\xf6\xdfe =", 7, "'gr\xf6\xdfe' holds U+00F6"),
        ("%p =", '%p "' + "long " * 20, 7, "not closed"),
        ("%b, %a", "%b, %gone", 7, "gone"),
        ("%b, %a :", "%b %a :", 7, "cannot read"),
    ],
)
def test_refusals_name_the_line_and_the_reason(from_text, old, new, line, reason):
    with pytest.raises(ropewalk.InputError) as refusal:
        from_text("nest.mlir", function(PLAIN.replace(old, new)))
    assert str(refusal.value).startswith(f"nest.mlir:{line}: ")
    assert reason in str(refusal.value)
