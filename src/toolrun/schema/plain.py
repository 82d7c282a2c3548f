"""Seeing at a glance that a value fits a simple schema, as most calls and defaults do.

Importing jsonschema takes a sixth of a short run, so it is left for the rest. This never refuses a value
and never changes one. A property test holds the two together.
"""

import operator
from contextlib import suppress
from typing import Any

from toolrun.core.messages import JsonObject
from toolrun.schema.check_time import TooSlow, limited, tick
from toolrun.schema.formats import FORMATS
from toolrun.schema.keywords import KEYWORDS
from toolrun.schema.walk import type_of, types_of, walk

_BOUNDS = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}
_ANNOTATIONS = ("$schema", "description", "title", "examples", "optional", "default", "format")
_PLAIN = {"type", "enum", "items", "properties", "required", "additionalProperties", *_BOUNDS, *_ANNOTATIONS}


def is_plain(schema: JsonObject) -> bool:
    """Whether sound values for this schema can be expected to fit plainly."""
    return all(map(_adds_nothing, (node for _, node in walk(schema))))


def plainly_fits(schema: JsonObject, value: Any) -> bool:
    """Whether the whole check is sure to pass the value, and to leave it as it is."""
    if not isinstance(value, dict | list):  # which takes no time
        return _fits(schema, value)
    with suppress(TooSlow), limited((schema, value)):
        return _fits(schema, value)
    return False


def _fits(schema: Any, value: Any) -> bool:
    tick()
    if not (_is_simple(schema) and _has_type(schema, value)):
        return False
    if "enum" in schema and not _is_member(value, schema["enum"]):
        return False
    if isinstance(value, dict):
        return _object_fits(schema, value)
    if isinstance(value, list):
        return all(_fits(schema.get("items", {}), item) for item in value)
    return all(
        {type(value), type(schema[keyword])} <= {int, float} and _BOUNDS[keyword](value, schema[keyword])
        for keyword in schema.keys() & _BOUNDS
    )


def _has_type(schema: JsonObject, value: Any) -> bool:
    types, actual = types_of(schema), type_of(value)
    if isinstance(value, float) and types != ["number"]:  # 5.0 may have to become 5
        return False
    if actual == "null" and value is not None:  # a Python caller may bind what is no JSON
        return False
    is_declared = actual in types or (actual == "integer" and "number" in types)
    return "type" not in schema or (is_declared and KEYWORDS["type"].accepts(schema["type"]))


def _is_member(value: Any, members: Any) -> bool:
    """Python takes True for 1, also inside a list."""
    if isinstance(value, dict | list) or not isinstance(members, list):
        return False
    return value in members and type(members[members.index(value)]) is type(value)


def _object_fits(schema: JsonObject, value: JsonObject) -> bool:
    properties, required = schema.get("properties", {}), schema.get("required", [])
    return (
        isinstance(properties, dict)
        and isinstance(required, list)
        and value.keys() <= properties.keys()
        and all(isinstance(name, str) and name in value for name in required)
        and all(
            _fits(each, value[name]) if name in value else _adds_nothing(each)
            for name, each in properties.items()
        )
    )


def _adds_nothing(schema: Any) -> bool:
    """Whether it has no default, and no way to one."""
    return _is_simple(schema) and "default" not in schema


def _is_simple(schema: Any) -> bool:
    return isinstance(schema, dict) and schema.keys() <= _PLAIN and str(schema.get("format")) not in FORMATS
