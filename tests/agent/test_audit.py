"""What a session says afterwards."""

import os
import re
import time

import pytest
from support.agents import add_agent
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
