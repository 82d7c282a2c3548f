"""Tests of an agent's whole run."""

import re
import sys

import pytest
from support.agents import add_agent
from support.manual import ROOT
from support.server import Reply, Tokens, call

WHOLE = [call("get"), call("label"), '{"label": "urgent", "sure": true}']


@pytest.fixture
def triage(toolrun):
    toolrun.tool("get", "echo x >> got; echo on fire", read_only=True)
    toolrun.tool("label", "touch labelled", confirm=True)
    toolrun.tool("close", "touch closed")

    def write(*tests):
        usual = {"args": {"prompt": "Triage."}, "given": {"label": "ok"}}
        add_agent(toolrun, "triage", tools=["get", "label", "close"], tests=[usual | test for test in tests])

    return write


def playing(steps):
    return lambda request: steps[len(request.calls)]


def test_each_expectation_is_judged_and_no_tool_with_effects_runs(toolrun, server, triage):
    holding = [
        {"contains": "urgent", "matches": "sure.+true", "json": {"label": "urgent"}},
        {"calls": ["get", "label"], "not_called": ["close"], "max_turns": 3, "max_cost": 0.05},
        {"calls": ["l*"]},
    ]
    failing = [
        {"calls": ["label", "get"]},
        {"not_called": "label"},
        {"json": {"label": "calm"}},
        {"equals": "urgent"},
        {"max_turns": 2},
        {"max_cost": 0.01},
    ]
    triage(*({"expect": each} for each in holding + failing), {"given": {"get": {"state": "calm"}}})
    toolrun.config(prices={"input": 1000, "output": 0})
    server.script(then=playing(WHOLE))

    assert toolrun("test", "--json", code=0).json["skipped"] == 10
    tests = toolrun("test", "--prompts", "--json", code=1).json["tests"]

    assert [each["passed"] for each in tests] == [True] * 3 + [False] * 7
    assert 'no result under "given"' in tests[-1]["failures"][0]["expected"]
    assert (toolrun.read("labelled"), toolrun.read("got")) == (None, "x\n" * 9)
    assert ['{"state": "calm"}'] in [request.results for request in server.requests]


def test_a_comparison_tells_a_model_that_finishes_from_one_that_only_starts(toolrun, server, triage):
    triage({"expect": {"calls": ["get"]}}, {"expect": {"calls": ["get", "label"]}})
    steps = {"gpt-4o": WHOLE, "lazy": [call("get"), Reply("Done", usage=Tokens(30))]}
    server.script(then=lambda request: playing(steps[request.json["model"]])(request))

    report = toolrun("test", "--prompts", "-m", "gpt-4o", "-m", "lazy", code=1).stdout

    rows = dict(re.findall(r"(?m)^([a-z ]+?)  +(\S+ +\S+)$", report))
    assert [
        rows[name].split() for name in ("pass rate", "turns a run", "input tokens a run", "cost a run")
    ] == [
        ["100%", "50%"],
        ["3.0", "2.0"],
        ["30", "40"],
        ["$0.000225", "?"],
    ]


def test_with_recorded_results_nothing_runs_and_nothing_is_needed(toolrun, server, api):
    toolrun.tool("post", "echo x >> posted; echo sent", confirm=True, env={"KEY": "${DESK_KEY}"})
    toolrun.tool("fail", "echo broken; exit 1")
    toolrun.write(
        "listed.json", '[{"name": "echo", "description": "Echo.", "inputSchema": {"type": "object"}}]'
    )
    command = [sys.executable, str(ROOT / "tests/support/mcp_server.py"), "listed.json"]
    toolrun.write("tools.d/remote.yaml", {"type": "namespace", "handler": {"mcp": command}})
    server.script([call("post"), call("fail"), call("remote__echo")], "Done")
    recorded = toolrun(
        "once", "--json", "-y", "--record", "r.jsonl", "go", env={"DESK_KEY": "k"}, code=0
    ).json
    (toolrun.cwd / "listed.json").unlink()

    replay = ["--replay", "r.jsonl", "--replay-results", "--strict-replay"]
    replayed = toolrun("once", "--json", *replay, "go", code=0).json

    assert [each["status"] for each in replayed["calls"]] == ["ok", "error", "ok"]
    assert [each["result"] for each in replayed["calls"][::2]] == [
        e["result"] for e in recorded["calls"][::2]
    ]
    assert (replayed["answer"], toolrun.read("posted")) == ("Done", "x\n")


def test_an_agents_tests_replay_with_nothing_running(toolrun, server, triage):
    triage({"expect": {"calls": ["get", "label"]}}, {"prompt": "Hurry."})
    server.script(then=playing(WHOLE))
    toolrun("test", "--prompts", "--record", "r.jsonl", code=0)

    toolrun("test", "--prompts", "--replay", "r.jsonl", "--replay-results", code=0)

    assert (toolrun.read("got"), len(server.requests)) == ("x\n" * 2, 6)


def test_the_example_agent_passes_its_test(toolrun, server):
    server.script(call("search_files", pattern="PORT"), lambda request: f"See {request.results[0]}")

    toolrun("test", "--prompts", "-t", ROOT / "tools.d", "-k", "explore", code=0)

    assert server.last.tool_names == ["list_files", "read_file", "search_files"]


def test_a_repeated_failure_counts_runs_and_not_calls(toolrun, server, triage):
    add_agent(
        toolrun, "triage", prompt="Go.", tools=["get", "label"], tests=[{"expect": {"calls": ["label"]}}]
    )
    server.script(then=playing([call("get"), "Done"]))

    title, _, expected, got, *_ = toolrun("test", "--prompts", "--repeat", "2", code=1).stdout.splitlines()

    assert title == "FAIL triage (0/2)"
    assert expected.endswith("expected: a call to label")
    assert got.endswith("with calls to get (in 2 runs)")
