"""An array on memory: its tile memories, registers and cycle model."""
