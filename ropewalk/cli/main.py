"""The `ropewalk` program: its commands, its notices and its exit status."""

import atexit
import errno
import gc
import json
import logging
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from ropewalk.base.errors import InputError, RopewalkError
from ropewalk.cli import (
    asm_commands,
    board_command,
    design_commands,
    encoding_commands,
    explore_command,
    import_command,
    model_commands,
    run_commands,
    synth_command,
)

app = typer.Typer(
    help="Accelerator hardware, from a loop nest or a model file to verified Verilog and a bitstream.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
# In the order of use. Given a `short_help`, the list of commands wraps a summary and does not cut it.
for command in (
    design_commands.doctor,
    import_command.import_,
    explore_command.explore,
    design_commands.explain,
    run_commands.sim,
    run_commands.run,
    run_commands.model,
    design_commands.emit,
    synth_command.synth,
    board_command.board,
    model_commands.compile_,
    model_commands.generate,
    model_commands.infer,
    model_commands.profile,
    asm_commands.asm,
    asm_commands.disasm,
    design_commands.schema,
):
    app.command(command.__name__.rstrip("_"), short_help=command.__doc__)(command)
app.add_typer(encoding_commands.app, name="encoding", short_help=encoding_commands.app.info.help)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"ropewalk {version('ropewalk')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", help="Print the version.", callback=_print_version)] = False,
) -> None:
    pass


def _start_lightly() -> None:
    """A short run is mostly imports, which leave no garbage to look for; and nothing here needs BLAS's threads."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def main(arguments: list[str] | None = None) -> None:
    arguments = sys.argv[1:] if arguments is None else arguments
    _start_lightly()
    log = logging.getLogger("ropewalk")
    log.handlers = [logging.StreamHandler(sys.stderr)]
    log.setLevel(logging.INFO)
    try:
        status = app(arguments, prog_name="ropewalk", standalone_mode=False) or 0
        sys.stdout.flush()
        sys.exit(status)
    except RopewalkError as error:
        message, status = str(error), error.status
    except typer.TyperException as error:
        message, status = error.format_message(), InputError.status
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        print(f"cannot write {error.filename or 'the output'} ({error.strerror}); make room", file=sys.stderr)
        # Python would try again as it exits.
        with suppress(OSError):
            sys.stdout.close()
        sys.exit(InputError.status)
    print(message, file=sys.stderr)
    if "--json" in arguments:
        print(json.dumps({"error": message, "status": status}))
    sys.exit(status)
