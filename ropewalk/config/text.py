"""Reads YAML strictly, leaving every scalar as text for the schema to interpret."""

import re
from typing import Any

import yaml

from ropewalk.base.errors import InputError

_MERGE = "tag:yaml.org,2002:merge"
_NULL = "tag:yaml.org,2002:null"
_MAX_KEYS = 1000


class _Loader(yaml.SafeLoader):
    """YAML 1.1 would read a loop named `on` as true, `010` as 8 and `1e5` as text."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [(tag, pattern) for tag, pattern in resolvers if tag in (_MERGE, _NULL)]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def __init__(self, text: str | bytes) -> None:
        super().__init__(text)
        # Text copied from a web page has no-break spaces, which look like spaces and are letters to YAML.
        self.buffer = self.buffer.replace("\xa0", " ")

    def compose_node(self, parent: Any, index: Any) -> Any:
        node = super().compose_node(parent, index)
        # Only a key's value can be left out. As a key or in a list, `null` is a name.
        if node and node.tag == _NULL and parent and not isinstance(index, yaml.Node):
            return yaml.ScalarNode(self.DEFAULT_SCALAR_TAG, node.value, node.start_mark, node.end_mark)
        return node

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.tag != _MERGE:
                if key.value in seen:
                    problem = f'the key "{key.value}" is repeated; keep one'
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return node

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        super().flatten_mapping(node)
        # Merges of merges grow exponentially.
        if len(node.value) > _MAX_KEYS:
            raise yaml.MarkedYAMLError(problem=f"more than {_MAX_KEYS} keys", problem_mark=node.start_mark)


def read_yaml(text: str | bytes) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        raise InputError(_describe(error)) from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"not text at position {error.position} ({error.reason}); save it as UTF-8") from None
    except RecursionError:
        raise InputError("nested too deeply") from None
    except (ValueError, KeyError, AttributeError):
        raise InputError("a value does not fit its !! tag; remove the tag") from None


def _describe(error: yaml.MarkedYAMLError) -> str:
    problem, mark = ", ".join(filter(None, [error.context, error.problem])), error.problem_mark
    if not (mark and mark.buffer):
        return problem
    for number, line in enumerate(mark.buffer.splitlines(), 1):
        if re.match(r"\W*(```|~~~)", line) and "#" not in line:
            return f"line {number}: a Markdown fence is not YAML; keep only the lines between the fences"
    if mark.buffer[mark.pointer] == "\t":
        problem = "YAML takes no tab here; replace the tabs with spaces"
    return f"line {mark.line + 1}, column {mark.column + 1}: {problem}"
