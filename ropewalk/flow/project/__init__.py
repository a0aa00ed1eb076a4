"""What `emit` writes beside the Verilog for an FPGA project: data sheet, testbench, constraints and IP descriptions."""
