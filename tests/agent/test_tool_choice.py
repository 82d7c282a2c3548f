"""Tool choice, bound arguments and the output schema."""

import json

import pytest
from support.server import call, error

WIRE_CHOICES = {
    "chat": {
        "required": "required",
        "none": "none",
        "ping": {"type": "function", "function": {"name": "ping"}},
    },
    "responses": {"required": "required", "none": "none", "ping": {"type": "function", "name": "ping"}},
    "messages": {
        "required": {"type": "any"},
        "none": {"type": "none"},
        "ping": {"type": "tool", "name": "ping"},
    },
}
VERDICT = {
    "type": "object",
    "properties": {"ok": {"type": "boolean"}, "why": {"type": "string"}},
    "required": ["ok"],
}


@pytest.mark.parametrize("choice", ["required", "ping"])
def test_a_forced_choice_binds_only_the_first_request(toolrun, server, api, notes, choice):
    server.script(call("ping"), call("note", text="a"), "Done")

    toolrun("once", "go", "--tool-choice", choice, code=0)

    assert [request.json.get("tool_choice") for request in server.requests] == [
        WIRE_CHOICES[api][choice],
        None,
        None,
    ]
    assert notes() == [None, "a"]


def test_none_holds_for_the_whole_run_and_is_enforced(toolrun, server, api, notes):
    server.script(call("ping"), "Done")

    toolrun("once", "go", "--tool-choice", "none", code=0)

    assert [request.json["tool_choice"] for request in server.requests] == [WIRE_CHOICES[api]["none"]] * 2
    assert notes() == []


@pytest.mark.parametrize(("choice", "reply"), [("required", "Just words"), ("ping", call("note", text="a"))])
def test_a_reply_without_the_required_call_is_no_answer(toolrun, server, notes, choice, reply):
    server.script(reply)

    run = toolrun("once", "go", "--tool-choice", choice, code=4)

    assert (run.stdout, notes()) == ("", [])
    assert "required" in run.stderr


def test_a_refused_choice_becomes_an_instruction_that_stays_in_the_history(toolrun, server, api, notes):
    server.script(error(400, "Thinking mode does not support this tool_choice"), call("ping"), "Done")

    run = toolrun("once", "go", "--tool-choice", "ping", code=0)

    resent = server.requests[1]
    assert "tool_choice" not in resent.json
    assert resent.user_texts == server.last.user_texts == ["go\n\nYou must call the tool ping now."]
    assert "instruction" in run.stderr


def test_no_parallel_asks_for_one_call(toolrun, server, api, notes):
    server.script("Done")

    toolrun("once", "go", "--no-parallel", code=0)

    sent = server.last.json
    assert (
        sent["tool_choice"]["disable_parallel_tool_use"]
        if api == "messages"
        else sent["parallel_tool_calls"] is False
    )


def test_a_bound_parameter_is_hidden_supplied_and_cannot_be_overridden(toolrun, server, api):
    toolrun.tool("order", 'cat "$TOOL_ARGS_FILE"', {"order_id": "integer", "why": "string"})
    toolrun.tool("label", 'cat "$TOOL_ARGS_FILE"', {"order_id": "string"})
    server.script([call("order", why="late"), call("order", why="late", order_id=7), call("label")], "Done")

    toolrun("once", "go", "--bind", "order_id=42", code=0)

    assert b"order_id" not in server.requests[0].body
    assert [*map(json.loads, server.last.results)] == [
        *[{"why": "late", "order_id": 42}] * 2,
        {"order_id": "42"},
    ]
    assert (
        'bound to "order_id" does not suit order'
        in toolrun("once", "go", "--bind", "order_id=abc", code=2).stderr
    )


def test_the_answer_is_checked_json_with_one_chance_to_correct_it(toolrun, server, api):
    toolrun.write("verdict.json", json.dumps(VERDICT))
    server.script('{"ok": "yes"}', '```json\n{"ok": true}\n```', "Yes.", '{"why": "x"}', '{"ok": false}')
    command = ["once", "go", "--output-schema", "verdict.json"]

    assert toolrun(*command, code=0).stdout == '{"ok": true}\n'
    assert "boolean" in server.last.user_texts[-1]
    missed = toolrun(*command, code=4)
    assert missed.stdout == ""
    assert "ok" in missed.stderr
    assert toolrun(*command, "--json", code=0).json["answer"] == {"ok": False}


@pytest.mark.parametrize("native", [[], ["strict"]])
def test_beside_tools_only_a_strict_endpoint_is_asked_to_enforce_the_schema(
    toolrun, server, api, notes, native
):
    toolrun.config(native=native)
    toolrun.write("verdict.yaml", VERDICT)
    server.script('{"ok": true, "why": null}' if native and api != "messages" else '{"ok": true}')

    assert toolrun("once", "go", "--output-schema", "verdict.yaml", code=0).json == {"ok": True}

    assert (b'"json_schema"' in server.last.body) == bool(native)
    assert '"why"' in server.last.system


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ({"type": "objekt"}, "objekt"),
        ({"name": "verdict", "schema": VERDICT, "strict": True}, 'under "schema"'),
        ({"ok": "boolean"}, "properties"),
    ],
)
def test_an_output_schema_that_checks_nothing_is_wrong_usage(toolrun, schema, cause):
    toolrun.write("bad.json", json.dumps(schema))

    assert cause in toolrun("once", "go", "--output-schema", "bad.json", code=2).stderr


def test_an_answer_that_json_cannot_hold_is_no_answer(toolrun, server):
    toolrun.write("number.json", '{"type": "number"}')
    server.script(then="1e999")

    assert toolrun("once", "go", "--output-schema", "number.json", code=4).stdout == ""


def test_a_choice_outlasts_a_stop(toolrun, server, notes):
    toolrun.tool("pay", "true", confirm=True)
    server.script(error(401, "No."), [call("pay"), call("note", text="outside the choice")], "Done")
    toolrun("once", "go", "--tool-choice", "pay", code=3)

    toolrun("once", "-c", "--tool-choice", "pay", code=5)
    toolrun("once", "-c", "--tool-choice", "pay", "-y", code=0)

    assert ["tool_choice" in request.json for request in server.requests] == [True, True, False]
    assert notes() == []


def test_a_parameter_that_cannot_be_bound_everywhere_is_wrong_usage(toolrun):
    toolrun.tool("pay", "true", {"n": "integer"})
    indirect = {"type": "object", "properties": {}, "allOf": [{"properties": {"n": {"type": "integer"}}}]}
    toolrun.tool("refund", "true", indirect)

    assert "tools.d/refund.yaml" in toolrun("once", "go", "--bind", "n=42", code=2).stderr
