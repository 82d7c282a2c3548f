"""toolrun's own `unevaluatedProperties` and `unevaluatedItems` give jsonschema's verdicts."""

import random

from jsonschema import Draft202012Validator

from toolrun.schema.arguments import check

LEAVES = [True, False, {"type": "integer"}, {"type": "string"}]
VALUES = [{}, {"a": 1}, {"a": "x", "b": 1}, {"b": 1, "c": "x"}, [], [1], [1, "x"], ["x", 1, 1]]


def random_schema(rng, depth, refs):
    def inner():
        return random_schema(rng, depth - 1, refs)

    makers = {
        "properties": lambda: {rng.choice("abc"): rng.choice(LEAVES)},
        "patternProperties": lambda: {rng.choice(["^a", "[bc]"]): rng.choice(LEAVES)},
        "prefixItems": lambda: [rng.choice(LEAVES)],
    }
    leaves = ("additionalProperties", "unevaluatedProperties", "items", "contains", "unevaluatedItems")
    makers |= dict.fromkeys(leaves, lambda: rng.choice(LEAVES))
    if refs:
        makers["$ref"] = lambda: rng.choice(refs)
    if depth:
        makers |= dict.fromkeys(("allOf", "anyOf", "oneOf"), lambda: [inner(), inner()])
        makers |= dict.fromkeys(("if", "then", "else"), inner)
        makers["dependentSchemas"] = lambda: {"a": inner()}
    return {keyword: makers[keyword]() for keyword in rng.sample(list(makers), 3)}


def test_what_is_left_unevaluated_is_what_jsonschema_leaves():
    rng = random.Random(0)
    for _ in range(300):
        schema = random_schema(rng, 2, ["#/$defs/part"]) | {"$defs": {"part": random_schema(rng, 1, [])}}
        schema |= dict.fromkeys(("unevaluatedProperties", "unevaluatedItems"), rng.choice(LEAVES[1:]))
        for value in VALUES:
            expected = Draft202012Validator(schema).is_valid(value)
            assert (check(schema, value, closed=False) == []) == expected, (schema, value)
