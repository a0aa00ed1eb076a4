// A block under its rules. Every input is free in every cycle, reset too, and the block powers up in any state.
// block.v connects it, and says what it may assume, when it must have room, and what induction must know of its insides.
module proof (
    input clk, rst, watch, reserve, i_valid, o_ready,
    input [`WIDTH-1:0] i_data,
    output allowed, exercised,
    output bounded, none_invented, none_lost, in_order, steady, room, invariants
);
  reg was_reset = 0;
  always @(posedge clk) if (rst) was_reset <= 1;

  wire enters, o_valid, watching, covered, room_is_right, insides_agree;
  wire [`WIDTH-1:0] o_data, watched;
  wire [7:0] held, ahead;
  wire [4:0] kept;

  `include "block.v"

  stream_rules #(.CAPACITY(CAPACITY), .LATENCY(LATENCY)) rules (
      .clk(clk), .rst(rst), .watch(watch), .enters(enters), .i_data(i_data),
      .o_valid(o_valid), .o_ready(o_ready), .o_data(o_data),
      .bounded(kept[0]), .none_invented(kept[1]), .none_lost(kept[2]), .in_order(kept[3]), .steady(kept[4]),
      .held(held), .ahead(ahead), .watching(watching), .watched(watched), .exercised(covered)
  );
  assign {invariants, room, steady, in_order, none_lost, none_invented, bounded} =
      was_reset ? {insides_agree, room_is_right, kept} : ~7'b0;
  assign exercised = was_reset && covered;
endmodule
