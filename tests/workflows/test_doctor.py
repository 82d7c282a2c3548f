"""`toolrun doctor`."""

import pytest
import yaml
from support.server import Http, call, error


def capable(request):
    if request.results:
        return f"It is {request.results[0]}"
    cities = ["Lisbon", "Oslo"] if "Oslo" in request.user_texts[0] else ["Lisbon"]
    return [call("get_weather", city=city) for city in cities]


def outcomes(run):
    return {check["name"]: check["outcome"] for check in run.json["checks"]}


def test_a_capable_model_gets_a_profile_that_works(toolrun, server, api):
    key = "sk-0123456789abcdef"
    toolrun.tool("mine", "touch ran")
    server.script(then=capable)

    run = toolrun("doctor", "-m", "mock", env={"TOOLRUN_API_KEY": key}, code=0)

    report, _, pasted = run.stdout.partition("profiles:")
    assert all(
        word in report
        for word in ("($TOOLRUN_BASE_URL)", "(the command line)", "present, in TOOLRUN_API_KEY")
    )
    assert "note" not in report
    assert key not in run.stdout + run.stderr
    profile = {
        "base_url": server.url,
        "model": "mock",
        "api": api,
        "api_key_env": "TOOLRUN_API_KEY",
        "native": ["strict"],
    }
    assert yaml.safe_load(pasted) == {"mine": profile}
    assert {name for request in server.requests if request.api for name in request.tools} == {"get_weather"}


def test_what_toolrun_works_around_is_a_note(toolrun, server):
    def limited(request):
        if "tool_choice" in request.json or request.tools["get_weather"].get("strict"):
            return error(400, "tool_choice and strict are not supported")
        return "It is mild" if request.results else call("get_weather", city="Lisbon")

    server.routes.clear()
    server.script(then=limited)

    run = toolrun("doctor", "--json", code=0)

    notes = {name for name, outcome in outcomes(run).items() if outcome == "note"}
    assert notes == {"models", "results", "parallel calls", "forced choice", "strict"}
    assert run.json["profile"]["native"] == []


@pytest.mark.parametrize(
    ("step", "flags", "fault", "cause"),
    [
        ("It is sunny.", [], "tool calls", "ignored the tool"),
        (error(401, "Bad key."), [], "request", "Bad key."),
        ("It is sunny.", ["-t", "nowhere"], "tool files", "nowhere"),
    ],
)
def test_a_fault_is_named(toolrun, server, step, flags, fault, cause):
    server.script(then=step)

    run = toolrun("doctor", "--json", *flags, code=1)

    assert any(
        (check["name"], check["outcome"]) == (fault, "fault") and cause in check["detail"]
        for check in run.json["checks"]
    )
    assert run.json["profile"] is None


def test_a_refused_connection_is_a_fault(toolrun, dead_url):
    assert outcomes(toolrun("doctor", "--json", "--base-url", dead_url, code=1))["connection"] == "fault"


def test_a_missing_key_is_found_without_connecting(toolrun, server):
    toolrun.config(api_key_env="GATEWAY_KEY")

    assert "GATEWAY_KEY is not set" in toolrun("doctor", code=1).stdout
    assert server.requests == []


def test_with_no_model_named_the_endpoints_are_listed(toolrun, server):
    server.routes["/v1/models"] = Http(200, {"data": [{"id": "small"}, {"id": "large"}]})

    assert "small, large" in toolrun("doctor", env={"TOOLRUN_MODEL": None}, code=1).stdout


def test_a_real_model_is_examined(toolrun, real_server):
    found = outcomes(toolrun("doctor", "--json", timeout=300, code=0))

    assert [found[name] for name in ("connection", "tool calls", "results", "arguments")] == ["ok"] * 4


@pytest.mark.parametrize(
    "with_tools",
    [
        error(400, "gemma:2b does not support tools"),
        error(400, "Bad request"),
        "I cannot know the weather.",
        '<tool_call>{"name": "get_weather", "arguments": {"city": "Lisbon"}}</tool_call>',
    ],
)
def test_an_endpoint_without_tool_support_gets_tool_calls_text(toolrun, server, with_tools):
    def model(request):
        if request.results or "<tool_response" in request.user_texts[-1]:
            return "It is 37 degrees."
        markup = '<tool_call>{"name": "get_weather", "arguments": {"city": "Lisbon"}}</tool_call>'
        return with_tools if request.tools else markup

    server.script(then=model)

    run = toolrun("doctor", "--json", code=0)

    assert run.json["profile"]["tool_calls"] == "text"
    assert outcomes(run)["tool calls"] == outcomes(run)["results"] == "ok"
