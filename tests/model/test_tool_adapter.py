"""Every feature on every API, done by the endpoint where it can be and by toolrun everywhere."""

import json

import pytest
from support.server import APIS, Call, Reply, call, error

EXPRESSES = {
    "strict": ["chat", "responses", "messages"],
    "namespaces": ["responses"],
    "tool_search": ["responses", "messages"],
    "custom_tools": ["chat", "responses"],
    "allowed_tools": ["chat", "responses"],
}
ECHO = 'cat "$TOOL_ARGS_FILE"'
GRAMMAR = {"type": "grammar", "syntax": "lark", "definition": 'start: N ("+" N)*\nN: /[0-9]+/\n'}
OPTIONAL = {
    "type": "object",
    "properties": {
        "city": {"type": "string"},
        "days": {"type": "integer", "default": 3},
        "detail": {"type": "object", "properties": {"wind": {"type": "boolean"}}},
    },
    "required": ["city"],
}


def cells(feature):
    """Runs a test in every cell of the feature's row, with `native` saying which kind it is."""
    pairs = [(api, False) for api in APIS] + [(api, True) for api in EXPRESSES[feature]]
    ids = [f"{api}-{'native' if native else 'local'}" for api, native in pairs]
    return pytest.mark.parametrize(
        ("api", "native"), [(api, [feature] * native) for api, native in pairs], ids=ids, indirect=True
    )


@pytest.fixture
def native(request, toolrun):
    toolrun.config(native=request.param)
    return bool(request.param)


@pytest.fixture
def crm(toolrun):
    members = [
        {"name": "find", "description": "Find a customer.", "handler": {"shell": "printf found"}},
        {
            "name": "refund",
            "description": "Refund an order.",
            "defer_loading": True,
            "handler": {"shell": "printf refunded"},
        },
    ]
    toolrun.write(
        "tools.d/crm.yaml", {"type": "namespace", "description": "Customer records.", "tools": members}
    )


@cells("strict")
def test_optional_parameters_stay_optional(toolrun, server, api, native):
    toolrun.tool("weather", ECHO, OPTIONAL)
    toolrun.tool("opted_out", ECHO, OPTIONAL, strict=False)
    nulls = native and api != "messages"
    given = {"days": None, "detail": {"wind": None}} if nulls else {"detail": {}}
    server.script([call("weather", city="Oslo", **given), call("opted_out", city="Oslo", days=None)], "Done")

    toolrun("once", "go", code=0)

    sent = server.last
    assert bool(sent.tools["weather"].get("strict")) == native
    assert sent.parameters("weather")["required"] == (["city", "days", "detail"] if nulls else ["city"])
    assert native or sent.parameters("weather") == OPTIONAL
    assert sent.parameters("opted_out") == OPTIONAL
    assert json.loads(sent.results[0]) == {"city": "Oslo", "days": 3, "detail": {}}
    assert json.loads(sent.results[1]) == {"city": "Oslo", "days": 3}


def test_strict_in_the_file_holds_on_any_endpoint_or_is_explained(toolrun, server, api):
    toolrun.tool("weather", ECHO, OPTIONAL, strict=True)
    server.script("Done")
    toolrun("once", "go", code=0)
    assert server.last.tools["weather"]["strict"] is True

    free_form = {"labels": {"type": "object", "additionalProperties": {"type": "string"}}}
    toolrun.tool("tag", ECHO, free_form)
    assert "tag cannot be strict, because" in toolrun("show", "tag", code=0).stderr
    toolrun.tool("tag", ECHO, free_form, strict=True)
    assert "tools.d/tag.yaml" in toolrun("once", "go", code=2).stderr


@cells("namespaces")
def test_a_namespaces_member_runs(toolrun, server, api, native, crm):
    server.script(Call("find", namespace="crm"), "Done")

    run = toolrun("once", "--json", "go", code=0)

    name = "crm.find" if native else "crm__find"
    assert name in server.last.tool_names
    assert ([each.name for each in server.last.calls], server.last.results) == ([name], ["found"])
    assert run.json["calls"][0]["name"] == "crm.find"


@cells("custom_tools")
def test_free_text_is_checked_against_its_grammar(toolrun, server, api, native):
    toolrun.tool("add", 'printf %s "$(($ARG_INPUT))"', type="custom", format=GRAMMAR)
    server.script([Call("add", "1+2", custom=True), Call("add", "1+x", custom=True)], "Done")

    run = toolrun("once", "--events", "go", code=0)

    sent = server.last
    assert (sent.tools["add"].get("type") == "custom") == native
    assert native or GRAMMAR["definition"].strip() in sent.tools["add"]["description"]
    assert (
        sent.calls[0].arguments == "1+2"
        if native
        else json.loads(sent.calls[0].arguments) == {"input": "1+2"}
    )
    assert sent.results[0] == "3"
    assert "column 3" in sent.results[1]
    assert "1+2" in "".join(event["text"] for event in run.events_of("call_delta"))


@cells("allowed_tools")
def test_only_narrows_what_may_run(toolrun, server, api, native, notes):
    server.script([call("note", text="a"), call("ping")], "Done")

    toolrun("once", "go", "--only", "p*", code=0)

    sent = server.last
    assert sent.tool_names == (["note", "ping"] if native else ["ping"])
    choice = json.dumps(sent.json.get("tool_choice"))
    assert ("allowed_tools" in choice and "ping" in choice and "note" not in choice) == native
    assert "not allowed" in sent.results[0]
    assert notes() == [None]


@cells("tool_search")
def test_a_deferred_tool_is_found_and_stays_loaded(toolrun, server, api, native, crm):
    searches = {
        "responses": [
            {
                "type": "tool_search_call",
                "id": "ts_1",
                "execution": "server",
                "call_id": None,
                "arguments": {"query": "refund"},
            },
            {"type": "tool_search_output", "id": "ts_2", "execution": "server", "call_id": None, "tools": []},
        ],
        "messages": [
            {
                "type": "server_tool_use",
                "id": "srv_1",
                "name": "tool_search_tool_bm25",
                "input": {"query": "refund"},
            },
            {"type": "tool_search_tool_result", "tool_use_id": "srv_1", "content": {"tool_references": []}},
        ],
    }
    refund = Call("refund", namespace="crm")
    steps = (
        [Reply(calls=[refund], items=searches[api])]
        if native
        else [call("tool_search", query="refunding orders"), refund]
    )
    server.script(*steps, "Done", "Again")

    toolrun("once", "go", code=0)
    toolrun("once", "-c", "on", code=0)

    first, last = server.requests[0], server.last
    assert any(name.startswith("tool_search") for name in first.tool_names)
    assert first.tools["crm__refund"]["defer_loading"] if native else "crm__refund" not in first.tools
    assert "crm__refund" in last.tools
    assert last.results[-1] == "refunded"
    assert (
        all(item["type"].encode() in last.body for item in searches[api])
        if native
        else "crm__refund" in last.results[0]
    )


def test_a_deferred_tool_works_without_a_search(toolrun, server, api, crm):
    server.script(Call("refund", namespace="crm"), "Done")

    toolrun("once", "go", code=0)

    assert server.last.results == ["refunded"]


def test_a_deferred_function_may_come_with_its_own_name_as_the_namespace(toolrun, server):
    toolrun.config(api="responses", native=["tool_search"])
    toolrun.tool("rare", "printf ran", defer_loading=True)
    item = {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "c1",
        "name": "rare",
        "namespace": "rare",
        "arguments": "{}",
    }
    server.script(Reply(items=[item]), "Done")

    toolrun("once", "go", code=0)

    assert ([each.name for each in server.last.calls], server.last.results) == (["rare.rare"], ["ran"])


def test_a_thousand_deferred_tools_cost_under_two_percent(toolrun, server):
    server.script(then="Done")
    for deferred in (False, True):
        tool = {
            "description": "Does a thing.",
            "parameters": OPTIONAL,
            "defer_loading": deferred,
            "handler": {"shell": "true"},
        }
        toolrun.write("tools.d/many.yaml", json.dumps([{"name": f"tool_{n}", **tool} for n in range(1000)]))
        toolrun("once", "go", code=0)

    everything, held_back = (len(request.body) for request in server.requests)
    assert held_back < everything * 0.02


@pytest.mark.parametrize(
    ("feature", "complaint", "flags"),
    [
        ("strict", "Unknown parameter: 'tools[0].strict'.", []),
        ("namespaces", "Invalid value: 'namespace'.", []),
        ("tool_search", "Tool 'tool_search' is not supported with this model.", []),
        ("custom_tools", "Unsupported tool type: custom", []),
        ("allowed_tools", "Invalid value for tool_choice", ["--only", "add"]),
    ],
)
def test_a_refused_native_feature_is_done_locally_from_then_on(
    toolrun, server, crm, feature, complaint, flags
):
    toolrun.tool("add", "printf 3", type="custom", format=GRAMMAR)
    toolrun.config(api="responses", native=[feature])
    server.script(error(400, complaint), Call("add", "1+2", custom=True), "Done", "Local")

    run = toolrun("once", "go", *flags, code=0)
    toolrun.config(api="responses")
    toolrun("once", "go", *flags, code=0)

    refused, resent, later, local = server.requests
    assert refused.body != resent.body == local.body
    assert later.json["tools"] == resent.json["tools"]
    assert run.stderr.count(complaint) == 1


def test_show_prints_exactly_what_is_sent(toolrun, server, api):
    toolrun.config(native=["strict"])
    toolrun.tool("weather", ECHO, OPTIONAL)
    server.script("Done")

    toolrun("once", "go", code=0)

    assert [toolrun("show", "weather", code=0).json] == server.last.json["tools"]
    [listed] = toolrun("list", "--json", code=0).json["tools"]
    assert listed["name"] == "weather"
    assert 50 < listed["tokens"] < 200


def test_a_real_model_runs_a_namespaced_tool(toolrun, real_server):
    city = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
    member = {"name": "weather", "description": "Get the weather in a city.", "parameters": city}
    toolrun.write(
        "tools.d/get.yaml",
        {"type": "namespace", "tools": [member | {"handler": {"shell": "echo 23 degrees"}}]},
    )

    document = toolrun("once", "--json", "What is the weather in Lisbon?", timeout=300, code=0).json

    assert (document["calls"][0]["name"], document["calls"][0]["status"]) == ("get.weather", "ok")
    assert "23" in document["answer"]


def test_a_real_model_runs_a_custom_tool(toolrun, real_server):
    words = {"type": "grammar", "syntax": "regex", "definition": "[A-Za-z ?]+"}
    toolrun.tool(
        "get_weather",
        "echo 23 degrees",
        type="custom",
        format=words,
        description="Get the weather in a city.",
    )

    document = toolrun("once", "--json", "What is the weather in Lisbon?", timeout=300, code=0).json

    assert "Lisbon" in document["calls"][0]["arguments"]["input"]
    assert "23" in document["answer"]
