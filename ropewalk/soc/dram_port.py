"""An AXI master's own port of LiteDRAM."""

from typing import Any

from litedram.common import LiteDRAMNativePort
from litedram.frontend.axi import LiteDRAMAXI2Native
from litex.gen import LiteXModule
from litex.soc.interconnect import stream
from migen import Array, Cat, Mux, Replicate

# Enough words to cover the controller's queue and its latency, and so many that they go into block RAM.
_BUFFER_WORDS = 128
# More commands than the controller ever holds.
_IN_FLIGHT = 32


class DramPort(LiteXModule):
    def __init__(self, master: Any, crossbar: Any) -> None:
        port = crossbar.get_port(data_width=max(master.data_width, crossbar.controller.data_width))
        if master.data_width < port.data_width:
            port = self._narrowed(port, master.data_width)
        # The crossbar's ready is late in the cycle, so commands wait in a register.
        self.commands = stream.Buffer(port.cmd.description, pipe_ready=True)
        queued = LiteDRAMNativePort("both", port.address_width, port.data_width)
        self.frontend = LiteDRAMAXI2Native(master, queued, _BUFFER_WORDS, _BUFFER_WORDS)
        self.comb += queued.cmd.connect(self.commands.sink), self.commands.source.connect(port.cmd)
        self.comb += queued.wdata.connect(port.wdata), port.rdata.connect(queued.rdata)

    def _narrowed(self, wide: Any, bits: int) -> Any:
        """Each beat is a command for the whole word that it lies in. LiteDRAM's own converter hangs under AXI."""
        lanes = wide.data_width // bits
        lane_bits = lanes.bit_length() - 1
        port = LiteDRAMNativePort("both", wide.address_width + lane_bits, bits)
        self.reads, self.writes = (stream.SyncFIFO([("lane", lane_bits)], _IN_FLIGHT) for _ in range(2))
        taken = port.cmd.valid & port.cmd.ready
        for queue, is_write in ((self.reads, 0), (self.writes, 1)):
            self.comb += queue.sink.valid.eq(taken & (port.cmd.we == is_write)), queue.sink.lane.eq(port.cmd.addr)
        self.comb += [
            port.cmd.connect(wide.cmd, omit={"addr"}),
            wide.cmd.addr.eq(port.cmd.addr[lane_bits:]),
            port.wdata.connect(wide.wdata, omit={"data", "we"}),
            wide.wdata.data.eq(Replicate(port.wdata.data, lanes)),
            wide.wdata.we.eq(Cat(*(Mux(self.writes.source.lane == n, port.wdata.we, 0) for n in range(lanes)))),
            self.writes.source.ready.eq(wide.wdata.ready),
            wide.rdata.connect(port.rdata, omit={"data"}),
            port.rdata.data.eq(Array(wide.rdata.data[n * bits :][:bits] for n in range(lanes))[self.reads.source.lane]),
            self.reads.source.ready.eq(wide.rdata.valid),
        ]
        return port
