"""Programs from files: hex words, Python or assembly, told apart by suffix."""

import os
import re
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path

from ropewalk.base.errors import InputError, LimitError, ToolError
from ropewalk.isa.assembler import Extension, Program, assemble
from ropewalk.isa.machine import SequencerSpec
from ropewalk.isa.source import Source, check_length, quoted, read_source

PathName = str | os.PathLike[str]
_HEX_WORD = re.compile(r"(?:0x)?([0-9a-f]{1,8})", re.IGNORECASE | re.ASCII)


def load_program(
    paths: PathName | Sequence[PathName],
    spec: SequencerSpec | None = None,
    extension: Extension | None = None,
    *,
    pad: bool = False,
    unchecked: bool = False,
    show_ir: Callable[[str], object] | None = None,
) -> Program:
    """Reads a sequencer's program from files of assembly or Python, which are linked in their order.

    A `.hex` file must be the only one, and is taken as it is. `show_ir` is called with each Python file's intermediate
    representation, as read and after each pass. The other arguments and the result are as for `assemble`.
    """
    files = [Path(paths)] if isinstance(paths, str | os.PathLike) else [Path(path) for path in paths]
    if finished := [file for file in files if file.suffix.lower() == ".hex"]:
        if len(files) > 1:
            raise InputError(f"{finished[0]}: a hex file has fixed addresses and cannot be linked; give its source")
        program = load_hex(finished[0], spec)
    else:
        sources = [read_source(file) for file in files]
        for index, file in enumerate(files):
            if file.suffix.lower() == ".py":
                if find_spec("xdsl") is None:
                    raise ToolError(
                        f"{file}: compiling needs xdsl; install Ropewalk's mlir extra, or run pip install xdsl"
                    )
                from ropewalk.isa.compiler.pipeline import compile_python

                first, last = index == 0, index == len(files) - 1
                sources[index] = compile_python(sources[index], spec, first=first, last=last, show=show_ir)
        program = assemble(sources, pad=pad, unchecked=unchecked, extension=extension, spec=spec)
    if not program.words:
        raise InputError(f"{', '.join(map(str, files))}: holds no instruction; write at least one")
    if spec and len(program.words) > spec.instructions:
        raise LimitError(
            f"{program.places[spec.instructions]}: the program has {len(program.words):,} words, and the sequencer "
            f"holds {spec.instructions:,}; shorten it, or raise sequencer.instructions"
        )
    return program


def load_hex(path: Path, spec: SequencerSpec | None = None) -> Program:
    """One word a line, with or without 0x; comments follow //, % or #."""
    lines, count = [], 0
    for place, line in read_source(path).lines():
        token = re.split(r"//|[%#]", line, maxsplit=1)[0].strip()
        word = _HEX_WORD.fullmatch(token)
        if token and not word:
            raise InputError(f"{place}: {quoted(token)} is no 32-bit hex word; write one a line, such as 00D00000")
        count += bool(word)
        check_length(count, place)
        lines.append(f"0x{word[1]}" if word else "")
    if not count:
        raise InputError(f"{path}: holds no word; write it again with ropewalk asm")
    return assemble(Source(str(path), "\n".join(lines)), unchecked=True, spec=spec)
