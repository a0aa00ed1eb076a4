"""What a host says when a board, or the link to it, fails. Faults are planted between the server and the SoC."""

import itertools
import socket
import threading
from contextlib import closing

import numpy as np
import pytest
from support import array, seeded_jobs
from systems import passes

import ropewalk
from ropewalk import HardwareError, InputError, ToolError
from ropewalk.hardware.board import DESCRIPTION_ADDRESS, REGISTERS_ADDRESS
from ropewalk.sim.litex.transport import LitexTransport
from ropewalk.soc.accelerator import RAM_ADDRESS

pytestmark = pytest.mark.xdist_group("soc")
LONG = {"i_bound": 60_000, "j_bound": 60_000, "k_bound": 60_000}


@pytest.fixture
def impatient(monkeypatch):
    """Call it once the board has answered all that it should."""
    return lambda: [monkeypatch.setattr(f"ropewalk.sim.litex.{x}.PATIENCE_SECONDS", 0.3) for x in ("link", "transport")]


def change_reads(served, change):
    read = served.bridge.read
    served.bridge.read = lambda address, *rest: [change(address, word) for word in read(address, *rest)]


def change_writes(served, place):
    """`place` gives the address at which a write arrives, or None if it is lost."""
    write = served.bridge.write
    served.bridge.write = lambda address, words: None if (at := place(address)) is None else write(at, words)


def in_ram(address):
    return RAM_ADDRESS <= address < REGISTERS_ADDRESS


def test_another_designs_bitstream_is_refused_before_any_write(design, served):
    other = array({"space": {"j": 2}}, types={"A": "int4", "B": "int8", "C": "int32"}, bus={"width": 128})
    written = []
    change_writes(served, written.append)
    with pytest.raises(InputError, match=f"wrong bitstream: it holds dut, of build {design.build:#010x}"):
        ropewalk.Device(other, on=served.url)
    change_reads(served, lambda address, word: 0xFFFFFFFF if address == DESCRIPTION_ADDRESS else word)
    with pytest.raises(InputError, match="wrong bitstream: it is not from"):
        ropewalk.Device(design, on=served.url)
    assert not written


def test_a_stuck_data_pin_fails_the_test_of_memory(design, served):
    change_reads(served, lambda address, word: word | 0x1000_1000 if in_ram(address) else word)
    with pytest.raises(HardwareError, match="memory fails its test: no delay lets byte lane 1 read"):
        ropewalk.Device(design, on=served.url)


def test_a_stuck_address_pin_fails_it_too(design, served):
    read = served.bridge.read
    served.bridge.read = lambda address, *rest: read(address & ~(1 << 27), *rest)
    change_writes(served, lambda address: address & ~(1 << 27))
    with pytest.raises(HardwareError, match="memory fails its test: address 0x0 holds"):
        ropewalk.Device(design, on=served.url)


def test_lost_writes_are_sent_again_but_not_for_ever(design, served):
    with ropewalk.Device(design, on=served.url) as device:
        lost = {RAM_ADDRESS + 4096, REGISTERS_ADDRESS + design.registers.offsets["k_bound"]}
        change_writes(served, lambda address: lost.remove(address) if address in lost else address)
        passes(device.run(seeded_jobs(design)))
        assert not lost
        change_writes(served, lambda address: None if in_ram(address) else address)
        with pytest.raises(HardwareError, match="do not hold what was written"):
            device.upload(np.arange(9))


@pytest.mark.parametrize("register", ["first", "words"])
def test_a_lost_request_for_a_checksum_does_not_pass_for_the_last_one(design, served, register):
    with closing(LitexTransport(served.url, design)) as board:
        zeros = np.zeros(64, np.uint8)
        board.memory.write(8192, zeros + 9)
        board.memory.write(4096, zeros)
        lost = {board.board.csrs[f"host_checksum_{register}"]}
        change_writes(served, lambda address: lost.remove(address) if address in lost else address)
        board.memory.write(8192, zeros)
        assert not lost and not board.memory.read(8192, 64).any()


def test_a_job_that_does_not_end_is_stopped_and_the_next_one_runs(design, served):
    with ropewalk.Device(design, on=served.url) as device:
        with pytest.raises(HardwareError, match="no end of the job within 9,000 cycles"):
            device.start(LONG, max_cycles=9000)
        passes(device.run(seeded_jobs(design)))


def test_a_job_whose_start_is_lost_is_reported(design, served, impatient):
    with ropewalk.Device(design, on=served.url) as device:
        change_writes(served, lambda x: None if x == REGISTERS_ADDRESS + design.registers.offsets["control"] else x)
        impatient()
        with pytest.raises(HardwareError, match="the job stands still"):
            device.start(LONG)


def test_a_link_that_breaks_in_a_job_is_reported_and_the_next_host_ends_that_job(design, served):
    polls, state = itertools.count(), REGISTERS_ADDRESS + design.registers.offsets["state"]
    with ropewalk.Device(design, on=served.url) as device:
        change_reads(served, lambda address, word: word // (address != state or next(polls) != 3))
        with pytest.raises(ToolError, match="the link is lost"):
            device.start(LONG)
    passes(ropewalk.run(design, seeded_jobs(design), on=served.url))


def test_a_server_that_is_silent_foreign_or_absent_is_named(design, impatient):
    def answer_in_http():
        with listener.accept()[0] as client:
            client.sendall(b"hello")
            client.recv(99)
            client.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"litex://127.0.0.1:{listener.getsockname()[1]}"
        threading.Thread(target=answer_in_http).start()
        with pytest.raises(ToolError, match="does not speak Etherbone"):
            ropewalk.Device(design, on=url)
        impatient()
        with pytest.raises(ToolError, match=r"no answer in 0\.3 s"):
            ropewalk.Device(design, on=url)
    with pytest.raises(ToolError, match=r"cannot connect .*start litex_server"):
        ropewalk.Device(design, on=url)


@pytest.mark.parametrize(
    "url", ["board", "litex://127.0.0.1", "litex://:1234", "litex://127.0.0.1:99999", "litex://[:1"]
)
def test_a_bad_address_is_refused(url, cli):
    outcome = cli("run", "rope_axi", "--on", url)
    assert outcome.status == 2 and "give litex://HOST:PORT" in outcome.err
