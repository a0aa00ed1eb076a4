"""What `sim` and `run` say of a simulation, as JSON and as text."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ropewalk.design.base import Design
    from ropewalk.sim.results import SimResult

_EDGES_SHOWN = 8


def summarize(design: "Design", result: "SimResult") -> dict[str, Any]:
    """The figures are the first job's."""
    first = result.jobs[0] if result.jobs else None
    summary: dict[str, Any] = {
        "passed": result.passed,
        "mismatches": result.mismatches,
        "fault": result.fault,
        "cycles": first and first.cycles,
        "predicted_cycles": result.predicted_cycles,
        "utilization": first and first.utilization,
        "sim_seconds": result.seconds,
        "simulator": result.simulator,
        "jobs": len(result.jobs),
        "waves": result.waves and str(result.waves),
        "wave_layout": result.wave_layout and str(result.wave_layout),
    }
    if first is None:
        return summary
    if first.bytes_read is not None:
        traffic = ("bytes_read", "bytes_written", "predicted_bytes_read", "predicted_bytes_written", "bottleneck")
        summary |= {"job_status": first.status.name} | {key: getattr(first, key) for key in traffic}
    if first.cycles_per_matrix is not None:
        summary["cycles_per_matrix"] = first.cycles_per_matrix
    if first.wrapped is not None:
        summary["wrapped"] = first.wrapped
    if first.registers:
        summary["registers"] = first.registers
    if "ttl" in design.pins:
        summary["edges"] = first.edges
    return summary | design.findings(first.outputs)


def wrapping(summary: dict[str, Any]) -> list[str]:
    """A line, if any sum overflowed."""
    count = summary.get("wrapped")
    return [f"{count:,} of the sums overflowed, and wrapped around; use a wider accumulator"] if count else []


def verdict(design: "Design", result: "SimResult", summary: dict[str, Any]) -> str:
    lines = [f"{'PASS' if result.passed else 'FAIL'} {design.name} on {result.simulator}"]
    if result.jobs:
        values = sum(tensor.size for job in result.jobs for tensor in job.outputs.values())
        lines[0] += f": {result.mismatches:,} of {values:,} values differ from the golden model"
        lines.append(
            f"{summary['cycles']:,} cycles ({summary['predicted_cycles']:,} predicted with no stall), "
            f"utilisation {summary['utilization']:.2%}, simulated in {result.seconds:.1f} s"
        )
    if "cycles_per_matrix" in summary:
        lines.append(f"a matrix left every {summary['cycles_per_matrix']:,.2f} cycles")
    lines += wrapping(summary)
    if "bytes_read" in summary:
        lines.append(
            f"{summary['bytes_read']:,} bytes read and {summary['bytes_written']:,} written; "
            f"bottleneck: {summary['bottleneck']}"
        )
    if registers := summary.get("registers"):
        control = 1 - registers["busy_cycles"] / summary["cycles"]
        lines.append(
            f"{registers['commands']:,} commands, control {control:.2%} of the cycles; "
            f"result {registers['result']:#x}; {len(summary['edges']):,} edges on ttl"
        )
    if "program_cycles" in summary:
        events = ", ".join(summary["events"]) or "none"
        lines.append(f"the program took {summary['program_cycles']:,} cycles; events: {events}")
    if edges := summary.get("edges"):
        shown = ", ".join(f"{value:#x} from cycle {cycle:,}" for cycle, value in edges[:_EDGES_SHOWN])
        more = len(edges) - _EDGES_SHOWN
        lines.append(f"ttl: {shown}" + (f", and {more:,} more, which --json lists" if more > 0 else ""))
    for n, job in enumerate(result.jobs):
        lines += [f"mismatch{f' in job {n}' if n else ''} at {example}" for example in job.comparison.examples]
    labels = ("fault", "waves", "wave_layout", "replay")
    lines += [f"{label.replace('_', ' ')}: {summary[label]}" for label in labels if summary.get(label)]
    return "\n  ".join(lines)
