"""YAML as a person would lay it out."""

import json
import re
from typing import Any

import yaml

from toolrun.core.messages import JsonObject
from toolrun.schema.walk import transform

_WIDTH = 100


class _Inline(dict[str, Any]):
    """A mapping to write on one line."""


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def write_plain(self, text: str, split: bool = True) -> None:
        super().write_plain(text, False)

    def write_single_quoted(self, text: str, split: bool = True) -> None:
        super().write_single_quoted(text, False)


def to_yaml(definition: JsonObject) -> str:
    return yaml.dump(_laid_out(definition), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=_WIDTH)


def _laid_out(tool: JsonObject) -> JsonObject:
    laid_out = dict(tool)
    if isinstance(tool.get("parameters"), dict):
        laid_out["parameters"] = dict(transform(tool["parameters"], _arranged))
    if tool.get("type") == "namespace":
        laid_out |= {"tools": list(map(_laid_out, tool["tools"]))} if "tools" in tool else {}
    return laid_out


def _arranged(node: JsonObject) -> JsonObject:
    """What it is and what it means come first. A short schema with little inside takes one line."""
    node = {key: node[key] for key in ("type", "description") if key in node} | node
    text = json.dumps(node, ensure_ascii=False)
    return (
        _Inline(node) if len(text) < _WIDTH - 10 and "properties" not in node and "\\n" not in text else node
    )


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    style = None
    if not text.replace("\n", "").isprintable():
        style = '"'
    elif "\n" in text:
        style = "|"
    elif len(text) > _WIDTH and " " in text and not text.startswith(" "):  # YAML does not fold such a line
        style = ">"
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _list(dumper: _Dumper, items: list[Any]) -> yaml.Node:
    short = all(not isinstance(item, dict | list) and len(str(item)) < 60 for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=short)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)
_Dumper.add_representer(
    _Inline, lambda dumper, node: dumper.represent_mapping("tag:yaml.org,2002:map", node, True)
)
# PyYAML quotes text that YAML 1.1 would take for a number. YAML 1.2, which toolrun reads, has more of those.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"([-+]?(\.[0-9]+|[0-9]+\.?[0-9]*)([eE][-+]?[0-9]+)?|0o[0-7]+)$"),
    list("-+.0123456789"),
)
