"""An ONNX file through `compile`, `infer` and `profile`: on the RTL, as users save it, and when it is refused."""

import numpy as np
import onnx
import pytest
from networks import Network, quantised, reference
from onnx import helper
from onnx_networks import IMAGE, convolutional, encoder

import ropewalk

# The same kernels as `vision`, on 10 multipliers.
SMALL = [
    "units.dense.spacetime={space: {o: 4, i: 2}, tile: {o: 8, r: 2, c: 4, i: 16}, tile_shapes: [{r: 1, p: 3, i: 6}]}",
    "units.depthwise.spacetime={space: {o: 2}, tile: {r: 2, c: 4, o: 4, p: 3, q: 3}, latency: {c: 4}}",
    "units.vector.vector.lanes=1",
    "sequencer.instructions=2048",
    "bus.width=32",
]


def refusal(outcome):
    assert outcome.status == 2
    return outcome.err


@pytest.fixture(scope="module")
def image():
    return IMAGE


@pytest.fixture(scope="module")
def network(image, tmp_path_factory):
    return quantised(convolutional().save(tmp_path_factory.mktemp("onnx") / "net.onnx"), [image], per_channel=True)


def test_the_rtl_gives_the_bits_of_the_golden_models_in_the_predicted_cycles(network, image, tmp_path):
    design = ropewalk.load_design("vision", SMALL)
    model = ropewalk.compile_model(network, tmp_path, design=design, shapes={"batch": [1]})
    with ropewalk.Runtime(model) as rtl:
        # The borders must outlast a pass.
        rtl.run({"x": -image["x"]})
        found, cycles = rtl.run(image)["y"], rtl.cycles
    assert np.array_equal(found, ropewalk.Runtime(model, on="model").run(image)["y"])
    assert found == pytest.approx(reference(network, image)["y"], abs=0.005)
    profile = ropewalk.profile_model(model)
    assert [profile.cycles, cycles] == pytest.approx([profile.predicted_cycles] * 2, rel=0.03)
    assert {x.name: x.unit for x in profile.operations}.items() >= {"stem": "dense", "channels": "depthwise"}.items()


def test_an_encoder_with_a_mask_through_the_commands(cli, tmp_path):
    inputs = {"ids": np.int64([[3, 49, 0, 7, -2], [5, 5, 1, 0, 0]]), "mask": np.int64([[1] * 5, [1, 1, 1, 0, 0]])}
    path = encoder().save(tmp_path / "encoder.onnx")
    np.savez("in.npz", **{name: x.astype(np.int32) for name, x in inputs.items()})
    assert "for chat" in cli("compile", path, "-o", "out", "--shape", "ids=2x5").out
    result = cli("infer", "out", "--input", "in.npz", "--output", "y.npz", "--on", "model", "--json")
    assert result.json == {"cycles": None}
    expected = reference(path, inputs)["y"]
    assert np.linalg.norm(np.load("y.npz")["y"] - expected) < 0.03 * np.linalg.norm(expected)

    for change, message in [
        ({"ids": inputs["ids"] + 1}, "ids holds 50, and its table has 50 rows"),
        ({"ids": inputs["ids"][:1]}, r"ids has shape \[1, 5\]; give int64 of shape \[2, 5\]"),
        ({"mask": inputs["mask"] / 2}, "mask has values that are no int64"),
    ]:
        with pytest.raises(ropewalk.InputError, match=message):
            ropewalk.Runtime("out").run(inputs | change)
    for command in (["generate", "out", "--ids", "1"], ["profile", "out", "--position", "3"]):
        assert "is an ONNX network" in refusal(cli(*command))


def test_external_data_gives_the_same_folder_and_is_missed_by_name(network, tmp_path):
    path = tmp_path / network.name
    onnx.save(onnx.load(network), path, save_as_external_data=True, location="weights.data", size_threshold=0)
    first, second = (
        ropewalk.compile_model(x, tmp_path / f"out{n}", shapes={"x": [1, 3, 11, 9]})
        for n, x in enumerate((network, path))
    )
    assert (
        first.design.name == "vision" and first.words == second.words and np.array_equal(first.weights, second.weights)
    )
    # As in Hugging Face's cache, where every file is a link.
    (linked := tmp_path / "snapshot").mkdir()
    for name in (path.name, "weights.data"):
        (linked / name).symlink_to(tmp_path / name)
    assert ropewalk.compile_model(linked / path.name, tmp_path / "out", shapes={"batch": [1]}).words == first.words
    (tmp_path / "weights.data").unlink()
    with pytest.raises(ropewalk.InputError, match=r"external data.*weights\.data"):
        ropewalk.compile_model(path, tmp_path / "out", shapes={"batch": [1]})


def test_every_node_that_is_refused_is_in_one_message(cli, tmp_path):
    add = Network(x=[1, 3, 4, 4])
    x = add("Relu", add("LRN", "x", name="first\n\x1b[2J", size=3))
    x = add("Pad", add("Cos", x, name="second"), [0, 0, 1, 1] * 2, name="third", mode="reflect")
    add("Cos", add("Mystery", x, name="fourth", domain="com.example"), name="fifth")
    path = tmp_path / "lacking.onnx"
    graph = helper.make_graph(add.nodes, "g", add.inputs, [helper.make_empty_tensor_value_info("fifth")], add.constants)
    onnx.save(helper.make_model(graph), path)
    assert refusal(cli("compile", path, "-o", "out")).splitlines()[1:] == [
        "  first??[2J: Ropewalk has no operator LRN",
        "  second, fifth: Ropewalk has no operator Cos",
        "  third: only adding a border of one constant is supported",
        "  fourth: Ropewalk has no operator Mystery",
    ]
    assert not (tmp_path / "out").exists()


def test_a_float_network_is_told_how_to_quantise_itself(cli, tmp_path):
    said = refusal(cli("compile", convolutional().save(tmp_path / "f.onnx"), "-o", "out", "--shape", "batch=1"))
    assert "stem, channels: a convolution runs in 8-bit integers" in said and "quantize_static(" in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "the input x is batchx3x11x9; fix its sizes, as in --shape x=1x3x11x9"),
        (["--shape", "x=1x3x11x8"], "x is 1x3x11x9, which 1x3x11x8 is not"),
        (["--shape", "x=0x3x11x9"], "each is 1 or more"),
        (["--shape", "image=1"], 'no input named "image"; they are x'),
        (["--shape", "x"], "give a name and its sizes"),
        (["--shape", "batch=999999999"], "past the limit"),
        (["--shape", "batch=1", "--layers", "1"], "are for language models"),
        (["--shape", "batch=1", "--for", "chat"], "stem needs an array for int8"),
    ],
)
def test_options_that_do_not_suit_it(cli, network, options, message):
    assert message in refusal(cli("compile", network, "-o", "out", *options))


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_file_that_is_cut_short(cli, network, tmp_path, kept):
    (path := tmp_path / "cut.ONNX").write_bytes(network.read_bytes()[: int(kept * network.stat().st_size)])
    assert "is no ONNX model, or is cut short" in refusal(cli("compile", path, "-o", "out"))
