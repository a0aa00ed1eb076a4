"""A vector unit and its jobs."""
