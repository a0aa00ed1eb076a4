"""The compiler's passes in their order, from a graph to a program."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from ropewalk.base.errors import InputError, LimitError, located
from ropewalk.compiler.caches import scale_positions
from ropewalk.compiler.fusion import fuse
from ropewalk.compiler.layouts import remove_copies
from ropewalk.compiler.loops import roll
from ropewalk.compiler.matching import choose_types, convert
from ropewalk.compiler.ordering import Timed, order
from ropewalk.compiler.planning import MemoryPlan, aligned, plan_memory
from ropewalk.design.programmed import ProgrammedSystem
from ropewalk.design.unit import Unit
from ropewalk.graph.operations import ModelGraph
from ropewalk.graph.sizes import Size, call, least
from ropewalk.graph.tensors import Tensor
from ropewalk.hardware.bus import PAGE_BYTES, WORD_BITS
from ropewalk.hardware.registers import WORD_BYTES
from ropewalk.isa.assembler import Program, assemble
from ropewalk.system import codegen
from ropewalk.system.steps import Step, set_barriers


@dataclass(frozen=True)
class Lowered:
    """`made` has the address of each constant that a unit makes, by the unit and its text. They follow the plan's."""

    plan: MemoryPlan
    made: dict[tuple[str, str], int]
    end: int
    steps: list[Step]
    source: str
    program: Program


def prepare(graph: ModelGraph, units: Mapping[str, Unit]) -> None:
    """Rewrites the graph until each operation suits a unit, and each tensor has a type."""
    scale_positions(graph, units)
    remove_copies(graph)
    fuse(graph)
    choose_types(graph, units)
    convert(graph, units)


def lower(graph: ModelGraph, design: ProgrammedSystem, tables: Iterable[Tensor] = ()) -> Lowered:
    """`tables` are tensors that the host uses, whether or not an operation does. The graph is used up."""
    units = design.units
    prepare(graph, units)
    schedule = order(graph.operations, units)
    plan = plan_memory(schedule, tables)
    made, end = dict[tuple[str, str], int](), plan.end

    def constant(unit: str, text: str) -> int:
        nonlocal end
        if (unit, text) not in made:
            made[unit, text], end = end, end + aligned(len(units[unit].constant(text)))
        return made[unit, text]

    def steps_of(timed: Timed) -> Iterator[Step]:
        operation = timed.operation
        views = {name: view.placed(plan.addresses[view.tensor]) for name, view in operation.views.items()}
        reads, writes = ([plan.span(x.tensor) for x in side.values()] for side in (operation.inputs, operation.outputs))
        when = _all_positive(size for view in views.values() for size in view.shape)
        with located(operation.name):
            for settings in units[timed.unit].lower(operation, views, partial(constant, timed.unit)):
                yield Step(timed.unit, settings, reads, writes, operation.name, when, operation.shape)

    steps = [step for timed in schedule for step in steps_of(timed)]
    _check_room(design, end + WORD_BYTES * design.spec.instructions)
    set_barriers(steps, list(units), lambda one, other: one.start < other.stop and other.start < one.stop)
    lines = codegen.assembly(roll(steps), {name: x.registers for name, x in units.items()}, graph.arguments)
    source = "\n".join(lines) + "\n"
    return Lowered(plan, made, end, steps, source, _assembled(source, design))


def _all_positive(sizes: Iterable[Size]) -> Size:
    """Not 0 if none of them is."""
    first, *others = [*dict.fromkeys(x for x in sizes if least(x) < 1)] or [1]
    for size in others:
        first = call("min", first, size)
    return first


def _check_room(design: ProgrammedSystem, size: int) -> None:
    """The sequencer works addresses out in one word, and the first page stays empty."""
    bits = min(design.bus.address_bits, WORD_BITS)
    if PAGE_BYTES + size > 1 << bits:
        raise LimitError(
            f"the model needs {size:,} bytes, past the address space of {1 << bits:,} that {bits} bits reach; "
            "give a shorter --context, --weights q4_0, fewer --layers or a smaller --shape"
        )


def _assembled(source: str, design: ProgrammedSystem) -> Program:
    if not design.spec.multiplier:
        raise InputError("the program works out its addresses, and needs sequencer.multiplier")
    program = assemble(source, pad=True, extension=design.macros(), spec=design.spec)
    if len(program.words) > design.spec.instructions:
        raise LimitError(
            f"the program has {len(program.words):,} words, and the sequencer holds {design.spec.instructions:,}; "
            "raise sequencer.instructions"
        )
    return program
