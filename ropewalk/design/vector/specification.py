"""What a vector unit computes, for the emitted files and for `explain`."""

from typing import Any

from ropewalk.base.wording import counted
from ropewalk.design.specification import Specification, Tensor
from ropewalk.design.vector.job import VectorJob
from ropewalk.spacetime.vector_timing import DEPENDENT
from ropewalk.vector.spec import CHUNKS_HELD, INPUTS, OUTPUTS, PARTIAL_SUMS, VectorSpec
from ropewalk.vector.values import AXES


def sum_order(spec: VectorSpec) -> list[dict[str, Any]]:
    """Outermost first, in the terms of an array's. The partial sums are then added as `_sums` says."""
    levels = [("row", spec.lanes, PARTIAL_SUMS, True), ("row", spec.lanes * PARTIAL_SUMS, None, False)]
    levels += [("row", 1, spec.lanes, True)] * (spec.lanes > 1)
    return [dict(zip(("loop", "step", "count", "tree"), level, strict=True)) for level in levels]


def _sums(spec: VectorSpec) -> str:
    tree = f"each {spec.lanes} neighbours are added as a balanced tree, and those results"
    return (
        f"{tree if spec.lanes > 1 else 'the elements'} go round {PARTIAL_SUMS} partial "
        "sums; at the end the two that were least recently added to are added, until one is left"
    )


def vector_specification(spec: VectorSpec, job: VectorJob, cycles: int) -> Specification:
    sizes, axes = tuple(f"size{n}" for n in range(AXES)), tuple(f"axis {n}" for n in range(AXES))
    roles = [(x, "input", spec.formats) for x in INPUTS] + [(x, "output", spec.written) for x in OUTPUTS]
    return Specification(
        "vector unit",
        (
            "its outputs from its inputs, by the compiled body at body_address: elementwise operations, and reductions "
            f"over axis {AXES - 1}.",
            f"It works in f32, and rounds each output to nearest even. In a sum, {_sums(spec)}.",
        ),
        tuple(Tensor(name, role, " or ".join(map(str, formats)), sizes, axes) for name, role, formats in roles),
        "Tensors need none. A stride of 0 broadcasts. The last stride of a block type is that of a block, and the "
        "unused end of an output's last block is written as zeros.",
        f"It takes a row in chunks of {spec.chunk} elements. A row of more than "
        f"{CHUNKS_HELD * spec.chunk:,} is read again in each pass.",
        f"An instruction takes {counted(spec.lanes, 'element')} a cycle, and its results can be used "
        f"{DEPENDENT} cycles later.",
        {
            "settings": {**job.command, "body": job.compiled.text},
            "shapes": {x.name: list(x.shape) for x in job.tensors.values()},
            "cycles": cycles,
            "program": job.compiled.encoded.hex(),
        },
    )


def vector_facts(spec: VectorSpec, report: dict[str, Any]) -> dict[str, str]:
    tensors = (
        f"{slot} is {x['name']}, {x['type']} {'x'.join(map(str, x['shape']))}" for slot, x in report["tensors"].items()
    )
    rows = "stay on chip" if report["shape"][-1] <= report["longest_row_held"] else "are read again in each pass"
    return {
        "body": "; ".join(report["body"]),
        "tensors": "; ".join(tensors),
        "built with": f"{counted(spec.lanes, 'lane')}, for {', '.join(report['formats'])}",
        "program": "instructions: {element} for each element and {row} for each row".format_map(report["instructions"]),
        "passes": f"{report['passes']}; these rows {rows}",
        "sums": _sums(spec),
    }
