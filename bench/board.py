"""Bitstreams for the boards that open tools build, and a token of SmolLM2-135M through LiteDRAM."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from measuring import Result, report

import ropewalk
from ropewalk.compiler.machines import load_image
from ropewalk.hardware.bus import PAGE_BYTES
from ropewalk.sim.litex.transport import LitexTransport

OUT = Path(__file__).parent.parent / "build" / "board"
POSITION, MHZ = 127, 75


def token() -> Iterator[Result]:
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    model = ropewalk.compile_model(name, OUT / "smol", weights="q4_0")
    # The DRAM starts with the model where the host would put it, and the host's checksums find it there.
    image = np.zeros(PAGE_BYTES + model.manifest.memory_bytes, np.uint8)
    load_image(model, image[PAGE_BYTES:])
    with ropewalk.serve_board(model.design, image=image) as served:
        board = LitexTransport(served.url, model.design)
        rate = board.memory.read_rate(4 << 20)
        board.close()
        yield f"the controller reads {rate * MHZ:.0f} MB/s in sequence, {rate / 8:.1%} of the chip's peak", True
        found = {}
        for on in (served.url, "model"):
            with ropewalk.Runtime(model, on=on) as runtime:
                ((_, end),) = runtime.feed([504], POSITION)
                found[on] = end, runtime._read("logits", 1).tobytes()
    (end, logits), (_, golden) = found.values()
    filled = 16 * end.counters["read_beats"] / rate / end.cycles
    line = f"a token in q4_0 at position {POSITION}: {end.cycles:,} cycles (target 14,000,000)"
    yield f"{line}, {MHZ * 1e6 / end.cycles:.2f} a second; reads at that rate fill {filled:.1%}", end.cycles <= 14e6
    yield "  its logits are the golden models' bits", logits == golden


def _built(board: str, config: str, *changes: str) -> Iterator[Result]:
    start = time.perf_counter()
    try:
        built = ropewalk.build_board(ropewalk.load_design(config, changes), board, OUT / f"{config}-{board}")
    except ropewalk.ToolError as error:
        yield f"{config} on {board}: {error}", False
        return
    clocks = ", ".join(f"{x.fmax_mhz:.1f} MHz for {x.wanted_mhz:g}" for x in built.clocks)
    yield f"{config} on {board}: {built.resources}; {clocks}; {(time.perf_counter() - start) / 60:.0f} minutes", True


def ulx3s() -> Iterator[Result]:
    return _built("ulx3s", "rope_axi")


def ecpix5() -> Iterator[Result]:
    return _built("ecpix5", "gemm_axi", "spacetime.space={i: 4, j: 4}")


def chat() -> Iterator[Result]:
    return _built("ecpix5", "chat")


if __name__ == "__main__":
    report(token, ulx3s, ecpix5, chat)
