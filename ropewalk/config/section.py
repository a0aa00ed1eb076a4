"""What every section of a config is made of."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ropewalk.base import limits
from ropewalk.base.limits import NAME
from ropewalk.dtypes import element_type


def _whole_number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a whole number")
    written_as_float = isinstance(value, str) and re.fullmatch(r"[0-9.]+[eE]\+?[0-9]{1,2}", value)
    return float(value) if written_as_float else value


def _identifier(value: str) -> str:
    if not re.fullmatch(NAME, value) or len(value) > limits.NAME_LENGTH:
        raise ValueError(
            f"not a usable name; write at most {limits.NAME_LENGTH} ASCII letters, digits and "
            "underscores, with no digit first (and put a space after each colon)"
        )
    return value


Whole = Annotated[int, BeforeValidator(_whole_number)]

Bound = Annotated[Whole, Field(ge=1, le=limits.BOUND)]

Name = Annotated[str, AfterValidator(_identifier)]

TypeName = Annotated[str, AfterValidator(lambda name: element_type(name).name)]

AnyCase = BeforeValidator(lambda value: value.lower().replace("-", "") if isinstance(value, str) else value)

OneOrMore = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


def key(description: str, default: Any = ..., **limits: Any) -> Any:
    """`description` is Markdown, for editors and for the manual. Its links are relative to `docs/reference/`."""
    return Field(default, description=description, **limits)
