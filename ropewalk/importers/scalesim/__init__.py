"""SCALE-Sim's files."""
