"""Each pass of the compiler alone, on a graph of a few operations."""

from functools import cache
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ropewalk
from ropewalk.compiler.caches import scale_positions
from ropewalk.compiler.fusion import fuse
from ropewalk.compiler.layouts import remove_copies
from ropewalk.compiler.loops import roll
from ropewalk.compiler.matching import choose_types, convert
from ropewalk.compiler.ordering import order
from ropewalk.compiler.planning import plan_memory
from ropewalk.dtypes import F32
from ropewalk.dtypes.elements import Q8_0
from ropewalk.graph.operations import ModelGraph
from ropewalk.graph.sizes import call, evaluate, least, most, parse, variable
from ropewalk.graph.tensors import Tensor
from ropewalk.system.steps import Loop, Step


@cache
def units():
    return ropewalk.load_design("chat").units


def given_tensor(name, *shape, type=F32):
    return Tensor(name, shape, "input", type).whole


def names(graph):
    return [x.name for x in graph.operations]


def test_a_chain_becomes_one_body():
    graph = ModelGraph()
    x = graph.compute("add", "x + b", x=given_tensor("a", 4, 8), b=given_tensor("b", 8))
    graph.compute("double", "2 * x", x=x.transpose(1, 0))
    fuse(graph)
    (both,) = graph.operations
    assert both.body == "x = x_x + x_b; y = 2 * x"
    assert {name: x.placed(0).strides for name, x in both.inputs.items()} == {"x_x": (4, 32), "x_b": (4, 0)}


@pytest.mark.parametrize(
    ("first", "second", "view", "readers"),
    [
        ("x + 1", "x + 2", lambda x: x, 2),
        ("x + 1", "x / sum(x)", lambda x: x, 1),
        ("x / sum(x)", "x + 2", lambda x: x.transpose(1, 0), 1),
    ],
    ids=["two readers", "worked out in each pass", "rows change"],
)
def test_what_would_be_wrong_or_slower_is_not_fused(first, second, view, readers):
    graph = ModelGraph()
    x = graph.compute("first", first, x=given_tensor("a", 8, 8))
    for _ in range(readers):
        graph.compute("second", second, x=view(x))
    fuse(graph)
    assert len(graph.operations) == 1 + readers


def test_a_factor_is_written_in_blocks_or_else_copied_once():
    graph, w = ModelGraph(), given_tensor("w", 64, 64, type=Q8_0)
    x = graph.compute("scale", "2 * x", x=given_tensor("a", 4, 64))
    y = graph.contract("first", "td,od->to", x, w)
    for name in ("second", "third"):
        graph.contract(name, "td,od->to", y, w)
    choose_types(graph, units())
    convert(graph, units())
    assert (x.type, y.type) == (Q8_0, F32) and names(graph) == ["scale", "first", "first.as_a", "second", "third"]


def test_a_growing_cache_gets_a_scale_for_each_position():
    graph, cache = ModelGraph(), Tensor("values", (2, 8, 128), "state").whole
    at = graph.argument("at", 0, 100)
    graph.compute("store", "x", x=given_tensor("v", 2, 8, 20), into=cache[:, :, at : at + 20])
    graph.contract("mix", "kts,kds->ktd", given_tensor("p", 2, 3, 128), cache)
    scale_positions(graph, units())
    assert names(graph) == ["store", "store", "p.scaled", "mix"]
    pieces = [x.outputs["y"] for x in graph.operations[:2]]
    # Each block of 34 bytes starts with two of scale.
    assert [[evaluate(n, {"at": 60}) for n in (x.starts[-1], x.shape[1])] for x in pieces] == [[64, 4], [70, 16]]


def two_branches():
    graph, x, w = ModelGraph(), given_tensor("x", 4, 64, type=Q8_0), given_tensor("w", 640, 64, type=Q8_0)
    for name in "ab":
        y = graph.contract(f"{name}.product", "td,od->to", x, w)
        graph.compute(f"{name}.last", "x + 1", x=graph.compute(f"{name}.next", "x + 1", x=y))
    choose_types(graph, units())
    return order(graph.operations, units())


def test_a_unit_that_is_free_does_not_wait_behind_another():
    assert [x.operation.name for x in two_branches()] == [
        "a.product",
        "a.next",
        "b.product",
        "a.last",
        "b.next",
        "b.last",
    ]


def test_tensors_share_memory_only_if_their_lives_do_not_meet():
    schedule = two_branches()
    plan = plan_memory(schedule)
    for one, other in combinations(schedule, 2):
        tensors = {view.tensor for x in (one, other) for view in x.operation.views.values()}
        if other.start < one.stop:
            assert all(not set(plan.span(x)) & set(plan.span(y)) for x, y in combinations(tensors, 2))
    assert plan.end < sum(x.bytes for x in plan.addresses)


def unrolled(program, counters):
    for x in program:
        if isinstance(x, Loop):
            for n in range(x.count):
                yield from unrolled(x.body, counters | {x.counter: n})
        else:
            yield x.unit, evaluate(x.settings["r"], counters)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.integers(0, 3)), max_size=20))
def test_loops_give_the_steps_that_they_replace(steps):
    assert list(unrolled(roll([Step(unit, {"r": r}) for unit, r in steps]), {})) == steps


def test_heads_are_a_loop_inside_that_of_layers():
    names = [(n, name) for n in range(5) for name in ("norm", "head", "head", "head")]
    (layers,) = roll([Step("unit", {"r": at}, name=f"layers.{n}.{name}") for at, (n, name) in enumerate(names)])
    assert (layers.count, layers.body[1].count, str(layers.body[1].body[0].settings["r"])) == (5, 3, "4*n0 + n1 + 1")


def test_a_formula_has_bounds_and_reads_back_from_its_text():
    formula = 7 - 3 * call("max", call(">>", variable("n", 1, 20) + 1, 2), 1)
    values = [evaluate(formula, {"n": n}) for n in range(1, 21)]
    assert values == [7 - 3 * max((n + 1) // 4, 1) for n in range(1, 21)]
    assert (least(formula), most(formula), parse(str(formula))) == (min(values), max(values), formula)


def test_a_tensor_is_made_in_the_place_that_it_is_copied_to_unless_its_rows_would_break():
    graph, whole = ModelGraph(), Tensor("whole", (4, 12), "output", F32).whole
    straight, turned = (graph.compute(name, "x + 1", x=given_tensor("a", 4, 4)) for name in ("straight", "turned"))
    graph.compute("reader", "x", x=straight[1:])
    graph.copy("first", straight, whole[:, 2:6])
    graph.copy("second", turned.transpose(1, 0), whole[:, 8:])
    remove_copies(graph)
    assert names(graph) == ["straight", "turned", "reader", "second"]
    assert graph.operations[2].inputs["x"] == whole[1:, 2:6]


def test_like_tensors_of_all_layers_have_one_address():
    graph, x = ModelGraph(), given_tensor("x", 4, 64)
    for n in range(4):
        x = graph.compute(f"sum_{n}", "x + wide", x=x, wide=graph.compute(f"wide_{n}", "x", x=x))
    choose_types(graph, units())
    addresses = plan_memory(order(graph.operations, units())).addresses
    assert len({at for x, at in addresses.items() if x.name.startswith("wide")}) == 1
