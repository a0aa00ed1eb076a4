import pytest
from support import array

import ropewalk


@pytest.fixture(scope="session")
def design():
    return array({"space": {"i": 2, "j": 2}}, {"i": 9, "j": 21, "k": 40}, bus={"width": 128})


@pytest.fixture
def served(design):
    """A board that has just been loaded."""
    with ropewalk.serve_board(design) as served:
        yield served
