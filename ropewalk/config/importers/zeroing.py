"""Proves that a nest's zeroing statements clear every sum, and only before it starts."""

from collections.abc import Sequence
from itertools import takewhile

import islpy as isl

from ropewalk.config.importers.forward import Store
from ropewalk.config.importers.values import Binary, Value, bare, require_known, show
from ropewalk.statements import Affine


def check_zeroing(stores: Sequence[Store], update: Store) -> None:
    """Every store but `update` writes 0."""
    name = update.target.array.name
    left = _cells(update, 0).range()
    for position, zero in enumerate(stores):
        if zero is update:
            continue
        pairs = zip(zero.counters, update.counters, strict=False)
        shared = len(list(takewhile(lambda pair: pair[0] is pair[1], pairs)))
        sums, zeros = _cells(update, shared), _cells(zero, shared)
        order = isl.Map.lex_lt if position < stores.index(update) else isl.Map.lex_le
        if not sums.apply_range(zeros.reverse()).intersect(order(sums.domain().get_space())).is_empty():
            raise zero.line.refusal(
                f"this zeroes {name} after line {update.line.number} has added to it; move it before the loops that sum"
            )
        left = left.subtract(zeros.range())
    if not left.is_empty():
        first = next(store for store in stores if store is not update)
        point = left.lexmin().sample_point()
        cell = [point.get_coordinate_val(isl.dim_type.set, n).to_python() for n in range(len(update.target.subscripts))]
        raise first.line.refusal(f"this leaves {name}{cell} as it was; zero every element that is summed, or none")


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
