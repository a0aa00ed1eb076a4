"""From a model graph to a program and a memory image, and running those."""
