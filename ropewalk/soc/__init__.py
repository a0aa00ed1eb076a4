"""A LiteX system on a chip (SoC) around a design: for a board, for Verilator, or as part of a user's own."""
