import pytest

from ropewalk import InputError, assemble
from ropewalk.isa.machine import SequencerSpec
from ropewalk.isa.timing import duration
from ropewalk.isa.timing.steps import Stepper
from ropewalk.models.sequencer import ProgramError, run_program


def build(text):
    return assemble(text.replace("; ", "\n"))


def loop(count, body="", register="$02", step=-1, test="NEQ - $0F {} 0", label="a"):
    """Takes 3 cycles, then 14 and its body for each turn, less 3."""
    turn = f"ADD - {register} {register} {step}; NOP -; {test.format(register)}; NOP -; AMK P PTR $0F #{label}"
    return f"GLO - {register} {count}; GHI - {register} {count}; NOP -; #{label}:; {body}; {turn}"


CALLS = "CLO P PTR #f; CLO P PTR #__end; #f: CSR - $20 LNK; AMK - STK 3.0 1; CLO P PTR #g; AMK - STK 3.0 -1; NOP P; "
CALLS += "AMK P PTR 2.0 $20; #g: CSR - $20 LNK; NOP -; AMK P PTR 2.0 $20"
UNKNOWN = "CSR - $03 ARG0; NOP -; AMK P PTR $03 #b"


@pytest.mark.parametrize(
    ("text", "cycles"),
    [
        ("NOP -; NOP P; CLO P TTL 1", 15),
        ("CLO P PTR #z; NOP -; #z: AMK P PTR $00 -1", 17),
        ("NOP -; AMK - EXC 1.0 1.0; NOP P", 2),
        ("CLO - RSM 4; CLO - TIM 100; NOP P; NOP H; NOP -", 102),
        ("CLO - RSM 4; MOV - TIM 3000000; NOP H", 3000002),
        ("CLO - RSM 4; CLO - TIM 10; NOP P; NOP -; NOP H", 11),
        (f"CLO - RSM 4; CLO - TIM 100; {UNKNOWN}; NOP P; #b: NOP H", 101),
        (f"{UNKNOWN}; NOP -; NOP -; NOP -; #b:", 12),
        (f"CLO - RSM 4; {UNKNOWN}; {'NOP -; ' * 3}CLO - TIM 50; CLO P PTR #z; #b: CLO - TIM 50; #z: NOP H", 63),
        (CALLS, 62),
        ("CLO - ICA 900; CLO - ICD 0; CLO - ICA 0; CLO - ICD 0", 4),
        ("CLO - ICA 100; " + loop(50, "CLO - ICD 0; AMK - ICA 3.0 1"), 1 + 50 * 16),
        (loop(1), 14),
        (loop(1000), 14000),
        (loop(0), 14 << 32),
        (loop(-(10**9), step=3, test="LST - $0F {} 0"), 14 * 333333334),
        (loop(5, step=7, test="LSE - $0F 0 {}"), 14 * -(-(2**31 - 5) // 7)),
        (
            loop(10**6, loop(10**5, loop(77, "", "$04", label="c"), "$03", label="b")),
            10**6 * (14 + 10**5 * (14 + 1078)),
        ),
        (loop(10**6, "CLO - RSM 4; CLO - TIM 50; NOP H"), 65 * 10**6),
        ("GLO - $02 4096; NOP -; #a: SHR - $02 $02 1; NOP -; NEQ - $03 $02 0; NOP -; AMK P PTR $03 #a", 13 * 14 - 1),
        (loop(40, "AND - $03 $02 1; NOP -; SUB - $03 0 $03; NOP -; AMK P PTR $03 #b; NOP P; #b:"), 40 * 28 + 20 * 4),
    ],
    ids=lambda value: str(value)[:40],
)
def test_exact_durations(text, cycles):
    assert (build(text).cycles, build(text).remark) == (cycles, None)


@pytest.mark.parametrize(
    ("text", "remark"),
    [
        ("CLO - RSM 4; CLO - TIM 10; NOP P; NOP P; CLO - TIM 50; NOP H", ":6: this hold does not wait for the timer"),
        ("NOP -; NOP H", ":2: this hold waits for a request"),
        ("CLO - RSM 36; CLO - TIM 20; NOP H", ":3: this hold does not wait for the timer alone"),
        ("CLO - RSM 4; CLO - TIM 10; NOP P; NOP -; NOP -; NOP H", ":6: the work before this hold takes up to 9 cycles"),
        (f"{UNKNOWN}; NOP -; #b:", ":3: this branch depends on a value that is known only at run time, which gives 10"),
        (f"#b: {UNKNOWN}", ":3: this branch depends"),
        ("NOP -; #a: NOP -; CLO P PTR #a", ":3: this loop never ends"),
        ("CSR - $02 ARG0; NOP -; AMK P PTR 2.0 $02", ":3: this jump's target"),
        ("#f: CSR - $20 LNK; AMK - STK 3.0 9; CLO P PTR #f", ":1: the register window"),
        ("CLO - ICA #a; CLO - ICD 0; CLO P PTR #a; #a: NOP P", ":3: the word after this one, at address 3, is written"),
        ("CLO - ICA #a; CLO - ICD 0; CLO P PTR #a; #a:", ":3: the word after this one, at address 3, is written"),
        ("CLO - ICA 900; CLO - ICD 0; CLO P PTR 900", ":3: this jump leads to address 900"),
        ("AMK - ICA 2.0 ARG0; CLO - ICD 0", ":2: which word this write to ICD replaces"),
    ],
)
def test_an_unknown_duration_has_a_reason(text, remark):
    program = build(text)
    assert program.cycles is None
    assert program.remark.startswith(f"<text>{remark}")


@pytest.mark.parametrize("first", range(44, 50))
def test_summing_a_loop_up_misses_no_write_to_icd(first):
    some_turns = f"LST - $03 $02 {first}; LST - $04 10 $02; NOP -; AND - $03 $03 $04; NOP -; AMK - ICD $03 0"
    assert "is written by ICD" in build(f"CLO - ICA #z; {loop(50, some_turns)}; #z: NOP P").remark


def test_a_return_through_the_wrong_frame_is_refused():
    with pytest.raises(InputError, match=r":7: hazard: straight after a write to STK"):
        build(CALLS.replace("NOP P; ", ""))


@pytest.mark.parametrize("work", range(11, 24))
def test_a_write_to_rsm_is_refused_just_where_it_would_spoil_a_timer_block(work):
    text = "CLO - RSM 4\nCLO - TIM 20\n" + "NOP -\n" * work + "CLO - RSM 4\nNOP H"
    try:
        on_time = run_program(assemble(text, unchecked=True).words, SequencerSpec()).cycles == 21
    except ProgramError:
        on_time = False
    assert on_time == (work < 14)
    if on_time:
        assert assemble(text).cycles == 21
    else:
        with pytest.raises(InputError, match=f":{work + 3}: hazard: this write to RSM"):
            assemble(text)


@pytest.mark.parametrize("then", ["CLO - RSM 32; NOP H", "CLO - RSM 4; CLO - TIM 30; NOP H"])
def test_rsm_may_be_written_once_a_timer_is_given_up(then):
    assert build(f"CLO - TIM 10; NOP P; NOP P; {then}").words


def test_a_timer_that_nothing_enables_is_pointed_out():
    program = build("CLO - TIM 20; NOP H")
    assert program.cycles == 20
    assert "RSM" in program.remark


def test_a_broken_gap_leaves_no_count_that_depends_on_it():
    assert assemble("GLO - $02 0\nAMK P PTR $02 2\nNOP -", unchecked=True).cycles is None


@pytest.mark.parametrize(
    ("text", "cycles"),
    [
        (f".duration {{}}; {CALLS}", 62),
        ("NOP H; .duration {}; NOP P; .duration 1; NOP -; .end; .end; NOP H", 8),
        ("NOP H; " + loop(9).replace("#a:", ".duration {}; #a:"), 9 * 14 - 3),
        (".duration {}; AMK - ICA 2.0 ARG0; CLO - ICD 0", 2),
        ("NOP H; .duration {}; CLO - TIM 40; NOP H; .end", 40),
        (CALLS.replace("#f:", ".duration {}; #f:").replace("#g:", ".end; #g:"), 42),
    ],
)
def test_a_declared_duration_is_verified(text, cycles):
    assert build(text.format(cycles)).words
    with pytest.raises(InputError, match=f"takes {cycles} cycles, not the declared {cycles + 1}"):
        build(text.format(cycles + 1))


def test_a_declaration_that_cannot_be_proved_is_refused():
    with pytest.raises(InputError, match=r":1: the declared duration cannot be verified \(<text>:4: this branch"):
        build(f".duration 12; {UNKNOWN}; NOP -; #b:")


def test_a_loop_that_wraps_for_ever_is_given_up_after_one_walk(monkeypatch):
    steps, step = [], Stepper.step
    monkeypatch.setattr(duration, "STEPS", 1000)
    monkeypatch.setattr(Stepper, "step", lambda self, state: steps.append(state.address) or step(self, state))
    assert build(loop(5, step=-16)).cycles is None
    assert 500 < len(steps) <= 1000
