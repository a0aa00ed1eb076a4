"""How every engine reads and writes strided tensors."""
