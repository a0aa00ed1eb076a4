from pathlib import Path

import pytest

from ropewalk.base.errors import InputError

CFG = """[general]
run_name = 100% mine

[architecture_presets]
ArrayHeight:  3
ArrayWidth = 5
IfmapSramSzkB: 8
FilterSramSzkB: 4
OfmapSramSzkB: 2
Dataflow : ws
"""


@pytest.mark.parametrize(("dataflow", "rows", "columns"), [("os", "i", "j"), ("ws", "k", "j"), ("IS", "k", "i")])
def test_the_dataflow_says_which_loop_lies_on_the_rows(from_text, dataflow, rows, columns):
    config = from_text("a.cfg", CFG.replace("ws", dataflow))
    assert list(config.spacetime.space.items()) == [(rows, 3), (columns, 5)]
    assert (config.interface, config.spacetime.on_chip_bytes) == ("axi", 14 * 1024)


@pytest.mark.parametrize(
    "text",
    ["\ufeff" + CFG.replace("\n", "\r\n"), CFG.lower(), CFG.replace("ArrayW", "  ArrayW"), CFG.replace("5", "5 # PEs")],
)
def test_other_spellings_give_the_same_array(from_text, text):
    assert from_text("a.cfg", text) == from_text("a.cfg", CFG)


def test_an_array_past_the_limits_is_cut_and_says_so(cli):
    Path("tpu.cfg").write_text(CFG.replace(":  3", ": 256").replace(": 8", ": 9000"))
    assert cli("import", "tpu.cfg", "-o", "tpu.yaml").status == 0
    text = Path("tpu.yaml").read_text()
    for part in ("64x5 PEs for its 256x5", "9,006 KiB as one budget, CUT", "{k: 64, j: 5}", "on_chip_bytes: 8388608"):
        assert part in text


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("ws", "rs", 'Dataflow: expected os or ws or is, not "rs"'),
        ("= 5", "= 0", "ArrayWidth: expected a whole number"),
        ("ArrayWidth = 5", "", "ArrayWidth: this key is missing"),
        ("OfmapSramSzkB: 2", "", "OfmapSramSzkB: this key is missing"),
        ("ArrayWidth =", "ArrayWidth", "line 6: expected a key and a value"),
        ("ArrayWidth", "ArrayHeight", "line 6: repeats"),
        ("[general]", "", "line 2: expected a section"),
        ("architecture_", "", r"has no \[architecture_presets\]"),
    ],
)
def test_refusals_name_the_cause(from_text, old, new, reason):
    with pytest.raises(InputError, match=f"a.cfg: {reason}"):
        from_text("a.cfg", CFG.replace(old, new))
