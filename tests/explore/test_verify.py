import pytest
from tiny_designs import TINY

import ropewalk
from ropewalk.base import limits
from ropewalk.base.errors import InputError, LimitError
from ropewalk.explore.verify import simulable_bounds, verify
from ropewalk.importers.workload import Layer


def test_a_layer_within_the_limits_is_whole():
    loops = {"i": 100, "j": 30, "k": 50}
    assert simulable_bounds(TINY["array_axi"](), loops, {}) == loops


def test_a_large_layer_is_halved_no_more_than_it_must_be_and_keeps_its_sums():
    design = TINY["array_axi"]()
    bounds = simulable_bounds(design, {"i": 1 << 21, "j": 16, "k": 4096}, {})
    assert (bounds["j"], bounds["k"], bounds["i"].bit_count()) == (16, 4096, 1)
    twice = bounds | {"i": 2 * bounds["i"]}
    cycles = [design.empty_job(loops, {}).predicted_cycles for loops in (bounds, twice)]
    assert cycles[0] <= limits.SIM_CYCLES < cycles[1]


def test_a_sum_that_is_too_long_by_itself_is_refused():
    with pytest.raises(LimitError, match="cycles to simulate"):
        simulable_bounds(TINY["array_axi"](), {"i": 2, "j": 2, "k": limits.BOUND}, {})


@pytest.mark.parametrize("kind", ["array", "rope_axi"])
def test_only_an_array_on_memory_is_verified(kind, tmp_path):
    with pytest.raises(InputError, match="interface: axi"):
        verify([TINY[kind]().config], [], tmp_path)


@pytest.mark.regress
def test_a_tiny_design_is_measured_and_then_answered_from_the_store(tmp_path):
    design = TINY["array_axi"]()
    small, huge = {"i": 9, "j": 5, "k": 12}, {"i": 1 << 20, "j": 2, "k": 64}
    layers = [Layer("a", small), Layer("bad", small, {"s": 2}), Layer("huge", huge), Layer("a", small, repeats=3)]
    (measured,) = verify([design.resolved_config()], layers, tmp_path)

    first, bad, cut, again = measured.layers
    assert measured.resources == ropewalk.synthesize(design, "xc7").netlist.resources
    assert (first.loops, first.cut, first.passed, first.bytes_written) == (small, False, True, 9 * 5 * 4)
    assert first.bytes_read >= 9 * 12 + 12 * 5
    assert again == first
    assert cut.cut and cut.passed and cut.loops["i"] < huge["i"] and cut.loops["k"] == huge["k"]
    for layer in (first, cut):
        assert layer.cycles == pytest.approx(layer.predicted_cycles, rel=0.1)
    assert bad is None
    assert [error.split(" {")[0] for error in measured.errors] == ["layer bad: strides"]
    assert len(list(tmp_path.glob("v1/*.json"))) == 3

    (resumed,) = verify([design.resolved_config()], layers[:1], tmp_path)
    assert (resumed.resources, resumed.layers, resumed.errors) == (measured.resources, (first,), ())
