"""Steps and loops as the sequencer's assembly. Where formulas are worked out, the assembler must pad the hazards."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from ropewalk.graph.sizes import Call, Formula, Size, Variable
from ropewalk.hardware.registers import RegisterMap
from ropewalk.system.spec import RUNS
from ropewalk.system.steps import Loop, Step, is_address

# The first register that a program may write.
_FIRST = 2


def assembly(
    program: Sequence[Step | Loop], units: Mapping[str, RegisterMap], arguments: Sequence[str] = ()
) -> list[str]:
    """`arguments` names the variables that come in ARG0 and on."""
    writer = _Writer(units, arguments)
    reading = [f"CSR - {writer.register(name)} ARG{n}  % {name}" for n, name in enumerate(arguments)]
    return [*reading, *writer.lines(program)]


def _name(register: int) -> str:
    return f"${register:02X}"


def _steps(program: Sequence[Step | Loop]) -> Iterator[Step]:
    for x in program:
        yield from _steps(x.body) if isinstance(x, Loop) else [x]


class _Writer:
    """Variables have the first registers, and formulas are worked out in those that follow."""

    def __init__(self, units: Mapping[str, RegisterMap], arguments: Sequence[str]) -> None:
        self.variables, self.labels = list(arguments), count()
        # What each unit's registers are known to hold, so that only those that change are set.
        self.staged: dict[tuple[str, str], Size | str] = {
            (unit, x.name): 0 for unit in units for x in units[unit].job if not is_address(x.name)
        }

    def register(self, variable: str) -> str:
        return _name(_FIRST + self.variables.index(variable))

    @property
    def free(self) -> int:
        return _FIRST + len(self.variables)

    def lines(self, program: Sequence[Step | Loop]) -> Iterator[str]:
        for x in program:
            yield ""
            yield from self._loop(x) if isinstance(x, Loop) else self._step(x)

    def _loop(self, loop: Loop) -> Iterator[str]:
        last = {(x.unit, name): value for x in _steps(loop.body) for name, value in x.settings.items()}
        self.staged = {key: value for key, value in self.staged.items() if last.get(key, value) == value}
        self.variables.append(loop.counter)
        label, counter, again, offset = (
            f"#{loop.counter}_{next(self.labels)}",
            *map(_name, range(self.free - 1, self.free + 2)),
        )
        yield from (f"MOV - {counter} 0", f"{label}:", *self.lines(loop.body), "")
        yield from (f"ADD - {counter} {counter} 1", f"MOV - {again} {loop.count}", f"NEQ - {again} {again} {counter}")
        yield from (f"GLO - {offset} {label}-{label}_end", f"{label}_end: AMK P PTR {again} {offset}")
        self.variables.pop()
        self.staged = {key: x for key, x in self.staged.items() if key not in last or not isinstance(x, Formula)}

    def _step(self, step: Step) -> Iterator[str]:
        unit, result = step.unit.upper(), _name(self.free)
        yield from [f"% {step.name}"] if step.name else []
        for name, value in step.settings.items():
            if self.staged.get((step.unit, name)) != value:
                self.staged[step.unit, name] = value
                command = f"CMD SET.{unit}{'.BASE' * is_address(name)} {name}"
                if isinstance(value, Formula):
                    yield from (*self._load(value, self.free), f"{command}, {result}  % {value}")
                else:
                    yield f"{command}, {value}"
        if step.when != 1:
            yield from (*self._load(step.when, self.free), f"NEQ - {result} {result} 0", f"AMK - PRD 1.0 {result}")
        start = ["@P0"] * (step.when != 1) + [RUNS.get(step.unit, f"START.{unit}")]
        waits = [f"&wait={','.join(map(str, sorted(step.waits)))}"] if step.waits else []
        yield " ".join(["CMD", *start, *waits, *(f"&{role}={n}" for role, n in step.holds.items())])

    def _load(self, size: Size, register: int) -> Iterator[str]:
        """It may change the registers after this one too."""
        total, part, factor = map(_name, range(register, register + 3))
        yield f"MOV - {total} {size.constant if isinstance(size, Formula) else size}"
        for term, times in size.terms if isinstance(size, Formula) else ():
            value = self.register(term.name) if isinstance(term, Variable) else part
            yield from self._call(term, register + 1) if isinstance(term, Call) else ()
            if abs(times) > 1:
                yield from (f"MOV - {factor} {abs(times)}", f"OPL - {value} {factor}", "NOP P", f"PLO - {part}")
                value = part
            yield f"{'ADD' if times > 0 else 'SUB'} - {total} {total} {value}"

    def _call(self, call: Call, register: int) -> Iterator[str]:
        left, right, chosen = map(_name, range(register, register + 3))
        yield from self._load(call.left, register)
        if call.function == ">>":
            yield f"SAR - {left} {left} {call.right}"
            return
        yield from self._load(call.right, register + 1)
        yield f"LST - {chosen} {left} {right}" if call.function == "max" else f"LST - {chosen} {right} {left}"
        yield from (f"IAN - {left} {chosen} {left}", f"AND - {right} {chosen} {right}", f"BOR - {left} {left} {right}")
