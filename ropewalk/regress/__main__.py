"""`make regress`."""

import logging
import sys
from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer

from ropewalk.base.errors import HardwareError, RopewalkError
from ropewalk.base.files import check_writable, write_files
from ropewalk.base.signals import stoppable
from ropewalk.regress import verdicts
from ropewalk.regress.cross import case
from ropewalk.regress.mutation import MUTATED
from ropewalk.regress.subjects import COVERED
from ropewalk.regress.verdicts import Verdict
from ropewalk.sweep.runner import Task, sweep

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

_HOME = "ropewalk.regress"


class Part(StrEnum):
    CROSS = "cross"
    COVERAGE = "coverage"
    MUTATION = "mutation"


@app.command()
def regress(
    parts: Annotated[list[Part] | None, typer.Argument(case_sensitive=False, help="Default: all.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=1 << 30, help="Decides designs, data, stalls and faults.")] = 0,
    cases: Annotated[int, typer.Option(min=1, max=100_000, help="Designs in the cross.")] = 360,
    scheduler: Annotated[str | None, typer.Option(help="A Dask scheduler. Default: this machine's cores.")] = None,
    out: Annotated[Path, typer.Option(help="For junit.xml, and for results to resume from.")] = Path("build/regress"),
) -> None:
    """Simulates seeded designs, and measures the benches by coverage and by planted faults."""
    report = out / "junit.xml"
    try:
        check_writable(report)
        found = _verdicts(parts or list(Part), seed, cases, scheduler, out / "results")
        write_files({report: verdicts.junit(found, seed)})
        for verdict in found:
            if verdict.summary:
                print(verdict)
        failed = sum(not verdict.passed for verdict in found)
        print(f"{len(found) - failed} of {len(found)} passed with seed {seed}; wrote {report}")
    except RopewalkError as error:
        print(error, file=sys.stderr)
        raise typer.Exit(error.status) from None
    if failed:
        raise typer.Exit(HardwareError.status)


def _verdicts(parts: list[Part], seed: int, count: int, scheduler: str | None, store: Path) -> list[Verdict]:
    tasks = {
        f"{part} {name}": Task(f"{_HOME}.{part}:measure", {"name": name, "seed": seed})
        for part, names in ((Part.MUTATION, MUTATED), (Part.COVERAGE, COVERED))
        for name in names
        if part in parts
    }
    measures = list(tasks)
    cases = [case(seed, number) for number in range(count) if Part.CROSS in parts]
    tasks |= {x.name: Task(f"{_HOME}.cross:complaint", asdict(x)) for x in cases}
    outcomes = sweep(tasks, store, scheduler=scheduler)

    found = [verdicts.of_case(x, outcomes[x.name].error or outcomes[x.name].result) for x in cases]
    covered: dict[str, Any] = {}
    for measure in measures:
        (part, name), outcome = measure.split(), outcomes[measure]
        if outcome.error:
            found.append(Verdict(part, name, False, outcome.error))
        elif part == Part.MUTATION:
            found.append(verdicts.of_mutation(name, outcome.result))
        else:
            covered[name] = outcome.result
    return [*found, *verdicts.of_coverage(covered)]


if __name__ == "__main__":
    logging.getLogger("ropewalk").addHandler(logging.StreamHandler())
    logging.getLogger("ropewalk").setLevel(logging.INFO)
    with stoppable():
        app()
