"""Runs the C preprocessor with no system headers, and keeps the text that the marked nest can see."""

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ropewalk.base import limits
from ropewalk.base.errors import InputError
from ropewalk.base.processes import capture
from ropewalk.base.toolchain import find_preprocessor

# Skipped even when a file names them in quotes, as AutoSA's examples do.
_STANDARD = re.compile(
    r"(assert|complex|ctype|errno|fenv|float|inttypes|limits|locale|malloc|math|memory|omp|signal|std\w+|strings?"
    r"|time|unistd|sys/\w+)\.h"
)
_EXTENSIONS: tuple[str, ...] = (
    "__attribute__(x)=",
    "__extension__=",
    "__restrict=",
    "__restrict__=",
    "__inline=",
    "__inline__=",
)
# From the headers that are skipped.
_EXTENSIONS += ("alignas(x)=", "static_assert=_Static_assert")
_ERROR = re.compile(r"^(.*?:\d+)(?::\d+)?: (?:fatal )?error: (.*)", re.M)
_MISSING = re.compile(r"(.*): No such file or directory|'(.*)' file not found.*")
_DEFINE = re.compile(r"([A-Za-z_]\w*)(\([\w, .]*\))?(=[^\0\r\n]*)?", re.A)
_REDEFINED = re.compile(r"""^(.*?:\d+)(?::\d+)?: warning: ["'](\w+)["'] (?:macro )?redefined""", re.M)
_PIECE = re.compile(r"""^[ \t]*#.*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|\S""", re.M)


def preprocess(path: Path, include_dirs: Sequence[str | Path], defines: Sequence[str]) -> tuple[str, list[str]]:
    """The text, and the headers other than the standard ones that were not found."""
    missing: list[str] = []
    options = _options(include_dirs, defines)
    with tempfile.TemporaryDirectory() as scratch, naming_headers(missing):
        stubs, result = Path(scratch, "include"), Path(scratch, "result.i")
        # A name that starts with - or @ would be read as an option.
        source = f"./{path}" if str(path)[0] in "-@" else str(path)
        command = [str(find_preprocessor()), "-x", "c", "-nostdinc", "-undef", *options]
        command += ["-I", str(path.absolute().parent), "-I", str(stubs), source, "-o", str(result)]
        for _ in range(limits.IMPORT_HEADERS + 1):
            done = _run(command, path)
            if not done.returncode:
                _check_in_force(defines, done.stderr)
                if result.stat().st_size > limits.IMPORT_BYTES:
                    raise InputError(f"{path}: expands past the limit of {limits.IMPORT_BYTES // 1024} KiB; trim it")
                return result.read_text("utf-8", "replace"), missing
            header = _system_header(done.stderr, path)
            if not _STANDARD.fullmatch(header):
                missing.append(header)
            (stubs / header).parent.mkdir(parents=True, exist_ok=True)
            (stubs / header).touch()
    raise InputError(f"{path}: includes more than the limit of {limits.IMPORT_HEADERS} system headers; trim it")


@contextmanager
def naming_headers(missing: Sequence[str]) -> Iterator[None]:
    """What a skipped header would have defined can fail in any way, so every refusal names it."""
    try:
        yield
    except InputError as error:
        if not missing:
            raise
        headers = " or ".join(f"<{header}>" for header in missing)
        raise InputError(f"{error}; if this needs {headers}, which was not found, give its folder with -I") from None


def _options(include_dirs: Sequence[str | Path], defines: Sequence[str]) -> list[str]:
    for folder in include_dirs:
        if not Path(folder).is_dir():
            raise InputError(f"-I {folder}: is not a folder; give the folder that holds the headers")
    for macro in defines:
        if not _DEFINE.fullmatch(macro):
            raise InputError(f"-D {macro[:60]!r}: expected NAME or NAME=VALUE on one line, such as N=64")
    options = [f"-I{Path(folder).absolute()}" for folder in include_dirs]
    # Only `_check_in_force` reads the warnings.
    return options + [f"-D{macro}" for macro in (*_EXTENSIONS, *defines)] + ["-w"] * (not defines)


def _check_in_force(defines: Sequence[str], warnings: str) -> None:
    names = {re.split("[(=]", macro)[0] for macro in defines}
    for place, name in _REDEFINED.findall(warnings):
        if name in names:
            raise InputError(f"{place}: this #define overrides -D {name}; put it inside #ifndef {name}")


def _run(command: list[str], path: Path) -> subprocess.CompletedProcess[str]:
    # A header may be a device, and a macro may double itself again and again.
    bounded = ["/bin/sh", "-c", f'ulimit -v {limits.IMPORT_MEMORY_BYTES >> 10}; exec "$@"', "sh", *command]
    try:
        return capture(bounded, env=os.environ | {"LC_ALL": "C"}, timeout=limits.IMPORT_SECONDS)
    except subprocess.TimeoutExpired:
        raise InputError(f"{path}: preprocessing passed the limit of {limits.IMPORT_SECONDS} s; trim it") from None


def _system_header(complaint: str, path: Path) -> str:
    """The system header whose absence is the complaint. Any other complaint is the user's to act on."""
    error = _ERROR.search(complaint)
    if error is None:
        raise InputError(f"{path}: the C preprocessor says: {complaint.strip()[:200]}")
    missing = _MISSING.fullmatch(error[2])
    if missing is None:
        raise InputError(f"{error[1]}: {error[2][:200]}")
    header = missing[1] or missing[2]
    if _STANDARD.fullmatch(header) or (f"<{header}>" in complaint and re.fullmatch(r"([\w+-]+/)*\w[\w.+-]*", header)):
        return header
    raise InputError(
        f'{error[1]}: cannot find the header "{header}"; put it beside {path.name}, or give its folder with -I'
    )


def up_to_the_nest(text: str) -> str:
    """Empties finished blocks before `#pragma scop` and all but pragmas after the nest, keeping line numbers.

    Test code lives there, and it leans on the system headers.
    """
    pieces: list[str] = []
    opened: list[int | None] = []
    inside, previous, end = False, "", 0
    for match in _PIECE.finditer(text):
        piece = match[0]
        if previous == ":" and piece.split()[:2] in (["#pragma", "scop"], ["#pragma", "endscop"]):
            # The parser would take the pragma for the label's statement.
            pieces.append(";")
        pieces += [text[end : match.start()], piece]
        end = match.end()
        if piece.split()[:2] == ["#pragma", "endscop"] and inside:
            rest = (line if line.startswith("#") else "" for line in text[end:].split("\n"))
            return "".join(pieces) + "\n".join(rest) + "\n" + "}" * len(opened)
        inside |= piece.split()[:2] == ["#pragma", "scop"]
        if piece == "{":
            opened.append(len(pieces) if previous == ")" else None)
        elif piece == "}" and opened and (start := opened.pop()) and not inside:
            pieces[start:-1] = [kept for kept in pieces[start:-1] if kept.isspace() or kept.startswith("#")]
        previous = previous if piece.startswith("#") else piece
    return text


def as_typed(text: str) -> str:
    """The code without its strings and directives, and with the characters that the preprocessor spelt as escapes."""
    code = _PIECE.sub(lambda piece: piece[0] if len(piece[0]) == 1 else " ", text)
    return re.sub(r"\\U(00(?:0[0-9a-f]|10)[0-9a-f]{4})", lambda escape: chr(int(escape[1], 16)), code)
