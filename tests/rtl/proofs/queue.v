// Included in proof.v.
localparam CAPACITY = `DEPTH + 1, LATENCY = 2;

wire i_ready;
block block (
    .clk(clk), .rst(rst), .i_tvalid(i_valid), .i_tready(i_ready), .i_tdata(i_data),
    .o_tvalid(o_valid), .o_tready(o_ready), .o_tdata(o_data)
);
assign enters = i_valid && i_ready;
assign allowed = 1;
wire [7:0] stored = held - o_valid;
assign room_is_right = i_ready == (stored < `DEPTH);

// Yosys joins these to the block's own wires when it flattens, and the test joins `ring` to its memory.
(* hierconn *) wire [$clog2(`DEPTH)-1:0] \block.fifo.produce , \block.fifo.consume ;
(* hierconn *) wire [$clog2(`DEPTH+1)-1:0] \block.fifo.inner_level ;
wire [`DEPTH*`WIDTH-1:0] ring;

function [7:0] wrapped(input [7:0] place);
  wrapped = place < `DEPTH ? place : place - `DEPTH;
endfunction
wire [7:0] watched_place = wrapped(\block.fifo.consume + ahead - o_valid);
assign insides_agree = \block.fifo.inner_level == stored && stored <= `DEPTH && \block.fifo.consume < `DEPTH
    && \block.fifo.produce == wrapped(\block.fifo.consume + stored)
    && (!watching || ahead < o_valid || ring[watched_place*`WIDTH+:`WIDTH] == watched);
