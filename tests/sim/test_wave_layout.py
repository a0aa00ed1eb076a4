"""The GTKWave save file that goes with the waves."""

import gzip
import re

import numpy as np
import pytest
from tiny_designs import TINY

import ropewalk

FST_HIERARCHY, FST_SCOPE, FST_UPSCOPE = 4, 254, 255


def fst_signals(dump):
    """A block is a type and a length. The hierarchy's holds another length, and then gzip."""
    while dump[0] != FST_HIERARCHY:
        dump = dump[1 + int.from_bytes(dump[1:9]) :]
    entries, scopes = gzip.decompress(dump[17 : 1 + int.from_bytes(dump[1:9])]), []
    text, number = rb"([^\0]*)\0", rb"[\x80-\xff]*[\0-\x7f]"
    scope, signal = rb"\xfe." + text + text, rb"[^\xfc-\xff]." + text + 2 * number
    entry = b"|".join([rb"\xff", scope, signal, rb"\xfc.." + text + number])
    for found in re.finditer(entry, entries, re.S):
        if found[0][0] == FST_SCOPE:
            scopes.append(found[1].decode())
        elif found[0][0] == FST_UPSCOPE:
            scopes.pop()
        elif found[3]:
            yield ".".join([*scopes, found[3].decode().replace(" ", "")])


@pytest.mark.parametrize(("kind", "group"), [("array", "s_axis_cmd"), ("array_axi", "m_axi_ar")])
def test_every_signal_of_the_layout_is_in_the_dump(kind, group, tmp_path):
    design = TINY[kind]()
    result = ropewalk.simulate(design, [design.small_job(np.random.default_rng(0))], simulator="icarus", waves=tmp_path)
    lines = result.wave_layout.read_text().splitlines()
    assert f'[dumpfile] "{result.waves.name}"' in lines
    signals = {line for line in lines if line[0] not in "[@-"}
    assert f"{design.name}.clk" in signals
    assert signals <= set(fst_signals(result.waves.read_bytes()))
    opening, closing = (n for n, line in enumerate(lines) if line == f"-{group}")
    # The flags of a group's first and last rows.
    assert (lines[opening - 1], lines[closing - 1]) == ("@800200", "@1000200")
    members = signals.intersection(lines[opening:closing])
    assert len(members) >= 4
    assert all(x.startswith(f"{design.name}.{group}") for x in members)
