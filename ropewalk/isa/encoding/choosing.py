"""Finds the values of modifier and flag fields that spell a list of tokens."""

from collections.abc import Mapping, Sequence

from ropewalk.base.errors import InputError
from ropewalk.isa.encoding.entry import Choice
from ropewalk.isa.encoding.operands import dotted

Tokens = tuple[str, ...]
# Fields that share tokens can be matched in exponentially many ways; a real instruction takes a step or two a field.
_STEPS = 2000


def choose(tokens: Tokens, fixed: Tokens, choices: Sequence[Choice], pins: Mapping[int, int], example: int) -> int:
    """The bits of `choices` that, with `fixed`, give exactly `tokens`. Order only decides between fields."""
    left = _without(tokens, fixed)
    if left is None:
        raise InputError(f"{_listed(fixed)} must be written")
    options = [_options(choice, pins, example) for choice in choices]
    _check_each(left, choices, options)

    stack = [(0, left, 0)]
    seen: set[tuple[int, Tokens]] = set()
    while stack and len(seen) < _STEPS:
        n, rest, word = stack.pop()
        if n == len(choices) and not rest:
            return word
        if n == len(choices) or (n, rest) in seen:
            continue
        seen.add((n, rest))
        fitting = [(row, after) for row in options[n] if (after := _without(rest, row)) is not None]
        # The best is pushed last: the row that starts earliest in the text, and of those the longest.
        fitting.sort(key=lambda fit: (rest.index(fit[0][0]) if fit[0] else len(rest), -len(fit[0])), reverse=True)
        stack += [(n + 1, after, word | choices[n].bits.place(options[n][row])) for row, after in fitting]
    raise InputError(f"found no way to give {_listed(left)} one field each; write at most one option of a field")


def _options(choice: Choice, pins: Mapping[int, int], example: int) -> dict[Tokens, int]:
    """Of several rows with one text the example's wins, or else the first; an empty table keeps the example's value."""
    if choice.bits.start in pins:
        value = pins[choice.bits.start]
        return {choice.tokens.get(value, ()): value}
    usual = choice.bits.read(example)
    options: dict[Tokens, int] = {}
    for value, row in choice.tokens.items():
        if row not in options or value == usual:
            options[row] = value
    # The example is written with no token here if its value has no row.
    return options if usual in choice.tokens else {(): usual} | options


def _check_each(tokens: Tokens, choices: Sequence[Choice], options: Sequence[Mapping[Tokens, int]]) -> None:
    known = dict.fromkeys(token for rows in options for row in rows for token in row)
    for token in tokens:
        if token not in known:
            remedy = f"the options are {_listed(tuple(known))}" if known else "remove it"
            raise InputError(f".{token} is no option here; {remedy}")
    for choice, rows in zip(choices, options, strict=True):
        if all(_without(tokens, row) is None for row in rows):
            raise InputError(f"the field at bit {choice.bits.start} needs {' or '.join(map(dotted, rows))}")


def _without(tokens: Tokens, taken: Tokens) -> Tokens | None:
    rest = list(tokens)
    for token in taken:
        if token not in rest:
            return None
        rest.remove(token)
    return tuple(rest)


def _listed(tokens: Tokens) -> str:
    return ", ".join(f".{token}" for token in tokens)
