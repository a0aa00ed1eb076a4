"""The command that turns another tool's file into a config."""

from pathlib import Path
from typing import Annotated

import typer

import ropewalk
from ropewalk.base.errors import InputError, located
from ropewalk.base.files import check_writable, same_file, write_files
from ropewalk.cli.options import AsJson, finish


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="C with #pragma scop, MLIR, config.json or .cfg.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="CONFIG", help="The YAML file to write.")],
    sa_sizes: Annotated[str | None, typer.Option(metavar="STRING", help="AutoSA's sizes. Default: 16 PEs.")] = None,
    include_dirs: Annotated[
        list[Path] | None, typer.Option("-I", metavar="FOLDER", help="Look for C headers here. Repeatable.")
    ] = None,
    defines: Annotated[
        list[str] | None, typer.Option("-D", metavar="NAME[=VALUE]", help="Define a C macro. Repeatable.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write a config from a loop nest in C or MLIR, a Hugging Face model's RoPE settings, or a SCALE-Sim .cfg."""
    from ropewalk.config.writer import config_text
    from ropewalk.importers.configs import import_file

    check_writable(output)
    if same_file(output, file):
        raise InputError(f"{output}: is the file to import; give -o another name, such as {file.stem}.yaml")
    imported = import_file(file, sa_sizes, name=output.stem, include_dirs=include_dirs or (), defines=defines or ())
    with located(file):
        ropewalk.build_design(imported.config)
    text = config_text(imported.config, [f"Imported from {file.name}", *imported.notes])
    write_files({output: text.encode()})
    keys = imported.config.model_dump(exclude_unset=True, exclude_none=True)
    finish({"config": str(output), "notes": imported.notes} | keys, f"{text}\nwrote {output}", as_json=as_json)
