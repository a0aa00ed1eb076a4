"""Input past a stated limit is refused before it is read."""

import json
import os
import tracemalloc
import zipfile
from math import prod
from pathlib import Path

import manual
import numpy as np
import pytest

import ropewalk
from ropewalk.base import limits

# Spares the search for defaults.
SMALL_TILES = "--set kernel.loops.i=16 --set kernel.loops.j=16 --set kernel.loops.k=16"
READERS = {
    "config": ("x.yaml", "explain {}"),
    "workload": ("x.csv", "explore {} --pes 4"),
    "c": ("x.c", "import {} -o out.yaml"),
    "model": ("x.json", "import {} -o out.yaml"),
    "assembly": ("x.s", "asm {} -o out.hex"),
    "hex": ("x.hex", "disasm {}"),
    "program": ("x.py", "run sequencer --program {}"),
    "table": ("x.json", "encoding report {}"),
    "verilog": ("x.v", "sim rope --verilog {}"),
    "npz": ("x.npz", "model rope --input {} --output out.npz"),
    "safetensors": ("x.safetensors", "run rope --input {}"),
}


def sparse(path):
    path.touch()
    os.truncate(path, limits.TENSOR_FILE_BYTES + 1)


def refused_lightly(cli, command):
    """The first run does the imports, so that the second shows what the refusal itself allocates."""
    cli(*command.split())
    tracemalloc.start()
    try:
        outcome, peak = cli(*command.split()), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert outcome.status == 2, outcome.err
    assert peak < 16 << 20
    return outcome.err


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize(
    ("make", "cause"),
    [(sparse, "larger than the limit"), (os.mkfifo, "a pipe"), (lambda path: path.symlink_to("/dev/zero"), "a device")],
    ids=["sparse", "fifo", "endless"],
)
def test_every_reader_refuses_a_file_that_is_huge_or_has_no_end(cli, reader, make, cause):
    name, command = READERS[reader]
    make(Path(name))
    message = refused_lightly(cli, command.format(name))
    assert message.startswith(name)
    assert cause in message


def test_a_config_may_come_through_a_pipe(cli):
    source, sink = os.pipe()
    os.write(sink, b"{name: piped, rope: {dtype: f16, head_dim: 8, lanes: 2}}")
    os.close(sink)
    assert cli("explain", f"/dev/fd/{source}", "--json").json["name"] == "piped"
    os.close(source)


def test_an_output_never_replaces_a_pipe(cli):
    os.mkfifo("out.npz")
    assert "a pipe" in cli("model", "rope", "--output", "out.npz").err
    assert Path("out.npz").is_fifo()


def promise_npz(shapes, descr):
    """Headers with no data: reading any would give another message."""
    with zipfile.ZipFile("x.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, shape in shapes.items():
            with archive.open(f"{name}.npy", "w") as file:
                np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": shape})
    return "x.npz"


def promise_safetensors(shapes, descr):
    index, end, dtype = {}, 0, np.dtype(descr)
    for name, shape in shapes.items():
        start, end = end, end + prod(shape) * dtype.itemsize
        index[name] = {
            "dtype": f"{dtype.kind.upper()}{8 * dtype.itemsize}",
            "shape": shape,
            "data_offsets": [start, end],
        }
    text = json.dumps(index).encode()
    Path("x.safetensors").write_bytes(len(text).to_bytes(8, "little") + text)
    os.truncate("x.safetensors", 8 + len(text) + end)
    return "x.safetensors"


@pytest.mark.parametrize("promise", [promise_npz, promise_safetensors])
@pytest.mark.parametrize(
    ("command", "shapes", "descr", "cause"),
    [
        ("run gemm", {"A": (8192, 8192), "B": (8192, 8193)}, "<f8", "elements in B"),
        ("model gemm --output y.npz", {"A": (8192, 8192), "B": (8192, 8192)}, "<f8", "iterations"),
        ("run gemm", {"A": (2048, 2048), "B": (2048, 2048)}, "<f8", "cycles"),
        (f"run gemm_axi {SMALL_TILES}", {"A": (2048, 2048), "B": (2048, 4096)}, "<f8", "cycles"),
        ("sim rope", {"x": (1024, 1024, 64), "pos_ids": (1024,)}, "<i4", "cycles"),
        ("run rope_axi", {"x": (1 << 13, 64, 128), "pos_ids": (1 << 13,)}, "<i4", "cycles"),
        ("run lu", {"A": (1 << 20, 8, 8)}, "<f4", "iterations"),
        ("run sequencer", {"program": (1 << 26,)}, "<i4", "words"),
        ("run sequencer --program x.s", {f"t{n}": (1 << 26,) for n in range(5)}, "<f8", "bytes in the tensors"),
        ("run sequencer --program x.s", {f"t{n}": (1,) for n in range(limits.TENSORS_READ + 1)}, "<f8", "of tensors"),
    ],
)
def test_tensors_are_judged_by_their_headers(cli, promise, command, shapes, descr, cause):
    message = refused_lightly(cli, f"{command} --input {promise(shapes, descr)}")
    assert cause in message


@pytest.mark.parametrize("promise", [promise_npz, promise_safetensors])
def test_a_long_list_of_tensors_is_not_parsed(cli, promise):
    name = promise({f"{n:01000}": (1,) for n in range(2100)}, "<f4")
    assert "limit of 2 MiB" in refused_lightly(cli, f"run rope --input {name}")


def test_a_huge_element_is_not_unpacked(cli):
    name = promise_npz({"A": (1,), "B": (1,)}, "|V1000000000")
    assert "an element has" in refused_lightly(cli, f"run gemm --input {name}")


def test_large_tensors_within_the_limits_are_read(cli):
    left, right = np.ones((1100, 4096)), np.full((4096, 1), 2.0)
    np.savez("x.npz", A=left, B=right)
    assert cli("model", "gemm", "--input", "x.npz", "--output", "y.npz").status == 0
    assert np.array_equal(ropewalk.load_tensors(Path("y.npz"))["C"], left @ right)


def test_many_large_jobs_are_refused_before_they_are_drawn(cli):
    assert "1,000 such jobs" in cli("run", "rope", "--set", "rope.shape.seq=2048", "--jobs", 1000).err


def test_the_manual_states_the_limits_on_files():
    page = manual.text("limits.md")
    rows = {"a config": limits.CONFIG_BYTES, "`--verilog`": limits.VERILOG_BYTES}
    rows |= {"a tensor file or a GGUF file": limits.TENSOR_FILE_BYTES}
    rows |= {"a tensor file's list of tensors": limits.TENSOR_INDEX_BYTES}
    for what, size in rows.items():
        assert f"| {what} | {limits.in_units(size)} |" in page


def test_a_job_too_large_for_any_mapping_is_refused_before_the_search(cli, monkeypatch):
    monkeypatch.setattr("ropewalk.design.array.stream.choose_schedule", lambda *_: pytest.fail("the search began"))
    assert "elements in" in cli("run", "gemm_axi", "--set", "kernel.loops.i=1000000").err


def test_a_header_with_no_end_runs_out_of_its_memory(cli, monkeypatch):
    monkeypatch.setattr(limits, "IMPORT_MEMORY_BYTES", 400 << 20)
    Path("x.c").write_text('#include "/dev/zero"\n')
    outcome = cli("import", "x.c", "-o", "x.yaml")
    assert outcome.status == 2
    assert "preprocessor says" in outcome.err


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--set kernel.loops.i=1e4", "cycles"),
        ("--input square.npz", "square.npz: the number of cycles"),
        ("--input ragged.npz", "make the shapes agree"),
    ],
)
def test_a_job_that_no_mapping_can_run_is_refused_before_the_search(cli, monkeypatch, options, cause):
    np.savez("square.npz", A=np.zeros((2048, 2048), "i1"), B=np.zeros((2048, 2048), "i1"))
    np.savez("ragged.npz", A=np.zeros((2, 3)), B=np.zeros((4, 5)))
    monkeypatch.setattr("ropewalk.design.array.stream.choose_schedule", lambda *_: pytest.fail("it searched"))
    outcome = cli(*f"run gemm_axi --set spacetime.auto.pes=256 {options}".split())
    assert outcome.status == 2 and cause in outcome.err
