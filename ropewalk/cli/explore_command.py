"""`ropewalk explore`."""

from collections.abc import Container
from pathlib import Path
from typing import Annotated, Any

import typer

import ropewalk
from ropewalk.base import limits
from ropewalk.base.files import check_writable
from ropewalk.cli.options import (
    AsJson,
    Bandwidth,
    Bursts,
    Clock,
    Latency,
    Overrides,
    Shapes,
    finish,
    input_shapes,
    memory_timing,
)


def explore(
    sources: Annotated[
        list[str],
        typer.Argument(metavar="WORKLOAD...", help="Configs, SCALE-Sim topologies, .onnx, .gguf or config.json files."),
    ],
    pes: Annotated[int | None, typer.Option(help="The most multiply-adds a cycle: PEs x SIMD lanes.")] = None,
    part: Annotated[str | None, typer.Option(help="An FPGA that designs must fit, such as 85F or a100t.")] = None,
    tokens: Annotated[int | None, typer.Option(help="For a language model: how many it takes at once.")] = None,
    context: Annotated[int | None, typer.Option(help="Those tokens and the cached ones together.")] = None,
    weights: Annotated[str | None, typer.Option(metavar="TYPE", help="Of a model's float matrices.")] = None,
    shapes: Shapes = None,
    mhz: Clock = 100.0,
    max_dsps: Annotated[int | None, typer.Option(help="On the part, or else on xc7.")] = None,
    max_memory: Annotated[
        str | None, typer.Option(metavar="SIZE", help="RAM on chip, such as 128KiB. Default: 64KiB, or 256 bytes a PE.")
    ] = None,
    max_bus_width: Annotated[int | None, typer.Option(help="Default: the config's, or 128.")] = None,
    max_simd: Annotated[int, typer.Option(help="Lanes in a PE; 1 gives purely systolic grids.")] = 16,
    memory_latency: Latency = None,
    memory_bandwidth: Bandwidth = None,
    memory_bursts: Bursts = None,
    top: Annotated[int, typer.Option(min=1, help="Save this many of the quickest, beside the Pareto front.")] = 10,
    verify: Annotated[
        int, typer.Option(metavar="K", min=0, max=limits.WINNERS, help="Simulate and synthesise the best K.")
    ] = 0,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="A Dask cluster for --verify.")] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", metavar="DIR", help="Default: explore-NAME, here.")
    ] = None,
    overrides: Overrides = None,
    as_json: AsJson = False,
) -> None:
    """Rank accelerators for all the layers of some networks, and save the winners as configs."""
    if scheduler and not verify:
        raise ropewalk.InputError("--scheduler runs the simulations and syntheses of --verify; add --verify K")
    if verify:
        from ropewalk.sweep import cluster

        cluster.check_installed()
        if scheduler:
            cluster.check_address(scheduler)
    timing = memory_timing(memory_latency, memory_bandwidth, memory_bursts)
    options: dict[str, Any] = {"tokens": tokens, "context": context, "weights": weights, "shapes": input_shapes(shapes)}
    workload = ropewalk.load_workload(sources, **options, overrides=overrides or ())
    folder = output or Path(f"explore-{workload.name}")
    check_writable(folder / "report.html")
    found = ropewalk.explore_designs(
        workload,
        pes,
        dsps=max_dsps,
        on_chip_bytes=None if max_memory is None else _bytes(max_memory),
        bus_width=max_bus_width,
        simd=max_simd,
        part=part,
        top=max(top, verify),
        mhz=mhz,
        timing=timing,
        progress=True,
    )
    report = ropewalk.save_exploration(found, folder)
    if verify:
        configs = [found.config(winner) for winner in found.winners[:verify]]
        measured = ropewalk.verify(
            configs, workload.layers, folder / "results", scheduler=scheduler, timing=timing, target=found.budget.family
        )
        report = ropewalk.save_exploration(found, folder, measured)
    finish(report, _text(report, folder), as_json=as_json)

    checks = [design["measured"] for design in report["designs"][:verify]]
    if not all(check["passed"] for check in checks):
        raise typer.Exit(ropewalk.HardwareError.status)
    if any(check["errors"] for check in checks):
        raise typer.Exit(ropewalk.ToolError.status)


def _bytes(size: str) -> int:
    from pydantic import ByteSize, TypeAdapter, ValidationError

    try:
        return int(TypeAdapter(ByteSize).validate_python(size))
    except ValidationError:
        raise ropewalk.InputError(f'--max-memory is "{size}"; give bytes, or a size such as 128KiB') from None


def _text(report: dict[str, Any], folder: Path) -> str:
    from ropewalk.explore import tables

    designs = report["designs"]
    parts = [
        "\n".join([f"{report['workload']}: {tables.headline(report)}", *(f"note: {x}" for x in report["notes"])]),
        f"Pareto front, with resources estimated for {report['family']}:\n"
        + _aligned(tables.design_table(x for x in designs if x["pareto"]), range(9)),
        f"Layers on {designs[0]['name']}:\n{_aligned(tables.layer_table(designs[0]), range(1, 7))}",
        f"Totals on {designs[0]['name']}:\n{_aligned(tables.total_table(designs[0]), range(1, 4))}",
    ]
    for design in (x for x in designs if "measured" in x):
        table = _aligned(tables.measured_table(design), (1, 2, 3))
        parts.append("\n".join([f"Measured on {design['name']}:", table, *design["measured"]["errors"]]))
    return "\n\n".join([*parts, f"wrote report.html, designs.csv, layers.csv and {len(designs)} configs in {folder}"])


def _aligned(rows: list[list[str]], numbers: Container[int]) -> str:
    # A name must not move the terminal's cursor.
    rows = [["".join(x if x.isprintable() else "?" for x in cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = ((x.rjust(widths[n]) if n in numbers else x.ljust(widths[n]) for n, x in enumerate(row)) for row in rows)
    return "\n".join("  " + "  ".join(row).rstrip() for row in padded)
