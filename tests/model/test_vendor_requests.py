"""What vendors and gateways want in a request, and what toolrun does when they refuse it."""

import json

import pytest
from support.server import Call, Http, Reply, call, error

OPENAI, ANTHROPIC = "https://eu.api.openai.com", "https://api.anthropic.com"
BINDING = {"prefix_mismatch_behavior": "drop_block"}


def bodies_for(toolrun, base_url, api):
    """The requests that a vendor's host would get. A recording answers them, so nothing connects to it."""
    toolrun("once", "--api", api, "--record", "run.jsonl", "go", code=0)
    run = toolrun("once", "--replay", "run.jsonl", "--base-url", base_url, "--verbose", "go", code=0)
    return [json.loads(line[2:]) for line in run.stderr.splitlines() if line.startswith("> {")]


def test_openai_is_asked_for_a_summary_of_the_reasoning_until_it_refuses(toolrun, server):
    toolrun.config(reasoning_effort="low")
    refusal = error(400, "Your organization must be verified.", param="reasoning.summary")
    server.script(refusal._replace(headers={"x-should-retry": "true", "retry-after": "0"}), "Done")

    bodies = bodies_for(toolrun, OPENAI, "responses")

    assert [body["reasoning"] for body in bodies] == [{"effort": "low", "summary": "auto"}, {"effort": "low"}]
    assert server.last.json["reasoning"] == {"effort": "low"}


def test_anthropic_is_asked_to_show_thinking_and_to_drop_stale_blocks(toolrun, server):
    complaints = ["thinking.adaptive.block_binding: Extra inputs", "adaptive thinking is not supported"]
    again = {"x-should-retry": "true", "retry-after": "0"}
    server.script(*(error(400, complaint, again) for complaint in complaints), "Done")

    bodies = bodies_for(toolrun, ANTHROPIC, "messages")

    shown = {"type": "adaptive", "display": "summarized"}
    assert [body.get("thinking") for body in bodies] == [shown | {"block_binding": BINDING}, shown, None]
    assert "thinking" not in server.last.json


def test_the_users_own_thinking_setting_is_sent_as_it_is(toolrun, server):
    toolrun.config(extra_body={"thinking": {"type": "disabled"}})
    server.script("Done")

    assert bodies_for(toolrun, ANTHROPIC, "messages")[0]["thinking"] == {"type": "disabled"}


@pytest.mark.parametrize(
    ("api", "native", "asked"),
    [("messages", [], True), ("chat", ["cache_control"], True), ("chat", [], False)],
)
def test_a_gateway_is_asked_to_cache(toolrun, server, api, native, asked):
    toolrun.config(api=api, native=native)
    server.script("Done")

    toolrun("once", "go", code=0)

    assert server.last.json.get("cache_control") == ({"type": "ephemeral"} if asked else None)


@pytest.mark.parametrize(
    ("status", "most", "complaint", "limits"),
    [
        (400, 32_000, "max_tokens: {} > 32000, which is the maximum allowed", [64_000, 16_384]),
        (400, 8_192, "The maximum tokens you requested exceeds the model limit", [64_000, 16_384, 4_096]),
        (400, 8_192, "The valid range of max_tokens is [1, 8192]", [64_000, 4_096]),
        (402, 20_000, "You requested up to {} tokens, but can only afford 20000", [64_000, 16_384]),
    ],
)
def test_the_default_token_limit_is_lowered_until_it_is_taken(
    toolrun, server, status, most, complaint, limits
):
    def answer(request):
        asked = request.json["max_tokens"]
        return error(status, complaint.format(asked)) if asked > most else "Done"

    server.script(then=answer)

    toolrun("once", "--api", "messages", "go", code=0)

    assert [request.json["max_tokens"] for request in server.requests] == limits


@pytest.fixture
def web(toolrun):
    member = {"name": "run", "description": "Run it.", "handler": {"shell": "echo ran"}}
    toolrun.write("tools.d/web.yaml", {"type": "namespace", "name": "web", "tools": [member]})
    toolrun.config(api="responses", native=["namespaces"])


def test_a_reserved_namespace_is_flattened(toolrun, server, web):
    refusal = error(400, "Invalid Value: 'tools'. Function 'web.run' is reserved for use by this model.")
    server.script(refusal, Call("run", namespace="web"), "Done")

    toolrun("once", "go", code=0)

    assert server.requests[0].json["tools"][0]["description"] == "web"
    assert (server.last.tool_names, server.last.results) == (["web__run"], ["ran\n"])


def test_a_forced_member_has_its_qualified_name(toolrun, server, web):
    server.script(Call("run", namespace="web"), "Done")

    toolrun("once", "--tool-choice", "web.run", "go", code=0)

    assert server.requests[0].json["tool_choice"] == {"type": "function", "name": "web.run"}
    assert server.requests[0].tool_names == ["web.run"]


@pytest.mark.parametrize(
    "complaint",
    [
        "Invalid 'tools': array too long. Expected an array with maximum length 128, but got 200 instead.",
        "'tools' : maximum number of items is 128",
    ],
)
def test_tools_over_the_limit_are_found_by_a_search(toolrun, server, complaint):
    tools = [
        {"name": f"t{n:03}", "description": f"Group g{n // 5}x.", "handler": {"shell": f"printf {n}"}}
        for n in range(200)
    ]
    toolrun.write("tools.d/many.yaml", "\n---\n".join(map(json.dumps, tools)))
    searches = [call("tool_search", query=f"g{group}x") for group in range(30, 39)]
    steps = iter([call("t199"), searches, call("t194"), "Done"])
    server.script(then=lambda request: error(400, complaint) if len(request.tools) > 128 else next(steps))

    toolrun("once", "--tool-choice", "t199", "go", code=0)

    assert [len(request.tools) for request in server.requests] == [200, 101, 101, 128, 128]
    assert {"t000", "t194", "t199"} <= server.last.tools.keys()
    assert (server.last.results[0], server.last.results[-1]) == ("199", "194")


@pytest.fixture
def weather(toolrun):
    properties = {"city": {"type": "string"}, "user": {"type": "string"}}
    tool = {
        "description": "The weather.",
        "parameters": {"type": "object", "properties": properties},
        "input_examples": [{"city": "Zürich", "user": "ada"}],
        "handler": {"shell": "true"},
    }
    toolrun.write("tools.d/weather.yaml", tool)


def test_examples_go_into_the_description_without_bound_parameters(toolrun, server, api, weather):
    server.script("Done")

    toolrun("once", "--bind", "user=bob", "go", code=0)

    assert server.last.tools["weather"]["description"].endswith('\n{"city": "Zürich"}')
    assert "input_examples" not in server.last.tools["weather"]


def test_native_examples_have_their_own_field_until_it_is_refused(toolrun, server, weather):
    toolrun.config(api="messages", native=["input_examples"])
    server.script(error(400, "tools.0.custom.input_examples: Extra inputs are not permitted"), "Done")

    toolrun("once", "go", code=0)

    first, second = (request.tools["weather"] for request in server.requests)
    assert (first["description"], first["input_examples"]) == (
        "The weather.",
        [{"city": "Zürich", "user": "ada"}],
    )
    assert "Zürich" in second["description"]


def test_a_refusal_states_the_rules_that_a_server_may_have_hidden(toolrun, server):
    place = {"type": "object", "properties": {"lat": {"type": "number"}, "lon": {"type": "number"}}}
    properties = {
        "days": {"type": "integer", "minimum": 1, "maximum": 14, "default": 3},
        "code": {"type": "string", "pattern": "^[A-Z]{3}$"},
        "place": {"$ref": "#/$defs/place"},
    }
    toolrun.tool("forecast", "true", {"type": "object", "properties": properties, "$defs": {"place": place}})
    server.script(call("forecast", days=0, code=[], place="Oslo"), "Done")

    toolrun("once", "go", code=0)

    for rule in ("from 1 to 14", "its default is 3", "^[A-Z]{3}$", '["lat", "lon"]'):
        assert rule in server.last.results[0]


def test_the_wait_tool_is_one_that_the_client_would_have_to_run(toolrun, server):
    toolrun.write("tools.d/wait.yaml", {"type": "wait_20261101", "name": "wait"})

    assert "client" in toolrun("once", "--api", "messages", "go", code=2).stderr


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_server_that_wants_reasoning_with_every_reply_gets_it(toolrun, server, notes, api):
    field = {"chat": "reasoning_content", "responses": "reasoning_text"}[api]
    refusal = Http(400, {"error": {"message": f"The `{field}` in the thinking mode must be passed back."}})
    server.script(call("ping"), refusal, call("ping"), "Done")

    toolrun("once", "--api", api, "go", code=0)

    assert [request.body.decode().count(field) for request in server.requests] == [0, 0, 1, 2]


def test_plain_reasoning_items_go_back_and_bare_summaries_do_not(toolrun, server, notes):
    plain = {
        "type": "reasoning",
        "id": "rs_a",
        "summary": [],
        "content": [{"type": "reasoning_text", "text": "Hm."}],
    }
    summary = {"type": "reasoning", "id": "rs_b", "summary": [{"type": "summary_text", "text": "So."}]}
    server.script(*(Reply(calls=[call("ping")], items=[item]) for item in (plain, summary)), "Done")

    toolrun("once", "--api", "responses", "go", code=0)

    assert [item for item in server.last.json["input"] if item.get("type") == "reasoning"] == [plain]
