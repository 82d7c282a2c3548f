"""Tool definitions in JSON: OpenAI's two shapes, Anthropic's, Gemini's, Bedrock's and MCP's."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from toolrun.core.diagnostics import quoted
from toolrun.core.errors import UsageError
from toolrun.core.limits import MAX_NESTING
from toolrun.core.messages import JsonObject
from toolrun.importer import servers
from toolrun.importer.draft import Draft, free_name, portable_name, refused
from toolrun.schema.walk import transform

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")
_LIST_KEYS = ("tools", "functions", "functionDeclarations", "function_declarations", "result", "toolConfig")
_SHAPES = 'give a tool definition, a list of them, {"tools": [...]} or {"mcpServers": {...}}'


def read_definitions(label: str, data: bytes) -> list[Draft]:
    try:
        drafts = [draft for document in _documents(data) for draft in _drafts(document)]
    except json.JSONDecodeError as error:
        hint = "look for a missing comma, quote or bracket; the name of a Python file ends in .py"
        raise UsageError(
            f"{label}:{error.lineno}:{error.colno}: this is not JSON: {error.msg}", hint
        ) from None
    except UnicodeError:
        raise UsageError(f"{label} is not UTF-8 text", "save it as UTF-8") from None
    except ValueError as error:
        raise UsageError(f"{label}: {error}") from None
    except RecursionError:
        raise UsageError(f"{label} is nested past the limit of {MAX_NESTING} levels") from None
    if not any(draft.definition for draft in drafts):
        reason = f": {drafts[0].name}: {drafts[0].notes[0]}" if drafts else ""
        raise UsageError(f"{label} holds no tool to import{reason}", _SHAPES)
    return drafts


def _documents(data: bytes) -> list[Any]:
    text = data.decode(json.detect_encoding(data))
    try:
        documents = list(_values(text))
    except json.JSONDecodeError as error:
        documents = [_with_comments(text, error)]
    _check_depth(documents, MAX_NESTING + 1)
    return documents


def _values(text: str) -> Iterator[Any]:
    """One JSON value, or several in a row as in JSON Lines."""
    decoder, end, start_of_value = json.JSONDecoder(object_pairs_hook=_unique), 0, re.compile(r"\S")
    while start := start_of_value.search(text, end):
        document, end = decoder.raw_decode(text, start.start())
        yield document


def _with_comments(text: str, error: json.JSONDecodeError) -> Any:
    """JSON as editors keep it. This parser takes 5 s for a megabyte, so plain JSON does not come here."""
    import json5

    document, problem, position = json5.parse(text, object_pairs_hook=_unique)
    if not problem:  # it leaves an escaped emoji in two halves
        return json.loads(json.dumps(document))
    if position <= error.pos:  # the parser that got further knows better
        raise error
    raise json.JSONDecodeError(re.sub(r"^<string>:\d+ | at column \d+$", "", problem), text, position)


def _unique(pairs: Iterable[tuple[str, Any]]) -> JsonObject:
    mapping: JsonObject = {}
    for key, value in pairs:
        if key in mapping and mapping[key] != value:
            raise ValueError(f"the key {quoted(key)} stands twice in one object; keep one")
        mapping[key] = value
    return mapping


def _check_depth(value: Any, left: int) -> None:
    if left < 0:
        raise RecursionError
    for part in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        _check_depth(part, left - 1)


def _drafts(value: Any) -> Iterator[Draft]:
    if isinstance(value, list):
        for item in value:
            yield from _drafts(item)
    elif not isinstance(value, dict):
        yield refused("an entry", "it is not a JSON object")
    elif listed := servers.listed_in(value):
        yield from (servers.draft(name, entry) for name, entry in listed.items())
    elif value.get("type") != "namespace" and (
        key := next((key for key in _LIST_KEYS if key in value), None)
    ):
        yield from _drafts(value[key])
    elif isinstance(value.get("toolSpec"), dict):
        yield _draft(_from_bedrock(value["toolSpec"]))
    elif value.keys() != {"cachePoint"}:  # Bedrock's mark between two tools
        yield _draft(value)


def _from_bedrock(spec: JsonObject) -> JsonObject:
    schema: Any = spec.get("inputSchema")
    if isinstance(schema, dict) and "json" in schema:
        schema = schema["json"]
    with suppress(TypeError, ValueError):  # its speech models take the schema as text
        schema = json.loads(schema)
    return spec | {"inputSchema": schema}


def _draft(raw: JsonObject) -> Draft:
    kind = raw.get("type") or ("custom" if "custom" in raw else "function")
    if kind not in ("function", "custom", "namespace", "object"):
        if raw.keys() & {"function", *_SCHEMA_KEYS}:
            return refused(str(raw.get("name", "an entry")), f'its type is {quoted(kind)}, not "function"')
        return servers.builtin(raw)
    body = raw | raw[kind] if isinstance(raw.get(kind), dict) else raw
    name = body.get("name")
    if not isinstance(name, str) or not name.strip():
        return refused("an entry", f'it has no "name" among its keys {quoted(list(body))}')
    head = {"name": name} | _given(body, "description")
    if kind == "namespace":
        return _namespace(name, {"type": kind} | head | _given(body, "defer_loading"), body.get("tools"))
    schema = next((body[key] for key in _SCHEMA_KEYS if body.get(key)), None)
    handler = {"shell": f'echo "TODO: write the handler for {portable_name(name)}" >&2; exit 1'}
    if kind == "custom" and schema is None:  # with a schema, it is Anthropic's word for a function
        return Draft(
            name, {"type": kind} | head | _given(body, "format", "defer_loading") | {"handler": handler}
        )
    if schema:
        head["parameters"] = transform(schema, _standard) if isinstance(schema, dict) else schema
    elif stray := next((key for key in body if key == "properties" or _is_schema(body[key], key)), None):
        return refused(name, f'its schema must stand under "parameters", but it has {quoted(stray)}')
    return Draft(name, head | _given(body, "strict", "defer_loading") | {"handler": handler})


def _namespace(name: str, head: JsonObject, listed: Any) -> Draft:
    members, notes = [], []
    taken: set[str] = set()
    for member in _drafts(listed or []):
        if member.definition is None:
            return refused(name, f"{member.name}: {member.notes[0]}")
        members.append(member.definition | {"name": free_name(member.name, taken)})
        if members[-1]["name"] != member.name:
            notes.append(f'{members[-1]["name"]} is renamed from "{member.name}"')
    return Draft(name, head | {"tools": members}, notes)


def _given(body: JsonObject, *keys: str) -> JsonObject:
    return {key: body[key] for key in keys if body.get(key) not in (None, "")}


def _is_schema(value: Any, key: str) -> bool:
    return (
        isinstance(value, dict) and "properties" in value and not key.lower().startswith(("output", "resp"))
    )


def _standard(node: JsonObject) -> JsonObject:
    """Gemini writes types in capitals, and OpenAPI has `nullable`, which JSON Schema would ignore."""
    if isinstance(kind := node.get("type"), str):
        node["type"] = kind.lower()
        if node.get("nullable") is True:
            del node["nullable"]
            node["type"] = [kind.lower(), "null"]
            if isinstance(node.get("enum"), list) and None not in node["enum"]:
                node["enum"].append(None)
    return node
