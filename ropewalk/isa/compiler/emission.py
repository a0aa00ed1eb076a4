"""An allocated module as assembly text. The assembler keeps its hazard gaps, and lengthens its far branches."""

from collections.abc import Iterator, Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, SSAValue

from ropewalk.base.errors import InputError
from ropewalk.isa.compiler import dialect as rtmq
from ropewalk.isa.compiler.errors import LineError
from ropewalk.isa.compiler.immediates import as_mask, as_source, load
from ropewalk.isa.compiler.schedule import schedule
from ropewalk.isa.instruction import PRODUCTS, QUOTIENTS, register_name
from ropewalk.isa.linker import END_LABEL, SCRATCH
from ropewalk.isa.machine import CSRS, Kind
from ropewalk.isa.source import Source

_SCRATCH = register_name(SCRATCH)
_LONGEST_STEP = 127


def emit(module: ModuleOp, name: str, *, last: bool) -> Source:
    """In the `last` file of a program, a top level that ends the text need not jump to the end."""
    lines: list[tuple[int, str]] = []
    for index, function in enumerate(rtmq.functions(module)):
        lines += _function(function, f"__{index}")
    if last and lines and lines[-1][1] == f"CLO P PTR #{END_LABEL}":
        lines.pop()
    return Source(name, "\n".join(text for _, text in lines), tuple(line for line, _ in lines) or (1,))


def _operand(value: SSAValue) -> str:
    assert isinstance(value.type, rtmq.RegisterType)
    return str(rtmq.constant_of(value)) if value.type.data is None else register_name(value.type.data)


def _function(function: rtmq.FunctionOp, prefix: str) -> Iterator[tuple[int, str]]:
    entry = function.body.blocks[0]
    leads = _leads(function)
    blocks = [block for block in function.body.blocks if block is entry or leads[block] is block]
    numbers = {block: f"#{prefix}.{index}" for index, block in enumerate(blocks)}
    labels = {block: numbers[lead] for block, lead in leads.items()}
    if function.label:
        link, *arguments = entry.args
        for line in (f"#{function.label.data}:", f"CSR - {_operand(link)} LNK", *_receive(arguments, rtmq.ARGUMENTS)):
            yield function.line, line
    for block, following in zip(blocks, [*numbers.values(), None][1:], strict=True):
        yield function.line, f"{numbers[block]}:"
        for op in block.ops:
            assert isinstance(op, rtmq.RtmqOp)
            verbatim = isinstance(op, rtmq.AssemblyOp) and op.verbatim is not None
            lines = _transfer(op, labels, following) if op.successors else _lines(op)
            yield from ((op.line + offset * verbatim, line) for offset, line in enumerate(lines))


def _leads(function: rtmq.FunctionOp) -> dict[Block, Block]:
    """For each block, the first from it on that does anything but jump. A loop of such blocks keeps one."""
    leads: dict[Block, Block] = {}
    for first in function.body.blocks:
        passed, block = set(), first
        while block not in leads and block not in passed and (jump := _bare_jump(block)):
            passed.add(block)
            block = jump.target
        leads |= dict.fromkeys([*passed, block], leads.get(block, block))
    return leads


def _bare_jump(block: Block) -> rtmq.JumpOp | None:
    *others, last = block.ops
    silent = all(isinstance(op, rtmq.ConstantOp) and not _lines(op) for op in others)
    return last if isinstance(last, rtmq.JumpOp) and silent and not _jump_moves(last) else None


def _transfer(op: Operation, labels: dict[Block, str], following: str | None) -> list[str]:
    if isinstance(op, rtmq.JumpOp):
        lines, onward = _jump_moves(op), labels[op.target]
    else:
        assert isinstance(op, rtmq.BranchOp)
        lines, onward = [f"AMK P PTR {_operand(op.condition)} {labels[op.taken]}"], labels[op.untaken]
    return lines if onward == following else [*lines, f"CLO P PTR {onward}"]


def _jump_moves(jump: rtmq.JumpOp) -> list[str]:
    return _moves([(_operand(to), _operand(value)) for to, value in zip(jump.target.args, jump.arguments, strict=True)])


def _send(values: Sequence[SSAValue], registers: range) -> list[str]:
    return _moves([(register_name(n), _operand(value)) for value, n in zip(values, registers, strict=False)])


def _receive(values: Sequence[SSAValue], registers: range) -> list[str]:
    pairs = zip(values, registers, strict=False)
    return _moves([(_operand(value), register_name(n)) for value, n in pairs if value.first_use])


def _moves(pairs: Sequence[tuple[str, str]]) -> list[str]:
    """Copies that take effect together: none overwrites what another has yet to read."""
    lines, waiting = [], {to: source for to, source in pairs if to != source}
    while waiting:
        sources = set(waiting.values())
        ready = [to for to in waiting if to not in sources]
        lines += [f"MOV - {to} {waiting.pop(to)}" for to in ready]
        if not ready:
            saved = next(iter(waiting))
            lines.append(f"MOV - {_SCRATCH} {saved}")
            waiting = {to: _SCRATCH if source == saved else source for to, source in waiting.items()}
    return lines


def _lines(op: Operation) -> list[str]:
    results, operands = [_operand(each) for each in op.results], [_operand(each) for each in op.operands]
    match op:
        case rtmq.ConstantOp():
            return load(results[0], op.value.value.data) if results[0][0] == "$" else []
        case rtmq.ComputeOp() if op.mnemonic.data in PRODUCTS + QUOTIENTS:
            before = op.prev_op
            latched = (
                isinstance(before, rtmq.ComputeOp)
                and before.mnemonic.data in PRODUCTS + QUOTIENTS
                and tuple(before.operands) == tuple(op.operands)
            )
            take = f"{op.mnemonic.data} - {results[0]}"
            return [take] if latched else [f"OPL - {' '.join(operands)}", take]
        case rtmq.ComputeOp():
            return [f"{op.mnemonic.data} - {results[0]} {' '.join(operands)}"]
        case rtmq.ReadOp():
            return [f"CSR - {results[0]} {op.csr.data}"]
        case rtmq.WriteOp():
            return _write(op)
        case rtmq.AssemblyOp():
            text = op.text.data.replace("{out}", "".join(results))
            for index, operand in enumerate(operands):
                text = text.replace(f"{{in {index}}}", operand)
            return text.split("\n")
        case rtmq.PlayOp():
            try:
                return schedule(op.block, results)
            except InputError as error:
                raise LineError(op, str(error)) from None
        case rtmq.CallOp():
            return _call(op)
        case rtmq.ReturnOp():
            return [*_send(op.values, rtmq.RESULTS), f"AMK P PTR 2.0 {operands[0]}"]
    assert isinstance(op, rtmq.ExitOp)
    return [f"CLO P PTR #{END_LABEL}"]


def _write(op: rtmq.WriteOp) -> list[str]:
    csr, flag, value, lines = op.csr.data, "H" if op.hold else "-", _operand(op.value), []
    if op.variable_mask:
        mask = _operand(op.variable_mask)
    elif op.mask is not None:
        mask = as_mask(op.mask.value.data) or _SCRATCH
        lines = load(mask, op.mask.value.data) if mask == _SCRATCH else []
    elif op.add:
        mask = "3.0"
    else:
        mask = "2.0" if CSRS[csr].kind is Kind.NUMERIC else "$01"
        if value[0] != "$" and not as_source(int(value)):
            return [f"MOV {flag} {csr} {value}"]
    return [*lines, f"AMK {flag} {csr} {mask} {value if value[0] == '$' else as_source(int(value))}"]


def _call(op: rtmq.CallOp) -> list[str]:
    assert op.frame is not None
    frame = op.frame.value.data
    steps = [min(frame - done, _LONGEST_STEP) for done in range(0, frame, _LONGEST_STEP)]
    return [
        *_send(op.arguments, rtmq.ARGUMENTS),
        *(f"AMK - STK 3.0 {step}" for step in steps),
        f"CLO P PTR #{op.callee.data}",
        *(f"AMK - STK 3.0 {-step}" for step in steps),
        *_receive(op.outputs, rtmq.RESULTS),
    ]
