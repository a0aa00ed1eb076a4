"""The cycle models of the RoPE unit and operator."""
