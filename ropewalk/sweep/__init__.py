"""Runs many tasks on Dask, and keeps their results."""
