// Copies of a float unit side by side, to spread the fixed cost of a clock edge in the simulator.
// Each has 32 bits of each port. The operands are registered, or the first stage would be evaluated on both edges.
module copies (
    input clk,
    input [32*`COPIES-1:0] a,
    input [32*`COPIES-1:0] b,
    output [32*`COPIES-1:0] o
);
  for (genvar n = 0; n < `COPIES; n = n + 1) begin : copy
    reg [`OPERAND_BITS-1:0] held_a, held_b;
    wire [`RESULT_BITS-1:0] result;
    always @(posedge clk) begin
      held_a <= a[32*n+:`OPERAND_BITS];
      held_b <= b[32*n+:`OPERAND_BITS];
    end
    assign o[32*n+:32] = 32'(result);
    unit unit (
        .clk(clk),
        .rst(1'b0),
`ifdef MULTIPLY
        .live(1'b1),
`endif
        .a(held_a),
        .b(held_b),
        .o(result)
    );
  end
endmodule
