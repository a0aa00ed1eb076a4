"""Feeds damaged input to one of our parsers. Anything but an InputError, or a case of over 2 CPU-seconds, is a find.

python tests/helpers/fuzz.py body --seed 1 --seconds 600
python tests/helpers/fuzz.py body --seed 1 --case 4711      # one case again, with its input and traceback
"""

import argparse
import json
import logging
import random
import re
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import count, takewhile
from pathlib import Path

from untidy_tables import untidy_table

from ropewalk import InputError, assemble, build_design, disassemble, load_design, parse_config
from ropewalk.config.loader import read_config
from ropewalk.config.nest import build_kernel
from ropewalk.importers.loops.sa_sizes import read_sizes
from ropewalk.isa.commands import TABLE_PATH
from ropewalk.isa.encoding import load_table, manual_page, table_report
from ropewalk.system.macros import SystemMacros

SLOW_SECONDS = 2
SUMS = ["gemm", "conv2d_padded", "conv2d_strided", "depthwise", "fir", "matvec", "mttkrp", "layer_int8", "conv_axi"]
RECURRENCES = ["lu", "trisolve"]
NUMBERS = [*"012345789", "-1", "16", "64", "65", "127", "128", "255", "4096", "65536", "16777215", "4294967296"]
NUMBERS += ["010", "1e5", "1e999", "0.5", "0x", "0xFFFFFFFF", "1_0", "9" * 18, "9" * 5000, "²", "٣"]
ODD = [*"()[]{}+-*/%=<>!&|,;:.#$@~'\"\\ \t\n\r\0éßİ\ufeff\u2028\udc80", "", "+=", "==", "if", "and", "nan", "cmd"]
VALUES = [None, True, -1, 0, 1, 2, 7, 64, 127, 128, 129, 1 << 64, 1 << 200, 0.5, float("nan"), "", [], {}, [[]], [None]]
ASSEMBLY = """\
INPUT A int8 8x16 below 16
INPUT x bf16 2x9x64
OUTPUT C int32 8x8
MOV - $02 5
GLO - $03 0
#again: ADD - $03 $03 $02   % a comment
SUB - $02 $02 1
NEQ - $04 $02 $00
AMK P PTR $04 #again
.duration 31
CLO - RSM 4
CLO - TIM 30
NOP H
.end
CMD SET.ARRAY.BASE R3, A + 16
CMD @!P0 SET.ARRAY.ADD R0, -8
CMD SET.ROPE R1, 0x40
CMD MMA &write=0
CMD ROPE &wait=0 &write=1
CMD WAKE &wait=1
GLO - $05 #leaf
CLO P PTR #leaf
00D00000
#leaf: CSR - $06 LNK
MOV - TTL $03
AMK - TTL 1.0 $01
""".splitlines()


def damaged(text, draw):
    """A few tokens changed, dropped, moved or repeated; mostly for their like, so that many cases get far."""
    tokens = re.findall(r"[^\W\d]\w*|\d+|\s+|.", text, re.S) or [""]
    for _ in range(draw.choice([1, 1, 1, 2, 3])):
        at = draw.choice([n for n, token in enumerate(tokens) if token.strip()] or [0])
        stop, token = at + draw.randint(1, 6), tokens[at]
        alike = NUMBERS if token.isdigit() else [x for x in tokens if x.isidentifier() == token.isidentifier()]
        match draw.randrange(12):
            case 0:
                tokens[at:stop] = [""]
            case 1:
                tokens[at] = "".join(tokens[at:stop])[:20] * draw.choice([2, 3, 40, 3000]) + token
            case 2:
                tokens[at] = draw.choice(ODD + NUMBERS) + draw.choice(["", token])
            case 3:
                tokens[at] += f" {draw.choice('+-*')} {draw.choice(alike + NUMBERS)}"
            case 4:
                tokens[at] = draw.choice([f"{draw.choice(NUMBERS)}*{token}", f"-{token}", token.swapcase()])
            case _:
                tokens[at] = draw.choice(alike)
    return "".join(tokens)


def damaged_lines(lines, draw):
    lines = list(lines)
    for _ in range(draw.choice([1, 1, 2, 3])):
        at = draw.randrange(len(lines))
        match draw.randrange(8):
            case 0 if len(lines) > 1:
                del lines[at]
            case 1:
                lines.insert(draw.randrange(len(lines)), draw.choice([lines[at], lines[at] + " " + lines[0]]))
            case _:
                lines[at] = damaged(lines[at], draw)
    return lines


def damaged_json(value, draw):
    """In place: one value at any depth."""
    slots, stack = [], [value]
    while stack:
        holder = stack.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            slots.append((holder, key))
            stack += [holder[key]] * isinstance(holder[key], dict | list)
    if not slots:
        return
    holder, key = draw.choice(slots)
    match draw.randrange(6):
        case 0:
            del holder[key]
        case 1 if isinstance(key, str):
            holder[damaged(key, draw)] = holder.pop(key)
        case 2 | 3 if isinstance(holder[key], str):
            holder[key] = damaged(holder[key], draw)
        case 4:
            other, place = draw.choice([slot for slot in slots if slot[1] == key])
            holder[key] = json.loads(json.dumps(other[place]))
        case _:
            holder[key] = json.loads(json.dumps(draw.choice(VALUES)))


shipped = cache(read_config)


def draw_body(draw):
    config = shipped(draw.choice(draw.choice([SUMS, RECURRENCES])))
    kernel = dict(config["kernel"])
    key = "domain" if "domain" in kernel and draw.random() < 0.1 else "body"
    kernel[key] = (damaged if isinstance(kernel[key], str) else damaged_lines)(kernel[key], draw)
    if "bus" in config:
        # The search for default tiles takes seconds on an undamaged convolution too, and parses nothing.
        given = {"tile": dict.fromkeys(kernel["loops"], 4), "latency": {}, "order": list(kernel["loops"])}
        config = config | {"spacetime": config["spacetime"] | given}
    return config | {"kernel": kernel}


def read_body(config):
    build_design(parse_config(config))


def draw_sizes(draw):
    def sizes(*choices):
        return ",".join(draw.choices(choices, k=draw.choice([3, 4, 4, 5])))

    entries = {"space_time": draw.randrange(7), "array_part": sizes("4", "8", "16", "-1")}
    entries |= {"latency": sizes("1", "2", "4"), "simd": sizes("1", "1", "1", "2")}
    text = "{" + ";".join(f"kernel[]->{key}[{value}]" for key, value in entries.items()) + "}"
    return draw.choice(["gemm", "conv2d", "mttkrp", "ttmc", "fir"]), damaged(text, draw)


def read_sizes_string(case):
    name, text = case
    spacetime, _ = read_sizes(text, build_kernel(parse_config(shipped(name)).kernel))
    build_design(parse_config(shipped(name) | {"spacetime": spacetime}))


@cache
def unit_registers():
    return {name: unit.registers for name, unit in load_design("system").units.items()}


def draw_assembly(draw):
    options = {"pad": draw.random() < 0.8, "unchecked": draw.random() < 0.2}
    return "\n".join(damaged_lines(ASSEMBLY, draw)), draw.random() < 0.5, options


def read_assembly(case):
    text, with_units, options = case
    macros = SystemMacros(unit_registers() if with_units else None)
    disassemble(assemble(text, extension=macros, **options).words)


def draw_table(draw):
    ours = draw.random() < 0.3
    whole = json.loads(TABLE_PATH.read_bytes()) if ours else untidy_table(draw.randrange(1 << 32), 2)
    table = {key: whole[key] for key in draw.sample(list(whole), 2)}
    for _ in range(draw.choice([0, 1, 1, 1, 2])):
        damaged_json(table, draw)
    text = json.dumps(table)
    return damaged(text, draw) if draw.random() < 0.1 else text, draw.randrange(1 << 32)


def read_table(case):
    """Then words and texts, which are damaged too."""
    text, draw = case[0], random.Random(case[1])
    with tempfile.NamedTemporaryFile(suffix=".json") as file:
        Path(file.name).write_bytes(text.encode(errors="surrogateescape"))
        table_report(Path(file.name), per_instruction=True)
        table = load_table(file.name)
    manual_page(table)
    for entry in table.entries.values():
        with suppress(InputError):
            table.encode(damaged(table.decode(entry.value | draw.getrandbits(128) & ~entry.mask).text, draw))


PARSERS = {
    "body": (draw_body, read_body),
    "sizes": (draw_sizes, read_sizes_string),
    "assembly": (draw_assembly, read_assembly),
    "table": (draw_table, read_table),
}


def case_of(parser, seed, number):
    return PARSERS[parser][0](random.Random(f"{seed}/{number}"))


def outcome(parser, case):
    try:
        PARSERS[parser][1](case)
    except InputError:
        return "refused"
    return "accepted"


class SlowCase(BaseException):
    """No `except Exception` on the way may swallow it."""


def _interrupt(*_):
    raise SlowCase


def fuzz(parser, seed, seconds):
    """Prints the first find at each line of the source, and counts the outcomes."""
    signal.signal(signal.SIGPROF, _interrupt)
    outcomes, seen, end = Counter(), set(), time.monotonic() + seconds
    for number in takewhile(lambda _: time.monotonic() < end, count()):
        case = case_of(parser, seed, number)
        signal.setitimer(signal.ITIMER_PROF, SLOW_SECONDS)
        try:
            outcomes[outcome(parser, case)] += 1
        except (Exception, SlowCase) as error:
            outcomes["finds"] += 1
            frames = [x for x in traceback.extract_tb(error.__traceback__) if "/ropewalk/" in x.filename]
            place = f"{type(error).__name__} at {frames[-1].filename}:{frames[-1].lineno}" if frames else repr(error)
            if place not in seen:
                seen.add(place)
                print(f"{parser} --seed {seed} --case {number}: {place}: {str(error)[:100]!a}", flush=True)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)
    return outcomes


def main():
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("parser", choices=PARSERS)
    options.add_argument("--seed", type=int, default=0)
    options.add_argument("--seconds", type=float, default=600)
    options.add_argument("--case", type=int)
    given = options.parse_args()
    logging.disable(logging.WARNING)
    if given.case is not None:
        case = case_of(given.parser, given.seed, given.case)
        print(ascii(case), flush=True)
        print(outcome(given.parser, case))
        return
    start = time.monotonic()
    outcomes = fuzz(given.parser, given.seed, given.seconds)
    times = f"{time.monotonic() - start:.0f} s, {time.process_time():.0f} CPU-s"
    print(f"{given.parser}: {outcomes.total():,} cases in {times}: {dict(outcomes)}")
    sys.exit(bool(outcomes["finds"]))


if __name__ == "__main__":
    main()
