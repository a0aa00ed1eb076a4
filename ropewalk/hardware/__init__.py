"""Ports, buses, registers and statuses, as frozen values."""
