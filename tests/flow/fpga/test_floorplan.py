"""The sites that a large design's DSP blocks and block RAMs are given."""

import numpy as np
import pytest

import ropewalk
from ropewalk.flow.fpga.floorplan import choose_sites

# One chain runs from a pin on the left to one on the right, with a block after each ten LUTs.
KINDS = (["LUT4"] * 10 + ["DP16KD"]) * 8 + ["LUT4"] * 10
CHAIN = {f"{kind}{n}": {"type": kind, "connections": {"A": [n + 2], "Z": [n + 3]}} for n, kind in enumerate(KINDS)}
ENDS = {2: np.array([0, 3]), len(KINDS) + 2: np.array([31, 3])}
ROW = np.array([(x, 3) for x in (22, 4, 16, 7, 25, 13, 10, 19)])


def columns(cells, pins):
    return [ROW[site, 0] for site in choose_sites({"cells": cells}, {"DP16KD": ROW}, pins, seed=1).values()]


def test_blocks_go_in_the_order_of_their_logic_between_the_pins():
    assert columns(CHAIN, ENDS) == sorted(ROW[:, 0])


def test_a_clocks_pin_draws_nothing_to_it():
    cells = CHAIN | {
        f"r{n}": {"type": "TRELLIS_FF", "connections": {"CLK": [500], "DI": [n // 7 + 2]}} for n in range(693)
    }
    assert columns(cells, ENDS | {500: np.array([31, 0])}) == columns(cells, ENDS)


@pytest.mark.regress
def test_a_floorplanned_design_routes(monkeypatch):
    monkeypatch.setattr("ropewalk.flow.fpga.routing._LARGE", 0)
    design = ropewalk.load_design("gemm", ["spacetime.space={i: 2, j: 2}"])
    timing = ropewalk.synthesize(design, "ecp5", part="25F", pnr=True).timing
    assert timing.fmax_mhz > 100 and "Static placer" in timing.log.read_text()
