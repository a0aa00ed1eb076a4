"""Small accelerators."""

from functools import cache

from rope_jobs import operator
from support import array

from ropewalk.sim.image import extent


@cache
def small_array(width=32):
    return array({"space": {"i": 2, "j": 2}}, bus={"width": width})


@cache
def small_operator(width, cores):
    return operator({"width": width}, cores=cores, shape={"batch": 2, "seq": 2, "heads": 2})


def bytes_of(design, job, places, name):
    return extent(design.operands(job)[name], places[name])
