"""Commands as a person writes them, one field at a time."""

from copy import copy

import numpy as np
import pytest
from systems import device, passes, programmed, run

from ropewalk import Injection, InputError, Status
from ropewalk.isa.assembler import assemble
from ropewalk.isa.commands import command_table
from ropewalk.system.macros import sending
from ropewalk.system.spec import DISPATCH_CYCLES, QUEUED_COMMANDS

pytestmark = pytest.mark.xdist_group("system")
# The array, set for one row of x times w into the first row of y.
READY = """
INPUT x bf16 3x64
INPUT w bf16 16x64
OUTPUT y bf16 3x16
CMD SET.ARRAY t_bound, 1
CMD SET.ARRAY o_bound, 16
CMD SET.ARRAY d_bound, 64
CMD SET.ARRAY.BASE X_address, x
CMD SET.ARRAY X_stride1, 2
CMD SET.ARRAY.BASE W_address, w
CMD SET.ARRAY W_stride0, 128
CMD SET.ARRAY W_stride1, 2
CMD SET.ARRAY.BASE Y_address, y
CMD SET.ARRAY Y_stride1, 2
"""
ONES = {"x": np.arange(1, 4)[:, None] * np.ones(64), "w": np.ones((16, 64))}
NEXT_ROW = "CMD SET.ARRAY.ADD X_address, {0}128\nCMD SET.ARRAY.ADD Y_address, {0}32\n"


def rows(text, **options):
    return run(READY + text, tensors=ONES, **options).outputs["y"][:, 0].astype(int).tolist()


def test_a_loop_steps_the_addresses_as_often_as_the_host_says():
    loop = f"CSR - $02 ARG1\n#again:\nCMD MMA\n{NEXT_ROW.format('')}SUB - $02 $02 1\nNOP -\nEQU - $03 $02 0\nNOP -\n"
    loop += "AMK P PTR $03 2\nCLO P PTR #again\n"
    assert rows(loop, arguments=[0, 2]) == [64, 128, 0]


def test_a_set_takes_its_value_from_a_register():
    assert rows("CSR - $02 ARG0\nNOP -\nCMD SET.ARRAY.ADD X_address, $02\nCMD MMA", arguments=[256]) == [192, 0, 0]


def test_add_counts_down_too():
    assert rows(2 * NEXT_ROW.format("") + NEXT_ROW.format("-") + "cmd mma &WRITE=0 ; % any case") == [0, 128, 0]


@pytest.mark.parametrize(("bits", "wanted"), [(0b1000001, [64, 0, 192]), (0, [0, 128, 0]), (0b1000000, [0, 128, 192])])
def test_predicates_are_read_when_a_command_is_sent(bits, wanted):
    text = f"CLO - PRD {bits}\n" + NEXT_ROW.format("").join(f"CMD @{p} MMA\n" for p in ("P0", "!P0", "P6"))
    assert rows(text + "CMD @!PT SET.ARRAY t_bound, 0\nCLO - PRD 0x3E") == wanted


@pytest.mark.parametrize("stall", [0, 1, 15])
def test_a_stall_count_delays_the_next_command_by_as_many_cycles(stall):
    def cycles(*between):
        edges = run(READY + "\n".join(["CLO - TTL 1", "CMD MMA &write=4", *between, "CMD WAKE", "CLO - TTL 0"])).edges
        return edges[1][0] - edges[0][0]

    assert (
        cycles("CMD NOP &wait=4", f"CMD NOP &stall={stall}") - cycles("CMD NOP &wait=4") == DISPATCH_CYCLES + 1 + stall
    )


@pytest.mark.parametrize("barrier", range(6))
def test_each_barrier_is_held_shown_and_waited_for(barrier):
    others = ",".join(str(n) for n in range(6) if n != barrier)
    show = "NOP P\nAMK - TTL $01 BAR\n"
    result = run(f"{READY}CMD MMA &write={barrier}\nCMD WAKE &wait={others}\n{show}CMD WAKE &wait={barrier}\n{show}")
    (start, held), (end, free) = result.edges
    assert (held, free) == (1 << barrier, 0)
    assert end - start == pytest.approx(result.registers["busy_cycles"], abs=30)


def test_a_full_queue_holds_the_sequencer_and_loses_nothing():
    count = QUEUED_COMMANDS + 8
    text = "CMD MMA &write=0\nCMD NOP &wait=0\n" + "CMD SET.ARRAY.ADD o_bound, 1\n" * count
    result = run(READY.replace("t_bound, 1", "t_bound, 3") + text + "CLO - TTL 1")
    assert result.registers["commands"] == 12 + count
    assert result.edges[0][0] > result.registers["busy_cycles"]


def test_a_program_without_commands_takes_the_predicted_cycles_and_leaves_its_result():
    text = "CSR - $02 ARG0\nCSR - $03 ARG3\nCLO P TTL 0x181\nADD - $02 $02 $03\nCLO - TTL 2\nAMK - RES 2.0 $02"
    result = run(text, arguments=[50, 0, 0, -8])
    assert result.registers == {"result": 42, "ttl": 2, "commands": 0, "busy_cycles": 0}
    assert [(cycle - result.edges[0][0], level) for cycle, level in result.edges] == [(0, 0x81), (8, 2)]
    assert result.cycles == result.predicted_cycles


def test_chi_alone_changes_the_next_command():
    again = "CHI - CMD1 0x100000\nAMK H CMD3 3.0 0\n"
    assert rows(f"CMD SET.ARRAY t_bound, 0\n{again}CMD SET.ARRAY.ADD t_bound, -0xFFFFF\nCMD MMA") == [64, 0, 0]


def test_a_timer_block_around_commands_keeps_its_length():
    (start, _), (end, _) = run(f"{READY}CLO - RSM 4\nCLO - TTL 1\nCLO - TIM 99\nCMD MMA\nNOP H\nCLO - TTL 0").edges
    assert end - start == 100


@pytest.mark.parametrize(
    ("watch", "unsure"),
    [
        ("CMD WAKE &wait=0\nCSR - $02 WCL\nNOP -\nAMK - RES 2.0 $02", "result"),
        ("{poll}", None),
        ("#b:\nCLO - TTL 1\nCLO - TTL 0\nCMD NOP\n{poll}", "commands, ttl"),
    ],
    ids=["clock", "poll", "blink"],
)
def test_only_what_a_jobs_exact_cycles_decide_goes_uncompared(watch, unsure, caplog):
    poll = f"#a:\nCSR - $02 BAR\nNOP -\nNEQ - $02 $02 0\nNOP -\nAMK P PTR $02 #{'b' if '#b' in watch else 'a'}"
    assert rows("CMD MMA &write=0\nCMD WAKE\n" + watch.format(poll=poll)) == [64, 0, 0]
    assert {message.rpartition(": ")[2] for message in caplog.messages} == ({unsure} if unsure else set())


def raw(text, flip=0):
    return "\n".join(sending(command_table().encode(text) ^ flip)) + "\n"


FAULTY = {
    "no-entry": ("CLO - CMD0 0x77\nCLO - CMD3 0\n", Status.BAD_COMMAND, "no entry matches"),
    "modifier": (raw("SET.ARRAY.ADD R0, 1", 2 << 25), Status.BAD_COMMAND, "not in the table"),
    "barrier": (raw("MMA", 1 << 110), Status.BAD_COMMAND, "not in the table"),
    "register": (raw("SET.ARRAY R12, 1"), Status.BAD_COMMAND, "names no register"),
    "wide": (raw("SET.ARRAY R0, 0x100000001"), Status.BAD_PARAM, "past its 32 bits"),
    "wraps": (raw("SET.ARRAY.BASE R3, 0xffffffff"), Status.ADDRESS_WRAPS, "past its 32 bits"),
    "empty-job": (raw("ROPE"), Status.BAD_TENSOR_SHAPE, "batch would be 0"),
    "exception": ("OPL - $01 0\n" + "NOP P\n" * 6 + "DIV - $02\n", Status.PROGRAM_FAULT, "DIVISION_BY_ZERO"),
    "overrun": (
        raw("NOP &stall=15") + "CLO - CMD3 0xFDE00\n" * 2 * QUEUED_COMMANDS,
        Status.BAD_COMMAND,
        "waits for room; send it with H",
    ),
}


@pytest.mark.parametrize(("text", "status", "message"), FAULTY.values(), ids=FAULTY)
def test_the_model_refuses_and_the_hardware_reports_a_faulty_program(text, status, message):
    with pytest.raises(InputError, match=message):
        programmed().assembly_job(text)
    good, faulty = (programmed().assembly_job("NOP P\n" * 99 + "CLO - RES 5") for _ in range(2))
    words = assemble(text).words
    contents = programmed().contents
    system = replace_contents(lambda job: contents(job) | ({".program": pad(words, 100)} if job is faulty else {}))
    result = system.run([faulty, good], injections=[Injection(status), None])
    passes(result)
    assert [job.status for job in result.jobs] == [status, Status.SUCCESS]


def pad(words, length):
    return np.array([*words, *[0] * (length - len(words))], np.uint32)


def replace_contents(contents):
    """The device, with other words in memory than the model has run."""
    changed = copy(device())
    changed.design = copy(programmed())
    changed.design.contents = contents
    return changed


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("CMD SET.ARRAY k_bound, 1", 'no register "k_bound"; its registers are t_bound, o_bound'),
        ("CMD SET.ARRAY.BASE X_address, z", 'no tensor is named "z"'),
        ("CMD MMA &stall=16", "not a number from 0 to 15"),
        ("CMD SET.ARRAY t_bound, $02 + 1", "CMD takes a register only as the whole value"),
        ("#a:\nCMD MMA &write=0\nCLO P PTR #a", "after the limit of 8,388,608 cycles"),
        ("CMD MMA\n" * 34 + "CLO - CMD3 0xFDE00\nCHI - CMD1 0", "CMD1 is written while command 44 waits"),
        ("CMD", "expected a command"),
        ("INPUT x bf16 4", "declared twice"),
        ("INPUT z bf17 4", "bf17"),
        ("INPUT z bf16 99999x99999", "past the limit"),
        ("CMD SET.ARRAY t_bound, 4\nCMD SET.ARRAY X_stride0, 128\nCMD MMA", "command 12: X, of shape .* ends past x"),
        ("CMD SET.ARRAY Y_address, 0\nCMD MMA", "Y_address is in no tensor"),
        ("CMD SET.ARRAY.ADD W_address, 1\nCMD MMA", "no multiple of 2 bytes"),
    ],
)
def test_a_mistake_is_named(line, message):
    with pytest.raises(InputError, match=message):
        programmed().assembly_job(READY + line)
