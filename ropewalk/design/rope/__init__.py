"""RoPE, on streams and on memory."""
