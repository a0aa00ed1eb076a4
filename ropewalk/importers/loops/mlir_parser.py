"""Parses MLIR with xdsl, keeping each operation's line."""

import re
from collections.abc import Callable
from pathlib import Path

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.affine import Affine
from xdsl.dialects.builtin import AffineSetAttr, IndexType, ModuleOp
from xdsl.ir import Dialect, Operation, Region
from xdsl.irdl import IRDLOperation, irdl_op_definition, prop_def, region_def, var_operand_def, var_result_def
from xdsl.parser import ForwardDeclaredValue, Parser
from xdsl.traits import IsTerminator
from xdsl.utils.exceptions import DiagnosticException, ParseError, VerifyException

from ropewalk.importers.loops.program import Line, not_ascii

LOWERING = "lower it to affine.for, affine.load, affine.store and arith, as --convert-linalg-to-affine-loops does"
_DIALECTS = ("builtin", "func", "affine", "arith", "memref", "cf", "llvm", "ub")
_UNREAD = ("affine.parallel", "cf.cond_br", "cf.switch")
_NAME = re.compile(r"(?:%[^=]*=\s*)?(\w+)(\.[\w.]+)")
_STRAY_QUOTE = re.compile(r"""//.*|"(?:[^"\\\n\v\f]|\\["nt\\]|\\[0-9a-fA-F]{2})*"|(")""")
_MEMREFS = r" (%[^:\n]{1,200}): (memref<.{1,200}?>) to (memref<.{1,200}>)"
# What MLIR prints and xdsl cannot parse, respelt on the same lines. A global's type is repeated where it is used.
_RESPELLINGS: dict[str, str | Callable[[re.Match[str]], str]] = {
    r"^[ \t]*(memref|ml_program)\.global\b([^\n<]*<[^<>]*>)*.*": lambda found: "\n" * found[0].count("\n"),
    r"^#\w+ = loc\(.*|\bloc\(#\w+\)|\bsymbol(?=\(%)": "",
    rf"memref\.copy{_MEMREFS}": r'"memref.copy"(\1) : (\2, \3) -> ()',
    rf"memref\.cast{_MEMREFS}": r'"memref.cast"(\1) : (\2) -> \3',
}


@irdl_op_definition
class IfOp(IRDLOperation):
    """`affine.if` as MLIR prints it. xdsl's own is read only in the generic form."""

    name = "affine.if"
    args = var_operand_def(IndexType)
    res = var_result_def()
    condition = prop_def(AffineSetAttr)
    then_region = region_def()
    else_region = region_def()

    def verify_(self) -> None:
        if len(self.args) != self.condition.data.num_dims + self.condition.data.num_symbols:
            raise VerifyException("the set needs a value for each of its dimensions and symbols")

    @classmethod
    def parse(cls, parser: Parser) -> "IfOp":
        condition = parser.parse_attribute()
        dims, symbols = (
            parser.parse_optional_comma_separated_list(brackets, lambda: parser.parse_operand(IndexType())) or []
            for brackets in (parser.Delimiter.PAREN, parser.Delimiter.SQUARE)
        )
        types = []
        if parser.parse_optional_punctuation("->"):
            listed = parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, parser.parse_type)
            types = [parser.parse_type()] if listed is None else listed
        regions = [parser.parse_region(), parser.parse_region() if parser.parse_optional_keyword("else") else Region()]
        parser.parse_optional_attr_dict()
        return cls.create(
            operands=dims + symbols, result_types=types, properties={"condition": condition}, regions=regions
        )


class _LineParser(Parser):
    def __init__(self, path: Path) -> None:
        context, dialects = Context(allow_unregistered=True), get_all_dialects()
        operations = [IfOp if op.name == IfOp.name else op for op in Affine.operations]
        dialects["affine"] = lambda: Dialect("affine", operations)
        for name in _DIALECTS:
            context.register_dialect(name, dialects[name])
        self.file, self.source = str(path), path.read_text("utf-8-sig", "replace")
        for pattern, spelling in _RESPELLINGS.items():
            self.source = re.sub(pattern, spelling, self.source, flags=re.M)
        self.lines: dict[Operation, Line] = {}
        # xdsl's lexer takes exponential time over a string that does not end.
        for match in _STRAY_QUOTE.finditer(self.source):
            if match[1]:
                raise self.line_at(match.start()).refusal("a string is not closed, or has a bad escape; correct it")
        super().__init__(context, self.source, self.file)

    def line_at(self, position: int) -> Line:
        return Line(self.file, self.source.count("\n", 0, position) + 1)

    def parse_operation(self) -> Operation:
        line, named = self.line_at(self.pos), _NAME.match(self.source, self.pos)
        if named and (named[1] not in _DIALECTS or named[1] + named[2] in _UNREAD):
            raise line.refusal(f"{named[1]}{named[2]} is no part of an affine.for nest; {LOWERING}")
        try:
            operation = super().parse_operation()
            if operation.name.startswith(("affine.", "arith.")) and not operation.has_trait(IsTerminator):
                operation.verify(verify_nested_ops=False)
        except (DiagnosticException, ValueError, RuntimeError) as error:
            raise line.refusal(f"cannot read this MLIR ({_first_line(str(error))}); {LOWERING}") from None
        for operand in operation.operands:
            if isinstance(operand, ForwardDeclaredValue):
                name = next(x for x, uses in self.forward_ssa_references.items() if operand in uses.values())
                raise line.refusal(f"%{name} is used before it is defined; correct the name")
        self.lines[operation] = line
        return operation


def parse(path: Path) -> tuple[ModuleOp, dict[Operation, Line]]:
    try:
        parser = _LineParser(path)
        return parser.parse_module(), parser.lines
    except ParseError as error:
        line = Line(str(path), error.span.get_location().line)
        code = re.sub(r'//.*|"[^"]*"', "", error.span.input.content.split("\n")[line.number - 1])
        reason = not_ascii(code) or f"cannot read this MLIR ({_first_line(error.msg)}); correct it, or {LOWERING}"
        raise line.refusal(reason) from None


def _first_line(message: str) -> str:
    return message.strip().partition("\n")[0][:120]
