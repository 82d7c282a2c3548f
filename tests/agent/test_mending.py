"""A model's slips are put right when only one reading makes its call valid."""

import json
import random

import pytest
from jsonschema import Draft202012Validator
from support.server import Call, call

ONE_WAY = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": "string"}}}
OTHER_WAY = {"type": "object", "properties": {"a": {"type": "string"}, "b": {"type": "integer"}}}
SCHEMA = {
    "type": "object",
    "properties": {
        "n": {"type": "integer", "maximum": 50},
        "ratio": {"type": "number"},
        "on": {"type": "boolean"},
        "text": {"type": "string"},
        "unit": {"type": "string", "default": "cm"},
        "maybe": {"type": ["integer", "null"]},
        "either": {"anyOf": [{"type": "integer"}, {"type": "string", "pattern": "^[a-z]+$"}]},
        "level": {"enum": [1, 2]},
        "rows": {"type": "array", "items": {"$ref": "#/$defs/row"}},
        "pair": {"anyOf": [ONE_WAY, OTHER_WAY]},
    },
    "$defs": {
        "row": {
            "type": "object",
            "properties": {"id": {"type": "integer"}, "note": {"type": "string"}},
            "required": ["id"],
        }
    },
}
MENDED = [
    ({"unit": None, "maybe": None}, {"maybe": None}, ["null"]),
    ({"n": "3", "ratio": "-1.5", "on": "false"}, {"n": 3, "ratio": -1.5, "on": False}, ["quoted_value"]),
    ({"n": "3", "text": "4"}, {"n": 3, "text": "4"}, ["quoted_value"]),
    ({"level": "2", "maybe": "7"}, {"level": 2, "maybe": 7}, ["quoted_value"]),
    ({"rows": '[{"id": "1"}]'}, {"rows": [{"id": 1}]}, ["quoted_value"]),
    ({"rows": [{"id": "1", "note": None}]}, {"rows": [{"id": 1}]}, ["quoted_value", "null"]),
    (json.dumps('{"n": 3}'), {"n": 3}, ["encoded_twice"]),
    ('{\n\t"text": "a\r\n\tb\\\\\n"\n}', {"text": "a\r\n\tb\\\n"}, ["line_break"]),
]
REFUSED = [
    *({"n": text} for text in ("007", "1,5", "1.5", "99", "null", "", "NaN", '"3"')),
    {"ratio": "1e999"},
    {"on": "yes"},
    {"on": "True"},
    {"either": "3"},
    {"text": 3},
    {"rows": [{"id": None}]},
    {"rows": [None]},
    {"rows": '[{"id": 1, "id": 2}]'},
    {"pair": {"a": "1", "b": "2"}},
    {"n": "3", "unknown": 1},
    '{"text": "a\nb',
    '{"text": "a\\\nb"}',
    '{"n": 3,}',
    '""',
]
ECHO = "def run(**arguments):\n    return arguments\n"


def calls_of(toolrun, server, calls, *flags):
    server.script(calls, "Done")
    return toolrun("once", "go", "--json", *flags, code=0).json["calls"]


def test_the_handler_the_events_and_the_history_get_the_mended_call(toolrun, server, api):
    toolrun.tool("echo", python=ECHO, parameters=SCHEMA)

    made = calls_of(toolrun, server, [Call("echo", sent) for sent, _, _ in MENDED])

    for each, sent_back, (_, meant, slips) in zip(made, server.last.calls, MENDED, strict=True):
        assert json.loads(each["result"]) == each["arguments"] == meant | {"unit": "cm"}
        assert (each["mended"], json.loads(sent_back.arguments)) == (slips, meant)


def test_what_is_cut_wrong_or_ambiguous_is_refused(toolrun, server):
    toolrun.tool("echo", python=ECHO, parameters=SCHEMA)

    made = calls_of(toolrun, server, [Call("echo", sent) for sent in REFUSED])

    assert [(each["status"], each["mended"]) for each in made] == [("invalid", [])] * len(REFUSED)


def test_a_valid_call_is_never_changed_and_a_mended_one_is_valid(toolrun, server):
    chance = random.Random(3)
    values = [
        None,
        1,
        2,
        99,
        1.5,
        True,
        "a",
        "1",
        [],
        [{"id": 1}],
        [{"id": "1", "note": None}],
        {"a": "1"},
        {"b": 2},
    ]
    values += [json.dumps(value) for value in values]
    names = [name for name in SCHEMA["properties"] if name != "unit"]
    sent = [
        {name: chance.choice(values) for name in chance.sample(names, chance.randint(1, 2))}
        for _ in range(900)
    ]
    toolrun.tool("echo", python=ECHO, parameters=SCHEMA, read_only=True)
    is_valid = Draft202012Validator(SCHEMA).is_valid

    made = calls_of(toolrun, server, [Call("echo", each) for each in sent])

    for arguments, each in zip(sent, made, strict=True):
        if is_valid(arguments):
            assert (each["status"], each["mended"]) == ("ok", [])
            assert json.dumps(each["arguments"]) == json.dumps(arguments | {"unit": "cm"})
        else:
            assert bool(each["mended"]) == (each["status"] == "ok")
            assert not each["mended"] or is_valid(json.loads(each["result"]))
    assert sum(bool(each["mended"]) for each in made) > 50 < sum(map(is_valid, sent))


def test_a_name_that_one_offered_tool_fits_is_that_tool(toolrun, server, api):
    def namespace(name, *members):
        tools = [
            {"name": each, "description": "A tool.", "handler": {"shell": "echo ok"}} for each in members
        ]
        toolrun.write(
            f"tools.d/{name}.yaml", {"type": "namespace", "name": name, "description": "A.", "tools": tools}
        )

    namespace("crm", "find", "list")
    namespace("desk", "list")
    toolrun.tool("note", "echo ok", read_only=True)
    toolrun.tool("hidden", "echo ok")
    notes = [
        "functions.note",
        "functions.note:0",
        "default_api:note",
        "note<|channel|>commentary",
        "NOTE",
        " note",
    ]
    meant = dict.fromkeys(notes, "note") | dict.fromkeys(
        ["find", "CRM__Find", "functions.crm__find"], "crm.find"
    )
    unmeant = ["list", "desk.find", "crm.note", "notes", "my_note", "Hidden"]
    server.script([Call(name) for name in (*meant, *unmeant)], "Done")

    run = toolrun("once", "go", "--events", *[f"--only={each}" for each in ("crm", "desk", "note")], code=0)

    names = [*meant.values(), *unmeant]
    assert [each["name"] for each in run.events_of("call_started")] == names
    assert [(each["name"], each["status"], each["mended"]) for each in run.events[-1]["calls"]] == [
        *((name, "ok", ["name"]) for name in meant.values()),
        *((name, "invalid", []) for name in unmeant),
    ]
    assert [each.name for each in server.last.calls[: len(meant)]] == ["note"] * 6 + ["crm__find"] * 3


def test_approval_and_bound_values_meet_the_mended_call(toolrun, server):
    toolrun.tool("pay", python=ECHO, parameters={"cents": "integer", "who": "string"}, confirm=True)

    (made,) = calls_of(
        toolrun, server, [call("PAY", cents=" 5", who=None)], "--bind=who=me", "--approve=pay(cents=5)"
    )

    assert (made["arguments"], made["approved_by"]) == ({"cents": 5, "who": "me"}, "rule pay(cents=5)")


def test_a_strict_tool_only_has_its_nulls_removed(toolrun, server):
    toolrun.tool("echo", python=ECHO, parameters=ONE_WAY, strict=True)

    made = calls_of(toolrun, server, [call("echo", a="1"), call("Echo", a=1), call("echo", a=1, b=None)])

    assert [(each["status"], each["mended"]) for each in made] == [
        ("invalid", []),
        ("invalid", []),
        ("ok", []),
    ]


@pytest.mark.parametrize("arguments", [{"a": "1"}, {"b": None}])
def test_a_handler_test_gets_no_mending(toolrun, arguments):
    toolrun.tool(
        "echo", python=ECHO, parameters=ONE_WAY, tests=[{"args": arguments, "expect": {"contains": "{"}}]
    )

    assert toolrun("test").code != 0
