"""A released import path."""

from ropewalk.design.beats import *  # noqa: F403
