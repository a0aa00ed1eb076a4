// The rules of a buffer, from its ports alone. Each output is 1 while its rule holds.
// The solver chooses `watch` freely, so what holds of the watched word holds of every word.
module stream_rules #(
    parameter CAPACITY = 1,
    parameter LATENCY = 1
) (
    input clk, rst, watch,
    input enters,
    input [`WIDTH-1:0] i_data,
    input o_valid, o_ready,
    input [`WIDTH-1:0] o_data,
    output bounded, none_invented, none_lost, in_order, steady,
    // For invariants: the words inside, and how many of them are ahead of the watched one.
    output reg [7:0] held, ahead,
    output reg watching,
    output reg [`WIDTH-1:0] watched,
    // The buffer has been full and stalled, and has then delivered a watched word as its last.
    output exercised
);
  wire leaves = o_valid && o_ready;
  reg stalled, just_entered, was_full;
  reg [`WIDTH-1:0] offered;

  always @(posedge clk) begin
    held <= held + enters - leaves;
    just_entered <= enters;
    stalled <= o_valid && !o_ready;
    offered <= o_data;
    if (held == CAPACITY && stalled) was_full <= 1;
    if (!watching) begin
      watching <= enters && watch;
      watched <= i_data;
      ahead <= held - leaves;
    end else if (leaves) begin
      watching <= ahead != 0;
      ahead <= ahead - 1;
    end
    if (rst) {held, just_entered, stalled, was_full, watching} <= 0;
  end

  assign bounded = held <= CAPACITY;
  assign none_invented = !o_valid || held != 0;
  // Something is on offer whenever a word has been inside for LATENCY cycles, which is 1 or 2.
  assign none_lost = o_valid || held <= (LATENCY == 2 && just_entered);
  assign in_order = !watching || (ahead < held && (ahead != 0 || !o_valid || o_data == watched));
  assign steady = !stalled || (o_valid && o_data == offered);
  assign exercised = was_full && watching && leaves && held == 1;
endmodule
