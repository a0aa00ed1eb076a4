"""A model as operations on tensors. Importers build such a graph, and the compiler lowers it to jobs."""
