"""Proves, module by module, that the printed Verilog equals the netlist that Amaranth makes of the same statements.

Each module is cut at its ports, its instances, its memories and its registers. Yosys then shows that equal values on
one side of those cuts give equal values on the other, in the first cycle and in every later one.
"""

import re
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from amaranth import ClockDomain, Signal
from amaranth.back import rtlil
from amaranth.hdl import Fragment, Instance, MemoryInstance
from amaranth.hdl._ir import PortDirection

from ropewalk.base.processes import run_tool
from ropewalk.base.toolchain import find_tool
from ropewalk.flow.verilog.elaboration import elaborate
from ropewalk.flow.verilog.expressions import Net
from ropewalk.flow.verilog.printer import Printer
from ropewalk.flow.verilog.scope import Scope

# A solver cannot compare two multipliers, so both sides are brought to one form in which they merge.
_NORMALISE = "opt_expr -mux_undef -keepdc; opt_clean; wreduce t:$mul; opt_expr -keepdc; wreduce t:$mul; opt_clean"


def unproven_modules(component: Any, name: str, misprint: Callable[[str], str] = str) -> list[str]:
    """`misprint` changes the text first."""
    printer = Printer(name, elaborate(component, name))
    script = ["read_verilog design.v", "read_rtlil netlist.il", "proc -norom"]
    for module, scope in printer.scopes.items():
        registers = [f"text${module}/w:{scope.names[net]}" for net in scope.registers if net not in scope.ports]
        script += [f"copy {module} text${module}", *[f"expose {' '.join(registers)}"] * bool(registers)]
    script += [
        "select text$* netlist$*",
        "sort",
        "memory_collect",
        _NORMALISE,
        # Registers that merged on one side only would no longer be cut at the same places.
        "opt_merge % t:$dff %d",
        # The text writes each byte of a word apart. Once their enables are plain, those join into one port.
        "opt_reduce -fine % t:$mem_v2 %i %ci2",
        "opt_clean",
        "memory_share -nosat -nowiden",
        "memory_nordff",
        "memory_collect",
        "opt_clean",
    ]
    for module, scope in printer.scopes.items():
        inner = [*scope.children, *(cell.instance for cell in scope.cells), *scope.memories]
        # Amaranth would rename an instance that has the name of a signal.
        script += [f"cd text${module}", *(f"rename {scope.names[x]} {scope.names[x]}$" for x in inner)]
    script += [
        "cd",
        "select text$* netlist$*",
        f"expose -evert t:{name}__* t:$mem_v2 %u % %i",
        "delete -port w:*.RD_CLK",
        "rename -hide",
        "opt_clean -purge",
        "select -clear",
    ]
    for n, module in enumerate(printer.scopes):
        sides = f"netlist${module} text${module}"
        script += [f"miter -equiv -flatten {sides} first{n}", f"cd first{n}", "opt_merge", "opt_clean"]
        script += [f"tee -q -o {n}.txt sat -seq 1 -set-init-zero -prove trigger 0", "cd"]
        script += [
            f"insbuf {sides}",
            f"equiv_make {sides} later{n}",
            f"cd later{n}",
            "opt_merge",
            "opt_clean",
            "equiv_simple -seq 1",
        ]
        script += ["equiv_induct -seq 1", f"tee -q -a {n}.txt equiv_status", "cd"]
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "design.v").write_text(misprint(printer.text()))
        (folder / "netlist.il").write_text("".join(_netlist(printer, *item) for item in printer.scopes.items()))
        (folder / "proof.ys").write_text("\n".join(script))
        run_tool("Yosys failed", [find_tool("yosys").path, "-q", "proof.ys"], folder / "yosys.log")
        verdicts = {x: (folder / f"{n}.txt").read_text() for n, x in enumerate(printer.scopes)}
    return [
        module for module, verdict in verdicts.items() if not re.search("SUCCESS.*successfully proven", verdict, re.S)
    ]


def _netlist(printer: Printer, name: str, scope: Scope) -> str:
    """The module's own statements and memories, as Amaranth converts them, under the names that the text uses."""
    design, source = scope.design, scope.module.fragment
    fragment, domain = Fragment(), ClockDomain("sync", reset_less=not design.has_reset)
    fragment.add_domains(domain)

    def bits(net: Net) -> Any:
        clocking = {design.clk: domain.clk, design.rst: domain.rst}
        return clocking[net] if net in clocking else net.signal[net.offset :][: net.width]

    for kind, statements in source.statements.items():
        fragment.add_statements(kind, statements)
    for memory, own in scope.module.subfragments(MemoryInstance):
        fragment.add_subfragment(own, next((f"{scope.names[x]}$" for x in scope.memories if x.name == memory), None))
    for cell in scope.cells:
        fragment.add_subfragment(cell.instance, f"{scope.names[cell.instance]}$")
    for child, inner in scope.children.items():
        pins = (("i" if child.ports[net] else "o", inner.names[net], bits(net)) for net in inner.ports)
        fragment.add_subfragment(Instance(printer.name_of(child), *pins), f"{scope.names[child]}$")

    ports = {}
    for net in dict.fromkeys([*scope.ports, *scope.registers]):
        pin, is_input = Signal(net.width, name=scope.names[net]), scope.module.ports.get(net, False)
        fragment.add_statements("comb", bits(net).eq(pin) if is_input else pin.eq(bits(net)))
        ports[scope.names[net]] = pin, PortDirection.Input if is_input else PortDirection.Output
    text = rtlil.convert_fragment(fragment, ports, f"netlist${name}", emit_src=False)[0]
    # The proof starts every undefined register at 0. Said here, it keeps a read port's register on its data, as in the
    # text; Yosys would move that of a transparent port to its address.
    return re.sub(r"(?<=INIT_VALUE )\d+'x+", lambda found: found[0].replace("x", "0"), text)
