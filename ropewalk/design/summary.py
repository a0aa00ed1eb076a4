"""What the text of `explain` has in common for every design."""

from typing import Any

from ropewalk.base.wording import counted
from ropewalk.hardware.bus import memory_text
from ropewalk.isa.machine import SequencerSpec


def listed(facts: dict[str, str]) -> str:
    return "\n".join(f"{label:12} {text}" for label, text in facts.items())


def pairs(values: dict[str, Any]) -> str:
    return ", ".join(f"{name}: {value}" for name, value in values.items()) or "none"


def performance(report: dict[str, Any]) -> dict[str, str]:
    facts = {}
    if report["interface"] == "axi":
        facts["bus"] = f"{report['bus']['width']} bits, with {memory_text(report)}"
        facts["traffic"] = f"{report['bytes_read']:,} bytes read, {report['bytes_written']:,} written"
        estimate = "about {luts:,} LUTs, {ffs:,} flip-flops, {dsps} DSPs and {brams} block RAMs on xc7"
        facts["size"] = estimate.format_map(report["estimated_resources"])
    facts |= {
        "cycles": f"{report['cycles']:,}" + _spent(report),
        "utilisation": f"{report['utilization']:.2%}",
        "bottleneck": report["bottleneck"],
    }
    if "why" in report:
        facts["why"] = report["why"]
    return facts


def sequencer_facts(spec: SequencerSpec) -> dict[str, str]:
    options = {"a multiplier": spec.multiplier, "a divider": spec.divider, "signed arithmetic": spec.signed}
    return {
        "memories": f"{spec.instructions:,} instructions, {spec.registers:,} registers, {spec.data:,} words of data",
        "built with": ", ".join([counted(spec.ttl_pins, "ttl pin"), *filter(options.get, options)]),
    }


def _spent(report: dict[str, Any]) -> str:
    parts = [f"{cycles:,} {what}" for what, cycles in report.get("cycles_spent", {}).items() if cycles]
    return f" = {' + '.join(parts)}" if parts else ""
