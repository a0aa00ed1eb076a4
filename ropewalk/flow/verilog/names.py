"""Identifiers that every tool takes."""

import re
from itertools import count

from ropewalk.base.limits import NAME_LENGTH
from ropewalk.rtl.replicate import shortened

# Of SystemVerilog too, as Verilator reads any file as that, with the names that its package `std` takes.
_RESERVED = """
accept_on alias always always_comb always_ff always_latch and assert assign assume automatic before begin bind bins
binsof bit bool break buf bufif0 bufif1 byte case casex casez cell chandle checker class clocking cmos config const
constraint context continue cover covergroup coverpoint cross deassign default defparam design disable dist do edge else
end endcase endchecker endclass endclocking endconfig endfunction endgenerate endgroup endinterface endmodule endpackage
endprimitive endprogram endproperty endsequence endspecify endtable endtask enum event eventually expect export extends
extern final first_match for force foreach forever fork forkjoin function generate genvar global highz0 highz1 if iff
ifnone ignore_bins illegal_bins implements implies import incdir include initial inout input inside instance int integer
interconnect interface intersect join join_any join_none large let liblist library local localparam logic longint
macromodule mailbox matches medium modport module nand negedge nettype new nexttime nmos nor noshowcancelled not notif0
notif1 null or output package packed parameter pmos posedge primitive priority process program property protected pull0
pull1 pulldown pullup pulsestyle_ondetect pulsestyle_onevent pure rand randc randcase randsequence rcmos real realtime
ref reg reject_on release repeat restrict return rnmos rpmos rtran rtranif0 rtranif1 s_always s_eventually s_nexttime
s_until s_until_with scalared semaphore sequence shortint shortreal showcancelled signed small soft solve specify
specparam static string strong strong0 strong1 struct super supply0 supply1 sync_accept_on sync_reject_on table tagged
task this throughout time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1 triand trior trireg type typedef
union unique unique0 unsigned until until_with untyped use uwire var vectored virtual void wait wait_order wand weak
weak0 weak1 while wildcard wire with within wone wor wreal xnor xor
"""
KEYWORDS = frozenset(_RESERVED.split())


def escaped(name: str) -> str:
    """For a name that others rely on, and so cannot change."""
    return f"\\{name} " if name in KEYWORDS else name


def plain(name: str) -> str:
    """A stream's `payload` adds nothing to the names of its fields."""
    name = re.sub(r"\W|_+", "_", re.sub(r"__payload(?=_)", "", name), flags=re.ASCII).strip("_")
    return name if name[:1].isalpha() else f"n{name}"


class Namespace:
    def __init__(self, *taken: str) -> None:
        self._taken = set(taken)

    def take(self, wanted: str, length: int = NAME_LENGTH) -> str:
        suffixes = ("_" * (wanted in KEYWORDS) if n == 1 else f"_{n}" for n in count(1))
        name = next(x for suffix in suffixes if (x := shortened(wanted + suffix, length)) not in self._taken)
        self._taken.add(name)
        return name
