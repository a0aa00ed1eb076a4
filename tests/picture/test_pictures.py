import re
from functools import cache
from itertools import combinations, product
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import BF16, CONV, CONV_TYPES, MTTKRP, MTTKRP_TYPES, array, preset, rope

import ropewalk
from ropewalk.picture.canvas import Font
from ropewalk.picture.text import diagram
from ropewalk.spacetime.flows import Movement

A, B, C, ROW, COLUMN, SUM = (letter * 48 for letter in "WmMwoQ")
CONV_LOOPS = dict.fromkeys("orcipq", 2)

ARRAYS = {
    **{f"ST{n}": (preset(n, 7, 3), {}) for n in range(6)},
    "1x1": (preset(3, 1, 1), {}),
    "1": (preset(2, 1, 1), {"accumulate": True}),
    "64x64": (preset(4, 64, 64), {"types": BF16, "accumulate": True}),
    "conv-rc": ({"space": {"r": 2, "c": 6}}, {"loops": CONV_LOOPS, "body": CONV, "types": CONV_TYPES}),
    "conv-oi": (
        {"space": {"o": 2, "i": 3}, "simd": {"i": 2}},
        {"loops": CONV_LOOPS, "body": CONV, "types": CONV_TYPES},
    ),
    "mttkrp": (
        {"space": {"i": 2, "j": 2}, "simd": {"l": 64}},
        {"loops": dict.fromkeys("ijkl", 2), "body": MTTKRP, "types": MTTKRP_TYPES, "accumulate": True},
    ),
    "twice": (
        {"space": {"i": 3, "j": 1}},
        {
            "body": "C[i, j] += WWWWWW[k] * WWWWWW[k + 1] * B[i, j]",
            "types": {"WWWWWW": "int8", "B": "int8", "C": "int32"},
        },
    ),
    "long": (
        {"space": {ROW: 1, SUM: 2}, "simd": {COLUMN: 2}},
        {
            "loops": {ROW: 2, COLUMN: 2, SUM: 2},
            "body": f"{C}[{ROW}, {COLUMN}] += {A}[{ROW}, {SUM}] * {B}[{SUM}, {COLUMN}]",
            "types": {A: "int8", B: "int8", C: "int32"},
            "accumulate": True,
        },
    ),
}
ROPES = {
    "neox": {"head_dim": 8},
    "gptj": {"head_dim": 65536, "lanes": 32, "rotary_dim": 32, "rotary_offset": 9, "style": "gptj", "inverse": True},
}
OPERATORS = {"operator": [], "operator-4": ["rope.cores=4", "rope.shape={seq: 16000000, heads: 16000000}"]}


@cache
def design(name):
    if name in OPERATORS:
        return ropewalk.load_design("rope_axi", OPERATORS[name])
    if name in ROPES:
        return rope(**ROPES[name])
    spacetime, kernel = ARRAYS[name]
    return array(spacetime | {"latency": {}, "order": list(kernel.get("loops", "ijk"))}, **kernel)


@cache
def drawing(name):
    return ElementTree.fromstring(design(name).picture())


def groups(name, prefix):
    found = drawing(name).iterfind(".//{*}g[@id]")
    return {g.get("id").removeprefix(prefix): g for g in found if g.get("id").startswith(prefix)}


def texts(element):
    return [text.text for text in element.iterfind(".//{*}text")]


def points(shape):
    return [tuple(map(float, pair.split(","))) for pair in shape.get("points").split()]


def bounds(rect):
    x, y, width, height = (float(rect.get(key)) for key in ("x", "y", "width", "height"))
    return x, y, x + width, y + height


def text_bounds(text):
    x, y, size = (float(text.get(key)) for key in ("x", "y", "font-size"))
    width = Font(size, bold="font-weight" in text.attrib).width(text.text)
    x -= width * {"start": 0, "middle": 0.5, "end": 1}[text.get("text-anchor")]
    box = x, y - 0.8 * size, x + width, y + 0.2 * size
    if turn := text.get("transform"):
        _, cx, cy = map(float, re.findall(r"[-\d.]+", turn))
        return cx + box[1] - cy, cy + cx - box[2], cx + box[3] - cy, cy + cx - box[0]
    return box


def overlap(a, b):
    return all(a[n] < b[n + 2] and b[n] < a[n + 2] for n in (0, 1))


def inside(a, b):
    return all(b[n] <= a[n] and a[n + 2] <= b[n + 2] for n in (0, 1))


def pes(name):
    """Each drawn PE, by its index on the mapping's two axes. A 1-D array is drawn as a row."""
    step = 1 if len(design(name).mapping.space) == 2 else -1
    return {tuple(map(int, key.split("-")))[::step]: group for key, group in groups(name, "pe-").items()}


def arrows(name, group):
    """(from, to) for each arrow that touches a PE, with None for anything but a PE."""
    boxes = {index: bounds(pe.find("{*}rect")) for index, pe in pes(name).items()}

    def touched(point):
        return next((index for index, box in boxes.items() if inside((*point, *point), box)), None)

    shapes = list(group)
    heads = [n for n, shape in enumerate(shapes) if shape.tag.endswith("polygon")]
    return {(touched(points(shapes[n - 1])[0]), touched(points(shapes[n])[0])) for n in heads} - {(None, None)}


@pytest.mark.parametrize("name", ARRAYS)
def test_each_pe_shows_its_delay_and_what_stays_in_it(name):
    mapping = design(name).mapping
    rows, columns = mapping.axes
    assert {(0, 0), (rows.pes - 1, columns.pes - 1)} <= set(pes(name))
    assert len(pes(name)) <= 25
    held = sum(flow.movement is Movement.RESIDENT for flow in mapping.operands) + (mapping.ring_pes == 1)
    for (row, column), pe in pes(name).items():
        _, delay, *chips = texts(pe)
        assert (delay, len(chips)) == (f"+{row * rows.hop + column * columns.hop}", held)
    delays = [int(n) for n in re.findall(r"\[\+(\d+)", diagram(mapping))]
    assert (delays[0], delays[-1]) == (0, mapping.skew)


@pytest.mark.parametrize("name", ARRAYS)
def test_arrows_follow_each_flow_from_its_edge(name):
    mapping, drawn = design(name).mapping, pes(name)
    for flow in (*mapping.inputs, mapping.output):
        leaves = flow is mapping.output
        starts_a_line = flow is mapping.initial and not mapping.drains
        expected = set()
        for pe in drawn:
            before, after = (tuple(x + step * (n == flow.along) for n, x in enumerate(pe)) for step in (-1, 1))
            first, last = pe[flow.along] == 0, pe[flow.along] == mapping.chain(flow) - 1
            if (not leaves) if first else (not starts_a_line):
                expected.add((before if before in drawn else None, pe))
            if leaves if last else (not starts_a_line):
                expected.add((pe, after if after in drawn else None))
        group = groups(name, "out-" if leaves else "in-")[flow.name]
        assert arrows(name, group) == expected
        dashed = {"stroke-dasharray" in line.attrib for line in group.iterfind("{*}polyline")}
        assert dashed == {flow.movement in (Movement.RESIDENT, Movement.DRAINED)}
        taps = mapping.axes[1 - flow.along].pes if flow.movement is Movement.SHARED else 0
        assert len(group.findall("{*}circle")) == (taps if taps <= 5 else 4)


@pytest.mark.parametrize("name", [*ARRAYS, *ROPES, *OPERATORS])
def test_no_text_overlaps_or_leaves_the_page(name):
    root = drawing(name)
    content = root.find("{*}g")
    x, y = (-float(n) for n in re.findall(r"-?\d+", content.get("transform")))
    page = x, y, x + float(root.get("width")), y + float(root.get("height"))
    labels = [text_bounds(text) for text in content.iterfind(".//{*}text")]
    boxes = [bounds(rect) for rect in content.iterfind(".//{*}rect")]
    assert all(inside(box, page) for box in labels + boxes)
    assert not any(overlap(a, b) for a, b in combinations(labels, 2))
    assert all(inside(a, b) for a, b in product(labels, boxes) if overlap(a, b))
    assert all(inside(a, b) or inside(b, a) for a, b in combinations(boxes, 2) if overlap(a, b))


def test_long_names_are_whole_in_the_legends():
    legend, text = " ".join(texts(groups("long", "legend")[""])), diagram(design("long").mapping)
    assert all(name in legend and name in text for name in (A, B, C, ROW, COLUMN, SUM))


@pytest.mark.parametrize(("name", "lanes"), [("ST3", 1), ("conv-oi", 2), ("mttkrp", 3)])
def test_a_pe_has_a_multiplier_for_each_lane_or_dots_for_the_rest(name, lanes):
    assert len(pes(name)[0, 0].findall("{*}circle[@r='9']")) == lanes


def test_the_diagram_of_a_corner_input_beside_loads_and_drains():
    assert diagram(design("conv-rc").mapping).splitlines()[:7] == [
        "  w       in              in                      in",
        "  |       v               v                       v",
        "  +---> [+0 in out] --> [+1 in out] --> ... --> [+5 in out]",
        "  |       :   :           :   :                   :   :",
        "  +---> [+1 in out] --> [+2 in out] --> ... --> [+6 in out]",
        "              v               v                       v",
        "              out             out                     out",
    ]


def test_rope_shows_its_lanes_and_pairs():
    assert list(groups("neox", "pair-")) == ["0-4", "1-5", "2-6", "3-7"]
    assert list(groups("gptj", "pair-")) == ["9-10", "11-12", "39-40"]
    assert list(groups("gptj", "lane-")) == ["0", "1", "31"]
    assert "y0 = x0 cos \N{MINUS SIGN} x1 sin" in texts(drawing("neox"))
    assert "y0 = x0 cos + x1 sin" in texts(drawing("gptj"))


def test_the_manuals_picture_is_what_the_command_draws(cli):
    outcome = cli("explain", "gemm", "--svg", "new/gemm.svg", "--json")
    assert outcome.json["files"] == ["new/gemm.svg"]
    assert re.search(r"ST5.*\n\n +B .*\n.*\n +A --> \[\+0 +C\]", outcome.err)
    committed = Path(__file__).parents[2] / "docs/figures/gemm.svg"
    assert Path("new/gemm.svg").read_bytes() == committed.read_bytes(), (
        "run: ropewalk explain gemm --svg docs/figures/gemm.svg"
    )


def test_the_command_draws_what_the_api_returns(cli):
    assert cli("explain", "rope", "--svg", "rope.svg").status == 0
    assert Path("rope.svg").read_bytes() == ropewalk.load_design("rope").picture().encode()


@pytest.mark.parametrize(("target", "cause"), [(".", "is a folder"), ("./unit.yaml", "is the config itself")])
def test_a_bad_destination_is_refused_and_loses_nothing(cli, target, cause):
    config = "rope: {dtype: f16, head_dim: 4, lanes: 1}"
    Path("unit.yaml").write_text(config)
    outcome = cli("explain", "unit.yaml", "--svg", target)
    assert (outcome.status, outcome.out, Path("unit.yaml").read_text()) == (2, "", config)
    assert cause in outcome.err
