"""Tests of an agent's whole run."""

import re
import sys

import pytest
from support.agents import add_agent, cast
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


def test_one_agents_file_is_checked_and_tested_with_the_tools_beside_it(toolrun, server):
    toolrun.tool("get", "echo on fire $ARG_TYPO", read_only=True, tests=[{"args": {}}])
    toolrun.tool("look", "echo on fire", read_only=True)
    toolrun.write("tools.d/compose.yaml", "services: [")
    add_agent(toolrun, "scout", tools=["look", "get"])
    test = {"prompt": "Triage.", "expect": {"calls": ["scout", "look"], "contains": "on fire"}}
    add_agent(toolrun, "triage", tools=["sc*"], tests=[test])
    toolrun.write("tools.d/copy.yaml", toolrun.read("tools.d/triage.yaml") + "name: triage\n")
    add_agent(toolrun, "slip", tools=["lok"])
    server.script(then=cast(triage=[call("scout", prompt="Look.")], scout=[call("look")]))

    checked = toolrun("validate", "--json", "triage.yaml", cwd="tools.d", code=0).json
    tested = toolrun("test", "--json", "--prompts", "tools.d/triage.yaml", code=0).json

    assert (checked["files"], checked["tools"], checked["diagnostics"]) == (1, 1, [])
    assert [(each["tool"], each["passed"]) for each in tested["tests"]] == [("triage", True)]
    assert 'no tool is called "lok"' in toolrun("validate", "tools.d/slip.yaml", code=1).stdout


def test_each_model_of_a_comparison_has_the_prices_of_the_profile_that_names_it(toolrun, server, triage):
    def profile(model, price, **keys):
        return {"model": model, "prices": {"input": price, "output": 0}, **keys}

    triage({"expect": {"max_cost": 2}})
    elsewhere = profile("c", 5, base_url="http://127.0.0.1:9/v1")
    profiles = {"usual": profile("a", 125), "large": profile("b", 250_000), "elsewhere": elsewhere}
    toolrun.config(profile="usual", profiles=profiles)
    server.script(then=Reply("Done", usage=Tokens(10)))

    report = toolrun("test", "--prompts", "-m", "a", "-m", "b", "-m", "c", code=1).stdout

    assert re.search("cost a run(.*)", report)[1].split() == ["$0.00125", "$2.50", "?"]
    assert "expected: a cost of at most $2.00" in report
    assert "after 1 turn and $2.50," in report


def test_a_call_that_fails_its_checks_counts_only_against_not_called(toolrun, server, triage):
    triage({"expect": {"calls": ["label"]}}, {"expect": {"not_called": ["label"]}})
    server.script(then=playing([call("label", stray=1), "Done"]))

    run = toolrun("test", "--prompts", code=1)

    assert run.stdout.count("with calls to label (refused: label)") == 2


@pytest.mark.parametrize("test", [{"given": {"lable": "ok"}}, {"expect": {"not_called": ["lable"]}}])
def test_a_misspelt_tool_fails_the_test(toolrun, triage, test):
    triage(test)

    assert 'did you mean "label"' in toolrun("test", "--prompts", code=1).stdout
