"""A server's tool list as ordinary tools, with names and schemas that every provider takes."""

import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple
from zlib import crc32

from jsonschema import Draft202012Validator, FormatChecker, SchemaError

from toolrun.core.messages import JsonObject
from toolrun.core.names import MAX_NAME, flattened
from toolrun.core.tool import Namespace, Tool
from toolrun.schema import patterns
from toolrun.schema.validator import Validator
from toolrun.schema.walk import dotted, resolve, transform, types_of, walk

_COMBINATORS = ("allOf", "anyOf", "oneOf")


class Listing(NamedTuple):
    """What a server offers, as it wrote it."""

    tools: list[Any]
    instructions: str


class Member(NamedTuple):
    tool: Tool
    name: str  # the server's own
    parameters: dict[str, str]  # the server's names for the parameters, by the model's


class _Unusable(Exception):
    pass


def members(server: Tool, listing: Listing, warn: Callable[[str], None]) -> list[Member]:
    listed = listing.tools
    namespace = Namespace(server.name, server.description, _text(listing.instructions))
    by_name: dict[str, JsonObject] = {}
    for raw in listed:
        if isinstance(raw, dict) and isinstance(raw.get("name"), str):
            by_name.setdefault(raw["name"], raw)
        else:
            warn(f'the MCP server "{server.name}" lists a tool with no name, which is left out')
    room = max(MAX_NAME - len(flattened(f"{server.name}.")), 16)
    found = []
    for safe, name in _safe_names(by_name, r"[^A-Za-z0-9_-]", room).items():
        try:
            found.append(_member(server, namespace, safe, by_name[name]))
        except _Unusable as reason:
            warn(f"{server.name}.{safe} is left out: {reason}")
    if not listed:
        warn(f'the MCP server "{server.name}" has no tools')
    return found


def _member(server: Tool, namespace: Namespace, name: str, raw: JsonObject) -> Member:
    assert server.handler
    schema = _mend(raw.get("inputSchema") or {})
    parameters = _safe_names(schema["properties"], r"[^A-Za-z0-9_.-]", MAX_NAME)
    renamed = {theirs: ours for ours, theirs in parameters.items()}
    schema["properties"] = {ours: schema["properties"][theirs] for ours, theirs in parameters.items()}
    if "required" in schema:
        schema["required"] = [renamed.get(each, each) for each in schema["required"]]
    for where, node in walk(schema):
        if "$ref" in node and not resolve(schema, node["$ref"]):
            raise _Unusable(f"the $ref at {dotted(where)} points at nothing inside its schema")
    hints = raw.get("annotations")
    read_only = isinstance(hints, dict) and hints.get("readOnlyHint") is True
    spec = server.handler
    tool = server._replace(
        name=f"{server.name}.{name}",
        kind="function",
        description=_text(raw.get("description") or raw.get("title") or ""),
        parameters=schema,
        handler=spec._replace(
            read_only=spec.read_only or read_only,
            confirm=not read_only if spec.confirm is None else spec.confirm,
        ),
        namespace=namespace,
    )
    return Member(tool, raw["name"], parameters)


def _text(value: Any) -> str:
    return str(value).encode(errors="replace").decode().strip()


def _safe_names(names: Iterable[str], forbidden: str, length: int) -> dict[str, str]:
    """The names by their safe forms. A name that is safe already always keeps its spelling."""
    plain = {name: re.sub(forbidden, "_", name) for name in names}
    taken = {name for name, safe in plain.items() if safe == name and 0 < len(name) <= length}
    result = {}
    for name, safe in plain.items():
        if name not in taken or safe != name:
            while safe in taken or not 0 < len(safe) <= length:
                safe = f"{safe[: length - 9]}_{crc32(ascii((name, safe)).encode()):08x}"
            taken.add(safe)
        result[safe] = name
    return result


def _mend(schema: Any) -> JsonObject:
    """Mending only ever loosens a schema, which is safe: the server checks each call by its own."""
    if not isinstance(schema, dict) or "object" not in (types_of(schema) or ["object"]):
        raise _Unusable("its input schema does not describe an object")
    try:
        schema = Validator(transform(schema, _mend_node)).root  # in the current draft's spelling
        Draft202012Validator.check_schema(schema, FormatChecker(formats=()))
        return _flatten(schema, schema)
    except SchemaError as error:
        raise _Unusable(f"its schema is not valid at {dotted(tuple(error.absolute_path))}") from None
    except (RecursionError, AttributeError, TypeError):
        raise _Unusable("its schema is malformed, or refers to itself without end") from None


def _mend_node(node: JsonObject) -> JsonObject:
    node = {key: value for key, value in node.items() if value is not None or key in ("default", "const")}
    if isinstance(node.get("required"), bool):  # draft 3
        del node["required"]
    if "array" in types_of(node):
        node.setdefault("items", {})
    if isinstance(node.get("pattern"), str) and patterns.python_problem(node["pattern"]):
        del node["pattern"]
    return node


def _flatten(node: Any, root: JsonObject) -> JsonObject:
    """One plain object with the properties of all the branches: providers take nothing else at the root."""
    node = node if isinstance(node, dict) else {}
    flat = {
        key: value
        for key, value in node.items()
        if key not in (*_COMBINATORS, "$ref", "enum", "const", "not")
    }
    groups = [[branch] for branch in node.get("allOf", ())] + [
        node[key] for key in _COMBINATORS[1:] if key in node
    ]
    if "$ref" in node:
        if not (target := resolve(root, node["$ref"])):
            raise _Unusable("its $ref points at nothing inside its schema")
        groups.append([target[1]])
    choices = {name: [schema] for name, schema in node.get("properties", {}).items()}
    required = list(node.get("required", ()))
    for group in groups:
        branches = [_flatten(branch, root) for branch in group]
        for branch in branches:
            for name, schema in branch["properties"].items():
                if name not in node.get("properties", ()) and schema not in choices.setdefault(name, []):
                    choices[name].append(schema)
            if branch.get("additionalProperties", False) is not False:
                flat.setdefault("additionalProperties", True)
        needs = [branch.get("required", ()) for branch in branches]
        required += [
            name for name in needs[0] if name not in required and all(name in each for each in needs)
        ]
    properties = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in choices.items()}
    return flat | {"type": "object", "properties": properties} | ({"required": required} if required else {})
