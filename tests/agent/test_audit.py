"""What a session says afterwards."""

import os
import re
import shlex
import time

import pytest
from support.agents import add_agent, cast
from support.cli import eventually
from support.server import Gate, Reply, Tokens, call, error


@pytest.fixture
def night(toolrun, server):
    """Four runs: one answered two days ago, one refused, one killed, and one that still runs."""
    toolrun.config(prices={"input": 1000, "output": 0})
    toolrun.tool("post", "true", {"text": "string"}, confirm=True)
    posting = Reply(calls=[call("post", text="hi")], usage=Tokens(100))
    gates = Gate(), Gate()
    server.script(posting, "Done", posting, error(400, "no luck"), posting, *(Reply(["a", g]) for g in gates))
    old = toolrun("once", "--json", "--approve", "post(text=h*)", "answered", code=0).json["session"]
    os.utime(toolrun.data / f"toolrun/sessions/{old}.jsonl", (then := time.time() - 2 * 86400, then))
    toolrun("once", "-y", "refused", code=3)
    killed = toolrun.start("once", "-y", "killed")
    gates[0].await_arrival()
    killed.kill()
    killed.wait()
    toolrun.start("once", "running")
    gates[1].await_arrival()
    return old


def test_the_list_says_how_each_run_ended_and_what_it_cost(toolrun, night):
    listed = toolrun("sessions", "list", "--json", code=0).json
    table = toolrun("sessions", "list", code=0).stdout

    assert [(each["title"], each["exit_code"], each["usage"]["cost"]) for each in listed["sessions"]] == [
        ("running", None, None),
        ("killed", None, 0.1),
        ("refused", 3, 0.1),
        ("answered", 0, 0.11),
    ]
    assert listed["usage"]["cost"] == pytest.approx(0.31)
    assert re.findall(r"\d\d:\d\d  (.+?)  ", table) == ["running", "unfinished", "endpoint error (3)", "ok"]
    assert table.endswith("4 sessions, 2 failed; tokens: 310 in, 20 out; cost: $0.31\n")

    def titles(*flags):
        return [each["title"] for each in toolrun("sessions", "list", "--json", *flags).json["sessions"]]

    assert titles("--failed") == ["killed", "refused"]
    assert titles("--since", "12h") == ["running", "killed", "refused"]
    assert (len(titles("--since", "2020-01-31")), titles("--since", "2999-01-01")) == (4, [])
    assert "neither an age nor a date" in toolrun("sessions", "list", "--since", "then", code=2).stderr


def test_the_timeline_says_what_happened_when_and_who_approved(toolrun, night):
    prompt, made, end = toolrun("sessions", "show", night, "--json", code=0).json["timeline"]
    text = toolrun("sessions", "show", night, code=0).stdout

    assert (prompt["text"], end["exit_code"]) == ("answered", 0)
    assert (made["name"], made["approved_by"], made["confined"]) == ("post", "rule post(text=h*)", False)
    assert prompt["time"] <= made["time"] <= end["time"]
    assert made["seconds"] > 0
    assert re.search(
        r'\d\d:\d\d:\d\d  post\(text="hi"\): ok, \d+ ms, approved by rule post\(text=h\*\)', text
    )


def test_the_list_names_the_agent_that_a_session_ran(toolrun, server):
    add_agent(toolrun, "triage")
    (toolrun.cwd / "工作").mkdir()
    server.script(then="Done")
    toolrun("once", "plain", cwd="工作", code=0)
    assert "AGENT" not in toolrun("sessions", "list", code=0).stdout
    toolrun("once", "--agent", "triage", "sort", code=0)

    listed = toolrun("sessions", "list", "--json", code=0).json["sessions"]
    rows = toolrun("sessions", "list", code=0).stdout.splitlines()[:3]

    assert [each["agent"] for each in listed] == ["triage", None]
    assert [row[rows[0].index("AGENT") :] for row in rows] == [
        "AGENT   MODEL  FOLDER  FIRST PROMPT",
        "triage  mock   work    sort",
        "-       mock   工作    plain",
    ]
    assert ": once --agent triage, mock" in toolrun("sessions", "show", code=0).stdout


def test_a_narrow_terminal_has_each_prompt_under_its_row(toolrun, server):
    server.script("Done")
    toolrun("once", "Sort the tickets of last week", code=0)

    terminal = toolrun.terminal("sessions", "list", columns=80)

    assert (terminal.finish().code, terminal.lines[2]) == (0, "  Sort the tickets of last week")


def printed_command(toolrun):
    words = shlex.split(toolrun("sessions", "show", code=0).stderr.splitlines()[-1])
    return words[words.index("toolrun") + 1 :]


def test_the_printed_command_keeps_the_limits_and_the_schema(toolrun, server):
    toolrun.tool("post", "date +%N", confirm=True)
    toolrun.tool("tick", "date +%N")
    toolrun.write("schema.json", '{"type": "array"}')
    server.script(call("post"), then=lambda request: call("tick"))
    toolrun("once", "--token-budget", "40", "--output-schema", "schema.json", "go", code=5)

    run = toolrun(*printed_command(toolrun), code=4)

    assert "the budget of 40 tokens is spent" in run.stderr
    assert '{"type": "array"}' in server.last.system


def test_a_held_nested_call_stands_once_and_the_printed_command_allows_it(toolrun, server):
    toolrun.tool("post", "touch posted", {"text": "string"}, confirm=True)
    add_agent(toolrun, "helper", tools=["post"])
    helping = call("helper", prompt="x")
    server.script(then=cast(top=[helping, helping], helper=[call("post", text="a b")]))
    toolrun("once", "go", code=5)

    timeline = toolrun("sessions", "show", "--json", code=0).json["timeline"]
    assert [each.get("status") for each in timeline] == [None, "held", "interrupted", None]

    toolrun(*printed_command(toolrun), code=0)
    assert toolrun.read("posted") == ""


def test_a_nested_call_that_was_killed_stands_before_its_parent(toolrun, server):
    toolrun.tool("hang", "touch began; sleep 600")
    add_agent(toolrun, "helper", tools=["hang"])
    server.script(then=cast(top=[call("helper", prompt="x")], helper=[call("hang")]))
    process = toolrun.start("once", "go")
    eventually(lambda: toolrun.read("began") == "")
    process.kill()
    process.wait()
    toolrun(*printed_command(toolrun), code=0)

    timeline = toolrun("sessions", "show", "--json", code=0).json["timeline"]

    assert [each.get("name", each["type"]) for each in timeline] == ["prompt", "hang", "helper", "end"]


def test_the_printed_command_still_fails_for_a_call_before_the_hold(toolrun, server):
    toolrun.tool("bad", "false")
    toolrun.tool("post", "true", confirm=True)
    server.script(call("bad"), call("post"), "Done")
    toolrun("once", "--fail-on-tool-error", "--temperature", "0", "go", code=5)

    run = toolrun(*printed_command(toolrun), code=1)

    assert ("the last call to bad failed" in run.stderr, server.last.json["temperature"]) == (True, 0)
