// Runs a job on the SoC of examples/litex_soc.py: it fills the RAM, sends the UART bridge the bytes of `commands.mem`,
// waits for the interrupt, and dumps the RAM.
module soc_host;
  parameter BYTES = 1, CYCLES_A_BIT = 1, DEADLINE = 1;

  reg clk = 0, rst = 1, rx = 1;
  wire irq;
  `TOP soc (.clk(clk), .rst(rst), .irq(irq), .serial_rx(rx), .serial_tx());
  always #5 clk = !clk;

  integer cycle = 0, read_beats = 0, write_beats = 0;
  always @(posedge clk) begin
    cycle <= cycle + 1;
    if (soc.accelerator.m_axi_arvalid && soc.accelerator.m_axi_arlen >= read_beats)
      read_beats <= soc.accelerator.m_axi_arlen + 1;
    if (soc.accelerator.m_axi_awvalid && soc.accelerator.m_axi_awlen >= write_beats)
      write_beats <= soc.accelerator.m_axi_awlen + 1;
    if (cycle == DEADLINE) $fatal(1, "the SoC hangs");
  end

  reg [7:0] commands [0:BYTES-1];
  reg [9:0] frame;
  integer n, place;
  initial begin
    repeat (4) @(negedge clk);
    rst = 0;
    $readmemh("commands.mem", commands);
    $readmemh("before.mem", soc.main_ram);
    repeat (8) @(negedge clk);
    for (n = 0; n < BYTES; n = n + 1) begin
      frame = {1'b1, commands[n], 1'b0};
      // The bridge has no FIFO, so a second stop bit gives it time to write.
      for (place = 0; place < 11; place = place + 1) begin
        rx = place < 10 ? frame[place] : 1'b1;
        repeat (CYCLES_A_BIT) @(negedge clk);
      end
    end
    wait (irq);
    $writememh("after.mem", soc.main_ram);
    $display("longest bursts: %0d %0d", read_beats, write_beats);
    $finish;
  end
endmodule
