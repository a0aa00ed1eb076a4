import json
import shutil
from pathlib import Path

import pytest
from language_models import logits, write_model

import ropewalk
from ropewalk import InputError

FILES = ["manifest.json", "config.yaml", "weights.bin", "program.hex", "program.s", "steps.json", "tokenizer.json"]


@pytest.fixture
def copy(compiled, tmp_path):
    return Path(shutil.copytree(compiled.folder, tmp_path / "copy"))


def test_it_needs_no_other_file_and_is_the_same_each_time(compiled, tmp_path):
    source = write_model(tmp_path / compiled.manifest.model, "llama")
    again = ropewalk.compile_model(source, tmp_path / "out").folder
    shutil.rmtree(source)
    assert {x.name: x.read_bytes() for x in again.iterdir()} == {x: (compiled.folder / x).read_bytes() for x in FILES}
    assert (logits(again, [3, 4]) == logits(compiled, [3, 4])).all()


@pytest.mark.parametrize("name", FILES)
def test_a_short_or_missing_file_is_named(name, copy):
    (copy / name).write_bytes((copy / name).read_bytes()[:-4])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        ropewalk.CompiledModel(copy)
    (copy / name).unlink()
    with pytest.raises(InputError, match=f"cannot read {name}"):
        ropewalk.CompiledModel(copy)


@pytest.mark.parametrize(("change", "message"), [({"format": 2}, "format is 2.*upgrade"), ({"build": 1}, "damaged")])
def test_a_changed_manifest_is_refused(change, message, copy):
    (copy / "manifest.json").write_text(json.dumps(json.loads((copy / "manifest.json").read_text()) | change))
    with pytest.raises(InputError, match=message):
        ropewalk.CompiledModel(copy)


def test_it_replaces_a_compiled_model_but_not_the_models_own_files(source, copy):
    assert ropewalk.compile_model(source, copy, context=7).manifest.language.context == 7
    with pytest.raises(InputError, match=r"holds tokenizer\.json and is no compiled model"):
        ropewalk.compile_model(source, source)


@pytest.mark.parametrize("on", ["model", pytest.param("rtl", marks=pytest.mark.xdist_group("chat"))])
@pytest.mark.filterwarnings("ignore:Python 3.14 will")  # the `filter` that it asks for is missing before 3.11.4
def test_a_folder_of_format_1_gives_the_tokens_that_it_gave(on, tmp_path):
    shutil.unpack_archive(Path(__file__).parent.parent / "released" / "model.tar.xz", tmp_path)
    with ropewalk.Runtime(tmp_path, on=on) as runtime:
        assert [x.id for x in runtime.generate([2, 3, 4], 4)] == [13, 8, 3, 7]
