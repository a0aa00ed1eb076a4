"""`make exhaustive`."""

import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress

from ropewalk.base.errors import HardwareError, InputError, RopewalkError
from ropewalk.base.signals import stoppable
from ropewalk.regress.exhaustive.functions import F32_INPUTS, REFERENCES, Errors, function_device, measure
from ropewalk.regress.exhaustive.units import UNITS, Tally, Unit, build_checker, check

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)

_NAMES = (*UNITS, *REFERENCES)


@app.command()
def exhaustive(
    units: Annotated[list[str] | None, typer.Argument(help=f"Of {', '.join(_NAMES)}. Default: all.")] = None,
    jobs: Annotated[int | None, typer.Option(min=1, help="Cores to use. Default: all.")] = None,
    pairs: Annotated[int, typer.Option(min=1, help="Stop each unit after this many pairs, or f32 inputs.")] = 1 << 32,
) -> None:
    """Compares the float multipliers and adders with a reference, and the vector unit's functions with float64."""
    try:
        if unknown := [name for name in units or () if name not in _NAMES]:
            raise InputError(f'no unit named "{unknown[0]}"; the units are {", ".join(_NAMES)}')
        cores = jobs or len(os.sched_getaffinity(0))
        names = units or _NAMES
        failed = [name for name in names if name in UNITS and _checked(UNITS[name], pairs, cores).mismatches]
        with ThreadPoolExecutor(cores) as pool:
            for errors in pool.map(partial(_measured, pairs), (name for name in names if name in REFERENCES)):
                print(errors, flush=True)
                failed += [errors.function] * (not errors.passed)
        if failed:
            raise HardwareError(f"the hardware disagrees with the reference in {', '.join(failed)}")
    except RopewalkError as error:
        print(error, file=sys.stderr)
        raise typer.Exit(error.status) from None


def _measured(most_inputs: int, function: str) -> Errors:
    with function_device() as device:
        return measure(device, function, min(most_inputs, F32_INPUTS))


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
