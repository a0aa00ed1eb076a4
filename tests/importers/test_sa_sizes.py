import pytest

import ropewalk

NESTS = {
    "mm": ({"i": 64, "j": 64, "k": 64}, "C[i][j] += A[i][k] * B[j][k]", "**A, **B, **C"),
    "cnn": (
        {"o": 16, "r": 16, "c": 16, "i": 16, "p": 3, "q": 3},
        "out[r][c][o] += in[r + p][c + q][i] * w[o][p][q][i]",
        "***out, ***in, ****w",
    ),
    "mttkrp": (dict.fromkeys("ijkl", 128), "D[i][j] += A[i][k][l] * B[k][j] * C[j][l]", "***A, **B, **C, **D"),
    "ttmc": (dict.fromkeys("ijklm", 128), "D[i][j][k] += A[i][l][m] * B[l][j] * C[k][m]", "***A, **B, **C, ***D"),
}


@pytest.fixture
def spacetime(from_c):
    def run(kernel, sizes):
        loops, body, arrays = NESTS[kernel]
        nest = "".join(f"for (int {x} = 0; {x} < {n}; {x}++)" for x, n in loops.items())
        return from_c(f"{nest} {body};", f"float {arrays};", sizes).spacetime

    return run


def string(entries):
    keys = ("space_time", "array_part", "latency", "simd")
    return "{" + ";".join(f"kernel[]->{k}[{x}]" for k, x in zip(keys, entries.split("/"), strict=False)) + "}"


@pytest.mark.parametrize(
    ("kernel", "entries", "space", "simd"),
    [
        ("mm", "0/32,32,32/8,8/2", {"i": 4}, {"k": 2}),
        ("mm", "1/32,32,32/8,8/2", {"j": 4}, {"k": 2}),
        ("mm", "2/4,32,32/8,8/2", {"k": 2}, {"k": 2}),
        ("mm", "3/16,16,16/8,8/2", {"i": 2, "j": 2}, {"k": 2}),
        ("mm", "4/32,4,32/16,16/2", {"i": 2, "k": 2}, {"k": 2}),
        ("mm", "5/32,4,32/16,16/2", {"j": 2, "k": 2}, {"k": 2}),
        ("mm", "3/-1,16,-1/8,-1/2,4", {"i": 8, "j": 16}, {"k": 2}),
        ("mm", "0///", {"i": 64}, {}),
        ("cnn", "0/8,4,4,8/4,2,4/1,1,1,2", {"o": 2}, {"i": 2}),
        ("cnn", "1/4,8,4,8/2,4,2/1,1,1,2", {"r": 2}, {"i": 2}),
        ("cnn", "2/4,8,4,8/2,4,2/1,1,1,2", {"c": 2}, {"i": 2}),
        ("cnn", "3/4,8,4,4/2,2,2/1,1,2", {"i": 2}, {"i": 2}),
        ("cnn", "4/8,4,4,8/4,2,2/1,1,1,2", {"o": 2, "r": 2}, {"i": 2}),
        ("cnn", "5/8,4,4,8/4,2,2/1,1,1,2", {"o": 2, "c": 2}, {"i": 2}),
        ("cnn", "6/8,4,4,4/2,2,4/1,1,2", {"o": 4, "i": 2}, {"i": 2}),
        ("cnn", "7/4,4,8,8/2,2,2/1,1,1,2", {"r": 2, "c": 2}, {"i": 2}),
        ("cnn", "8/4,8,8,4/2,2,2/1,1,2", {"r": 2, "i": 4}, {"i": 2}),
        ("cnn", "9/4,8,8,4/2,2,2/1,1,2", {"c": 2, "i": 4}, {"i": 2}),
        ("mttkrp", "3/128,128,2/16,8/8,1", {"i": 8, "j": 16}, {"l": 8}),
        ("ttmc", "4/16,64,16,32/1,8,8/8,1", {"i": 16, "j": 8}, {"m": 8}),
    ],
)
def test_autosa_s_strings_give_its_grids(spacetime, kernel, entries, space, simd):
    section = spacetime(kernel, string(entries))
    assert (section.space, section.simd) == (space, simd)


def test_space_loops_come_first_in_each_list(spacetime):
    sizes = "{ kernel[0] -> space_time[5]; kernel[0]->array_part[32, 4, 16]; kernel[0]->latency[8, 2]; }"
    section = spacetime("mm", sizes)
    assert (section.tile, section.latency) == ({"j": 32, "k": 4, "i": 16}, {"j": 8, "i": 2})


@pytest.mark.parametrize(
    ("sizes", "reason"),
    [
        (string("6"), r"5 \[j, k\]"),
        ("", "space_time must"),
        (string("3/16,16"), "each of i, j, k"),
        (string("3/16,16,16/5,8"), "multiple of its latency x simd, 5"),
        (string("3/16,0,16"), "below 1"),
        (string("3/1 6,16,16"), "cannot read"),
        (string("3/128,16,16"), "128 PEs, past the limit"),
        (string("0/8,8,8/1,1/2,2"), "lanes on j and k"),
        ("kernel[]->latncy[2]", "no entry named"),
        ("kernel[]->simd[2];kernel[]->simd[2]", "twice"),
    ],
)
def test_bad_strings_are_refused(spacetime, sizes, reason):
    with pytest.raises(ropewalk.InputError, match=f"^--sa-sizes: .*{reason}"):
        spacetime("mm", sizes)
