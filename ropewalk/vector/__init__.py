"""What a vector unit computes: bodies, their functions, and the programs that they compile to."""
