"""A released import path."""

from ropewalk.design.graph import *  # noqa: F403
