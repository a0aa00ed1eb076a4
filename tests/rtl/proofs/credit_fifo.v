// Included in proof.v.
localparam CAPACITY = `DEPTH, LATENCY = 2;

wire has_room;
block block (
    .clk(clk), .rst(rst), .reserve(reserve), .has_room(has_room), .i_tvalid(i_valid), .i_tdata(i_data),
    .o_tvalid(o_valid), .o_tready(o_ready), .o_tdata(o_data)
);
assign enters = i_valid;

// The sender reserves only while there is room, and sends only what it has reserved, after any delay.
reg [7:0] on_the_way;
always @(posedge clk) on_the_way <= rst ? 0 : on_the_way + reserve - i_valid;
assign allowed = (!reserve || has_room) && (!i_valid || reserve || on_the_way != 0);
wire [8:0] taken = held + on_the_way;
assign room_is_right = taken <= CAPACITY && has_room == (taken < CAPACITY);

// Yosys joins these to the block's own wires when it flattens, and the test joins `ring` to its memory.
localparam BITS = $clog2(`DEPTH);
(* hierconn *) wire [BITS:0] \block.queue.written , \block.queue.fetched , \block.spare ;
wire [`DEPTH*`WIDTH-1:0] ring;

wire [BITS:0] stored = \block.queue.written - \block.queue.fetched , free = \block.spare + 1;
wire [BITS-1:0] watched_place = \block.queue.fetched + ahead - o_valid;
assign insides_agree = stored + o_valid == held && free + taken == CAPACITY
    && (!watching || ahead < o_valid || ring[watched_place*`WIDTH+:`WIDTH] == watched);
