"""How the passes refuse a program."""

from xdsl.ir import Block, Operation

from ropewalk.base.errors import InputError
from ropewalk.isa.compiler.dialect import RtmqOp, terminator


class LineError(InputError):
    """A refusal by a pass, which knows the line but not the file."""

    def __init__(self, op: Operation | Block, message: str) -> None:
        super().__init__(message)
        owner = terminator(op) if isinstance(op, Block) else op
        self.line = owner.line if isinstance(owner, RtmqOp) else 1
