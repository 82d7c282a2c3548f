"""YAML as a person would lay it out.

PyYAML's own writer takes seconds for a large API, and its fast one cannot be told this layout.
"""

import json
import math
import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from toolrun.core.messages import JsonObject
from toolrun.schema.walk import transform

_WIDTH = 100
# What YAML 1.1 or 1.2 could read as something other than text.
_NOT_TEXT = (
    r"(?i)null|true|false|yes|no|on|off|~|=|<<|[-+]?\.(inf|nan)|[-+]?0[xob][0-9a-f_]+"
    r"|[-+.]*[0-9][0-9_:.]*(e[-+]?[0-9]+)?|[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([t ].*)?"
)
_SYNTAX = r"""^([ ,\[\]{}#&*!|>'"%@`:?]|-( |$)|---|\.\.\.)|: | #|[ :]$"""
_LONGEST_KEY = 1000  # YAML wants a key and its colon within 1024 characters


class _Inline(dict[str, Any]):
    """A mapping to write on one line."""


def to_yaml(definition: JsonObject) -> str:
    return "".join(f"{line}\n" for line in _mapping(_laid_out(definition), ""))


def _laid_out(tool: JsonObject) -> JsonObject:
    laid_out = dict(tool)
    if isinstance(tool.get("parameters"), dict):
        laid_out["parameters"] = dict(transform(tool["parameters"], _arranged))
    if isinstance(tool.get("handler"), dict) and isinstance(send := tool["handler"].get("send"), dict):
        entries = {name: _Inline(how) if isinstance(how, dict) else how for name, how in send.items()}
        laid_out["handler"] = tool["handler"] | {"send": entries}
    if tool.get("type") == "namespace":
        laid_out |= {"tools": list(map(_laid_out, tool["tools"]))} if "tools" in tool else {}
    return laid_out


def _arranged(node: JsonObject) -> JsonObject:
    """What it is and what it means come first. A short schema with little inside takes one line."""
    node = {key: node[key] for key in ("type", "description") if key in node} | node
    if "properties" in node:
        return node
    text = json.dumps(node, ensure_ascii=False)
    return _Inline(node) if len(text) < _WIDTH - 10 and "\\n" not in text else node


def _mapping(mapping: JsonObject, indent: str) -> Iterator[str]:
    for name, value in mapping.items():
        if len(key := _scalar(name, False)) > _LONGEST_KEY:
            yield f"{indent}? {key}"
            key = ""
        # A long list of tools is easier to read with gaps.
        yield from _entry(f"{indent}{key}:", value, f"{indent}  ", has_gaps=name == "tools" and not indent)


def _entry(start: str, value: Any, indent: str, *, has_gaps: bool = False) -> Iterator[str]:
    """The lines of a value that follows a key or a dash. Those below that one get `indent`."""
    if isinstance(value, str) and (block := _block(value, _WIDTH - len(indent))):
        yield f"{start} {block[0]}"
        yield from (line and indent + line for line in block[1:])
    elif isinstance(value, dict) and value and not isinstance(value, _Inline):
        lines = _mapping(value, indent)
        yield f"{start} {next(lines).lstrip(' ')}" if start.endswith("-") else start
        yield from lines
    elif isinstance(value, list) and any(isinstance(v, dict | list) or len(str(v)) >= 60 for v in value):
        yield start
        for number, item in enumerate(value):
            yield from [""] * (has_gaps and number > 0)
            yield from _entry(f"{indent}-", item, f"{indent}  ")
    elif isinstance(value, list):
        yield from _wrapped_list(start, value, indent)
    else:
        yield f"{start} {_flow(value) if isinstance(value, dict) else _scalar(value, False)}"


def _block(text: str, width: int) -> list[str] | None:
    """The header and the lines, for text that is long or has line breaks, and that a block keeps exactly."""
    if len(text) <= _WIDTH and "\n" not in text:
        return None
    body = text.removesuffix("\n")
    if not body or body[0] in " \n" or body[-1] in " \n" or " \n" in body:
        return None
    if not body.replace("\n", "").isprintable():
        return None
    ending = "-" if body == text else ""
    lines = body.split("\n")
    if max(map(len, lines)) <= _WIDTH or "\n " in body or "  " in body or " " not in body:
        return [f"|{ending}", *lines] if "\n" in text else None
    folded = [f">{ending}"]
    for line in lines:  # in this style, a line break is written as an empty line
        folded += [*re.findall(rf"(\S.{{0,{max(width, 60) - 1}}}|\S+)(?: |$)", line), ""]
    return folded[:-1]


def _wrapped_list(start: str, items: list[Any], indent: str) -> Iterator[str]:
    line = f"{start} ["
    for number, text in enumerate(map(_flow, items)):
        if number and len(line) + len(text) > _WIDTH:
            yield f"{line},"
            line = indent + text
        else:
            line += f", {text}" if number else text
    yield f"{line}]"


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_scalar(name, True)}: {_flow(item)}" for name, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(_flow, value)) + "]"
    return _scalar(value, True)


@lru_cache(maxsize=4096, typed=True)
def _scalar(value: Any, in_flow: bool) -> str:
    if isinstance(value, float) and not math.isfinite(value):
        return str(value).replace("inf", ".inf").replace("nan", ".nan")  # which the loader then refuses
    if not isinstance(value, str):
        return json.dumps(value)
    if not value.isprintable():
        return '"' + "".join(map(_escaped, value)) + '"'
    is_plain = value and not re.search(_SYNTAX, value) and not re.fullmatch(_NOT_TEXT, value)
    if is_plain and not (in_flow and re.search(r"[,?:\[\]{}]", value)):
        return value
    return "'" + value.replace("'", "''") + "'"


def _escaped(character: str) -> str:
    if character.isascii() and character != "\x7f":
        return json.dumps(character)[1:-1]
    return character if character.isprintable() else f"\\U{ord(character):08x}"
