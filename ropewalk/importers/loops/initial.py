"""Proves that a nest starts every sum from zero or from a bias, and only before it adds to it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

import islpy as isl

from ropewalk.importers.loops.forward import Store
from ropewalk.importers.loops.values import ZERO, Binary, Element, Value, bare, require_known, show
from ropewalk.nest.statements import Affine


def check_starts(stores: Sequence[Store], update: Store) -> None:
    """Every store but `update` writes an initial value."""
    name = update.target.array.name
    left = _cells(update, 0).range()
    for position, start in enumerate(stores):
        if start is update:
            continue
        pairs = zip(start.counters, update.counters, strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] is pair[1], pairs)))
        sums, starts = _cells(update, shared), _cells(start, shared)
        order = isl.Map.lex_lt if position < stores.index(update) else isl.Map.lex_le
        if not sums.apply_range(starts.reverse()).intersect(order(sums.domain().get_space())).is_empty():
            verb = "zeroes" if start.value == ZERO else "sets"
            raise start.line.refusal(
                f"this {verb} {name} after line {update.line.number} has added to it; move it before the loops that sum"
            )
        left = left.subtract(starts.range())
    if not left.is_empty():
        first = next(store for store in stores if store is not update)
        raise first.line.refusal(
            f"this leaves {name}{_least(left)} as it was; set every element that is summed, or none"
        )


def copied_bias(copy: Store, update: Store) -> Element:
    """The element that each sum starts from, in the loops of `update`. The copy may have loops of its own."""
    source, output = bare(copy.value), update.target.array.name
    assert isinstance(source, Element)
    sums, writes = _cells(update, len(update.counters)), _cells(copy, len(copy.counters))
    if not (unsummed := writes.range().subtract(sums.range())).is_empty():
        raise copy.line.refusal(
            f"this sets {output}{_least(unsummed)}, which no sum adds to; set only those that one does"
        )
    reads = sums.apply_range(writes.reverse()).apply_range(_cells(replace(copy, target=source), len(copy.counters)))

    def read_at(loop: str | None) -> list[int]:
        indices = ", ".join(str(int(counter.name == loop)) for counter in update.counters)
        return _least(isl.Set(f"{{ [{indices}] }}").apply(reads))

    # One step of each loop gives its weights, if the subscripts are affine at all.
    origin, steps = read_at(None), {c.name: read_at(c.name) for c in update.counters if c.count > 1}
    subscripts = (
        ZERO + Affine(tuple((x, at[n] - base) for x, at in steps.items()), base) for n, base in enumerate(origin)
    )
    bias = Element(source.array, tuple(subscripts))
    if not reads.is_equal(_cells(replace(update, target=bias), len(update.counters))):
        raise copy.line.refusal(
            f"{show(source)} is not affine in the loops of line {update.line.number}; "
            f"copy it once to each element of {output}, in those loops"
        )
    return bias


def _least(cells: isl.Set) -> list[int]:
    point = cells.lexmin().sample_point()
    return [point.get_coordinate_val(isl.dim_type.set, n).to_python() for n in range(cells.dim(isl.dim_type.set))]


def _cells(store: Store, shared: int) -> isl.Map:
    """From the indices of the outermost `shared` loops to the elements written."""
    # Loops are renamed, as a user's names may be keywords to isl.
    names = {counter.name: f"d{n}" for n, counter in enumerate(store.counters)}
    bounds = {counter.name: counter.count for counter in store.counters}

    def text(value: Value) -> str:
        require_known(value, store.line)
        match bare(value):
            case Affine(terms, offset):
                return "(" + " + ".join([f"({offset})", *(f"({n}*{names[loop]})" for loop, n in terms)]) + ")"
            # A flattened loop, as in C[n / J][n % J]. C's division is the floor only from 0 up.
            case Binary(symbol, Affine() as left, Affine((), size)) if size > 0 and left.reach(bounds).start >= 0:
                if symbol in ("/", "floordiv"):
                    return f"floor({text(left)} / {size})"
                if symbol in ("%", "mod"):
                    return f"({text(left)} mod {size})"
        raise store.line.refusal(f"{show(value)} is not affine; write a sum of loop indices times constants")

    domain = [f"0 <= {names[loop]} < {count}" for loop, count in bounds.items()]
    domain += [f"{text(guard)} = 0" for guard in store.where_zero]
    cells = ", ".join(map(text, store.target.subscripts))
    writes = isl.Map(f"{{ [{', '.join(names.values())}] -> [{cells}] : {' and '.join(domain) or 'true'} }}")
    return writes.project_out(isl.dim_type.in_, shared, len(names) - shared)
