"""A released import path."""

from ropewalk.importers.workloads import *  # noqa: F403
