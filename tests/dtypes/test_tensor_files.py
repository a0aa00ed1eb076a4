"""Tensor files as people save them, on every kind of design. `model` reads them as `sim` and `run` do."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import yaml
from support import INT8, MATMUL
from systems import SEQUENCER, UNITS

import ropewalk

ARRAY = {"kernel": {"loops": dict.fromkeys("ijk", 2), "body": MATMUL, "types": INT8}, "spacetime": {"space": {"i": 2}}}
RUNNING_SUM = ["S[i, j] = A[i, j] if j == 0", "S[i, j] = S[i, j - 1] + A[i, j] if j > 0", "T[i, j] = S[i, j]"]
RECURRENCE = ARRAY | {"kernel": {"loops": {"i": 2, "j": 3}, "body": RUNNING_SUM, "types": {"A": "int8", "T": "int8"}}}
ROPE = {"rope": {"dtype": "f16", "head_dim": 4, "lanes": 1, "shape": {"batch": 2, "seq": 2, "heads": 2}}}
SYSTEM = ARRAY | {"sequencer": SEQUENCER, "bus": UNITS["bus"]}
# Each with its options and an input of whole numbers.
KINDS = {
    "array": (ARRAY, [], "A"),
    "array on memory": (ARRAY | {"interface": "axi"}, [], "A"),
    "recurrence": (RECURRENCE, [], "A"),
    "rope": (ROPE, [], "pos_ids"),
    "rope on memory": (ROPE | {"interface": "axi"}, [], "pos_ids"),
    "program": (SYSTEM, ["--program", "my prográm.s"], "A"),
}
PROGRAM = "".join(
    [
        "INPUT A int8 2x2\nINPUT B int8 2x2\nOUTPUT C int32 2x2\n",
        *(f"CMD SET.ARRAY {loop}_bound, 2\n" for loop in "ijk"),
        *(f"CMD SET.ARRAY.BASE {x}_address, {x}\n" for x in "ABC"),
        *(f"CMD SET.ARRAY {x}_stride0, {n}\n" for x, n in {"A": 2, "B": 2, "C": 8}.items()),
        *(f"CMD SET.ARRAY {x}_stride1, {n}\n" for x, n in {"A": 1, "B": 1, "C": 4}.items()),
        "CMD MMA &write=0\nCMD WAKE &wait=0\n",
    ]
)
RESAVED = {
    "fortran": np.asfortranarray,
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "wider": lambda x: x.astype(f"{x.dtype.kind}8"),
    "all three": lambda x: np.asfortranarray(x.astype(f">{x.dtype.kind}8")),
}


class Saved:
    """A design with a clean input and its result."""

    def __init__(self, cli, kind):
        config, self.options, self.whole = KINDS[kind]
        self.cli = cli
        Path("my désign.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        Path("my prográm.s").write_text(PROGRAM)
        assert self.model("--save-input", "clean.npz").status == 0
        self.tensors, self.result = dict(np.load("clean.npz")), Path("öut put.npz").read_bytes()

    def model(self, *options):
        return self.cli("model", "my désign.yaml", *self.options, "--output", "öut put.npz", *options)

    def model_of(self, tensors):
        np.savez("ín put.npz", **tensors)
        return self.model("--input", "ín put.npz")


@pytest.fixture(params=KINDS)
def saved(request, cli):
    return Saved(cli, request.param)


def test_order_byte_order_and_width_change_no_bit(saved):
    for change in RESAVED.values():
        Path("öut put.npz").unlink()
        outcome = saved.model_of({name: change(values) for name, values in saved.tensors.items()})
        assert (outcome.status, outcome.err) == (0, "")
        assert Path("öut put.npz").read_bytes() == saved.result


def test_an_integer_that_does_not_fit_is_refused_and_not_wrapped(saved):
    for dtype, misfit in (("i2", 257), (">i8", -255), ("i8", 2**32 + 1), ("u8", 2**64 - 1), ("f4", 0.5), ("f8", "nan")):
        values = saved.tensors[saved.whole].astype(dtype)
        values.flat[-1] = misfit
        outcome = saved.model_of(saved.tensors | {saved.whole: values})
        assert (outcome.status, outcome.err.count("\n")) == (2, 1)
        assert saved.whole in outcome.err
        assert Path("öut put.npz").read_bytes() == saved.result


class LeavesAMark:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_a_pickle_is_never_loaded(saved):
    assert saved.model_of(saved.tensors | {saved.whole: np.array([LeavesAMark()])}).status == 2
    for name in ("p.npz", "p.safetensors", "p.pt"):
        Path(name).write_bytes(pickle.dumps(LeavesAMark()))
        assert saved.model("--input", name).status == 2
    assert not Path("unpickled").exists()
    pickle.loads(Path("p.pt").read_bytes())
    assert Path("unpickled").exists()


def test_a_file_may_be_named_by_a_string(tmp_path):
    name = str(tmp_path / "t.npz")
    ropewalk.save_tensors({name: {"x": np.arange(3)}})
    assert ropewalk.load_tensors(name)["x"].tolist() == [0, 1, 2]


@pytest.mark.parametrize("suffix", [".npz", ".safetensors"])
def test_names_that_the_libraries_use_for_themselves_are_saved(tmp_path, suffix):
    names = ["file", "allow_pickle", "args", "kwds", "arr_0", "files", "metadata", "dtype", "shape", "data_offsets"]
    names += ["__metadata__"] if suffix == ".npz" else []
    path = tmp_path / f"t{suffix}"
    ropewalk.save_tensors({path: {name: np.array([n]) for n, name in enumerate(names)}})
    for load in (ropewalk.load_tensors, np.load if suffix == ".npz" else safetensors.numpy.load_file):
        assert {name: x.tolist() for name, x in load(path).items()} == {name: [n] for n, name in enumerate(names)}


def test_the_name_that_safetensors_reserves_is_refused(cli):
    Path("d.yaml").write_text(yaml.safe_dump(ARRAY, sort_keys=False).replace("C", "__metadata__"))
    outcome = cli("model", "d.yaml", "--output", "y.safetensors")
    assert outcome.status == 2
    assert "y.safetensors: the format reserves the name __metadata__; rename" in outcome.err
    assert not Path("y.safetensors").exists()


@pytest.mark.parametrize(("name", "values"), [("fp8_e4m3", [448, -(2**-9)]), ("fp8_e5m2", [np.inf, -(2**-16)])])
def test_fp8_loads_unchanged_and_goes_through_npz_as_float32(name, values, cli):
    x = np.array([values], ropewalk.dtypes.element_type(name).storage)
    safetensors.numpy.save_file({"first": np.ones(3), "A": x, "B": x.T.copy()}, "in.safetensors")
    types = ["--set", f"kernel.types={{A: {name}, B: {name}, C: f32}}", "--output", "out.npz"]
    for source, saved in (("in.safetensors", "in.npz"), ("in.npz", "again.safetensors")):
        said = cli("model", "gemm", *types, "--input", source, "--save-input", saved)
        assert said.status == 0 and "changed" not in said.err
    assert (np.load("in.npz")["A"].dtype, np.load("in.npz")["A"].tolist()) == (np.float32, [values])
    assert ropewalk.load_tensors("again.safetensors")["A"].tobytes() == x.tobytes()
