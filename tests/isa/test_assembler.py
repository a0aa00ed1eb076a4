import json
import random
from pathlib import Path

import pytest

from ropewalk import InputError, assemble, disassemble, load_program
from ropewalk.base import limits
from ropewalk.isa.instruction import FORMS, decode
from ropewalk.isa.machine import SequencerSpec

DATA = Path(__file__).parents[3] / "shared" / "data"
NOP = 0x00D00000


def lines(text):
    return text.replace("; ", "\n")


def listing(text, **options):
    return "; ".join(disassemble(assemble(lines(text), **options).words))


@pytest.mark.skipif(not DATA.exists(), reason="needs the outside test files")
def test_every_published_pair_matches_both_ways():
    vectors = json.loads((DATA / "rtmq-vectors.json").read_text())["vectors"]
    words = tuple(int(vector["word"], 16) for vector in vectors)
    assert assemble("\n".join(vector["asm"] for vector in vectors), unchecked=True).words == words
    for vector, line in zip(vectors, disassemble(words), strict=True):
        assert line.split()[:2] == vector["asm"].split()[:2]
    assert assemble("\n".join(disassemble(words)), unchecked=True).words == words
    assert {decode(word).mnemonic for word in words} | {"GLO"} == set(FORMS)


def test_any_word_survives_disassembly():
    draw = random.Random(1)
    words = tuple(draw.getrandbits(32) & draw.choice([-1, 0xFFFC00FF, 0xFFFF00FF, 0xFFFF0003]) for _ in range(3000))
    assert assemble("\n".join(disassemble(words)), unchecked=True).words == words
    assert 300 < sum(decode(word) is None for word in words) < 2000


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("GLO - $02 -1", [0x022FFFFF]),
        ("glo\t-  $2 0b1_01 % five", [0x02200005]),
        ("ADD - $02 $03 0xFFFFFFFF", [0x023203FF]),
        ("MOV - $02 524287", [0x0227FFFF]),
        ("MOV - $02 524288", [0x02280000, 0x02140000]),
        ("MOV - $02 $03", [0x02320300]),
        ("MOV - $02 TTL", [0x02100014]),
        ("MOV - TTL $02", [0x14D70102]),
        ("MOV H CMD3 $02", [0x1BE52002]),
        ("MOV H TTL 0x12345678", [0x14800123, 0x14A45678]),
        ("00000000; 0xD00000", [0, NOP]),
        ("GLO - $00 0; GLO - $01 -1", [0x00200000, 0x012FFFFF]),
        ("#Top: NOP -; AMK P PTR $02 #top; CLO P PTR #__end", [NOP, 0x00F302FF, 0x00B00003]),
    ],
)
def test_spellings(text, words):
    assert list(assemble(lines(text)).words) == words


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("ADD - $02 $03 128", "does not fit in -128 to 127"),
        ("AMK - TTL 1.0 -129", "does not fit"),
        ("GLO - $02 0x100000000", "does not fit in 32 bits"),
        ("CLO - TTL -2147483649", "does not fit in 32 bits"),
        ("CLO P PTR #nowhere", "#nowhere is undefined"),
        ("#top:", "already on line 1"),
        ("ADD $02 $03 1", "needs a flag"),
        ("CLO X TTL 1", "needs a flag"),
        ("ADD H $02 $03 1", "cannot take the flag H"),
        ("ADD - $02 $03", "takes 3 operands"),
        ("ADD - $02, $03, 1", "no address"),
        ("ADD - $100 1 1", "no address"),
        ("ADD - $02 TTL 1", 'cannot be "TTL"'),
        ("AMK - TTL 3 1", "X.P"),
        ("GLO - $02 010", "no number"),
        ("CLO - TLL 1", "no CSR is named"),
        ("SFS - WCL ADR", "NOW, BGN, END"),
        ("JMP - #top", "no instruction is named"),
        ("# a comment", "% before a comment"),
        (".end", ".duration"),
        (".duration -1", "is no duration"),
        ("GLO - $00 1", "is a constant"),
        ("CLO - LNK 1", "read-only"),
        ("CLO - PTR 0", "flag P"),
        ("AMK P PTR 3.0 9", "outside the program"),
        ("CLO - TIM 9", "at least 10"),
        ("SFS - TTL &00", "no sub-file"),
        ("0x00C00000", "is no instruction"),
    ],
)
def test_refusals_name_the_line(line, cause):
    with pytest.raises(InputError, match=r"^a\.s:3: ") as refusal:
        assemble({"a.s": f"#top:\nNOP -\n{line}\n"})
    assert cause in str(refusal.value)


@pytest.mark.parametrize(
    ("first", "second", "gap"),
    [
        ("GLO - $02 1", "ADD - $03 $02 1", 1),
        ("GLO - $02 1", "AMK - TTL $02 0", 1),
        ("GLO - $02 1", "SFS - WCL $02", 1),
        ("GLO - $02 1", "OPL - $02 1", 1),
        ("GLO - $02 1", "GHI - $02 1", 0),
        ("CLO - TTL 1", "CSR - $02 TTL", 3),
        ("CHI - TTL 1", "AMK - EHN $01 TTL", 3),
        ("CLO - DCA 4", "AMK - DCA 3.0 4", 0),
        ("SFS - WCL NOW", "CLO - WCL 0", 0),
        ("SFS - WCL NOW", "CSR - $02 WCH", 5),
        ("CLO - WCH 0", "CSR - $02 WCH", 5),
        ("AMK - STK 3.0 4", "GLO - $20 1", 1),
        ("AMK - STK 3.0 4", "ADD - $02 $20 1", 4),
        ("AMK - STK 3.0 4", "ADD - $02 $1F 1", 0),
        ("OPL - $02 3", "PHI - $02", 7),
        ("OPL - $02 3", "MOD - $02", 35),
        ("CLO - ICA 0", "CSR - $02 ICD", 7),
        ("CLO - DCA 0", "CSR - $02 DCD", 9),
        ("CLO - DCA 0", "CLO - DCD 1", 0),
        ("SFS - SCP MEM; CLO - SCP 1", "CSR - $02 SCP", 7),
        ("SFS - SCP COD; CLO - SCP 1", "CSR - $02 SCP", 5),
        ("OPL - $02 3; NOP P", "PLO - $02", 0),
        ("CLO P DCA 0", "CSR - $02 DCD", 3),
        ("OPL - $02 3; AMK P PTR $03 #__end", "DIV - $02", 28),
        ("OPL - $02 3; CLO P PTR #on; NOP P; NOP P; #on:", "DIV - $02", 25),
        ("OPL - $02 3; CLO P PTR #__end", "DIV - $02", 0),
    ],
)
def test_each_gap_is_exact(first, second, gap):
    def with_nops(count):
        return lines(f"{first}; {'NOP -; ' * count}{second}")

    assert assemble(with_nops(0), pad=True).words == assemble(with_nops(gap)).words
    if gap:
        with pytest.raises(InputError, match=rf"^<text>:{with_nops(gap - 1).count(chr(10)) + 1}: hazard"):
            assemble(with_nops(gap - 1))


def test_gaps_follow_back_edges_and_returns():
    with pytest.raises(InputError, match=r":1: hazard.* after line 2, and has 10"):
        assemble(lines("#top: DIV - $02; OPL - $03 3; AMK P PTR $04 #top"))
    with pytest.raises(InputError, match=r":2: hazard.* after line 5, and has 10"):
        assemble(lines("CLO P PTR #f; DIV - $02; CLO P PTR #__end; #f: CSR - $20 LNK; OPL - $03 3; AMK P PTR 2.0 $20"))


def test_a_return_may_read_the_frame_that_it_leaves():
    leave = "AMK - STK 3.0 -2; AMK P PTR 2.0 $21"
    assert listing(f"CSR - $21 LNK; {leave}") == f"CSR - $21 LNK; {leave}"
    assert listing(f"AMK - STK 3.0 2; {leave}", pad=True) == f"AMK - STK 3.0 2; {'NOP -; ' * 3}{leave}"
    with pytest.raises(InputError, match="register window"):
        assemble(lines("AMK - STK 3.0 -2; NOP -; AMK P PTR 2.0 $21"))


@pytest.mark.parametrize(
    ("text", "padded"),
    [
        # The loop does not pay for a gap that only its first turn needs.
        ("GLO - $02 3; #a: SUB - $02 $02 1; AMK P PTR $03 #a", "GLO - $02 3; NOP -; SUB - $02 $02 1; AMK P PTR $03 -1"),
        ("NEQ - $03 $02 0; AMK P PTR $03 -1", "NEQ - $03 $02 0; NOP -; AMK P PTR $03 -2"),
        ("AMK P PTR 3.0 3.0; GLO - $02 3; OPL - $02 1", "AMK P PTR 3.0 4; GLO - $02 3; NOP -; OPL - $02 1"),
        ("CLO P PTR 3; GLO - $02 3; OPL - $02 1", "CLO P PTR 0x00004; GLO - $02 3; NOP -; OPL - $02 1"),
        ("CLO - EHN 3; GLO - $02 3; OPL - $02 1", "CLO - EHN 0x00004; GLO - $02 3; NOP -; OPL - $02 1"),
        ("GLO - $02 -1; AMK P PTR $03 $02", "GLO - $02 -2; NOP -; AMK P PTR $03 $02"),
        ("#a: GLO - $02 #a-#b; #b: AMK P PTR $03 $02", "GLO - $02 -2; NOP -; AMK P PTR $03 $02"),
    ],
)
def test_padding_keeps_jumps_right(text, padded):
    assert listing(text, pad=True) == padded


def test_padding_refuses_what_it_cannot_move():
    with pytest.raises(InputError, match=r":2: NOPs would move"):
        assemble(lines("CSR - $02 ARG0; AMK P PTR 3.0 $02; NOP -"), pad=True)
    with pytest.raises(InputError, match=r":1: the label's offset 128"):
        assemble(lines(f"AMK P PTR $02 #z; GLO - $02 1; OPL - $02 1; {'NOP -; ' * 124}#z:"), pad=True)


def test_a_file_sees_its_own_labels_first():
    files = {"a.s": lines("#loop: CLO P PTR #f; CLO P PTR #loop"), "b.s": lines("#f: NOP -; #loop: CLO P PTR #loop")}
    program = assemble(files)
    assert [word & 0xFF for word in program.words] == [2, 0, 0, 3]
    assert [str(place) for place in program.places] == ["a.s:1", "a.s:2", "b.s:1", "b.s:2"]
    with pytest.raises(InputError, match=r"c\.s:1: the label #loop is defined at both a\.s:1 and b\.s:2"):
        assemble(files | {"c.s": "CLO P PTR #loop"})


class Pins:
    def expand(self, mnemonic, rest_of_line):
        if rest_of_line == "Bad":
            raise InputError("no such pin")
        return [f"CLO - TTL {each}" for each in rest_of_line.split()] if mnemonic == "PINS" else None


def test_an_extension_expands_unknown_lines():
    assert listing("pins 1 2 % both; PINS", extension=Pins()) == "CLO - TTL 0x00001; CLO - TTL 0x00002"
    for line, message in (("PINS Bad", "no such pin"), ("PANS 1", "no instruction")):
        with pytest.raises(InputError, match=f"<text>:2: {message}"):
            assemble(f"\n{line}", extension=Pins())


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbfGLO - $02 1\r\nNOP -\r\n",
        b"% caf\xe9\rglo\t-\t$02\t1\rnop -",
        "GLO\u00a0-\u00a0$02 1 % \u2028 d\u00e9but \x0c x\n\n  NOP -  ".encode(),
    ],
)
def test_files_as_people_save_them(cli, content):
    Path("my program.S").write_bytes(content)
    assert cli("asm", "my program.S", "-o", "out.hex", "--json").json.items() >= {"words": 2, "cycles": 2}.items()
    assert Path("out.hex").read_text() == "02200001\n00D00000\n"
    Path("OTHER.HEX").write_bytes(b"\xef\xbb\xbf// two words\r\n0x02200001\r\n\r\nd00000 % NOP\r\n")
    assert cli("disasm", "OTHER.HEX").out == cli("disasm", "out.hex").out == "GLO - $02 1\nNOP -\n"


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.s", b"GLO - $02 1\nOPL - $02 1", "a.s:2: hazard"),
        ("a.s", "NOP -".encode("utf-16"), "UTF-8"),
        ("a.s", b"% nothing", "no instruction"),
        pytest.param("a.s", b" " * (limits.PROGRAM_BYTES + 1), "larger than the limit of 4 MiB", id="large"),
        pytest.param("a.hex", b"0\n" * (limits.PROGRAM_WORDS + 1), "past the limit", id="long"),
        ("a.hex", b"", "holds no word"),
        ("a.hex", b"0\n123456789", "a.hex:2: "),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_refusal_leaves_the_old_output(cli, name, content, cause):
    Path(name).write_bytes(content)
    Path("out.hex").write_text("old")
    outcome = cli("asm", name, "-o", "out.hex")
    assert (outcome.status, Path("out.hex").read_text()) == (2, "old")
    assert cause in outcome.err


def test_a_source_is_never_overwritten(cli):
    Path("a.s").write_text("NOP -")
    assert (cli("asm", "a.s", "-o", "a.s").status, Path("a.s").read_text()) == (2, "NOP -")


def test_a_program_must_fit_its_sequencer(tmp_path):
    (tmp_path / "a.s").write_text("NOP -\n" * 17)
    assert len(load_program(tmp_path / "a.s", SequencerSpec(instructions=32)).words) == 17
    with pytest.raises(InputError, match=r"a\.s:17: the program has 17 words"):
        load_program([tmp_path / "a.s"], SequencerSpec(instructions=16))
