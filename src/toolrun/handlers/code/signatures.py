"""Tools as a script sees them: their names in Python, and the description that teaches them to a model."""

import json
import keyword
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from toolrun.core.messages import JsonObject
from toolrun.core.tool import Tool
from toolrun.schema.walk import resolve, types_of

_INTRODUCTION = """\
Run a Python script. Only what it prints comes back, so use it to make many calls, or to boil large results \
down to what you need.
It has no files, network or environment, and nothing lasts from one script to the next. It is a subset of \
Python: json, re, math, datetime and asyncio can be imported, but there is no yield, del, io, operator, \
urllib or exception class of your own."""
_CALLING = """\
The functions below are async and take keyword arguments. Always `await` them, at the top level if you like; \
`await asyncio.gather(*calls)` makes many calls at once, and takes no return_exceptions. A result is parsed \
JSON if it is JSON, else text. A call that fails raises RuntimeError."""
_TYPES = {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"}
_DEEPEST = 3
_NEEDED_NAMES = ("print", "json", "asyncio")


def python_names(tools: Iterable[Tool]) -> dict[str, str]:
    """The tools' names by what a script calls them: `desk.get-all` is `desk.get_all`."""
    names: dict[str, str] = {}
    for tool in (tool for tool in tools if tool.handler):  # only a provider can run the others
        name = ".".join(map(_identifier, tool.name.split(".")))
        while name in names:
            name += "_"
        names[name] = tool.name
    return names


def instructions(tools: Sequence[Tool]) -> str:
    by_name = {tool.name: tool for tool in tools}
    functions = ["\n".join(_function(name, by_name[own])) for name, own in python_names(tools).items()]
    return "\n\n".join([_INTRODUCTION, *([_CALLING, *functions] if functions else [])])


def _function(name: str, tool: Tool) -> Iterator[str]:
    root = tool.parameters
    properties = {key: _resolved(each, root) for key, each in root.get("properties", {}).items()}
    parameters = [
        f"{key}: {_type(schema, root)}" + _default(schema, key in root.get("required", ()))
        for key, schema in properties.items()
    ]
    yield f"async def {name}({', '.join(['*', *parameters] if parameters else [])})"
    yield from (f"    {line}" for line in tool.description.splitlines())
    for key, schema in properties.items():
        advice = (
            ""
            if key.isidentifier() and not keyword.iskeyword(key)
            else f" Pass it as **{{{json.dumps(key)}: ...}}."
        )
        if about := " ".join(f"{schema.get('description', '')}{advice}".split()):
            yield f"    {key}: {about}"


def _default(schema: JsonObject, is_required: bool) -> str:
    return "" if is_required else f" = {schema['default']!r}" if "default" in schema else " = ..."


def _type(schema: Any, root: JsonObject, depth: int = 0) -> str:
    schema = _resolved(schema, root)
    if choices := [schema["const"]] if "const" in schema else schema.get("enum"):
        return f"Literal[{', '.join(map(repr, choices))}]"
    branches = schema.get("anyOf") or schema.get("oneOf")
    if isinstance(branches, list) and depth < _DEEPEST:
        return " | ".join(dict.fromkeys(_type(branch, root, depth + 1) for branch in branches))
    return " | ".join(_named_type(name, schema, root, depth) for name in types_of(schema)) or "Any"


def _named_type(name: str, schema: JsonObject, root: JsonObject, depth: int) -> str:
    if name == "array":
        return f"list[{_type(schema.get('items'), root, depth + 1)}]" if depth < _DEEPEST else "list"
    if name != "object":
        return _TYPES.get(name, "Any")
    fields = schema.get("properties") if depth < _DEEPEST else None
    if not (fields and isinstance(fields, dict)):
        return "dict"
    return "{" + ", ".join(f"{key!r}: {_type(each, root, depth + 1)}" for key, each in fields.items()) + "}"


def _resolved(schema: Any, root: JsonObject) -> JsonObject:
    if not isinstance(schema, dict):
        return {}
    found = resolve(root, schema.get("$ref"))
    return found[1] | schema if found and isinstance(found[1], dict) else schema


def _identifier(name: str) -> str:
    name = re.sub(r"\W|^(?=\d)", "_", name)
    return f"{name}_" if keyword.iskeyword(name) or name in _NEEDED_NAMES else name
