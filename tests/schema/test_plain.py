import json
import random

import pytest

from toolrun.schema.arguments import ArgumentChecker
from toolrun.schema.plain import is_plain, plainly_fits

SCALARS = [None, True, False, 0, 1, 1.0, 2.5, -3, "", "a", "1", ("no", "JSON")]
TYPES = ["string", "integer", "number", "boolean", "null", "array", "object"]
# Some values are malformed, and some keywords are not plain.
KEYWORDS = {
    "type": [*TYPES, *TYPES, ["integer", "null"], ["number", "integer"], ["string", "text"], [], "text", 1],
    "enum": [[1], [True, 1], [1.0], ["a", None], [[1]], [], "a"],
    "required": [["a"], ["a", "b"], [], "a", True, [1]],
    "additionalProperties": [False, True, {"type": "string"}],
    "minimum": [1, 1.5, "1"],
    "exclusiveMaximum": [1, 3, True],
    "default": SCALARS,
    "const": SCALARS,
    "maxLength": [0],
    "format": ["date", "int32", 1],
    "$ref": ["#/properties/a"],
}


def schema_from(chance, depth):
    if chance.random() < 0.05:
        return chance.choice([True, False, "string"])
    schema = {name: chance.choice(KEYWORDS[name]) for name in chance.sample([*KEYWORDS], chance.randrange(2))}
    if chance.random() < 0.5:
        schema["type"] = chance.choice(KEYWORDS["type"])
    if depth and chance.random() < 0.5:
        schema["properties"] = {name: schema_from(chance, depth - 1) for name in "ab"[: chance.randrange(3)]}
    if depth and chance.random() < 0.3:
        schema["items"] = schema_from(chance, depth - 1)
    return schema


def value_from(chance, depth):
    kind = chance.choice("sslo" if depth else "s")
    if kind == "s":
        return chance.choice(SCALARS)
    parts = [value_from(chance, depth - 1) for _ in range(chance.randrange(3))]
    return parts if kind == "l" else dict(zip(chance.sample("abc", 2), parts, strict=False))


@pytest.mark.parametrize("strict_nulls", [False, True])
def test_what_plainly_fits_passes_the_whole_check_unchanged(strict_nulls):
    chance, plain = random.Random(strict_nulls), 0
    for _ in range(12_000):
        schema = {"type": "object", "properties": {name: schema_from(chance, 2) for name in "ab"}}
        value = {name: value_from(chance, 2) for name in "ab"[: chance.randrange(1, 3)]}
        if plainly_fits(schema, value):
            plain += 1
            prepared = ArgumentChecker(schema).prepare(value, strict_nulls)
            assert json.dumps(prepared) == json.dumps(value), schema  # which tells 1 from 1.0
    assert plain > 500


def test_an_ordinary_call_fits_plainly():
    rows = {"type": "array", "items": {"type": "object", "properties": {"id": {"type": "integer"}}}}
    properties = {"city": {"type": "string"}, "unit": {"enum": ["c", "f"]}, "rows": rows}
    schema = {"type": "object", "properties": properties, "required": ["city"]}
    assert is_plain(schema)
    assert plainly_fits(schema, {"city": "Oslo", "rows": [{"id": 1}]})
    assert not is_plain(schema | {"properties": {"unit": {"default": "c"}}})
