"""When a server refuses something that toolrun chose, toolrun changes that one thing and says so once."""

import re

import pytest
from support.server import Call, Http, Reply, call, error

PYDANTIC = {"type": "extra_forbidden", "msg": "Extra inputs are not permitted", "input": {"strict": "store"}}
# The API, a pattern for what the server will not take in a request, and its complaint.
REFUSALS = [
    ("chat", "stream_options", Http(422, {"detail": [PYDANTIC | {"loc": ["body", "stream_options"]}]})),
    (
        "chat",
        "stream_options",
        Http(400, [{"error": {"code": 400, "message": 'Unknown name "stream_options"'}}]),
    ),
    ("chat", '"content":null', error(400, "invalid message content type: <nil>")),
    (
        "chat",
        "reasoning_content",
        error(400, "messages.2.assistant.reasoning_content: property is unsupported"),
    ),
    (
        "chat",
        "call_1_0",
        error(400, "Tool call id was call_1_0 but must be a-z, A-Z, 0-9, with a length of 9."),
    ),
    (
        "chat",
        '"const"',
        error(400, "Unknown name \"const\" at 'tools[0].function_declarations[0].parameters'"),
    ),
    (
        "chat",
        "additionalProperties",
        error(400, 'Invalid JSON payload received. Unknown name "additionalProperties"'),
    ),
    (
        "chat",
        "exclusiveMinimum",
        error(400, 'Invalid JSON payload received. Unknown name "exclusiveMinimum"'),
    ),
    (
        "chat",
        '"max_tokens"',
        error(400, "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."),
    ),
    ("responses", '"strict"', error(400, "tools.0.custom.strict: Extra inputs are not permitted")),
    (
        "responses",
        '"include"',
        error(400, "Encrypted content is not supported with this model.", param="include"),
    ),
    ("responses", '"store"', error(400, "Unsupported parameter: store")),
    (
        "messages",
        "eager_input",
        error(400, "tools.0.custom.eager_input_streaming: Extra inputs are not permitted"),
    ),
    (
        "messages",
        '"thinking"',
        error(400, "messages.1.content.0: the signature is bound to a different conversation"),
    ),
    (
        "messages",
        "call_1_0",
        error(400, "messages.1.content.1.tool_use.id: String should match pattern '^[a-z]+$'"),
    ),
]
SCHEMA = {
    "type": "object",
    "properties": {"const": {"type": "integer", "const": 1, "exclusiveMinimum": 0}},
    "additionalProperties": False,
}


def refusing(pattern, complaint, *steps):
    """A server that plays the steps, but complains at every request in which it finds the pattern."""
    remaining = iter(steps)

    def answer(request):
        body = request.body.decode().replace('": ', '":').replace('"properties":{"const"', "")
        return complaint if re.search(pattern, body) else next(remaining)

    return answer


@pytest.mark.parametrize(
    ("api_name", "pattern", "complaint"), REFUSALS, ids=[f"{a}-{p}" for a, p, _ in REFUSALS]
)
def test_a_refused_field_is_changed_once_for_the_rest_of_the_run(
    toolrun, server, api_name, pattern, complaint
):
    toolrun.config(max_tokens=100)
    toolrun.tool("check", "printf passed", SCHEMA)
    first = Reply(reasoning="hm", calls=[call("check", const=1)])
    server.script(then=refusing(pattern, complaint, first, call("check", const=2), "Done"))

    run = toolrun("once", "--api", api_name, "-q", "go", code=0)

    assert (run.stdout, run.stderr.count("warning"), len(server.requests)) == ("Done\n", 1, 4)
    assert [result == "passed" for result in server.last.results] == [True, False]
    assert "const" in server.last.parameters("check")["properties"]
    assert 100 in server.last.json.values()


def test_several_refusals_are_met_one_after_another(toolrun, server, notes):
    inner = refusing(
        '"content":null', error(400, "content must be a string"), Call("ping", id="call_1"), "Done"
    )
    ids = refusing("call_1", error(400, "Tool call id was call_1 but must be 9 characters"), *[inner] * 3)
    server.script(then=refusing("stream_options", error(400, "stream_options: unknown"), *[ids] * 4))

    assert toolrun("once", "go", code=0).stdout == "Done\n"
    assert notes() == [None]


@pytest.mark.parametrize(
    ("setting", "field"),
    [
        ({"temperature": 0.5}, "temperature"),
        ({"reasoning_effort": "low"}, "reasoning_effort"),
        ({"extra_body": {"stream_options": {"include_usage": True}}}, "stream_options"),
    ],
)
def test_what_the_user_asked_for_is_never_dropped(toolrun, server, setting, field):
    toolrun.config(**setting)
    server.script(then=error(400, f"Unsupported parameter: {field}"))

    run = toolrun("once", "go", code=3)

    assert f"Unsupported parameter: {field}" in run.stderr
    assert len(server.requests) == 1


def test_a_server_that_refuses_everything_is_not_asked_for_ever(toolrun, server, api, notes):
    everything = (
        "stream_options include store strict max_tokens tool_choice content eager_input_streaming call_id"
    )
    server.script(call("ping"), then=error(400, everything))

    run = toolrun("once", "go", code=3)

    assert everything in run.stderr
    assert len({request.body for request in server.requests}) == len(server.requests) < 10
    assert notes() == [None]


def test_a_refused_choice_becomes_an_instruction_and_is_still_enforced(toolrun, server, api, notes):
    complaint = error(400, "Thinking mode does not support this tool_choice")
    server.script(then=refusing('"tool_choice"', complaint, "I would rather not."))

    run = toolrun("once", "--tool-choice", "ping", "go", code=4)

    assert "does not support this tool_choice" in run.stderr
    assert "ping" in server.last.system + "".join(server.last.user_texts)


def test_a_refused_tool_is_traced_to_its_file(toolrun, server, api, notes):
    server.script(
        then=error(400, "Invalid schema for function 'ping': it is too plain", param="tools[1].parameters")
    )

    assert "ping.yaml" in toolrun("once", "go", code=3).stderr
