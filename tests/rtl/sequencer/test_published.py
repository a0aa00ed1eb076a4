"""What RTMQ publishes, and what we chose where it is silent, read off the simulated Verilog."""

import pytest
from sequencer_programs import job, sequencer, written
from support import check

from ropewalk.design.sequencer import trace_steps
from ropewalk.isa.machine import Effect, Event

pytestmark = pytest.mark.xdist_group("sequencer")

ONES = 0xFFFF_FFFF


def constant(register, value):
    return f"GLO - {register} {value}; GHI - {register} {value}"


def arithmetic(a, b):
    start = f"{constant('$02', a)}; {constant('$03', b)}; NOP -; OPL - $02 $03"
    return f"{start}; NOP P; PLO - $04; PHI - $05; {'NOP -;' * 26} DIV - $06; MOD - $07"


def block(period, work):
    return f"CLO - RSM 4; CLO - TIM {period}; {'NOP -;' * work} NOP H"


def data(size, address):
    return f"CHI - DCF {size << 30}; CLO - DCF 0; CLO - DCA {address}; NOP P; NOP -; NOP -"


CYCLES = {
    "NOP -": 1,
    "NOP P": 7,
    "CLO P TTL 1": 7,
    "CLO P PTR 1": 10,
    "AMK P PTR $01 2; NOP P": 10,
    "AMK P PTR $00 2; NOP -": 8,
    "GLO - $02 3; NOP -; SUB - $02 $02 1; NOP -; NEQ - $03 $02 0; NOP -; AMK P PTR $03 -4": 2 + 3 * 4 + 2 * 10 + 7,
    block(10, 8): 1 + 10,
    block(10, 0): 1 + 10,
    block(11, 9): 1 + 11,
    block(300, 5): 1 + 300,
    "CLO - TIM 10; CLO - EXC 2; CLO - RSM 4; NOP H": 10,
    "CLO - RSM 4; CLO H TIM 1": 1 + 8,
    "CLO - RSM 4; CLO - TIM 20; NOP P; CLO H TIM 30": 9 + 30,
}
WORD = "CLO - DCA 4; CHI - DCD 0x8899AABB; CLO - DCD 0x8899AABB"
STORE_GLO = "CLO - ICA {}; CHI - ICD 0x02200009; CLO - ICD 0x02200009"
APPENDED = STORE_GLO.format(10) + "; NOP -" * 7
VALUES = {
    arithmetic(0x12345678, 0x09ABCDEF): {4: 0xE242D208, 5: 0x00B00EA4},
    arithmetic(324, 47): {6: 6, 7: 42},
    arithmetic(-7, 2): {4: -14 & ONES, 5: ONES, 6: -3 & ONES, 7: ONES},
    arithmetic(-7, 0): {6: ONES, 7: -7 & ONES},
    arithmetic(0x8000_0000, -1): {6: 0x8000_0000, 7: 0},
    "GLO - $00 5; GLO - $01 5; NOP -; ADD - $02 $00 0; ADD - $03 $01 0": {2: 0, 3: ONES},
    "AMK - TTL 3.F $01; NOP P; CSR - $02 TTL; CSR - $03 PTR; CSR - $04 LED": {2: 0xC000_0000, 3: 3, 4: 0},
    "NOP -; CLO P PTR 2; AMK P PTR $00 9; CSR - $02 LNK": {2: 2},
    # The read at gap 0 has the old window, and the one at gap 4 the new.
    "GLO - $20 1; GLO - $24 2; AMK - STK 3.0 4; ADD - $02 $20 0; GLO - $21 3; NOP -; NOP -; ADD - $03 $20 0": {
        2: 1,
        3: 2,
        0x25: 3,
    },
    f"{WORD}; {data(1, 5)}; CSR - $02 DCD; {data(2, 6)}; CSR - $03 DCD": {2: 0xAA, 3: 0x8899},
    "CLO - DCF 2; CLO - DCA 8; CLO - DCD 5; CLO - DCD 6; CLO - DCA 8; NOP P; NOP -; CSR - $04 DCA; CSR - $02 DCD; "
    "CSR - $03 DCD": {2: 5, 3: 6, 4: 16},
    "CLO - RSM 4; CLO H TIM 50; CSR - $02 WCL; SFS - WCL BGN; NOP P; CSR - $03 WCL; SFS - WCL END; NOP P; "
    "CSR - $04 WCL": {2: 51, 3: 2, 4: 51},
    # Any member sets the clock.
    **{
        f"SFS - WCL {member}; CLO - WCH 7; CLO - WCL 100; SFS - WCL NOW; NOP P; CSR - $02 WCL; CSR - $03 WCH": {
            2: 108,
            3: 7,
        }
        for member in ("NOW", "BGN", "END", "&09")
    },
    # ICD reaches the memory's last word, and no further.
    "CLO - ICA 1023; CLO - ICD 5; NOP P; CSR - $02 ICD; CLO - ICA 2047; CLO - ICD 6; NOP P; CSR - $03 ICD; "
    "CLO - ICA 1023; NOP P; CSR - $04 ICD": {2: 5, 3: 0, 4: 5},
    f"{STORE_GLO.format(900)}; CLO P PTR 900": {2: 9},
    APPENDED: {2: 9},
}
EVENTS = {
    APPENDED: set(),
    STORE_GLO.format(900): set(),
    f"{STORE_GLO.format(900)}; CLO P PTR 902": {Event.FETCH_RANGE, Event.HALT},
    # What the last program wrote is no part of this one.
    "CLO P PTR 900": {Event.FETCH_RANGE, Event.HALT},
    block(10, 8): set(),
    block(10, 9): {Event.EARLY_RESUME},
    "GLO - $FF 1": {Event.REGISTER_RANGE},
    arithmetic(-7, 0): {Event.DIVISION_BY_ZERO},
    "CLO P PTR 2": {Event.FETCH_RANGE, Event.HALT},
    "CLO - DCA 64; CLO - DCD 1": {Event.DATA_RANGE},
    "CLO - DCA 2; CLO - DCD 1": {Event.MISALIGNED},
    "GLO - $FF 1; NOP P; CSR - $02 EXC": set(),
    "CLO - EXC 1; GLO - $FF 1": {Event.HALT},
}
HANDLED = "CLO - EHN 12; CLO - EXC 4; GLO - $FF 1;" + "NOP -;" * 8 + "CLO - EXC 1; CSR - $02 LNK; CSR - $03 EXC"


@pytest.fixture(scope="module")
def traces():
    design, programs = sequencer(), list(dict.fromkeys([*CYCLES, *VALUES, *EVENTS, HANDLED]))
    result = check(design, [job(design, text) for text in programs])
    return {text: x.output for text, x in zip(programs, result.jobs, strict=True)}


@pytest.mark.parametrize("text", CYCLES, ids=range(len(CYCLES)))
def test_cycles(traces, text):
    assert trace_steps(traces[text])[-1].cycle == CYCLES[text]


@pytest.mark.parametrize("text", VALUES, ids=range(len(VALUES)))
def test_values(traces, text):
    assert {register: written(traces[text])[register] for register in VALUES[text]} == VALUES[text]


@pytest.mark.parametrize("text", EVENTS, ids=range(len(EVENTS)))
def test_events(traces, text):
    assert trace_steps(traces[text])[-1].events == sum(1 << event for event in EVENTS[text])


def test_the_handler_is_called_five_cycles_after_the_fault(traces):
    steps = trace_steps(traces[HANDLED])
    assert [(x.cycle, x.address, x.value) for x in steps if x.effect == Effect.EXCEPTION] == [(7, 7, 12)]
    assert steps[-1].cycle == 7 + 10 + 2
    assert written(traces[HANDLED]) == {2: 7, 3: 1 << Event.REGISTER_RANGE}
