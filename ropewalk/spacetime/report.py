"""What `explain` says about an array."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from ropewalk.nest.kernel import Kernel
from ropewalk.nest.overflow import bits_needed, longest_safe_sum, sum_length
from ropewalk.spacetime.auto import Finalist
from ropewalk.spacetime.cycles import binding_hazard, predict
from ropewalk.spacetime.dependence import presets
from ropewalk.spacetime.flows import Flow, Movement
from ropewalk.spacetime.mapping import Cause, Mapping
from ropewalk.spacetime.recurrence.choice import legal_arrays
from ropewalk.spacetime.recurrence.place import RecurrenceMapping
from ropewalk.spacetime.recurrence.report import details, inner_flows, units
from ropewalk.spacetime.schedule import Schedule, map_kernel
from ropewalk.spacetime.streams import beat_count


def report(kernel: Kernel, schedule: Schedule, mapping: Mapping) -> dict[str, Any]:
    prediction = predict(mapping, kernel.loops)
    return {
        "loops": dict(kernel.loops),
        "candidates": [
            {"preset": name, "space": list(x.space), "flows": flows(x)}
            | ({"pes": x.macs} | units(x) if isinstance(x, RecurrenceMapping) else {})
            for name, x in _legal(kernel).items()
        ],
        "preset": next(name for name, loops in presets(kernel).items() if set(loops) == set(schedule.space)),
        **spacetime_keys(kernel, schedule),
        "flows": flows(mapping),
        **({"buffers": buffers(mapping), "largest_bounds": mapping.largest} if mapping.buffers else {}),
        "reduction_order": [asdict(digit) for digit in mapping.reduction_order],
        **({"output": output_stage(mapping)} if mapping.output_stage else {}),
        "macs": mapping.macs,
        **({"accumulators": mapping.accumulators} if kernel.is_sum else details(kernel, mapping)),
        **overflow(kernel),
        "cycles": prediction.cycles,
        "cycles_spent": asdict(prediction),
        "utilization": kernel.iterations / (mapping.macs * prediction.cycles),
        "bottleneck": bottleneck(kernel, mapping),
    }


def overflow(kernel: Kernel) -> dict[str, int]:
    """For a sum of integers."""
    if not kernel.is_sum or (accumulator := kernel.types[kernel.output.tensor]).is_float:
        return {}
    needed, safe = bits_needed(kernel), longest_safe_sum(kernel)
    return {"accumulator_bits": accumulator.bits, "accumulator_bits_needed": needed, "longest_safe_sum": safe}


def overflow_warning(kernel: Kernel) -> str | None:
    if not (found := overflow(kernel)) or found["longest_safe_sum"] >= sum_length(kernel):
        return None
    result = kernel.output.tensor
    return (
        f"kernel.types.{result}: a sum of {sum_length(kernel):,} terms can overflow {kernel.types[result]}, which is "
        f"sure to hold {found['longest_safe_sum']:,}; at these bounds it needs {found['accumulator_bits_needed']} bits"
    )


def _legal(kernel: Kernel) -> dict[str, Mapping]:
    if not kernel.is_sum:
        return legal_arrays(kernel)
    order = tuple(kernel.loops)
    return {name: map_kernel(kernel, Schedule(dict.fromkeys(x, 2), order)) for name, x in presets(kernel).items()}


def spacetime_keys(kernel: Kernel, schedule: Schedule) -> dict[str, Any]:
    """A config's spacetime section that leaves nothing to be chosen."""
    if not kernel.is_sum:
        return {"space": dict(schedule.space)}
    return {
        "space": dict(schedule.space),
        "simd": {schedule.simd.loop: schedule.simd.lanes} if schedule.simd.loop else {},
        "latency": {loop: schedule.latency.get(loop, 1) for loop in kernel.parallel_loops},
        "tile": {loop: schedule.tile_of(loop) for loop in kernel.loops},
        **({"tile_shapes": [*map(dict, schedule.tile_shapes)]} if schedule.tile_shapes else {}),
        **({"once": list(schedule.once)} if schedule.once else {}),
        "order": list(schedule.order),
        "pack": schedule.pack,
    }


def flows(mapping: Mapping) -> dict[str, dict[str, Any]]:
    operands, outputs = ({x.name: _describe(mapping, x) for x in side} for side in (mapping.operands, mapping.outputs))
    return operands | (inner_flows(mapping) if isinstance(mapping, RecurrenceMapping) else {}) | outputs


def buffers(mapping: Mapping) -> dict[str, dict[str, Any]]:
    return {
        x.flow.name: {
            "store": x.store.value,
            "parts": [{"kind": kind, "count": count, "elements": size} for kind, count, size in x.parts],
            "bytes": x.bytes,
            "lanes": x.port_lanes,
            "with_keep": "is not sent" if not x.step else "starts afresh" if x.overlap is None else "continues",
            "text": x.text,
        }
        for x in mapping.buffers
    }


def output_stage(mapping: Mapping) -> dict[str, Any]:
    stage = mapping.output_stage
    assert stage
    formula = f"sum + {stage.bias}" if stage.bias else "sum"
    if stage.scale:
        formula = f"({formula}) * {stage.scale}" if stage.bias else f"sum * {stage.scale}"
    if stage.shift:
        formula = f"({formula}) / 2^{stage.shift}" if stage.bias else f"sum / 2^{stage.shift}"
    formula = f"relu({formula})" if stage.relu else formula
    return {
        "formula": f"round({formula}) + {stage.zero_point}" if stage.zero_point else formula,
        "works_in": mapping.working_type.name if stage.shift is None else "exact integers",
        "type": stage.type.name,
        "lanes": mapping.stage_lanes,
        "cycles": mapping.stage_cycles,
    }


def bottleneck(kernel: Kernel, mapping: Mapping) -> str:
    """What keeps the multipliers from being busy, in a sentence that starts with the tensor at fault."""
    prediction = predict(mapping, kernel.loops)
    filling = prediction.load + prediction.drain + prediction.pipeline
    empty_lanes = prediction.compute - kernel.iterations / mapping.macs
    hazard = binding_hazard(mapping, kernel.loops)
    if hazard and prediction.idle >= max(filling, empty_lanes):
        reason = {
            Cause.LOAD: "loading its next values into the PEs takes {} steps, more than it is reused for",
            Cause.RING: "a partial sum takes {} steps to come round, with too few outputs interleaved",
            Cause.DRAIN: "draining finished sums takes {} steps, more than computing the next",
            Cause.STEP: "each step computes it from the one before, which takes {} cycles",
        }[hazard.cause]
        return f"{hazard.tensor}: {reason.format(hazard.min_steps)}"
    if mapping.buffers and max(prediction.idle, prediction.load) >= max(empty_lanes, 0.1 * prediction.cycles):
        beats, name = max((beat_count(mapping, x.flow, kernel.loops), x.flow.name) for x in mapping.buffers)
        return f"{name}: the array waits for its buffer, which takes {beats:,} beats in all"
    if max(filling, empty_lanes) < 0.1 * prediction.cycles:
        return "compute"
    if filling > empty_lanes:
        remedy = "; give the inputs a first axis of several problems, which follow without a gap"
        return "fill and drain: the job is short for this grid" + remedy * (not kernel.is_sum)
    if not kernel.is_sum:
        return "guards: they leave PEs idle on many steps"
    idle = empty_lanes / prediction.compute
    ragged = [loop for loop, bound in kernel.loops.items() if bound % mapping.width(loop)]
    return (
        f"empty lanes: the bound of {' and '.join(ragged)} does not fill the grid, so {idle:.0%} of the lanes are idle"
    )


def why_chosen(kernel: Kernel, macs: int, finalists: Sequence[Finalist]) -> str:
    """How `auto`'s winner compares with the ideal, and with the best array on other loops."""
    winner, *others = finalists
    text = (
        f"{_grid(winner.schedule)} takes {winner.cycles:,} cycles, the fewest of any array with at most {macs} "
        f"{'multipliers' if kernel.is_sum else 'PEs'} (with all always busy: {-(-kernel.iterations // macs):,})"
    )
    for other in others:
        text += f". The best on other loops, {_grid(other.schedule)}, "
        if other.cycles == winner.cycles:
            text += "takes as many, with no less hardware"
        else:
            ahead, behind = (asdict(predict(map_kernel(kernel, x.schedule), kernel.loops)) for x in (winner, other))
            part = max(behind, key=lambda part: behind[part] - ahead[part])
            text += f"takes {other.cycles:,}, with {behind[part]:,} {part} cycles against {ahead[part]:,}"
    return text + (". With `simd: {}`, only arrays without lanes compete" if winner.schedule.simd.loop else "")


def _grid(schedule: Schedule) -> str:
    lanes = f" with {schedule.simd.lanes} lanes on {schedule.simd.loop}" if schedule.simd.loop else ""
    return "{" + ", ".join(f"{loop}: {pes}" for loop, pes in schedule.space.items()) + "}" + lanes


def _describe(mapping: Mapping, flow: Flow) -> dict[str, Any]:
    ignored = [loop for loop in mapping.space if not flow.access.uses(loop)]
    along = (
        [loop for loop in [mapping.axes[flow.along].loop] if loop]
        if isinstance(mapping, RecurrenceMapping)
        else ignored
    )
    if flow.movement is Movement.COLLECTED:
        return {"kind": "drained", "along": along, "text": f"leaves along {along[0]}" if along else "leaves each PE"}
    if flow.movement in (Movement.RESIDENT, Movement.DRAINED):
        loop = mapping.axes[flow.along].loop
        done = "loaded" if flow.movement is Movement.RESIDENT else "drained"
        return {"kind": "stays", "along": [], "text": f"stays, {done} along {loop}"}
    if flow.movement is Movement.SUMMED:
        kind, text = ("summed", f"summed along {along[0]}") if along else ("stays", "stays")
    else:
        kind, text = ("passed", f"along {' and '.join(along)}") if along else ("direct", "to each PE")
    return {"kind": kind, "along": along, "text": text}
