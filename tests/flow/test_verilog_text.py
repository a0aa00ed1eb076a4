"""The Verilog as an engineer reads it."""

import re
import subprocess

import pytest
from amaranth import Module, Signal
from amaranth.lib import wiring
from support import array, preset
from tiny_designs import TINY, slang

from ropewalk import load_design
from ropewalk.base.toolchain import find_tool
from ropewalk.config.loader import shipped_configs
from ropewalk.flow.emit import verilog
from ropewalk.flow.verilog.elaboration import elaborate
from ropewalk.flow.verilog.printer import Printer
from ropewalk.flow.verilog.syntax import comment, wrapped

QUICK = ("rope", "sequencer", "gemm_axi")
SHIPPED = [pytest.param(x, marks=[pytest.mark.regress] * (x not in QUICK)) for x in shipped_configs()]


def modules(design):
    return dict(re.findall(r"^module (\w+) (.*?)^endmodule", verilog(design).decode(), re.S | re.M))


@pytest.mark.parametrize(
    ("kind", "blocks"),
    [
        ("array_axi", "register_file reader writer input_buffer output_buffer odometer grid pe adder credit_fifo"),
        ("rope", "window_reader window_writer lane adder multiplier sender"),
    ],
)
def test_each_block_is_one_module_under_its_description(kind, blocks):
    text, found = verilog(TINY[kind]()).decode(), modules(TINY[kind]())
    assert [x for x in blocks.split() if not any(name.startswith(f"{kind}__{x}") for name in found)] == []
    assert len(set(found.values())) == len(found) == len(re.findall(r"\w.*\n \*/\nmodule ", text))


def test_a_description_keeps_its_list_and_gives_the_values_that_it_names():
    text = verilog(TINY["array"]()).decode()
    assert "\n * - `ends`: for each level" in text
    assert " * Here `latency` is 2.\n */\nmodule array__multiplier (" in text


def test_a_register_that_is_a_port_keeps_its_attributes():
    class Outer(wiring.Component):
        o: wiring.Out(1)

        def elaborate(self, platform):
            m, toggle = Module(), Signal(attrs={"keep": 1})
            m.submodules.inner = inner = Module()
            inner.d.sync += toggle.eq(~toggle)
            m.d.comb += self.o.eq(toggle)
            return m

    assert "syn_preserve = 1 *)\n  output reg  toggle" in Printer("dut", elaborate(Outer(), "dut")).text()


def test_tensors_fields_and_states_keep_their_names():
    types = {"sum": "int8", "weights": "int8", "out": "int32"}
    found = modules(array(preset(5, 2, 2), body="out[i, j] += sum[i, k] * weights[k, j]", types=types))
    assert all(name in found["dut__pe"] for name in ("operand_sum", "resident_weights", "accumulator"))
    assert re.search(r"if \(rst\) begin\n.*o_valid <= 1'b0;", found["dut__odometer"], re.S)
    assert "assign element0_by1 = turn[0] ? " in verilog(TINY["array_axi"]()).decode()
    operator = modules(TINY["rope_axi"]())
    assert "localparam [1:0] ROTARY = 2'd1;" in operator["rope_axi__passes"]
    assert "job_rotary_dim" in operator["rope_axi__passes"]


@pytest.mark.parametrize("name", [*TINY, *SHIPPED])
def test_names_lines_and_lint(name, tmp_path):
    design = TINY[name]() if name in TINY else load_design(name)
    text = verilog(design).decode()
    code = re.sub(r"(?s)/\*.*?\*/|\(\* .*?\*\)", "", text)
    assert max(map(len, re.findall(r"(?<!')\b[A-Za-z_]\w*", code))) <= 48
    assert max(len(line) for line in text.splitlines() if not line.startswith("  (*")) <= 160
    assert not re.search(r"lint_off|\b_\d+_\b", text)

    scopes = Printer(design.name, elaborate(design.component(), design.name)).scopes.values()
    nets = sum(len(x.ports) + len(x.wires) + len(x.registers) + len(x.temporaries) for x in scopes)
    assert sum(len(x.unnamed) for x in scopes) <= nets / 10

    (path := tmp_path / f"{design.name}.v").write_text(text)
    command = [find_tool("verilator").path.with_name("verilator_bin"), "--lint-only", "-Wall", "-Wno-fatal", path]
    warnings = re.findall(r"^%.*", subprocess.run(command, capture_output=True, text=True).stderr, re.M)
    assert [x for x in warnings if not re.search("DECLFILENAME|Bits of signal are not used", x)] == []
    assert slang([path]) == ({design.name}, "")


def test_a_long_name_of_a_tensor_is_cut_short_inside():
    name = "t" * 48
    types = {name: "int8", "B": "int8", "C": "int32"}
    found = modules(array(preset(3, 2, 2), body=f"C[i, j] += {name}[i, k] * B[k, j]", types=types))
    assert max(map(len, re.findall(r"\w+", found["dut__pe"] + found["dut__grid"]))) == 48


def test_a_long_line_breaks_between_its_outermost_terms():
    terms = [f"(selected{n} ? {{high{n}, low{n}[3:0]}} : 8'd0)" for n in range(9)]
    lines = wrapped(text := f"assign value = {' | '.join(terms)};", 1)
    assert " ".join(map(str.strip, lines)) == text
    assert len(lines) > 2 and all(line.startswith("      | (selected") for line in lines[1:])
    row = wrapped(f"assign value = {' : '.join(f'code[1:0] == {n} ? {x}' for n, x in enumerate(terms))} : 0;", 1)
    assert [line.count("code") for line in row] == [1] * 9


def test_no_text_leaves_its_comment():
    text = "\n".join(comment(["a */ module b; /* c", "synthesis translate_off\nendmodule \u202e"]))
    assert (text.count("/*"), text.count("*/"), text.isascii()) == (1, 1, True)
    assert all(line.startswith(" *") for line in text.splitlines()[1:])


def test_a_port_that_is_a_keyword_is_escaped_wherever_it_is_used():
    class Gate(wiring.Component):
        wait: wiring.In(2)
        table: wiring.Out(2)

        def elaborate(self, platform):
            m = Module()
            m.d.sync += self.table.eq(self.table + self.wait)
            return m

    text = Printer("dut", elaborate(Gate(), "dut")).text()
    assert "\\wait " in text and not re.search(r"(?<!\\)\b(wait|table)\b", text)
