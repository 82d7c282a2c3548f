"""`key=value` on a command line."""

import json
from collections.abc import Iterable
from typing import Any

from toolrun.core.errors import UsageError
from toolrun.core.messages import JsonObject
from toolrun.schema.walk import resolve, types_of


def split_assignments(words: Iterable[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not (name and equals):
            raise UsageError(f'"{word}" is not of the form NAME=VALUE')
        if values.setdefault(name, value) != value:
            raise UsageError(f'"{name}" is given twice', f'give a list as JSON: {name}=\'["a", "b"]\'')
    return values


def parse_value(parameters: JsonObject, name: str, text: str) -> Any:
    """Text for a string parameter, and JSON otherwise. What is not JSON is left for the check to name."""
    if _takes_text(parameters, parameters.get("properties", {}).get(name)):
        return text
    try:
        return json.loads(text, parse_constant=int)
    except (ValueError, RecursionError):
        return text


def _takes_text(root: JsonObject, schema: Any, depth: int = 0) -> bool:
    if not isinstance(schema, dict) or depth > 10:
        return False
    if types := types_of(schema):
        return "string" in types
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        return isinstance(choices, list) and all(
            choice is None or isinstance(choice, str) for choice in choices
        )
    target = resolve(root, schema.get("$ref"))
    lists = [
        schema[keyword] for keyword in ("anyOf", "oneOf", "allOf") if isinstance(schema.get(keyword), list)
    ]
    branches = [target and target[1], *(branch for members in lists for branch in members)]
    return any(_takes_text(root, branch, depth + 1) for branch in branches)
