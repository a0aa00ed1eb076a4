"""`ropewalk encoding`: the report, faulty tables, and files as people save them."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest
from untidy_tables import entry, field, matching_word, register, untidy_table

from ropewalk import InputError, load_table
from ropewalk.base import limits
from ropewalk.isa.commands import TABLE_PATH
from ropewalk.isa.encoding import manual_page, table_report

SET = "3.SET_R_I"
TEXT, WORD = "SET.ARRAY.BASE R3, 0x1000 ;", "03700304001000000000000000c00f00"


def saved(document, folder=Path()):
    (folder / "t.json").write_text(json.dumps(document))
    return folder / "t.json"


def ours():
    return json.loads(TABLE_PATH.read_text())


def test_decode_and_encode(cli):
    assert cli("encoding", "encode", "commands", TEXT).out == f"{WORD}\n"
    assert cli("encoding", "encode", "commands", TEXT, "--json").json == {"word": WORD, "key": SET, "text": TEXT}
    assert cli("encoding", "decode", "commands", f"0x{WORD[:8].upper()}", WORD[8:]).out == f"{TEXT}\n"
    decoded = cli("encoding", "decode", "commands", WORD, "--json").json
    assert (decoded["key"], decoded["text"], decoded["operands"]) == (SET, TEXT, [3, 4096])
    for digits, cause in ((WORD[1:], "31 hex digits"), ("g" * 32, "'g' is not"), ("0" * 32, "no entry matches")):
        outcome = cli("encoding", "decode", "commands", digits)
        assert outcome.status == 2 and cause in outcome.err


def test_the_report_counts_what_the_file_holds(cli):
    sources = untidy_table(1, 80)
    fields = [x for source in sources.values() for x in source["ranges"]["ranges"]]
    outcome = cli("encoding", "report", saved(sources), "--json")
    report = outcome.json
    assert (outcome.status, report["problems"], report["instructions"], report["fields"]) == (0, [], 80, len(fields))
    assert report["types"] == Counter(x["type"] for x in fields)
    assert report["flags"] == Counter(x["name"] for x in fields if x["type"] == "flag")
    assert report["operand_flags"] == Counter(x["name"] for x in fields if x["type"] == "operand_flag")
    assert report["modifier_tables"] == Counter(str(len(source["modifiers"])) for source in sources.values())
    dots = Counter(text.count(".") for source in sources.values() for rows in source["modifiers"] for _, text in rows)
    assert report["modifier_texts"] == {"empty": dots[0], "one token": dots[1], "several": dots[2]}
    assert report["keys_set"]["operand_flag"] == dict.fromkeys(
        ["operand_index", "name"], report["types"]["operand_flag"]
    )
    assert report["fixed_positions"]["b-mask"] == [116, 6] and len(report["fixed_positions"]) == 7
    short = [key for key, source in sources.items() if source["ranges"]["ranges"][0]["length"] != 12]
    assert report["without_opcode"] == short != []


def test_each_instruction_shows_merged_operands_and_roles(cli):
    fields = [field("operand", 16, 3, operand_index=0), field("operand", 40, 5, operand_index=0)]
    roles = {"GPR": [[0, "RW", 2]], "PRED": [[1, "R", 1]]}
    source = entry("OP", fields, 0, [register(), register("P", "T")], operand_interactions=roles)
    lines = cli("encoding", "report", saved({"k": source}), "--per-instruction").out.splitlines()
    lines = [" ".join(line.split()) for line in lines]
    assert "16..18, 40..44 operand operand 0: 8-bit register; reads and writes 2 GPR" in lines
    assert "none operand operand 1: fixed register; reads 1 PRED; always PT" in lines


def test_the_manual_page_keeps_text_as_text(cli):
    page = cli("encoding", "report", "commands", "--markdown").out
    assert "| 25..26 | modifier | group 1: 0 = nothing, 1 = `.ADD`, 2 = `.BASE` |" in page
    source = entry("<b>", [field("flag", 0, 1, name="a|`b")], disasm="``x\n# <i>")
    page = manual_page(load_table(saved({"*k*`": source})), title="Mine", level=2)
    assert page.startswith("## Mine\n\n### `<b>`\n\nEntry `` *k*` ``. ``` ``x # <i> ; ``` is")
    assert "| 0 | flag | 0 = nothing, 1 = `.a__b` |" in page


def fields(source):
    return source["ranges"]["ranges"]


@pytest.mark.parametrize(
    ("damage", "check", "message"),
    [
        (lambda x: x.pop("disasm"), "key sets", "the entry lacks disasm"),
        (lambda x: fields(x)[2].update(bits=1), "key sets", 'bits 16..23: the field has unknown keys ["bits"]'),
        (lambda x: fields(x)[2].update(length=6), "partition", "bits 22..23: a gap"),
        (lambda x: fields(x)[2].update(length=9), "partition", "bit 24: the field at bit 24 overlaps"),
        (lambda x: fields(x)[-1].update(length=10**30), "partition", "runs past bit 127"),
        (lambda x: fields(x)[2].update(start=True), "partition", "ranges.ranges[2] has start true"),
        (lambda x: fields(x)[2].update(type="reg"), "values", 'bits 16..23: type is "reg"'),
        (lambda x: fields(x)[0].update(constant=7), "constants against inst", "is 0x7 but inst has 0x3; see bit 2"),
        (lambda x: fields(x)[0].update(constant=4099), "constants against inst", "bits 0..11: the constant 0x1003"),
        (lambda x: x["ranges"].update(inst="03"), "values", "2 hex digits"),
        (lambda x: x.update(opcode_modis=["X"]), "canonical_name", 'give "SET.X"'),
        (lambda x: x["modifiers"].pop(), "modifier fields against tables", "at bit 24, at bits 25..26"),
        (lambda x: x["modifiers"][0].append([2, "X."]), "modifier fields against tables", "bit 24: modifiers[0]"),
        (lambda x: x["modifiers"][1].append([2, "X."]), "modifier fields against tables", "two texts"),
        (lambda x: x["operand_modifiers"].update({"0": []}), "modifier fields against tables", "belongs to no"),
        (lambda x: fields(x)[2].update(type="operand_modifier"), "modifier fields against tables", 'a table "0"'),
        (lambda x: fields(x)[2].update(operand_index=2), "operand indices", "bits 16..23: operand_index is 2"),
    ],
)
def test_a_fault_is_reported_by_entry_and_bit(cli, damage, check, message):
    sources = ours()
    damage(sources[SET])
    outcome = cli("encoding", "report", saved(sources), "--json")
    (problem,) = outcome.json["problems"]
    assert outcome.status == 2 and problem.startswith(f"{SET}: ") and message in problem
    assert {name: keys for name, keys in outcome.json["checks"].items() if keys} == {check: [SET]}
    assert outcome.json["fields"] == 83


@pytest.mark.parametrize("command", [["report"], ["report", "--markdown"], ["decode", WORD], ["encode", TEXT]])
def test_every_problem_is_listed(cli, command):
    text = TABLE_PATH.read_text().replace('"2.WAKE"', '"1.NOP"').replace('"start": 16,', '"start": 9, "start": 16,')
    Path("t.json").write_text(text)
    outcome = cli("encoding", command[0], "t.json", *command[1:])
    assert outcome.status == 2
    entries = ["1.NOP", "1.NOP", SET, "3.SET_U_R_I", "4.MMA", "5.ROPE", "6.START"]
    assert [line.split(": ")[1] for line in outcome.err.splitlines()] == entries
    assert outcome.err.count("more than once") == len(entries)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be"])
def test_files_as_windows_saves_them(cli, encoding):
    Path("t.json").write_text(TABLE_PATH.read_text(), encoding=encoding, newline="\r\n")
    assert cli("encoding", "decode", "t.json", WORD).out == f"{TEXT}\n"


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "line 1, column 1"),
        (b'{\n"a": 1,}', "line 2"),
        (b"[]", "expected a JSON object"),
        (b'{"\xe9": 1}', "save it as UTF-8"),
        (b'{"\\ud800": 1}', "printable"),
        (b"[" * 100_000, "nested too deeply"),
        (b"9" * 5000, "thousands of digits"),
        (json.dumps(dict.fromkeys(range(limits.TABLE_ENTRIES + 1))).encode(), "past the limit of 20,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_that_are_no_table(cli, content, cause):
    Path("t.json").write_bytes(content)
    outcome = cli("encoding", "report", "t.json")
    assert outcome.status == 2 and outcome.err.startswith("t.json: ") and cause in outcome.err


def test_a_missing_or_oversized_file_is_refused(cli):
    assert "t.json: No such file" in cli("encoding", "report", "t.json").err
    with Path("t.json").open("wb") as file:
        file.truncate(limits.TABLE_BYTES + 1)
    assert "limit of 64 MiB" in cli("encoding", "report", "t.json").err


JUNK = [
    None,
    True,
    -1,
    0,
    1,
    3,
    200,
    2**200,
    1.5,
    float("nan"),
    "",
    ".",
    "a b;&,|",
    "\n",
    "\ud800",
    "flag",
    "cNEG",
    [],
    [[]],
    {},
]


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


@pytest.mark.parametrize("seed", range(2))
def test_a_mangled_table_is_refused_or_still_works(tmp_path, seed):
    rng, refused = random.Random(seed), 0
    for _ in range(150):
        sources = untidy_table(rng.random(), 1)
        # By name first, or nearly every pick would be one of a field's keys.
        spots = list(places(sources))
        name = rng.choice(list(dict.fromkeys(key for _, key in spots)))
        owner, key = rng.choice([spot for spot in spots if spot[1] == name])
        owner[key] = rng.choice(JUNK)
        if rng.random() < 0.1:
            del owner[key]
        path = saved(sources, tmp_path)
        if table_report(path, per_instruction=True)["problems"]:
            refused += 1
            with pytest.raises(InputError):
                load_table(path)
            continue
        table = load_table(path)
        assert manual_page(table).encode()
        for word in (matching_word(rng, source) for source in sources.values()):
            assert table.encode(table.decode(word).text) == word
    assert 50 < refused < 145
