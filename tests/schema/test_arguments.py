import copy
import json

import pytest

from toolrun.schema.arguments import ArgumentChecker, check
from toolrun.schema.parsing import BadArguments, parse_arguments

STRING, INTEGER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}


def obj(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def array(items, **rest):
    return {"type": "array", "items": items, **rest}


CAT = obj("kind", kind={"const": "cat"}, lives=INTEGER | {"default": 9})
DOG = obj("kind", kind={"const": "dog"}, tricks=INTEGER | {"default": 0})


@pytest.mark.parametrize(
    ("schema", "value", "problem"),
    [
        (INTEGER | {"minimum": 1, "maximum": 14}, "3", '"x" must be an integer from 1 to 14, but was "3"'),
        (INTEGER, True, '"x" must be an integer, but was true'),
        (INTEGER, 5.5, '"x" must be an integer, but was 5.5'),
        ({"type": "number", "exclusiveMinimum": 0}, 0, '"x" must be a number that is above 0, but was 0'),
        ({"enum": ["low", "high"]}, "Low", '"x" must be "low" or "high", but was "Low"; did you mean "low"?'),
        (STRING | {"maxLength": 2}, "abc", '"x" must have at most 2 characters, but has 3'),
        (array(STRING, minItems=1), [], '"x" must have at least 1 item, but has 0'),
        (array({}, uniqueItems=True), [{"a": 1}, {"a": 1.0}], '"x" must not hold the same item twice'),
        (array(obj("id", id=INTEGER)), [{"id": 1}, {}], '"x[1].id" is required'),
        (obj(dry_run=STRING), {"dryrun": ""}, '"x.dryrun" is not a known name; did you mean "dry_run"?'),
        (obj(a={}) | {"additionalProperties": False}, {"z": 1}, '"x.z" is not a known name; use only "a"'),
        (False, 1, '"x" is not allowed'),
        ({"pattern": "^a$"}, "a\n", '"x" must match the pattern ^a$, but was "a\\n"'),
        ({"pattern": r"^\d$"}, "٣", '"x" must match the pattern ^\\d$, but was "٣"'),
        ({"anyOf": [STRING, NULL]}, 3, '"x" must be a string or null, but was 3'),
        ({"anyOf": [obj(a=STRING), NULL]}, {"a": 1}, '"x.a" must be a string, but was 1'),
        (
            {"oneOf": [CAT, DOG]},
            {"kind": "dog", "tricks": ""},
            '"x.tricks" must be an integer, but was "" (its default is 0)',
        ),
        ({"oneOf": [CAT, DOG]}, {"kind": "cow"}, '"x.kind" must be "cat" or "dog", but was "cow"'),
        (
            {"oneOf": [CAT, DOG]},
            {"kind": "dog", "lives": 1},
            '"x.lives" is not a known name; use only "kind" or "tricks"',
        ),
        (
            {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]},
            {},
            '"x" must fit one of several forms: either "x.a" is required; or "x.b" is required',
        ),
        ({"dependencies": {"a": ["b"]}}, {"a": 1}, '"x" must have "b" along with "a"'),
        ({"items": [STRING, INTEGER]}, ["a", "b"], '"x[1]" must be an integer, but was "b"'),
        ({"minimum": 1, "exclusiveMinimum": True}, 1, '"x" must be a number that is above 1, but was 1'),
    ],
)
def test_a_problem_says_what_to_correct(schema, value, problem):
    assert check(obj(x=schema), {"x": value}) == [problem]


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"allOf": [obj(a=INTEGER), obj(b=INTEGER)]}, {"a": 1, "b": 2}),
        ({"$ref": "#/$defs/a~1b", "properties": {"b": {}}, "$defs": {"a/b": obj(a={})}}, {"a": 1, "b": 2}),
        ({"anyOf": [obj("a", a=INTEGER), obj("b", b=INTEGER)]}, {"a": 1, "b": 2}),
        (obj(a={}, b={}) | {"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}, {"b": 2}),
        (obj(a={}) | {"if": obj(a={"const": 1}), "then": obj(b={}), "else": obj(c={})}, {"a": 2, "c": 1}),
        (obj(a={}) | {"dependentSchemas": {"a": obj(b={})}}, {"a": 1, "b": 2}),
        (obj(x={"anyOf": [array(obj(a={})), array(obj(b={}))]}), {"x": [{"b": 1}]}),
        (obj("undeclared", a={}), {"undeclared": 1}),
        (obj(), {}),
    ],
)
def test_an_object_takes_the_names_of_every_part_that_applies_and_no_others(schema, value):
    assert check(schema, value) == []
    assert check(schema, value | {"stray": 1}, closed=False) == []
    [problem] = check(schema, value | {"stray": 1})
    assert problem.startswith('"stray" is not a known name')


@pytest.mark.parametrize(
    ("schema", "value"),
    [
        ({"type": "object"}, {"any": 1}),
        (obj(), {"any": 1}),
        (obj(a={}) | {"additionalProperties": True}, {"any": 1}),
        ({"anyOf": [obj(a={}), {"type": "object"}]}, {"any": 1}),
        ({"patternProperties": {r"^\p{Lu}": INTEGER}, "additionalProperties": False}, {"É": 1}),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "pattern": r"^\p{L}+\-\_$"}, "é-_"),
        ({"pattern": r"^(?P<word>[\w.]+)\Z"}, "a.b"),
        ({"pattern": r"^[\w-.]+$"}, "a-b"),
        ({"multipleOf": 0.01}, 19.99),
        ({"uniqueItems": True}, [1, True, 0, False, [1], [True]]),
    ],
)
def test_a_valid_value_is_not_refused(schema, value):
    assert check(obj(x=schema), {"x": value}) == []


@pytest.mark.parametrize(
    ("schema", "given", "prepared"),
    [
        (obj(a=INTEGER, b={"type": "number"}), {"a": 5.0, "b": 5.0}, {"a": 5, "b": 5.0}),
        (obj(a=array({"anyOf": [STRING, {"enum": [1, 2]}]})), {"a": [2.0]}, {"a": [2]}),
        (obj(a=INTEGER | {"default": "none"}, b=STRING | {"default": None}, c={"default": 1}), {}, {"c": 1}),
        (
            obj(a=array({"oneOf": [CAT, DOG]})),
            {"a": [{"kind": "dog"}]},
            {"a": [{"kind": "dog", "tricks": 0}]},
        ),
        (obj(a=obj(b={"default": 1})), {}, {}),
        (obj(a=obj(b={"default": 1}) | {"default": {}}), {}, {"a": {"b": 1}}),
        (obj(a={"$ref": "#/$defs/a"}) | {"$defs": {"a": {"default": 1}}}, {}, {"a": 1}),
        (obj(a={"$ref": "#", "default": {}}), {}, {"a": {}}),
        (obj(a={"default": 1}, b={}) | {"not": {"required": ["a", "b"]}}, {"b": 2}, {"b": 2}),
        (obj(a=array(obj(b={"default": 1}), uniqueItems=True)), {"a": [{}, {"b": 1}]}, {"a": [{}, {"b": 1}]}),
    ],
)
def test_whole_numbers_and_acceptable_defaults_reach_the_handler(schema, given, prepared):
    before = copy.deepcopy((schema, given))

    assert json.dumps(ArgumentChecker(schema).prepare(given)) == json.dumps(prepared)
    assert (schema, given) == before


def test_null_means_absent_only_from_a_strict_model():
    checker = ArgumentChecker(obj(a=STRING | {"default": "x"}, b={"type": ["string", "null"]}))

    assert checker.prepare({"a": None, "b": None}, strict_nulls=True) == {"a": "x", "b": None}
    with pytest.raises(BadArguments, match='"a" must be a string, but was null'):
        checker.prepare({"a": None})
    with pytest.raises(BadArguments, match='"c" is not a known name'):
        checker.prepare({"c": None}, strict_nulls=True)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"$ref": "#/$defs/gone"}, '$ref "#/$defs/gone" points at nothing'),
        ({"$ref": "#/properties/x"}, "circle"),
        ({"type": "str"}, '"str" is not valid at properties.x.type'),
        ({"required": True}, "true is not valid at properties.x.required"),
        ({"patternProperties": {"(": {}}}, "no regular expression"),
    ],
)
def test_a_broken_schema_is_named_as_the_cause(schema, cause):
    with pytest.raises(BadArguments, match="the schema cannot be applied") as raised:
        ArgumentChecker(obj(x=schema)).prepare({"x": {"a": 1}})

    assert cause in str(raised.value)


def test_a_reference_is_never_fetched(server, tmp_path):
    (tmp_path / "other.json").write_text("{}")

    for target in (f"{server.url}/other.json", (tmp_path / "other.json").as_uri()):
        [problem] = check(obj(x={"$ref": target}), {"x": 1})
        assert "points at nothing" in problem
    assert server.requests == []


def test_the_message_for_a_huge_value_is_short():
    value = {"a": "x" * 1_000_000, "b": [""] * 10_000, "z" * 100_000: 1}

    assert len("".join(check(obj(a=INTEGER, b=array({"enum": list(range(5000))})), value))) < 1500


def test_a_deep_value_under_a_recursive_union_is_checked_in_reasonable_time():
    branches = [obj("op", of={"$ref": "#/$defs/term"}, op={"const": op}) for op in "abcd"]
    schema = obj(x={"$ref": "#/$defs/term"}) | {"$defs": {"term": {"oneOf": [*branches, INTEGER]}}}
    good, bad = 1, "one"
    for _ in range(40):
        good, bad = {"of": good, "op": "d"}, {"of": bad, "op": "d"}

    assert ArgumentChecker(schema).prepare({"x": good}, strict_nulls=True) == {"x": good}
    [problem] = check(schema, {"x": bad})
    assert problem.endswith('must be an object with the keys ["of", "op"] or an integer, but was "one"')


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"a": 1', "not valid JSON: EOF"),
        ("{}{}", "trailing characters"),
        ('{"a": NaN}', "not valid JSON"),
        ('{"a": 1e999}', "too large"),
        ('{"a": 1, "a": 2}', 'duplicate key "a"'),
        ('{"a": "\\ud800"}', "not valid JSON"),
        ('{"a": "\ud800"}', "not valid JSON"),
        ("[1]", "must be a JSON object, but were [1]"),
        pytest.param('{"a":' * 101 + "1" + "}" * 101, "more than 100 deep", id="deep"),
        pytest.param("[" * 100_000, "more than 100 deep", id="deeper"),
        pytest.param(" " * (33 << 20), "32 MB", id="large"),
    ],
)
def test_only_one_strict_json_object_is_taken(text, cause):
    with pytest.raises(BadArguments) as raised:
        parse_arguments(text)

    assert cause in str(raised.value)


def test_blank_text_is_no_arguments_and_numbers_keep_their_digits():
    assert parse_arguments(" \n") == {}
    assert parse_arguments('{"id": 123456789012345678901234567890}') == {"id": 123456789012345678901234567890}
