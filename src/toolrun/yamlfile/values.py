"""Turning the parser's events into JSON values, by the rules of YAML 1.2 and within the limits."""

import math
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from yaml import (
    AliasEvent,
    CBaseLoader,
    MappingEndEvent,
    MappingStartEvent,
    ScalarEvent,
    SequenceEndEvent,
    StreamEndEvent,
)

from toolrun.core.diagnostics import quoted
from toolrun.core.limits import MAX_FILE_BYTES, MAX_NESTING, MB

TOO_DEEP = f"this is nested past the limit of {MAX_NESTING} levels"
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_MAY_START_OTHER = "0123456789+-.~nNtTfF"  # than text
_NUMBER = (
    r"(?P<whole>[-+]?[0-9]+)|(?P<based>0o[0-7]+|0x[0-9a-fA-F]+)"
    r"|(?P<real>[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?)"
    r"|[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"
)
_MAX_DIGITS = 200  # any such whole number still converts to a float
_STANDARD = "tag:yaml.org,2002:"
_TAGS = {"str": str, "int": int, "float": float, "bool": bool, "null": type(None), "seq": list, "map": dict}


class Fault(Exception):
    def __init__(self, event: Any, message: str, rule: str) -> None:
        self.start, self.end = event.start_mark, event.end_mark
        self.message = message
        self.rule = rule


class _Anchor(NamedTuple):
    value: Any
    size: int  # in characters, with its own aliases expanded
    height: int


class Builder:
    """Raises a `Fault` where it cannot go on, and collects the others in `faults`."""

    limit = MAX_FILE_BYTES  # once aliases are expanded
    stand_in: Any = 0  # for a number that JSON cannot carry

    def __init__(self, data: bytes) -> None:
        self.faults: list[Fault] = []
        self.mapping_lines: dict[int, int] = {}  # by id, from 0
        self._next: Callable[[], Any] = CBaseLoader(data).get_event
        self._anchors: dict[str, _Anchor | None] = {}  # None until its value is complete
        self._size = len(data)
        self._deepest = 0
        self._closed: Any = None  # the event that ended the latest collection

    def documents(self) -> Iterator[Any]:
        self._next()
        while type(self._next()) is not StreamEndEvent:
            self._anchors.clear()
            document = self._value(self._next(), 0)
            self._next()
            yield document

    def _value(self, event: Any, depth: int) -> Any:
        if event.anchor is None and event.tag is None:  # an alias always has an anchor
            if type(event) is not ScalarEvent:
                return self._collection(event, depth + 1)
            return event.value if event.value[:1] not in _MAY_START_OTHER else self._scalar(event)
        if type(event) is AliasEvent:
            return self._alias(event, depth)
        return self._tagged(event, depth) if event.anchor is None else self._anchored(event, depth)

    def _scalar(self, event: Any) -> Any:
        text = event.value
        if event.style:
            return text
        if text in _WORDS:
            return _WORDS[text]
        if text[0] not in "0123456789+-." or not (number := re.fullmatch(_NUMBER, text)):
            return text
        if number.lastgroup == "real" and math.isfinite(float(text)):
            return float(text)
        if number.lastgroup in ("whole", "based") and len(text) <= _MAX_DIGITS:
            return int(text, 10 if number.lastgroup == "whole" else 0)
        self._report(event, f"{quoted(text)} is not a number that JSON can carry; quote it if it is text")
        return self.stand_in

    def _collection(self, start: Any, depth: int) -> Any:
        if depth > self._deepest:
            self._reach(start, depth)
        if type(start) is MappingStartEvent:
            return self._mapping(start, depth)
        items = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._value(event, depth))
        self._closed = event
        return items

    def _mapping(self, start: Any, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        keys: dict[str, Any] = {}
        merge, following = None, self._next
        while type(key := following()) is not MappingEndEvent:
            if type(key) is not ScalarEvent or key.anchor:
                message = "a key must be plain text; if this is meant as a value, put all of it in quotes"
                raise Fault(key, message, "yaml-syntax")
            name = key.value
            value = self._value(following(), depth)
            if name in keys:
                message = f"{quoted(name)} is already set on line {keys[name].start_mark.line + 1}; keep one"
                self._report(key, message, "duplicate-key")
                continue
            keys[name] = key
            if name == "<<" and not key.style:
                merge = self._merged(key, value)
            else:
                mapping[name] = value
        if merge:
            mapping = merge | mapping
        self._closed = key
        self.mapping_lines[id(mapping)] = start.start_mark.line
        return mapping

    def _merged(self, key: Any, bases: Any) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for base in bases if isinstance(bases, list) else [bases]:
            if isinstance(base, dict):
                merged.update({name: value for name, value in base.items() if name not in merged})
            else:
                self._report(key, '"<<" merges a mapping, or a list of them, as in "<<: *base"')
        return merged

    def _tagged(self, event: Any, depth: int) -> Any:
        scalar = type(event) is ScalarEvent
        wanted = _TAGS.get((event.tag or "").removeprefix(_STANDARD))
        if scalar and wanted is str:
            return event.value
        value = self._scalar(event) if scalar else self._collection(event, depth + 1)
        if event.tag is not None and type(value) is not wanted and (wanted, type(value)) != (float, int):
            tag = quoted(event.tag.replace(_STANDARD, "!!"))
            self._report(event, f"YAML reads {tag} as a tag, which is not supported here; quote the value")
        return value

    def _anchored(self, event: Any, depth: int) -> Any:
        if event.anchor in self._anchors:
            raise Fault(event, f'the anchor "&{event.anchor}" is defined twice; rename one', "yaml-syntax")
        self._anchors[event.anchor] = None
        start_index = event.start_mark.index
        size, deepest = self._size, self._deepest
        self._deepest = depth
        value = self._tagged(event, depth)
        last: Any = event if type(event) is ScalarEvent else self._closed
        written = last.end_mark.index - start_index
        self._anchors[event.anchor] = _Anchor(value, written + self._size - size, self._deepest - depth)
        self._deepest = max(deepest, self._deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        name = event.anchor
        if name not in self._anchors:
            message = f'"*{name}" refers to no anchor above it in this document; if it is text, quote it'
            raise Fault(event, message, "yaml-syntax")
        if (anchor := self._anchors[name]) is None:
            message = f'"*{name}" is inside the value it refers to; use "$ref" for a recursive schema'
            raise Fault(event, message, "limit")
        self._size += anchor.size
        if self._size > self.limit:
            message = f"aliases expand this file past the limit of {self.limit // MB} MB"
            raise Fault(event, message, "limit")
        self._reach(event, depth + anchor.height)
        return anchor.value

    def _reach(self, event: Any, depth: int) -> None:
        if depth > MAX_NESTING:
            raise Fault(event, TOO_DEEP, "limit")
        self._deepest = max(self._deepest, depth)

    def _report(self, event: Any, message: str, rule: str = "yaml-value") -> None:
        self.faults.append(Fault(event, message, rule))
