"""The sites that a large design's DSP blocks and block RAMs are given."""

import numpy as np

from ropewalk.flow.fpga.floorplan import choose_sites


def test_blocks_go_in_the_order_of_their_logic_between_the_pins():
    """One chain runs from a pin on the left to one on the right, with a block after each ten LUTs."""
    kinds = (["LUT4"] * 10 + ["DP16KD"]) * 8 + ["LUT4"] * 10
    cells = {f"{kind}{n}": {"type": kind, "connections": {"A": [n + 2], "Z": [n + 3]}} for n, kind in enumerate(kinds)}
    row = np.array([(x, 3) for x in (22, 4, 16, 7, 25, 13, 10, 19)])
    pins = {2: np.array([0, 3]), len(kinds) + 2: np.array([31, 3])}
    chosen = choose_sites({"cells": cells}, {"DP16KD": row}, pins, seed=1)
    assert [row[site, 0] for site in chosen.values()] == sorted(row[:, 0])
