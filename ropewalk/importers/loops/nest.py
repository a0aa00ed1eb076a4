"""A config from a program's loop nest and, perhaps, AutoSA's sizes."""

from typing import Any

from ropewalk.base.errors import located
from ropewalk.config.nest import build_kernel
from ropewalk.design.kinds import parse_config
from ropewalk.importers.loops.program import Program
from ropewalk.importers.loops.recognise import recognise
from ropewalk.importers.loops.sa_sizes import read_sizes
from ropewalk.spacetime.choice import choose_schedule
from ropewalk.spacetime.dependence import check_uniform

# No lanes, so that float sums keep the order of the source.
_DEFAULT_ARRAY = {"auto": {"pes": 16}, "simd": {}}


def nest_document(program: Program, sa_sizes: str | None) -> tuple[dict[str, Any], list[str]]:
    """A config's keys, all but its name, and notes for the user."""
    section, line, notes = recognise(program)
    document = {"kernel": section, "spacetime": _DEFAULT_ARRAY}
    with located(line):
        config = parse_config({"name": "nest"} | document)
        assert config.kernel
        kernel = build_kernel(config.kernel)
        check_uniform(kernel)
    if sa_sizes is not None:
        with located("--sa-sizes"):
            document["spacetime"], reading = read_sizes(sa_sizes, kernel)
            config = parse_config({"name": "nest"} | document)
            assert config.spacetime
            choose_schedule(kernel, config.spacetime)
        notes += reading
    return document, [*program.notes, *notes]
