"""Lenient access to a server's JSON, where any field may be missing or of another type."""

import json
from typing import Any

from toolrun.core.messages import JsonObject


def string(value: Any) -> str:
    return value if type(value) is str else ""


def mapping(value: Any) -> JsonObject:
    return value if type(value) is dict else {}


def objects(value: Any) -> list[JsonObject]:
    """The objects in a list. A lone object counts as a list of one."""
    if type(value) is list:
        if len(value) == 1 and type(value[0]) is dict:  # as in nearly every delta, and worth not copying
            return value
        return [item for item in value if type(item) is dict]
    return [value] if type(value) is dict else []


def key(value: Any) -> str:
    """An id or an index, which some servers send as a number and others as a string."""
    return value if type(value) is str else str(value) if type(value) is int else ""


def count(usage: Any, *path: str) -> int | None:
    for name in path:
        usage = usage.get(name) if type(usage) is dict else None
    return int(usage) if type(usage) in (int, float) and 0 <= usage < 1e15 else None


def json_text(value: Any) -> str:
    """Arguments, which some servers send as an object where a string belongs."""
    return value if type(value) is str else "" if value is None else json.dumps(value, ensure_ascii=False)


def join(pieces: list[str]) -> str:
    """Deltas as one text, with surrogate pairs that were split between two of them made whole."""
    text = "".join(pieces)
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
