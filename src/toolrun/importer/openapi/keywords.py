"""One OpenAPI schema's own keywords as JSON Schema: those that tell a model something, and that hold."""

import json
from typing import Any

from toolrun.core.messages import JsonObject
from toolrun.importer.openapi.document import listed, mapping, text
from toolrun.importer.openapi.words import joined, prose
from toolrun.schema import patterns
from toolrun.schema.keywords import KEYWORDS, TYPES
from toolrun.schema.walk import type_of, types_of

FILE = {"type": "string", "format": "binary"}
_NUMERIC = ("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf")
_LIMITS = {
    "string": ("format", "pattern", "minLength", "maxLength"),
    "integer": _NUMERIC,
    "number": _NUMERIC,
    "array": ("minItems", "maxItems", "uniqueItems"),
    "object": ("minProperties", "maxProperties"),
}
_HUGE = 2**31 - 1  # generators write a machine's limits as bounds
_IMPLIED_TYPES = {"properties": "object", "additionalProperties": "object", "items": "array"}


def declared_types(raw: JsonObject) -> list[str]:
    names = ("string" if name == "file" else name for name in map(str.lower, types_of(raw)))
    types = [name for name in dict.fromkeys(names) if name in TYPES]
    return types or [kind for key, kind in _IMPLIED_TYPES.items() if key in raw][:1]


def is_nullable(raw: JsonObject) -> bool:
    return raw.get("nullable") is True or raw.get("x-nullable") is True


def own_keywords(raw: JsonObject) -> JsonObject:
    """Its type, its allowed values and its limits; nothing that holds another schema."""
    types = declared_types(raw)
    is_binary = raw.get("contentEncoding") == "binary" or (
        raw.get("contentMediaType") == "application/octet-stream" and "contentEncoding" not in raw
    )
    if raw.get("type") == "file" or raw.get("format") == "binary" or is_binary:
        return dict(FILE)
    members = [raw["const"]] if "const" in raw else listed(raw.get("enum"))
    if members := _fitting(members, types):
        types = types or list(dict.fromkeys(map(type_of, members)))
        return {"type": types if types[1:] else types[0], "enum": members}
    schema: JsonObject = {"type": types if types[1:] else types[0]} if types else {}
    for key in (key for name in types for key in _LIMITS.get(name, ())):
        if key in raw and KEYWORDS[key].accepts(raw[key]) and _is_telling(key, raw[key]):
            schema[key] = raw[key]
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if raw.get(flag) is True and bound in schema:  # as before OpenAPI 3.1
            schema[flag] = schema.pop(bound)
    return schema


def _is_telling(key: str, value: Any) -> bool:
    if key == "pattern":  # one between slashes was meant as a literal of JavaScript, and matches nothing
        is_literal = value.startswith("/") and (value.startswith("/^") or value.rstrip("gimsu").endswith("/"))
        return not (is_literal or patterns.python_problem(value) or patterns.problem(value))
    if key in _NUMERIC:
        return bool(abs(value) < _HUGE)
    return bool(value and (key == "format" or value < _HUGE))


def _fitting(members: list[Any], types: list[str]) -> list[Any]:
    """The members of an enum, as text where that is meant. None at all if some can never pass."""
    if any(isinstance(each, dict | list) for each in members):
        return []
    if types and set(types) <= {"string", "null"}:
        members = [each if each is None or isinstance(each, str) else json.dumps(each) for each in members]
    allowed = {*types, "null", *(["integer"] if "number" in types else [])}
    if types and not allowed.issuperset(map(type_of, members)):
        return []
    return [each for each in members if each is not None or not types or "null" in types]


def description(raw: JsonObject) -> str:
    """A default is told and not set: toolrun would send it, and so overwrite a field in an update."""
    default = raw.get("default")
    shown = "" if default in (None, "", [], {}) else json.dumps(default, ensure_ascii=False)
    told = prose(raw.get("description"))
    is_news = 0 < len(shown) < 80 and "default" not in told.lower()
    is_marked = raw.get("deprecated") is True and "deprecated" not in told.lower()
    return joined("Deprecated" * is_marked, told, f"Default: {prose(shown)}." if is_news else "")


def examples(raw: JsonObject) -> list[str]:
    """One short example of a text, which shows its form."""
    example = raw.get("example", next(iter(listed(raw.get("examples"))), None))
    is_short = isinstance(example, str) and 0 < len(example) <= 40 and example.isprintable()
    return [text(example)] if is_short and example != "string" else []


def or_null(schema: JsonObject) -> JsonObject:
    types = types_of(schema)
    if "$ref" in schema:
        rest = {key: value for key, value in schema.items() if key != "$ref"}
        return rest | {"anyOf": [{"$ref": schema["$ref"]}, {"type": "null"}]}
    changed = dict(schema)
    if types and "null" not in types:
        changed["type"] = [*types, "null"]
    for key, null in (("enum", None), ("anyOf", {"type": "null"})):
        if key in schema and null not in schema[key]:
            changed[key] = [*schema[key], null]
    return changed


def without_null(schema: JsonObject) -> JsonObject:
    """For a place that has no way to say null, such as a query."""
    changed = dict(schema)
    if types := [name for name in types_of(schema) if name != "null"]:
        changed["type"] = types if types[1:] else types[0]
    for key, null in (("enum", None), ("anyOf", {"type": "null"})):
        if others := [each for each in schema.get(key, ()) if each != null]:
            changed[key] = others
    return _only_branch(changed)


def simplified(schema: JsonObject) -> JsonObject:
    """A union in its shortest form: "this or null" as a type, and named constants as an enum."""
    if not (branches := schema.get("anyOf")):
        return schema
    rest = {key: value for key, value in schema.items() if key != "anyOf"}
    if any(branch.keys() <= {"description"} for branch in branches):  # one allows anything
        return rest
    others = [branch for branch in branches if branch.get("type") != "null"]
    if others[1:] and all("enum" in branch for branch in others):
        meanings = [
            f"{b['enum'][0]}: {b['description']}"
            for b in others
            if b.get("description") and not b["enum"][1:]
        ]
        kinds = list(dict.fromkeys(kind for branch in others for kind in types_of(branch)))
        members = [member for branch in others for member in branch["enum"]]
        merged = rest | {"type": kinds if kinds[1:] else kinds[0], "enum": members}
        if meanings:
            merged["description"] = prose("\n".join([text(rest.get("description")), *meanings]))
    elif len(others) == 1 and "$ref" not in others[0]:
        merged = _only_branch(rest | {"anyOf": others})
    else:
        return _only_branch(schema)
    return or_null(merged) if len(others) < len(branches) else merged


def _only_branch(schema: JsonObject) -> JsonObject:
    if len(branches := schema.get("anyOf", ())) != 1 or schema.keys() & {"properties", "required", "items"}:
        return schema
    return mapping(branches[0]) | {
        key: value
        for key, value in schema.items()
        if key != "anyOf" and not (key == "type" and "type" in branches[0])
    }
