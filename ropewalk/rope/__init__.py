"""What a RoPE unit is built for, and what its jobs ask."""
