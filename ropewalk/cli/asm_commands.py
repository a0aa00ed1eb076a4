"""The commands that turn sequencer programs into words, and back."""

from pathlib import Path
from typing import Annotated

import typer

import ropewalk
from ropewalk.base.errors import InputError
from ropewalk.base.files import check_writable, same_file, write_files
from ropewalk.cli.options import AsJson, finish


def asm(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Assembly or .py; the first one starts.")],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="OUT.hex", help="One hex word a line.")],
    pad: Annotated[bool, typer.Option("--pad", help="Insert NOPs where a hazard gap is too short.")] = False,
    unchecked: Annotated[bool, typer.Option("--unchecked", help="Encode with no hazard or usage checks.")] = False,
    config: Annotated[
        str | None, typer.Option("--config", metavar="CONFIG", help="The design whose registers commands name.")
    ] = None,
    emit_ir: Annotated[bool, typer.Option("--emit-ir", help="Print a Python file's IR after each pass.")] = False,
    as_json: AsJson = False,
) -> None:
    """Assemble, compile and link a sequencer program, and count its cycles."""
    from ropewalk.isa.programs import load_program
    from ropewalk.system.macros import SystemMacros

    check_writable(output)
    for file in files:
        if same_file(output, file):
            raise InputError(f"{output}: is one of the program's files; give -o another name")
    design = ropewalk.load_design(config) if config else None
    sequencer = design.config.sequencer if design else None
    if design and not sequencer:
        raise InputError(f"{config}: has no sequencer to run a program; add sequencer: {{}}")
    macros = design.macros() if design and hasattr(design, "macros") else SystemMacros({} if design else None)
    stages: list[str] = []
    spec = sequencer.spec if sequencer else None
    program = load_program(
        files, spec, macros, pad=pad, unchecked=unchecked, show_ir=stages.append if emit_ir else None
    )
    write_files({output: program.hex().encode()})
    duration = "duration unknown" if program.cycles is None else f"{program.cycles:,} cycles"
    lines = [*stages, f"wrote {output}: {len(program.words):,} words, {duration}", *filter(None, [program.remark])]
    result: dict[str, object] = {"words": len(program.words), "cycles": program.cycles, "remark": program.remark}
    offsets = {name: tensor.offset for name, tensor in macros.tensors.items()}
    lines += [f"{name} lies at base_address + {offset:#x}" for name, offset in offsets.items()]
    data = {name: tensor.data.hex() for name, tensor in macros.tensors.items() if tensor.source}
    lines += [f"{name} must hold the bytes {text}" for name, text in data.items()]
    result |= {"labels": program.labels, "tensors": offsets, "data": data, "output": str(output)}
    finish(result, "\n".join(lines), as_json=as_json)


def disasm(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="One hex word a line.")],
    as_json: AsJson = False,
) -> None:
    """Print a sequencer program's words as assembly."""
    from ropewalk.isa.disassembler import disassemble
    from ropewalk.isa.programs import load_hex

    program = load_hex(file)
    lines = disassemble(program.words)
    result = {"words": len(lines), "cycles": program.cycles, "remark": program.remark, "lines": lines}
    finish(result, "\n".join(lines), as_json=as_json)
