import pytest
from language_models import write_model

import ropewalk


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("llama"), "llama")


@pytest.fixture(scope="session")
def compiled(source, tmp_path_factory):
    return ropewalk.compile_model(source, tmp_path_factory.mktemp("compiled"))
