"""The one reading of a model's faulty arguments that may be valid, and the slips that it puts right."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from toolrun.core.messages import JsonObject, Slip
from toolrun.schema.arguments import checking
from toolrun.schema.fit import MAX_READINGS, Fitted, Fitter, Reading, for_property
from toolrun.schema.parsing import BadArguments, parse_arguments, parse_value
from toolrun.schema.validator import Validator
from toolrun.schema.walk import types_of

_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}


def mend(schema: JsonObject, text: str) -> tuple[str, tuple[Slip, ...]]:
    """Other arguments, which have yet to be checked. If there are no slips, nothing could be done."""
    slips: list[Slip] = []
    with suppress(BadArguments):
        readable = _with_breaks_escaped(text, slips)
        if isinstance(inner := parse_value(readable), str) and inner.strip():
            slips.append("encoded_twice")
            readable = _with_breaks_escaped(inner, slips)
        sent = parse_arguments(readable)
        with checking(schema, ("mending", sent)):
            mended = _Mender(Validator(schema)).fit(sent).value
        return json.dumps(mended, ensure_ascii=False), tuple(dict.fromkeys([*slips, *_slips(sent, mended)]))
    return text, ()


def allows_text(schema: JsonObject, parameter: str) -> bool:
    """Whether a string may be the value of this top-level parameter."""
    with suppress(BadArguments), checking(schema, ("text", parameter)):
        return _Mender(Validator(schema)).allows_text_in(parameter)
    return True


class _Mender(Fitter):
    """A pass that drops nulls and decodes strings, unless a union's branches disagree on the outcome."""

    def __init__(self, validator: Validator) -> None:
        super().__init__(validator, drop_nulls=True)

    def allows_text_in(self, parameter: str) -> bool:
        readings = self._all_readings([self._validator.root], {})
        declared = [nodes for reading in readings if (nodes := for_property(reading, parameter))]
        return not declared or any(map(self._allow_text, declared))

    def _fit(self, nodes: list[Any], value: Any) -> Fitted:
        if isinstance(value, str) and not self._allow_text(nodes):
            value = _decoded(value)
        if not isinstance(value, dict | list) or len(readings := self._all_readings(nodes, value)) == 1:
            return super()._fit(nodes, value)
        attempts = [(reading, self._apply(reading, value)) for reading in readings]
        valid = [
            each for reading, each in attempts if not each.unknown and self._accepts(reading, each.value)
        ]
        outcomes = {json.dumps(each.value) for each in valid}
        return valid[0] if len(outcomes) == 1 else Fitted(value, [])

    def _all_readings(self, nodes: list[Any], value: Any) -> list[Reading]:
        return list(islice(self._readings(nodes, value, []), MAX_READINGS))

    def _allow_text(self, nodes: list[Any]) -> bool:
        return any(all(map(_is_open_to_text, reading)) for reading in self._all_readings(nodes, ""))


def _is_open_to_text(node: JsonObject) -> bool:
    choices = [node["const"]] if "const" in node else node.get("enum", [""])
    return "string" in (types_of(node) or ["string"]) and any(isinstance(each, str) for each in choices)


def _decoded(text: str) -> Any:
    """The number, boolean, array or object whose JSON this is; else the text."""
    with suppress(BadArguments):
        if not isinstance(value := parse_value(text), str | None):
            return value
    return text


def _with_breaks_escaped(text: str, slips: list[Slip]) -> str:
    def escaped(string: re.Match[str]) -> str:
        return re.sub(r"(?s)\\.|[\n\r\t]", lambda found: _ESCAPES.get(found[0], found[0]), string[0])

    readable = re.sub(r'(?s)"(?:[^"\\]++|\\.)*+"?', escaped, text)
    slips += ["line_break"] if readable != text else []
    return readable


def _slips(sent: Any, mended: Any) -> Iterator[Slip]:
    if isinstance(sent, dict):
        for name, value in sent.items():
            if name in mended:
                yield from _slips(value, mended[name])
            else:
                yield "null"
    elif isinstance(sent, list):
        for pair in zip(sent, mended, strict=True):
            yield from _slips(*pair)
    elif isinstance(sent, str) and not isinstance(mended, str):
        yield "quoted_value"
