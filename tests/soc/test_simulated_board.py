"""Jobs and models through LiteX's server, the simulated SoC and LiteDRAM."""

import logging
import signal
import socket
import subprocess
import sys
from functools import partial

import numpy as np
import pytest
from language_models import logits, prompt, write_model
from support import array, seeded_jobs
from systems import passes, programmed

import ropewalk
from ropewalk.config.writer import config_text

pytestmark = pytest.mark.xdist_group("soc")


def test_the_command_serves_run_until_ctrl_c(design, cli, tmp_path):
    (tmp_path / "dut.yaml").write_text(config_text(design.resolved_config()))
    command = [sys.executable, "-m", "ropewalk", "board", "dut.yaml", "--board", "sim", "-o", "out", "--serve", "0"]
    # A shell's background job ignores Ctrl-C, and so would its children.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed) as server:
        try:
            url = server.stdout.readline().strip()
            port = int(url.removeprefix("litex://127.0.0.1:"))
            outcome = cli("run", "dut.yaml", "--on", url, "--jobs", 3, "--output", "board.npz", "--json")
            taken = cli("board", "dut.yaml", "--board", "sim", "-o", "again", "--serve", port)
        finally:
            server.send_signal(signal.SIGINT)
        assert (server.wait(), server.stdout.read()) == (130, "")
    assert outcome.json["passed"] and outcome.json["bytes_written"] == outcome.json["predicted_bytes_written"]
    assert cli("model", "dut.yaml", "--output", "model.npz").status == 0
    assert np.load("board.npz")["C"].tobytes() == np.load("model.npz")["C"].tobytes()
    assert taken.status == 2 and f"cannot listen on port {port}" in taken.err
    assert "main_ram,0x40000000,536870912" in (tmp_path / "out/csr.csv").read_text()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_buffers_lie_at_any_byte_and_calls_use_them(design, served):
    a, b = (np.random.default_rng(n).integers(-128, 128, (21, 21), np.int8) for n in range(2))
    with ropewalk.Device(design, on=served.url) as device:
        held = device.upload(a)
        device.write(held[3, 5:8], np.int8([1, 2, 3]))
        a[3, 5:8] = 1, 2, 3
        assert (device.read(held[1:]) == a[1:]).all()
        assert (device({"A": held.T, "B": b}) == a.T.astype(int) @ b).all()
        with pytest.raises(ropewalk.InputError, match="board's memory is too small"):
            device.allocate(512 << 20, np.uint8)
        with pytest.raises(ropewalk.InputError, match="use the RTL"):
            device.run(seeded_jobs(design), injections=[ropewalk.Injection(read_errors=range(9))])


def test_what_the_board_still_holds_is_not_sent_again(design, caplog):
    image = np.random.default_rng(0).integers(0, 256, 4096 + (1 << 20) + 100, np.uint8)
    data = image[4096:].copy()
    data[-1] ^= 1
    with ropewalk.serve_board(design, image=image) as served, caplog.at_level(logging.INFO, "ropewalk"):
        with ropewalk.Device(design, on=served.url) as device:
            assert (device.read(device.upload(data)[-200:]) == data[-200:]).all()
    assert "sent 112 of 1,048,688 bytes" in caplog.text


def test_the_controller_reads_a_word_in_every_second_cycle_but_for_refresh_and_new_rows(design, served):
    with ropewalk.Device(design, on=served.url) as device, device._memory.connected() as board:
        assert 0.92 < board.memory.read_rate(1 << 19) / 8 < 0.96


@pytest.mark.parametrize("width", [32, *(pytest.param(x, marks=pytest.mark.regress) for x in (64, 256))])
def test_a_bus_of_another_width_than_the_memorys(width):
    design = array({"space": {"j": 2}}, {"i": 5, "j": 19, "k": 23}, bus={"width": width, "address_bits": 20})
    with ropewalk.serve_board(design) as served:
        passes(ropewalk.run(design, seeded_jobs(design, 6), on=served.url))


@pytest.mark.regress
def test_a_system_runs_its_program():
    with ropewalk.serve_board(programmed()) as served:
        passes(ropewalk.run(programmed(), seeded_jobs(programmed(), 3), on=served.url))


def test_a_language_model_gives_the_bits_of_the_golden_models(cli, tmp_path):
    source, design = write_model(tmp_path / "model", "llama"), ropewalk.load_design("chat")
    model = ropewalk.compile_model(source, tmp_path / "out", design=design)
    huge = write_model(tmp_path / "huge", "llama", num_hidden_layers=12, num_key_value_heads=3, head_dim=128)
    ropewalk.compile_model(huge, tmp_path / "large", design=design, context=65536)
    with ropewalk.serve_board(design) as served:
        assert logits(model, prompt(3), served.url).tobytes() == logits(model, prompt(3)).tobytes()
        ours, golden = (
            cli("generate", "out", "--ids", "5,6", "--tokens", 2, "--on", x, "--json") for x in (served.url, "model")
        )
        refused = cli("generate", "large", "--ids", "5", "--on", served.url)
    assert ours.json["ids"] == golden.json["ids"] and min(ours.json["cycles"]) > 0
    assert refused.status == 2 and "board's memory is too small" in refused.err
