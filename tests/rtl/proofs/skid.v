// Included in proof.v.
localparam CAPACITY = 2, LATENCY = 1;

wire i_ready;
block block (
    .clk(clk), .rst(rst), .i_tvalid(i_valid), .i_tready(i_ready), .i_tdata(i_data),
    .o_tvalid(o_valid), .o_tready(o_ready), .o_tdata(o_data)
);
assign enters = i_valid && i_ready;
assign allowed = 1;
assign room_is_right = i_ready == (held < CAPACITY);

// Yosys joins such a wire to the block's own when it flattens.
(* hierconn *) wire [`WIDTH-1:0] \block.spare_data ;
assign insides_agree = !watching || ahead != 1 || \block.spare_data == watched;
