"""The commands on tables of 128-bit instructions."""

import sys
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ropewalk.base.errors import InputError, located
from ropewalk.cli.options import AsJson, finish

app = typer.Typer(help="Report on a table of 128-bit instructions, or decode and encode with it.", no_args_is_help=True)

TableName = Annotated[str, typer.Argument(metavar="TABLE", help="A ref-encoding JSON file, or `commands` for ours.")]


def _path(table: str) -> Path:
    from ropewalk.isa.commands import TABLE_PATH

    return TABLE_PATH if table == "commands" else Path(table)


@app.command()
def report(
    table: TableName,
    per_instruction: Annotated[bool, typer.Option("--per-instruction", help="Add each entry's layout.")] = False,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print a manual page instead.")] = False,
    as_json: AsJson = False,
) -> None:
    """Count what a table holds, and check it."""
    from ropewalk.isa.encoding import load_table, manual_page, table_report
    from ropewalk.isa.encoding.report import report_text

    result = table_report(_path(table), per_instruction=per_instruction)
    if markdown and not result["problems"]:
        result["markdown"] = manual_page(load_table(_path(table)))
        finish(result, result["markdown"].rstrip(), as_json=as_json)
    elif as_json or not markdown:
        finish(result, report_text(result), as_json=as_json)
    if result["problems"]:
        print("\n".join(f"{table}: {problem}" for problem in result["problems"]), file=sys.stderr)
        raise typer.Exit(InputError.status)


@app.command()
def decode(
    table: TableName,
    digits: Annotated[list[str], typer.Argument(metavar="HEX", help="32 hex digits, the lowest byte first.")],
    as_json: AsJson = False,
) -> None:
    """Print a word as text."""
    from ropewalk.isa.encoding import hex_to_word, load_table

    with located("HEX"):
        word = hex_to_word(" ".join(digits))
    entries = load_table(_path(table))
    with located(table):
        decoded = entries.decode(word)
    finish(asdict(decoded), decoded.text, as_json=as_json)
    if decoded.others:
        print(f"decoded as {decoded.key}; it also matches {', '.join(decoded.others)}", file=sys.stderr)


@app.command()
def encode(
    table: TableName,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="One instruction, in quotes.")],
    as_json: AsJson = False,
) -> None:
    """Print the word for an instruction's text."""
    from ropewalk.isa.encoding import load_table, word_to_hex

    entries = load_table(_path(table))
    with located(table):
        word = entries.encode(text)
    decoded = entries.decode(word)
    result = {"word": word_to_hex(word), "key": decoded.key, "text": decoded.text}
    finish(result, word_to_hex(word), as_json=as_json)
