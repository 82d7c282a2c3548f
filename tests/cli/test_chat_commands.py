"""The chat's commands, piped in a line at a time."""

import subprocess

import pytest
from support.server import Reply, Server, Tokens, call, error

from toolrun.process.sandbox import mechanism


@pytest.fixture
def chat(toolrun, server):
    server.script(then=lambda request: f"answer {request.number}")
    return lambda *lines, options=(), code=0: toolrun("chat", *options, stdin="\n".join(lines), code=code)


def test_each_line_is_a_prompt_and_only_answers_reach_stdout(chat, server):
    run = chat("\ufeffone\r", "", "/help", "/etc/hosts is odd", " /tmp is full", "/exit", "never sent")

    assert run.stdout == "answer 1\nanswer 2\nanswer 3\n"
    assert server.last.user_texts == ["one", "/etc/hosts is odd", "/tmp is full"]
    assert "/compact" in run.stderr


def test_a_mistaken_command_says_why_and_changes_nothing(chat, toolrun, server):
    toolrun.tool("look", "true")
    mistakes = {
        "/modle x": 'did you mean "/model"',
        "/clear now": "takes nothing",
        "/tools look": "/tools off",
        "/tools ,": "say which tools",
        "/tools off lok": 'did you mean "look"',
        "/choice lok": 'did you mean "look"',
        "/profile work": 'no profile "work"',
        "/attach missing.txt": "cannot read missing.txt",
        "/undo": "no prompt to undo",
        "/retry": "no prompt to retry",
        "/compact": "nothing to summarise",
    }

    run = chat(*mistakes, "go", code=2)

    errors = [line for line in run.stderr.splitlines() if line.startswith(("error", "hint"))]
    assert all(reason in "\n".join(errors) for reason in mistakes.values())
    assert (len(server.requests), server.last.tool_names, server.last.user_texts) == (1, ["look"], ["go"])


def test_tools_and_the_choice_can_be_switched(chat, toolrun, server):
    for name in ("read_a", "read_b", "write"):
        toolrun.tool(name, "true")
    server.script("1", "2", call("write"), "3")

    run = chat(
        *["/tools off read_*", "/reload", "/tools", "a", "/tools on read_b", "b"],
        *["/choice write", "/tools off write", "c"],
        code=2,
    )

    assert [request.tool_names for request in server.requests[:2]] == [["write"], ["read_b", "write"]]
    assert "off  read_a" in run.stderr
    assert "write is the required tool" in run.stderr
    assert server.requests[2].json["tool_choice"]["function"]["name"] == "write"


def test_reload_takes_new_code_and_a_broken_file_keeps_the_old_tools(toolrun, server):
    toolrun.tool("version", python="code.py:run")
    toolrun.write("tools.d/code.py", "def run():\n    return 'old'\n")
    server.script(*[call("version"), "ok"] * 3)
    process = toolrun.start("chat", "--events", stdin=subprocess.PIPE)

    for path, content in [("code.py", "def run():\n    return 'newer'\n"), ("bad.yaml", "name: [")]:
        process.stdin.write(b"/reload\ngo\n")
        process.await_event("finished")
        toolrun.write(f"tools.d/{path}", content)
    run = process.finish(b"/reload\ngo\n")

    assert server.last.results == ["old", "newer", "newer"]
    assert "bad.yaml:" in run.stderr


def test_the_model_profile_and_system_prompt_change_within_one_conversation(chat, toolrun, server):
    toolrun.write("other/b.yaml", {"description": "B.", "handler": {"shell": "true"}})
    with Server() as other:
        other.script(then="from the other")
        profile = {"base_url": other.url, "model": "far", "api": "messages", "tools": ["../work/other"]}
        toolrun.config(profiles={"other": profile})

        chat("/model big", "/system Be brief.", "a", "/profile other", "b", "/system -", "c")

    assert (server.last.json["model"], server.last.system) == ("big", "Be brief.")
    assert [(each.json["model"], each.system) for each in other.requests] == [
        ("far", "Be brief."),
        ("far", ""),
    ]
    assert (other.last.user_texts, other.last.tool_names) == (["a", "b", "c"], ["b"])


def test_undo_retry_and_clear_change_what_is_sent_and_erase_nothing(chat, toolrun, server):
    chat("a", "b", "/undo", "c", "/retry", "/clear", "d")

    assert [request.user_texts for request in server.requests[2:]] == [["a", "c"], ["a", "c"], ["d"]]
    first = toolrun("sessions", "list", "--json").json["sessions"][1]["id"]
    assert "answer 2" not in toolrun("sessions", "show", first).stdout
    assert "answer 2" in toolrun("sessions", "show", first, "--all").stdout


def test_retry_after_an_error_runs_no_finished_call_again(chat, toolrun, server):
    toolrun.tool("append", "echo x >> log")
    server.script(call("append"), error(403, "no"), "Done")

    assert chat("go", "/retry", code=3).stdout == "Done\n"
    assert toolrun.read("log") == "x\n"


def test_a_full_context_offers_compact_after_which_the_prompt_goes_on(chat, server):
    full = error(400, "maximum context length exceeded", code="context_length_exceeded")
    server.script("a long answer", full, "THE SUMMARY", "Done")

    run = chat("first", "second", "/compact", "/retry", code=4)

    assert "/compact" in run.stderr
    assert run.stdout == "a long answer\nDone\n"
    sent = "\n".join(server.last.user_texts)
    assert ("THE SUMMARY" in sent, "<prompt>\nfirst\n" in sent, sent.endswith("second")) == (True, True, True)


def test_last_and_usage_report_in_full_also_after_resuming(chat, toolrun, server):
    toolrun.tool("count", 'seq "$ARG_TO"', {"to": "integer"})
    server.script(call("count", to=3), "a", call("count", to=200), Reply("b", usage=Tokens(1000, 7)), "c")
    chat("one", "two", "three")

    shown = chat("/last", "/usage", options=["-c"]).stderr

    assert shown.count("Call to count") == 1
    assert "".join(f"  {number}\n" for number in range(1, 201)) in shown
    assert "tokens: 1,040 in, 27 out" in shown


def test_json_is_one_document_with_every_prompt(chat):
    document = chat("a", "b", options=["--json"]).json

    assert [prompt["answer"] for prompt in document["prompts"]] == ["answer 1", "answer 2"]


def test_input_that_is_not_text_ends_the_chat_before_anything_is_sent(toolrun, server):
    run = toolrun("chat", stdin="one\ntwo".encode("utf-16"), code=2)

    assert "UTF-8" in run.stderr
    assert not server.requests


@pytest.mark.parametrize("columns", [50, 80])
def test_the_help_fits_the_terminal(toolrun, columns):
    lines = toolrun("chat", stdin="/help", env={"COLUMNS": columns}, code=0).stderr.splitlines()

    assert max(map(len, lines)) <= columns


@pytest.mark.parametrize(
    ("limit", "said"),
    [({"max_turns": 1}, "turn limit of 1"), ({"token_budget": 20}, "budget of 20 tokens is spent")],
)
def test_a_profile_brings_its_limits(toolrun, server, limit, said):
    toolrun.config(profiles={"small": limit})
    toolrun.tool("look", "true")
    server.script("first", call("look"))

    assert said in toolrun("chat", stdin="a\n/profile small\nb", code=4).stderr


def test_a_profile_can_stop_the_saving(chat, toolrun):
    toolrun.config(profiles={"private": {"save": False}})

    chat("open", "/profile private", "hidden")

    shown = toolrun("sessions", "show", code=0).stdout
    assert ("open" in shown, "hidden" in shown) == (True, False)


@pytest.mark.skipif(bool(mechanism.obstacle()), reason="there is no sandbox here")
def test_a_profile_brings_its_sandbox(toolrun, server, tmp_path):
    toolrun.config(profiles={"box": {"sandbox": True}})
    toolrun.tool("write", f"touch inside {tmp_path / 'outside'}")
    server.script(call("write"), "Done")

    toolrun("chat", stdin="/profile box\ngo", code=0)

    assert (toolrun.read("inside"), (tmp_path / "outside").exists()) == ("", False)


def test_a_profile_whose_tools_do_not_load_is_not_switched_to(chat, toolrun, server):
    toolrun.config(profiles={"broken": {"model": "other", "tools": ["missing"]}})

    run = toolrun("chat", stdin="/profile broken\ngo")

    assert ("cannot load tools" in run.stderr, server.last.json["model"]) == (True, "mock")


def test_leaving_a_profiles_sandbox_and_budget_is_said(chat, toolrun):
    toolrun.config(profiles={"safe": {"sandbox": True, "max_cost": 1}, "open": {}})

    assert "has no sandbox and no max_cost" in chat("/profile open", options=["-p", "safe"]).stderr
