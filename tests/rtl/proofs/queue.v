// Included in proof.v.
localparam CAPACITY = `DEPTH + 1, LATENCY = 2;

wire i_ready, idle;
block block (
    .clk(clk), .rst(rst), .i_tvalid(i_valid), .i_tready(i_ready), .i_tdata(i_data),
    .o_tvalid(o_valid), .o_tready(o_ready), .o_tdata(o_data), .idle(idle)
);
assign enters = i_valid && i_ready;
assign allowed = 1;
wire [7:0] stored = held - o_valid;
assign room_is_right = i_ready == (stored < `DEPTH);

// Yosys joins these to the block's own wires when it flattens, and the test joins `ring` to its memory.
localparam BITS = $clog2(`DEPTH);
(* hierconn *) wire [BITS:0] \block.written , \block.fetched ;
wire [`DEPTH*`WIDTH-1:0] ring;

wire [BITS:0] counted = \block.written - \block.fetched ;
wire [BITS-1:0] watched_place = \block.fetched + ahead - o_valid;
assign insides_agree = counted == stored && stored <= `DEPTH && idle == (held == 0)
    && (!watching || ahead < o_valid || ring[watched_place*`WIDTH+:`WIDTH] == watched);
