"""`make exhaustive`."""

import os
import sys
import time
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from ropewalk.base.errors import HardwareError, InputError, RopewalkError
from ropewalk.base.signals import stoppable
from ropewalk.regress.exhaustive.units import UNITS, Tally, Unit, build_checker, check

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.command()
def exhaustive(
    units: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(UNITS)}. Default: all.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Cores to use. Default: all.")] = None,
    pairs: Annotated[int, typer.Option(min=1, help="Stop each unit after this many pairs.")] = 1 << 32,
) -> None:
    """Compares the emitted float multipliers and adders with a reference, bit for bit."""
    try:
        if unknown := [name for name in units or () if name not in UNITS]:
            raise InputError(f'no unit named "{unknown[0]}"; the units are {", ".join(UNITS)}')
        cores = jobs or len(os.sched_getaffinity(0))
        if failed := [name for name in units or UNITS if _checked(UNITS[name], pairs, cores).mismatches]:
            raise HardwareError(f"the hardware disagrees with the reference in {', '.join(failed)}")
    except RopewalkError as error:
        print(error, file=sys.stderr)
        raise typer.Exit(error.status) from None


def _checked(unit: Unit, most_pairs: int, jobs: int) -> Tally:
    pairs, console = min(most_pairs, unit.pairs), Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(unit.name, total=pairs)
        program, start = build_checker(unit, unit.verilog()), time.monotonic()
        tally = check(program, pairs, jobs=jobs, report=lambda so_far: bar.update(task, completed=so_far.pairs))
    verdict, seconds = "FAIL" if tally.mismatches else "PASS", time.monotonic() - start
    summary = f"{verdict} {unit.name}: {tally.mismatches:,} mismatches in {tally.pairs:,} pairs, {seconds:.0f} s"
    print(summary, *tally.examples, sep="\n  ", flush=True)
    return tally


if __name__ == "__main__":
    with stoppable():
        app()
