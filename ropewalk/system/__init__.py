"""Several units on one bus: their registers, their commands, and the tensors that a program declares."""
