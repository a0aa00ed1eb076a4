"""Yosys proves by induction that the emitted buffers keep the rules of stream_rules.v in every cycle after a reset."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest
from amaranth import Signal
from amaranth.lib import data

from ropewalk.base.toolchain import find_tool
from ropewalk.flow.verilog import verilog_file
from ropewalk.rtl.memory.credit_fifo import CreditFifo
from ropewalk.rtl.memory.queue import Queue
from ropewalk.rtl.memory.skid import SkidBuffer

HERE = Path(__file__).parent
WIDTH = 8
RULES = ["bounded", "none_invented", "none_lost", "in_order", "steady", "room"]
MEMORIES = {"queue": "storage", "credit_fifo": "queue.storage"}
SMALL = {"skid": 0, "queue": 4, "credit_fifo": 4}
# Enough to reset, fill and drain a small block.
STEPS = 14


def emitted(kind, depth):
    def component():
        word = data.StructLayout({"data": WIDTH})
        if kind != "credit_fifo":
            return SkidBuffer(word) if kind == "skid" else Queue(word, depth=depth)
        fifo = CreditFifo(word, depth=depth)
        assert fifo.depth == depth
        # A constant cannot be a pin. Nothing reads this one.
        fifo.i.ready = Signal(init=1)
        return fifo

    return verilog_file("block", (kind, depth, WIDTH), component).read_text()


def solve(folder, kind, depth, verilog, question):
    """What `sat` says, under the block's assumptions."""
    (folder / "design.v").write_text(verilog)
    shutil.copy(HERE / f"{kind}.v", folder / "block.v")
    for name in ("proof.v", "stream_rules.v"):
        shutil.copy(HERE / name, folder)
    script = ["read_verilog design.v", "proc", "memory_collect", "memory_map", "setattr -unset init"]
    # A read past the end of a memory gives any value.
    script += ["setundef -undriven -anyseq"]
    script += [f"read_verilog -DWIDTH={WIDTH} -DDEPTH={depth} proof.v stream_rules.v", "hierarchy -check -top proof"]
    script += ["proc", "flatten", "cd proof"]
    for n in range(depth):
        script.append(f"connect -nounset -set ring[{WIDTH * (n + 1) - 1}:{WIDTH * n}] block.{MEMORIES[kind]}[{n}]")
    # `check` refuses an invariant about a wire that is not there.
    script += ["cd", "check -assert", "opt -keepdc", f"sat -set allowed 1 {question}"]
    process = subprocess.run(
        [find_tool("yosys").path, "-p", "; ".join(script)], cwd=folder, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process.stdout


def induction(folder, kind, depth, verilog):
    claims = " ".join(f"-prove {rule} 1" for rule in (*RULES, "invariants"))
    return "Induction step proven: SUCCESS!" in solve(folder, kind, depth, verilog, f"-tempinduct -maxsteps 2 {claims}")


def can_be(folder, kind, verilog, output, value):
    """Whether some run from power-up gives an output of proof.v this value."""
    question = f"-tempinduct-baseonly -maxsteps {STEPS} -prove {output} {1 - value}"
    return "model found for base case: FAIL!" in solve(folder, kind, SMALL[kind], verilog, question)


@pytest.mark.parametrize(
    ("kind", "depth"),
    [
        *SMALL.items(),
        *((kind, 16) for kind in MEMORIES),
        *(pytest.param(kind, 64, marks=pytest.mark.regress) for kind in MEMORIES),
    ],
)
def test_the_rules_hold_for_ever(tmp_path, kind, depth):
    assert induction(tmp_path, kind, depth, emitted(kind, depth))


@pytest.mark.parametrize("kind", SMALL)
def test_the_assumptions_let_a_block_fill_stall_and_drain(tmp_path, kind):
    assert can_be(tmp_path, kind, emitted(kind, SMALL[kind]), "exercised", 1)


@pytest.mark.parametrize(
    ("kind", "pattern", "fault", "rule"),
    [
        ("skid", r"if \(spare_is_free\) spare_data", "spare_data", "in_order"),
        ("skid", r"if \(.*\) held_data <= .*;", "held_data <= i_tdata;", "steady"),
        ("skid", r"o_valid <= i_tvalid .*;", "o_valid <= i_tvalid;", "none_lost"),
        ("queue", r" fetched <= fetched .*", " fetched <= 0;", "in_order"),
        ("queue", r"(o_t?valid) <= (?!1'b0).*;", r"\1 <= 1;", "none_invented"),
        ("queue", r"assign i_tready = .*;", "assign i_tready = 1;", "bounded"),
        ("credit_fifo", r"assign has_room = .*;", "assign has_room = 1;", "bounded"),
        ("credit_fifo", r"else if \(freed & ~reserve\) .*;", "", "room"),
        ("credit_fifo", r"if \(.*\) storage_read", "storage_read", "steady"),
    ],
)
def test_a_planted_fault_fails_the_proof_and_breaks_its_rule(tmp_path, kind, pattern, fault, rule):
    broken, places = re.subn(pattern, fault, emitted(kind, SMALL[kind]))
    assert places == 1
    assert not induction(tmp_path, kind, SMALL[kind], broken)
    assert can_be(tmp_path, kind, broken, rule, 0)
