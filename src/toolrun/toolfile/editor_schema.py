"""The tool file's JSON Schema, for editors. It is built from the tables that the loader checks against."""

from toolrun.core.messages import JsonObject
from toolrun.schema import keywords
from toolrun.toolfile import fileformat
from toolrun.toolfile.definitions import BUILTIN_TYPES, OWN_TYPES, nested_keys
from toolrun.yamlfile.keys import Keys

_DRAFT = "https://json-schema.org/draft/2020-12/schema"


def file_schema() -> JsonObject:
    return {
        "$schema": _DRAFT,
        "title": "toolrun tool file",
        **_branch({"type": "array"}, {"items": _ref("tool")}, _ref("tool")),
        "$defs": {
            "tool": _tool(),
            "function": _callable("function", fileformat.FUNCTION),
            "custom": _callable("custom", fileformat.CUSTOM),
            "namespace": _mapping(fileformat.NAMESPACE, tools={"items": _ref("tool")}),
            "agent": _mapping(fileformat.OWN_KINDS["agent"], tests={"items": _ref("run_test")}),
            "code": _mapping(fileformat.OWN_KINDS["code"]),
            "run_test": _mapping(fileformat.RUN_TEST, expect=_mapping(fileformat.EXPECT_RUN)),
            "builtin": _mapping(fileformat.BUILTIN) | {"additionalProperties": True, "not": _has("handler")},
            "handler": _mapping(fileformat.HANDLER, allow=_mapping(fileformat.ALLOW)),
            "format": _mapping(fileformat.FORMAT, grammar=_mapping(fileformat.GRAMMAR)),
            "test": _mapping(fileformat.TEST)
            | _branch(_has("prompt"), _expects(fileformat.EXPECT_CALL), _expects(fileformat.EXPECT_RESULT)),
            "schema": _json_schema(),
        },
    }


def _tool() -> JsonObject:
    untyped = {"not": _has("type")}
    custom = {"anyOf": [_typed("custom"), untyped | _has("custom")], "not": _has("input_schema")}
    function = {"anyOf": [_typed("function"), _typed("custom"), untyped]}
    rest = _ref("builtin")
    for kind in ("namespace", *fileformat.OWN_KINDS):
        rest = _branch(_typed(kind), _ref(kind), rest)
    rest = _branch(function, _ref("function"), rest)
    return {
        "type": "object",
        "properties": {"type": {"type": "string", "examples": [*OWN_TYPES, *BUILTIN_TYPES]}},
        **_branch(custom, _ref("custom"), rest),
    }


def _callable(kind: str, keys: Keys) -> JsonObject:
    outside, inside = nested_keys(keys)
    nested = _mapping(outside)
    nested["properties"][kind] = _mapping(inside)
    return _has("handler") | _branch(_has(kind), nested, _mapping(keys))


def _json_schema() -> JsonObject:
    """Only enough to complete keywords, with no reference that an editor would have to fetch."""
    inner = {
        keywords.SCHEMA: _ref("schema"),
        keywords.SCHEMA_LIST: {"items": _ref("schema")},
        keywords.SCHEMA_BY_NAME: {"additionalProperties": _ref("schema")},
    }
    properties = {
        name: {"description": f"Takes {shape.expected}.", **inner.get(shape, {})}
        for name, shape in keywords.KEYWORDS.items()
    }
    properties["type"]["examples"] = list(keywords.TYPES)
    return {"properties": properties}


def _mapping(keys: Keys, **details: JsonObject) -> JsonObject:
    details = {
        "name": {"pattern": f"^{fileformat.NAME_PATTERN}$"},
        **dict.fromkeys(("parameters", "input_schema"), _ref("schema")),
        "handler": _ref("handler"),
        "format": _ref("format"),
        "tests": {"items": _ref("test")},
        **details,
    }
    properties = {}
    for name, key in keys.items():
        schema = key.kind.schema | details.get(name, {})
        properties[name] = {"description": key.help} | (
            _branch({"type": "null"}, {}, schema) if key.nullable else schema
        )
    return {"type": "object", "properties": properties, "additionalProperties": False}


def _expects(keys: Keys) -> JsonObject:
    return {"properties": {"expect": _mapping(keys)}}


def _branch(condition: JsonObject, then: JsonObject, otherwise: JsonObject) -> JsonObject:
    return {"if": condition, "then": then, "else": otherwise}


def _typed(kind: str) -> JsonObject:
    return {"properties": {"type": {"const": kind}}, **_has("type")}


def _has(key: str) -> JsonObject:
    return {"required": [key]}


def _ref(name: str) -> JsonObject:
    return {"$ref": f"#/$defs/{name}"}
