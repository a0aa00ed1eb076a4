"""The SoC's checksum against zlib, at the width and pace of each board's memory."""

import zlib

import numpy as np
import pytest
from litedram.common import LiteDRAMNativePort
from migen import run_simulation

from ropewalk.soc.checksum import Checksum


@pytest.mark.parametrize(("bits", "word_cycles"), [(128, 2), (128, 1), (16, 1)])
def test_the_checksum_is_zlibs(bits, word_cycles):
    port, size, found = LiteDRAMNativePort("read", 8, bits), bits // 8, []
    checksum, data = Checksum(port, word_cycles), np.random.default_rng(1).bytes(5 * size)

    def memory():
        yield from (checksum.words.storage.eq(5), checksum.words.re.eq(1), None, checksum.words.re.eq(0))
        for n in range(5):
            yield port.rdata.data.eq(int.from_bytes(data[n * size :][:size], "little"))
            yield from (port.rdata.valid.eq(1), None, port.rdata.valid.eq(0), *[None] * (word_cycles - 1 + n // 3))
        yield from [None] * 4
        found.extend([(yield checksum.left.status), (yield checksum.crc.status)])

    run_simulation(checksum, memory())
    assert found == [0, zlib.crc32(data)]
