"""Writing a value into a URL, a header or a form, by OpenAPI's table of styles."""

import json
from collections.abc import Callable, Iterator
from typing import Any
from urllib.parse import quote

from toolrun.handlers.http.keys import Sending

Escape = Callable[[str], str]
Pair = tuple[str, str]
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}


def percent(text: str) -> str:
    return quote(text, safe="", errors="surrogateescape")  # a variable may hold any bytes


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else as_json(value)


def one_text(value: Any, how: Sending, escape: Escape) -> str:
    """For a path or a header: simple, label or matrix."""
    if how.style == "json":
        return escape(as_json(value))
    if how.style == "matrix":
        found = pairs(value, how._replace(explode=bool(how.explode)), escape)
        return "".join(f";{name}={text}" if text else f";{name}" for name, text in found)
    start = "." if how.style == "label" else ""
    if not how.explode:
        return start + ",".join(_flat(value, escape))
    if isinstance(value, dict):
        return start + (start or ",").join(map("=".join, _members(value, escape)))
    return start + (start or ",").join(_flat(value, escape))


def pairs(value: Any, how: Sending, escape: Escape) -> list[Pair]:
    """For a query, a cookie or a form: each name and value."""
    name = escape(how.name)
    if how.style == "json":
        return [(name, escape(as_json(value)))]
    if how.style == "deepObject":
        return [(escape(key), escape(text)) for key, text in _deep(how.name, value)]
    if how.explode or (how.explode is None and how.style not in _DELIMITERS):
        if isinstance(value, dict):
            return _members(value, escape)
        return [(name, text) for text in _flat(value, escape)]
    delimiter = escape(_DELIMITERS[how.style]) if how.style in _DELIMITERS else ","
    return [(name, delimiter.join(texts))] if (texts := _flat(value, escape)) else []


def _members(value: dict[str, Any], escape: Escape) -> list[Pair]:
    return [(escape(key), escape(as_text(item))) for key, item in value.items() if item is not None]


def _flat(value: Any, escape: Escape) -> list[str]:
    if isinstance(value, dict):
        return [text for pair in _members(value, escape) for text in pair]
    items = value if isinstance(value, list) else [value]
    return [escape(as_text(item)) for item in items if item is not None]


def _deep(name: str, value: Any) -> Iterator[Pair]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _deep(f"{name}[{key}]", item)
    elif value is not None:
        yield name, as_text(value)
