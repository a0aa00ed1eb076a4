"""The assembler's lines for a system: `CMD`, which sends a command, and `INPUT` and `OUTPUT`, which declare tensors."""

import re
from collections.abc import Callable, Mapping, Sequence

from ropewalk.base.errors import InputError
from ropewalk.hardware.registers import RegisterMap
from ropewalk.isa.commands import command_table
from ropewalk.isa.instruction import WORD_MASK
from ropewalk.isa.machine import WORD_BITS, Resume
from ropewalk.isa.source import quoted
from ropewalk.system.spec import COMMAND_CSRS, MODIFIERS, RUNS, find_unit, unit_tokens
from ropewalk.system.tensors import Layout

_COMMAND = re.compile(r"((?:@\S+\s+)?[\w.]+)([^&;]*)(.*)", re.S)
_SET_OPERANDS = re.compile(r"\s*(\w+)\s*,\s*(?:([A-Za-z_]\w*)\s*(?:([+-])\s*(\w{1,30}))?|(\S+))\s*")
_SET_FROM_REGISTER = re.compile(r"(.*\bSET\b[^,]*,\s*)(\$[0-9A-F]{2})(\s*(?:[&;].*)?)", re.S | re.I)
_OWN_COMMANDS = {run: unit.upper() for unit, run in RUNS.items()}
# What `AMK` loads in one instruction.
_SMALL = range(128)
_VALUE_WORD = 1


class SystemMacros:
    """For one program. Given the `units`' registers, `SET` takes their names as well as their numbers."""

    def __init__(
        self, units: Mapping[str, RegisterMap] | None = None, makers: Mapping[str, Callable[[str], bytes]] | None = None
    ) -> None:
        """`makers` gives each unit's bytes for the text of a `DATA` line."""
        self.units, self.makers, self.tensors = units, makers, Layout()

    def expand(self, mnemonic: str, rest: str) -> Sequence[str] | None:
        match mnemonic.upper():
            case "INPUT" | "OUTPUT" as role:
                self.tensors.read(rest, is_input=role == "INPUT")
                return []
            case "DATA":
                self._data(*[*rest.split(maxsplit=2), "", "", ""][:3])
                return []
            case "CMD":
                if found := _SET_FROM_REGISTER.fullmatch(rest):
                    return sending(self._encode(f"{found[1]}0{found[3]}"), found[2])
                return sending(self._encode(rest))
        return None

    def _data(self, name: str, unit: str, text: str) -> None:
        if not text:
            raise InputError("expected a name, a unit and its text, as in DATA twice vector x -> y: y = 2 * x")
        if self.makers is None:
            raise InputError("only its unit can make DATA; give --config")
        unit = find_unit(unit, self.makers)
        self.tensors.constant(name, unit, text, self.makers[unit](text))

    def _encode(self, text: str) -> int:
        if not (found := _COMMAND.fullmatch(text.strip())):
            raise InputError("expected a command after CMD, as in CMD MMA &write=0")
        head, operands, controls = found[1].upper(), found[2], found[3].lower()
        if "$" in operands:
            raise InputError("CMD takes a register only as the whole value of a SET, as in CMD SET.ARRAY i_bound, $02")
        *predicate, mnemonic = head.split()
        name, *tokens = mnemonic.split(".")
        if name in RUNS.values():
            name, tokens = "START", [_OWN_COMMANDS[name], *tokens]
        unit = next((x for x in tokens if x not in MODIFIERS), None) if name in ("SET", "START") else None
        if unit is None and name in ("SET", "START") and self.units and "array" not in self.units:
            raise InputError(f"name a unit, as in {name}.{next(iter(self.units)).upper()}")
        if unit:
            tokens.remove(token := unit)
            if self.units is not None:
                tokens_of = unit_tokens(self.units)
                # A unit's own name comes before the table's for another.
                names = {x: name for name, x in tokens_of.items()} | {name.upper(): name for name in self.units}
                unit = find_unit(names.get(unit, unit), self.units)
                token = tokens_of[unit]
            elif token.lower() not in RUNS and not re.fullmatch(r"U[0-9]", token):
                raise InputError(f"only its design tells which unit {quoted(token)} is; give --config")
            if name == "SET" and (parts := _SET_OPERANDS.fullmatch(operands)):
                operands = f" R{self._register(unit, parts[1])}, {parts[5] or self._offset(*parts.group(2, 3, 4))} "
            own = RUNS.get(token.lower()) if name == "START" else None
            name, tokens = (own, tokens) if own else (name, [token, *tokens])
        return command_table().encode(" ".join([*predicate, ".".join([name, *tokens])]) + operands + controls)

    def _register(self, unit: str, text: str) -> int:
        names = [x.name for x in self.units[unit].job] if self.units else []
        if text in names:
            return names.index(text)
        if re.fullmatch(r"[rR][0-9]{1,3}", text) and (not names or int(text[1:]) < len(names)):
            return int(text[1:])
        known = f"its registers are {', '.join(names)}" if names else "write R and its number, or give --config"
        raise InputError(f"the {unit.lower()} unit has no register {quoted(text)}; {known}")

    def _offset(self, name: str, sign: str | None, number: str | None) -> int:
        if name not in self.tensors:
            raise InputError(f"no tensor is named {quoted(name)}; declare it above, with INPUT or OUTPUT")
        try:
            return self.tensors[name].offset + (int(f"{sign}{number}", 0) if number else 0)
        except ValueError:
            raise InputError(f"{quoted(str(number))} is no number of bytes; write one as 128 or 0x80") from None


def sending(command: int, value: str | None = None) -> list[str]:
    """Instructions that fill CMD0 to CMD3, and hold until the command is taken or, for `WAKE`, carried out.

    `value` is the register that holds the low word of a `SET`'s value.
    """
    wakes = any(x.name == "WAKE" for x in command_table().matches(command))
    # In X.P form: both channels as the mask, then the one to enable.
    taken, wake = (1 << channel >> 2 for channel in (Resume.COMMAND_TAKEN, Resume.WAKE))
    lines = [f"AMK - RSM {taken | wake:X}.1 {wake if wakes else taken:X}.1"]
    for n, csr in enumerate(COMMAND_CSRS):
        word = command >> (WORD_BITS * n) & WORD_MASK
        flag = "H" if csr == COMMAND_CSRS[-1] else "-"
        whole = [f"CHI - {csr} {word:#x}", f"CLO {flag} {csr} {word:#x}"]
        source = value if n == _VALUE_WORD and value else str(word) if word in _SMALL else None
        lines += [f"AMK {flag} {csr} 2.0 {source}"] if source else whole
    return lines
