"""Times each `ropewalk encoding` command, from process start to exit, on a generated table of a real one's size."""

import json
import runpy
import sys
import tempfile
from pathlib import Path

from measuring import ROPEWALK, timed

TARGET_SECONDS = 5
ENTRIES = 1500


def run(*arguments: str) -> tuple[float, str]:
    seconds, output = timed([*ROPEWALK, "encoding", *arguments])
    options = [argument for argument in arguments if argument.startswith("--")]
    print(f"{' '.join([arguments[0], *options]):34} {seconds:5.2f} s", flush=True)
    return seconds, output.strip()


def measure(path: Path) -> float:
    generator = runpy.run_path(str(Path(__file__).parent.parent / "tests" / "helpers" / "untidy_tables.py"))
    table = generator["untidy_table"](0, ENTRIES)
    path.write_text(json.dumps(table, indent=2))
    fields = sum(len(entry["ranges"]["ranges"]) for entry in table.values())
    print(f"{ENTRIES:,} entries, {fields:,} fields, {path.stat().st_size / 1e6:.1f} MB")
    reports = [run("report", str(path), *x)[0] for x in ([], ["--per-instruction", "--json"], ["--markdown"])]
    word = list(table.values())[-1]["ranges"]["inst"]
    decoding, text = run("decode", str(path), word)
    encoding, again = run("encode", str(path), text)
    if again != word:
        sys.exit(f"{word} came back as {again}")
    return max(*reports, decoding, encoding)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if measure(Path(folder) / "table.json") >= TARGET_SECONDS:
            sys.exit(f"a command takes {TARGET_SECONDS} s or more")
