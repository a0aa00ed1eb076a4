"""The names that C code can see, and its expressions in the shared program form."""

from collections import ChainMap
from typing import Any

from pycparser import c_ast
from pycparser.c_generator import CGenerator

from ropewalk import dtypes
from ropewalk.base.errors import InputError
from ropewalk.dtypes import ElementType
from ropewalk.importers.loops.program import (
    F64,
    INT64,
    UINT32,
    Convert,
    Expression,
    Line,
    Operation,
    Read,
    Unknown,
    Variable,
    number,
)

Shape = tuple[Expression | None, ...]

_NUMBERS = {
    "int8_t": dtypes.INT8,
    "uint8_t": dtypes.UINT8,
    "int16_t": dtypes.INT16,
    "uint16_t": dtypes.UINT16,
    "int32_t": dtypes.INT32,
    "uint32_t": UINT32,
    **dict.fromkeys(("int64_t", "uint64_t", "size_t", "ssize_t", "ptrdiff_t", "intptr_t", "uintptr_t"), INT64),
    **dict.fromkeys(("_Float16", "__fp16"), dtypes.F16),
    "__bf16": dtypes.BF16,
}
# The types that system headers or the compiler would have declared.
BUILT_IN_TYPES = (*_NUMBERS, "FILE", "bool", "clock_t", "time_t", "off_t", "va_list")
# By the first of these words that a type has: signed, then unsigned.
_WORDS = {
    "double": (F64, F64),
    "float": (dtypes.F32, dtypes.F32),
    "long": (INT64, INT64),
    "char": (dtypes.INT8, dtypes.UINT8),
    "short": (dtypes.INT16, dtypes.UINT16),
    **dict.fromkeys(("int", "signed", "unsigned"), (dtypes.INT32, UINT32)),
}
_OPPOSITES = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}


def line_of(node: Any) -> Line:
    coord = node.coord or next(line.coord for _, line in node.children() if line.coord)
    return Line(coord.file, coord.line)


def quoted(node: Any) -> str:
    return '"' + CGenerator().visit(node).strip().splitlines()[0][:60].strip() + '"'


def negated(test: Expression) -> Expression:
    match test:
        case Operation("&&" | "||" as symbol, left, right):
            return Operation("||" if symbol == "&&" else "&&", negated(left), negated(right))
        case Operation(symbol, left, right) if symbol in _OPPOSITES:
            return Operation(_OPPOSITES[symbol], left, right)
    return Operation("==", test, 0)


class Scope:
    def __init__(self) -> None:
        # A name whose type is no number stands for None.
        self.variables: ChainMap[str, Variable | None] = ChainMap()
        self.typedefs: dict[str, tuple[ElementType | None, Shape]] = {x: (t, ()) for x, t in _NUMBERS.items()}

    def declare(self, node: Any) -> Variable | None:
        element, shape = self.type(node.type)
        if isinstance(node, c_ast.Typedef):
            self.typedefs[node.name] = element, shape
            return None
        self.variables[node.name] = Variable(node.name, element, line_of(node), shape) if element else None
        return self.variables[node.name]

    def type(self, node: Any) -> tuple[ElementType | None, Shape]:
        match node:
            case c_ast.ArrayDecl() | c_ast.PtrDecl():
                element, shape = self.type(node.type)
                size = getattr(node, "dim", None)
                return element, (self.constant(size) if size else None, *shape)
            case c_ast.TypeDecl() | c_ast.Typename():
                return self.type(node.type)
            case c_ast.IdentifierType(names=[name]) if name in self.typedefs:
                return self.typedefs[name]
            case c_ast.IdentifierType(names=words) if "_Complex" not in words:
                return next((pair["unsigned" in words] for x, pair in _WORDS.items() if x in words), None), ()
        return None, ()

    def constant(self, node: Any) -> Expression:
        """An expression outside the nest, which is at fault only if the nest needs it."""
        try:
            return self.expression(node)
        except InputError as error:
            return Unknown(f"this needs {error}")

    def expression(self, node: Any) -> Expression:
        match node:
            case c_ast.Constant(type=kind, value=text) if "int" in kind and text[0].isdigit() and len(text) < 80:
                digits = text.rstrip("uUlL")
                return int(digits, 8 if digits.isdigit() and digits[0] == "0" else 0)
            case c_ast.Constant(type="float" | "double", value=text):
                return number((float.fromhex if "x" in text.lower() else float)(text.rstrip("fF")))
            case c_ast.ID() | c_ast.ArrayRef():
                return self.read(node)
            case c_ast.BinaryOp():
                return Operation(node.op, self.expression(node.left), self.expression(node.right))
            case c_ast.UnaryOp(op="+"):
                return self.expression(node.expr)
            case c_ast.UnaryOp(op="-"):
                return Operation("-", 0, self.expression(node.expr))
            case c_ast.UnaryOp(op="!"):
                return negated(self.expression(node.expr))
            case c_ast.TernaryOp():
                test = self.expression(node.cond)
                for kept, zero, holds in (
                    (node.iftrue, node.iffalse, test),
                    (node.iffalse, node.iftrue, negated(test)),
                ):
                    if isinstance(zero, c_ast.Constant) and self.expression(zero) == 0:
                        value = Operation("if", self.expression(kept), holds)
                        return Convert(F64, value) if zero.type == "double" else value
            case c_ast.Cast():
                element, shape = self.type(node.to_type)
                if element and not shape:
                    return Convert(element, self.expression(node.expr))
        raise line_of(node).refusal(
            f"{quoted(node)} is neither affine nor part of a sum of products; use array elements, + and *"
        )

    def read(self, node: Any) -> Read:
        base, subscripts = node, list[Expression]()
        while isinstance(base, c_ast.ArrayRef):
            subscripts.insert(0, self.expression(base.subscript))
            base = base.name
        line = line_of(node)
        if not isinstance(base, c_ast.ID):
            raise line.refusal(f"{quoted(node)} is not affine; name an array and give its subscripts")
        if base.name not in self.variables:
            raise line.refusal(f"{base.name} is not declared; declare it, or #define it in the file or its header")
        variable = self.variables[base.name]
        if variable is None:
            raise line.refusal(f"{base.name} holds no plain numbers; declare it as char, short, int or float")
        if len(subscripts) != len(variable.shape):
            raise line.refusal(
                f"{base.name} is declared with {len(variable.shape)} subscripts and used with {len(subscripts)}; "
                "give it one for each dimension"
            )
        return Read(variable, tuple(subscripts))
