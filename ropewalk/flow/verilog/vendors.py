"""Attributes, as each vendor's tools spell them."""

import re
from collections.abc import Iterable, Mapping

from ropewalk.flow.verilog.expressions import Net

# Yosys keeps only the net of a kept register, and takes a flip-flop's attributes from its `always` block.
KEEP_BLOCK = ["`ifdef YOSYS", "  (* keep *)", "`endif"]
# Around what only simulators need, and synthesis would unroll slowly.
SIMULATION = ["`ifndef SYNTHESIS", "`ifndef ALTERA_RESERVED_QIS"], ["`endif", "`endif"]


def of_net(net: Net) -> list[str]:
    """A kept register must not be merged with its twins: Vivado reads `keep`; Quartus, Synplify and LSE the other.

    Yosys reads `no_rw_check` and `ram_style`, and Vivado the second. Quartus reads `ramstyle`, whose block RAMs each
    belong to one family, so it is left to choose. Synplify and Lattice's LSE read `syn_ramstyle`.
    """
    given = dict(net.attributes)
    if "keep" in given:
        given |= {"keep": "true", "syn_preserve": 1}
    if "no_rw_check" in given:
        block = "block_ram," * (given.get("ram_style") == "block")
        given |= {"ramstyle": "no_rw_check", "syn_ramstyle": f"{block}no_rw_check"}
    return _written(given)


def of_pin(name: str, pins: Iterable[str], master: Mapping[str, int] | None) -> list[str]:
    """Vivado finds the buses by their names, but not their clock, the polarity of `rst`, or the master's limits.

    It takes those limits from any one port of a bus whose ports are all marked.
    """
    if master and name.startswith("m_axi_"):
        limits = (
            f"MAX_BURST_LENGTH {master['burst_beats']}, NUM_READ_OUTSTANDING {master['outstanding']}, "
            f"NUM_WRITE_OUTSTANDING {master['outstanding']}, SUPPORTS_NARROW_BURST 0"
        )
        return _interface(f"interface:aximm:1.0 m_axi {name[6:].upper()}", limits * (name == "m_axi_awaddr"))
    buses = sorted(found[1] for pin in pins if (found := re.fullmatch(r"([sm]_axi\w*)_(?:t|aw)valid", pin)))
    signals = {
        "clk": ("signal:clock:1.0 clk CLK", f"ASSOCIATED_BUSIF {':'.join(buses)}, ASSOCIATED_RESET rst"),
        "rst": ("signal:reset:1.0 rst RST", "POLARITY ACTIVE_HIGH"),
        "irq": ("signal:interrupt:1.0 irq INTERRUPT", "SENSITIVITY LEVEL_HIGH"),
    }
    return _interface(*signals[name]) if buses and name in signals else []


def _interface(kind: str, parameters: str) -> list[str]:
    return _written({"X_INTERFACE_INFO": f"xilinx.com:{kind}", "X_INTERFACE_PARAMETER": parameters})


def _written(attributes: Mapping[str, object]) -> list[str]:
    items = [f'{key} = "{x}"' if isinstance(x, str) else f"{key} = {x}" for key, x in attributes.items() if x != ""]
    return [f"  (* {', '.join(items)} *)"] if items else []
