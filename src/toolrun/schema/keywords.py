"""JSON Schema's keywords (draft 2020-12) and the values that they take.

This stands in for jsonschema's metaschema check, which is many times slower and words its errors for
those who know the metaschema. A property test holds the two together.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")


class Shape(NamedTuple):
    expected: str
    accepts: Callable[[Any], bool]


def is_schema(value: Any) -> bool:
    return isinstance(value, dict | bool)


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _are_names(value: Any) -> bool:
    return isinstance(value, list) and all(type(n) is str for n in value) and len(set(value)) == len(value)


def _are_types(value: Any) -> bool:
    return value in TYPES or (bool(value) and _are_names(value) and all(name in TYPES for name in value))


def _mapping_of(accepts: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, dict) and all(map(accepts, value.values()))


def _text_like(pattern: str) -> Callable[[Any], bool]:
    return lambda value: isinstance(value, str) and bool(re.match(pattern, value))


SCHEMA = Shape("a schema, such as {type: string}", is_schema)
SCHEMA_LIST = Shape(
    "a list of one or more schemas",
    lambda value: isinstance(value, list) and bool(value) and all(map(is_schema, value)),
)
SCHEMA_BY_NAME = Shape("a mapping of names to schemas", _mapping_of(is_schema))
DEPENDENCIES = Shape(
    "a mapping of names to schemas or lists of names",
    _mapping_of(lambda value: is_schema(value) or _are_names(value)),
)
TEXT = Shape("text", lambda value: isinstance(value, str))
FLAG = Shape("true or false", lambda value: isinstance(value, bool))
NUMBER = Shape("a number", _is_number)
COUNT = Shape("a whole number, 0 or more", lambda value: _is_number(value) and value >= 0 and value % 1 == 0)
LIST = Shape("a list", lambda value: isinstance(value, list))
ANYTHING = Shape("anything", lambda value: True)
ANCHOR = Shape("a plain name", _text_like("[A-Za-z_][-A-Za-z0-9._]*$"))


def _each(names: str, shape: Shape) -> dict[str, Shape]:
    return dict.fromkeys(names.split(), shape)


KEYWORDS: dict[str, Shape] = {
    "type": Shape(f"one of {', '.join(TYPES)}, or a list of different ones", _are_types),
    "required": Shape("a list of different property names", _are_names),
    "dependentRequired": Shape("a mapping of names to lists of names", _mapping_of(_are_names)),
    "dependencies": DEPENDENCIES,
    "multipleOf": Shape("a number above 0", lambda value: _is_number(value) and value > 0),
    "$id": Shape("a URI with no fragment", _text_like("[^#]*#?$")),
    "$vocabulary": Shape("a mapping of URIs to true or false", _mapping_of(FLAG.accepts)),
    **_each("items contains additionalProperties propertyNames if then else not", SCHEMA),
    **_each("unevaluatedItems unevaluatedProperties contentSchema", SCHEMA),
    **_each("allOf anyOf oneOf prefixItems", SCHEMA_LIST),
    **_each("properties patternProperties dependentSchemas $defs definitions", SCHEMA_BY_NAME),
    **_each("title description format pattern contentEncoding contentMediaType", TEXT),
    **_each("$ref $dynamicRef $recursiveRef $schema $comment", TEXT),
    **_each("$anchor $dynamicAnchor $recursiveAnchor", ANCHOR),
    **_each("uniqueItems deprecated readOnly writeOnly", FLAG),
    **_each("minimum maximum exclusiveMinimum exclusiveMaximum", NUMBER),
    **_each(
        "minLength maxLength minItems maxItems minContains maxContains minProperties maxProperties", COUNT
    ),
    **_each("enum examples", LIST),
    **_each("default const", ANYTHING),
}
# Keywords whose schemas describe the same value as the schema that holds them.
IN_PLACE = frozenset(
    ("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas", "dependencies")
)


def malformed(schema: dict[str, Any]) -> Iterator[str]:
    """This schema's own keywords that have a value of the wrong shape."""
    for keyword, value in schema.items():
        if (shape := KEYWORDS.get(keyword)) and not shape.accepts(value):
            yield keyword
