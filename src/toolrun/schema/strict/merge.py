"""Two schemas as one, since strict mode has no `allOf`."""

from collections.abc import Callable
from typing import Any

from toolrun.core.messages import JsonObject
from toolrun.schema.walk import types_of

_NOTHING: JsonObject = {"enum": []}


def merge(first: JsonObject, second: JsonObject | bool) -> JsonObject:
    """It allows all that both allow. Where they differ on a mere constraint, the first one stands."""
    if isinstance(second, bool):
        return first if second else first | _NOTHING
    merged = first | second | first
    merged |= {key: _JOINS[key](first[key], second[key]) for key in _JOINS if key in first and key in second}
    if "type" in first and "type" in second:
        common = _common_types(types_of(first), types_of(second))
        merged |= {"type": common} if common else _NOTHING
    return merged


def _both(first: Any, second: Any) -> Any:
    return first if first == second else {"allOf": [first, second]}


def _all_properties(first: JsonObject, second: JsonObject) -> JsonObject:
    return first | second | {name: _both(first[name], second[name]) for name in first if name in second}


def _common_types(first: list[str], second: list[str]) -> list[str]:
    def allows(types: list[str], name: str) -> bool:
        return name in types or (name == "integer" and "number" in types)

    return [name for name in dict.fromkeys(first + second) if allows(first, name) and allows(second, name)]


_JOINS: dict[str, Callable[[Any, Any], Any]] = {
    "required": lambda first, second: [*first, *second],
    "enum": lambda first, second: [member for member in first if member in second],
    "items": _both,
    "properties": _all_properties,
    "additionalProperties": lambda first, second: False if second is False else first,
}
