"""The rewrite is judged by `refusals` below, which shares no code with it, and by plain jsonschema."""

import copy
import json
import random
import re

import pytest
from jsonschema import Draft202012Validator

from toolrun.schema.arguments import ArgumentChecker
from toolrun.schema.parsing import BadArguments
from toolrun.schema.strict.dialects import AnthropicBudget
from toolrun.schema.strict.rewrite import NotStrict, rewrite
from toolrun.schema.walk import without_keywords

STRING, INTEGER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
DIALECTS = ("openai", "anthropic")
EITHER = (
    "type description title properties required additionalProperties items enum anyOf $ref pattern format"
)
BOUNDS = "minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems"
KEYWORDS = {
    "openai": f"{EITHER} {BOUNDS}".split(),
    "anthropic": f"{EITHER} default minItems".split(),
}
FORMATS = ["date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"]


def obj(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def refusals(schema, dialect):
    """The providers' published rules that a schema breaks."""
    Draft202012Validator.check_schema(schema)
    openai, definitions = dialect == "openai", schema.get("$defs", {})
    found = [] if schema.get("type") == "object" and "anyOf" not in schema else ["root"]
    pending = [{key: schema[key] for key in schema if key != "$defs"}, *definitions.values()]
    for node in pending:
        types = str(node.get("type"))
        rules = {
            "keywords": set(node) <= set(KEYWORDS[dialect]),
            "typed": sum(key in node for key in ("type", "anyOf", "$ref")) == 1,
            "reference": "$ref" not in node or list(node) == ["$ref"],
            "target": node.get("$ref", "#") in ["#", *(f"#/$defs/{name}" for name in definitions)],
            "closed": "object" not in types
            or ("properties" in node and node["additionalProperties"] is False),
            "required": set(node.get("required", ())) <= set(node.get("properties", ())),
            "all required": not openai
            or node.get("required") == (list(node["properties"]) if "properties" in node else None),
            "items": "array" not in types or "items" in node,
            "format": node.get("format", "date") in FORMATS + ["uri"] * (not openai),
            "pattern": not re.search(r"\(\?<?[=!]|\\\d|\\p", node.get("pattern", "")),
            "enum": "enum" not in node or (node["enum"] and isinstance(node.get("type"), str)),
            "literals": not openai or not any("\n" in str(member) for member in node.get("enum", ())),
            "minItems": openai or node.get("minItems", 0) <= 1,
        }
        found += [(rule, node) for rule, holds in rules.items() if not holds]
        pending += [*node.get("properties", {}).values(), *node.get("anyOf", ())]
        pending += [node["items"]] if "items" in node else []
    return found


def padded(value, node, root):
    """The value as a strict model sends it: with a null for each property that it leaves out."""
    if "$ref" in node:
        return padded(value, root if node["$ref"] == "#" else root["$defs"][node["$ref"][8:]], root)
    if "anyOf" in node:
        attempts = ((padded(value, branch, root), branch) for branch in node["anyOf"])
        judge = Draft202012Validator(root)
        return next((sent for sent, branch in attempts if judge.evolve(schema=branch).is_valid(sent)), value)
    if isinstance(value, list) and "items" in node:
        return [padded(item, node["items"], root) for item in value]
    if isinstance(value, dict) and "properties" in node:
        given = {name: padded(item, node["properties"].get(name, {}), root) for name, item in value.items()}
        return dict.fromkeys(node["properties"]) | given
    return value


def with_defaults(value, node):
    if isinstance(value, list):
        return [with_defaults(item, node.get("items", {})) for item in value]
    if not isinstance(value, dict):
        return value
    properties = node.get("properties", {})
    defaults = {
        name: each["default"]
        for name, each in properties.items()
        if "default" in each and Draft202012Validator(each).is_valid(each["default"])
    }
    return {name: with_defaults(item, properties.get(name, {})) for name, item in (defaults | value).items()}


def strict_or_none(schema, dialect):
    try:
        return rewrite(schema, dialect)
    except NotStrict:
        return None


def rows(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


@pytest.mark.parametrize("dialect", DIALECTS)
def test_nearly_all_real_tools_become_strict(corpus, dialect):
    schemas = [strict_or_none(tool["parameters"], dialect) for tool in rows(corpus / "tools.jsonl")]

    assert [fault for schema in schemas if schema for fault in refusals(schema, dialect)] == []
    assert sum(map(bool, schemas)) / len(schemas) >= 0.97


def test_real_calls_from_a_strict_model_arrive_as_they_were_meant(corpus):
    schemas = {tool["id"]: tool["parameters"] for tool in rows(corpus / "tools.jsonl")}

    for call in rows(corpus / "calls.jsonl"):
        schema, sent = schemas[call["tool_id"]], call["arguments"]
        if strict := strict_or_none(schema, "openai"):
            sent = padded(sent, strict, strict)
            Draft202012Validator(strict).validate(sent)
        arrived = ArgumentChecker(schema).prepare(sent, strict_nulls=bool(strict))
        assert arrived == with_defaults(call["arguments"], schema), call["tool_id"]


LEAVES = [
    (STRING | {"format": "uri", "minLength": 1}, "a:b"),
    (STRING | {"pattern": "^(?!x)"}, "b"),
    (INTEGER | {"minimum": 0}, 3),
    ({"enum": ["on", "two\nlines", 7]}, 7),
    ({"const": False}, False),
]


def random_schema(rng, definitions, depth):
    """A schema that refuses null, and a function that makes values for it."""
    kind = (
        rng.choice(["leaf", "object", "object", "array", "union", "ref", "allOf", "tree"])
        if depth
        else "leaf"
    )
    if kind == "leaf":
        schema, value = rng.choice(LEAVES)
        return schema, lambda: value
    if kind == "object":
        return random_object(rng, definitions, depth)
    inner, make = random_schema(rng, definitions, depth - 1)
    if kind == "array":
        return {"type": "array", "items": inner}, lambda: [make() for _ in range(rng.randrange(3))]
    if kind == "union":
        other, make_other = random_schema(rng, definitions, depth - 1)
        return {"anyOf": [inner, other]}, lambda: rng.choice([make, make_other])()
    if kind == "allOf":
        both = {"allOf": [obj("type", type=inner), obj(items=STRING)]}
        return both, lambda: {"type": make()} | rng.choice([{}, {"items": "x"}])
    reference = {"$ref": f"#/definitions/d {len(definitions)}"} | rng.choice([{}, {"description": "A part."}])
    definitions[f"d {len(definitions)}"] = inner if kind == "ref" else obj(leaf=inner, next=reference)
    return reference, make if kind == "ref" else lambda: {"next": {"next": {}, "leaf": make()}}


def random_object(rng, definitions, depth):
    names = rng.sample(["type", "items", "required", "$ref", "a", "b"], rng.randint(1, 3))
    parts = {name: random_schema(rng, definitions, depth - 1) for name in names}
    required = [name for name in names if rng.random() < 0.4]
    schema = {"type": "object", "properties": {name: parts[name][0] for name in names}, "required": required}
    return schema, lambda: {
        name: parts[name][1]() for name in names if name in required or rng.random() < 0.5
    }


def test_any_value_of_a_random_schema_survives_the_round_trip():
    for seed in range(250):
        rng, definitions = random.Random(seed), {}
        schema, make = random_object(rng, definitions, 4)
        schema["definitions"] = definitions
        before, checker = copy.deepcopy(schema), ArgumentChecker(schema)
        openai, anthropic = rewrite(schema, "openai"), strict_or_none(schema, "anthropic")

        assert refusals(openai, "openai") == [], seed
        assert refusals(anthropic, "anthropic") == [] if anthropic else '"next"' in json.dumps(schema), seed
        for value in (make(), make(), make()):
            sent = padded(value, openai, openai)
            assert Draft202012Validator(openai).is_valid(sent), seed
            assert checker.prepare(sent, strict_nulls=True) == value == checker.prepare(value), seed
            assert not anthropic or Draft202012Validator(anthropic).is_valid(value), seed
        assert schema == before


def test_a_malformed_schema_never_raises_anything_else():
    junk = [None, True, False, 0, "", "x", "#", [], [None], [[]], {}, {"a": 1}, [{}], {"$ref": "#"}]
    keywords = [*KEYWORDS["openai"], "allOf", "oneOf", "const", "if", "not", "default", "dependencies"]
    rng, outcomes = random.Random(1), set()
    for _ in range(1500):
        node = rng.choice([STRING, obj(a=STRING), {}]) | {
            rng.choice(keywords): rng.choice(junk) for _ in "ab"
        }
        for dialect in DIALECTS:
            outcomes.add(bool(strict_or_none(obj(x=node), dialect)))
        try:
            ArgumentChecker(obj(x=node)).prepare({"x": rng.choice(junk)}, strict_nulls=True)
        except BadArguments:
            outcomes.add("refused")

    assert outcomes == {True, False, "refused"}


def nested(levels):
    return obj("a", a=nested(levels - 1)) if levels else STRING


@pytest.mark.parametrize(
    ("node", "reason"),
    [
        ({"type": "object"}, "names that are not listed"),
        (obj(a=STRING) | {"additionalProperties": STRING}, "names that are not listed"),
        (obj(a=STRING) | {"patternProperties": {"^x": STRING}}, "names that are not listed"),
        ({"description": "Anything."}, "no type"),
        ({"type": "array", "items": {}}, "no type"),
        ({"type": "array", "prefixItems": [STRING], "items": STRING}, "each position"),
        (obj("b", a=STRING), '"b" is required but is not a property'),
        (obj(a=STRING) | {"if": obj(a={"const": ""}), "then": obj(b=STRING)}, "only under a condition"),
        ({"type": ["string", "null"]}, "allows null"),
        ({"$ref": "https://example.com/schema"}, "points at nothing"),
        (nested(10), "11 levels"),
        ({"enum": list(range(1001))}, "1,001 enum values"),
        ({"enum": [f"{number:060}" for number in range(251)]}, "characters in an enum"),
        (obj(**{f"p{number}": STRING for number in range(5000)}), "5,001 properties"),
        (obj(**{"p" * 120_000: STRING}), "characters of names"),
    ],
)
def test_what_would_change_meaning_or_be_refused_is_not_strict(node, reason):
    with pytest.raises(NotStrict, match=reason):
        rewrite(obj(x=node), "openai")


def test_the_reason_comes_with_its_place():
    with pytest.raises(NotStrict) as raised:
        rewrite(obj(x={"type": "array", "items": {"$ref": "#/$defs/a"}}) | {"$defs": {"a": {}}}, "anthropic")

    assert raised.value.where == ("$defs", "a")


@pytest.mark.parametrize(
    ("dialect", "node", "strict"),
    [
        (
            "openai",
            STRING | {"description": "A link.", "format": "uri"},
            {"description": 'A link. (format: "uri")', "anyOf": [STRING, NULL]},
        ),
        ("openai", {"oneOf": [STRING, INTEGER]}, {"anyOf": [STRING, INTEGER, NULL]}),
        ("openai", {"anyOf": [STRING, NULL], "default": None}, {"anyOf": [STRING, NULL]}),
        ("openai", {"$ref": "#"}, {"anyOf": [{"$ref": "#"}, NULL]}),
        ("openai", STRING | {"pattern": r"\([?=]\b"}, {"anyOf": [STRING | {"pattern": r"\([?=]\b"}, NULL]}),
        ("anthropic", STRING | {"pattern": r"a\b"}, STRING | {"description": '(pattern: "a\\\\b")'}),
        (
            "anthropic",
            INTEGER | {"minimum": 1, "default": 2},
            INTEGER | {"default": 2, "description": "(minimum: 1)"},
        ),
        (
            "anthropic",
            {"type": ["string", "null"], "enum": ["a", None], "description": "Which."},
            {"anyOf": [STRING | {"enum": ["a"]}, NULL], "description": "Which."},
        ),
        (
            "anthropic",
            STRING | {"oneOf": [{"const": "a", "title": "A"}, {"const": "b"}]},
            {"anyOf": [STRING | {"enum": ["a"], "title": "A"}, STRING | {"enum": ["b"]}]},
        ),
    ],
)
def test_an_optional_property_is_rewritten_for_each_dialect(dialect, node, strict):
    required = ["x"] if dialect == "openai" else []

    assert rewrite(obj(x=node), dialect) == obj(*required, x=strict) | {"additionalProperties": False}


def test_a_union_at_the_root_may_only_narrow():
    either = obj(a=STRING, b=STRING) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}

    assert refusals(rewrite(either, "openai"), "openai") == []
    assert ArgumentChecker(either).prepare({"a": None, "b": ""}, strict_nulls=True) == {"b": ""}
    assert strict_or_none({"type": "object", "anyOf": [obj(a=STRING), obj(b=STRING)]}, "openai") is None


@pytest.mark.parametrize(
    ("schema", "admitted"),
    [
        (obj("a", a=STRING), 20),
        (obj(a=STRING, b=obj(c=STRING, d=STRING, e=STRING)), 4),
        (obj("a", "b", a={"type": ["string", "null"]}, b={"anyOf": [STRING, INTEGER]}), 8),
    ],
)
def test_anthropics_budgets_cover_a_whole_request(schema, admitted):
    budget = AnthropicBudget()

    assert sum(budget.admit(rewrite(schema, "anthropic")) for _ in range(30)) == admitted
    assert budget.admit(rewrite(obj(), "anthropic")) == (admitted < 20)


def test_removing_keywords_spares_properties_and_data_of_the_same_name():
    data = {"default": {"const": 1}}
    schema = obj(const={"const": "a"}, additionalProperties=data) | {"additionalProperties": False}

    assert without_keywords(schema, {"const", "additionalProperties"}) == obj(
        const=STRING | {"enum": ["a"]}, additionalProperties=data
    )
