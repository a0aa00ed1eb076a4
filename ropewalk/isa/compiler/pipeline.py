"""From Python to assembly, pass by pass."""

from collections.abc import Callable

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ropewalk.base.errors import InputError
from ropewalk.isa.compiler.allocation import AllocateRegisters
from ropewalk.isa.compiler.dead_code import RemoveDeadCode
from ropewalk.isa.compiler.dialect import ComputeOp
from ropewalk.isa.compiler.emission import emit
from ropewalk.isa.compiler.errors import LineError
from ropewalk.isa.compiler.folding import FoldConstants
from ropewalk.isa.compiler.frontend import read_python
from ropewalk.isa.instruction import PRODUCTS, QUOTIENTS
from ropewalk.isa.machine import SequencerSpec
from ropewalk.isa.source import Place, Source


def compile_python(
    source: Source,
    spec: SequencerSpec | None = None,
    *,
    first: bool = True,
    last: bool = True,
    show: Callable[[str], object] | None = None,
) -> Source:
    """`first` and `last` give the file's place in the program. `show` gets the IR after each pass."""
    spec = spec or SequencerSpec()
    module = read_python(source, spec, first=first)
    try:
        for step in (None, FoldConstants(), RemoveDeadCode(), AllocateRegisters(spec.registers)):
            if step:
                step.apply(Context(), module)
            if show:
                show(f"// after {step.name if step else 'reading'}\n{module}\n")
        # Op by op, as `module.verify` takes time quadratic in a function's blocks.
        for op in module.walk():
            op.verify_()
        _check_units(module, spec)
        return emit(module, source.name, last=last)
    except LineError as error:
        raise InputError(f"{Place(source.name, error.line)}: {error}") from None
    except RecursionError:
        raise InputError(f"{source.name}: its calls are nested too deeply; flatten them") from None


def _check_units(module: ModuleOp, spec: SequencerSpec) -> None:
    for op in module.walk():
        if isinstance(op, ComputeOp) and op.mnemonic.data in PRODUCTS and not spec.multiplier:
            raise LineError(op, "this needs the multiplier, which the sequencer lacks; build it with one")
        if isinstance(op, ComputeOp) and op.mnemonic.data in QUOTIENTS and not (spec.divider and spec.signed):
            raise LineError(op, "this needs a signed divider, which the sequencer lacks; build it with one")
