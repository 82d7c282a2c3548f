"""`toolrun chat` on a terminal."""

import re
import signal
import stat
import termios

import pytest
from support.server import Gate, Reply, call, error


def at_prompt(text):
    return text.endswith("\n>")


def enter(terminal, keys, shown):
    """Type at the next prompt, and wait for what that should show."""
    terminal.wait_for(at_prompt)
    terminal.send(keys)
    return terminal.wait_for(shown)


def leave(terminal):
    terminal.wait_for(at_prompt)
    terminal.send("\x04")
    assert terminal.finish().code == 0


def test_two_prompts_share_one_conversation(toolrun, server, api):
    toolrun.tool("greet", 'echo "hello $ARG_NAME"', {"name": "string"})
    server.script(call("greet", name="Ada"), "I **greeted** her.", "Second answer")
    terminal = toolrun.terminal("chat")

    enter(terminal, "first\r", "greeted her")
    enter(terminal, "second\r", "Second answer")
    leave(terminal)

    assert terminal.lines[:2] == [f"mock at {server.url} ({api} API)", "1 tool from ./tools.d"]
    assert re.search(
        r"\n> first\n\n✓ greet .*\n  name: Ada\n  └ hello Ada\n\nI greeted her\.\n\ntokens: 20 in, 10 out\n\n"
        r"> second\n\nSecond answer\n\ntokens: 10 in, 5 out\n\n>\nTo go on: toolrun chat --resume \w+$",
        terminal.text,
    )
    assert (server.last.user_texts, server.last.results) == (["first", "second"], ["hello Ada\n"])


def test_a_call_is_approved_and_another_denied_with_a_reason(toolrun, server):
    toolrun.tool("touch", 'touch "$ARG_PATH"', {"path": "string"}, confirm=True)
    server.script(call("touch", path="a"), "Made a", call("touch", path="b"), "Left b", "Still here")
    terminal = toolrun.terminal("chat")

    enter(terminal, "make a\r", re.compile(r"path: a\nRun it"))
    terminal.send("y\r")
    terminal.wait_for("Made a")
    enter(terminal, "make b\r", re.compile(r"path: b\nRun it"))
    terminal.send("n\r")
    terminal.wait_for("why")
    terminal.send("wrong folder\r")
    terminal.wait_for("Left b")
    enter(terminal, "and now?\r", "Still here")
    leave(terminal)

    assert (toolrun.read("a"), toolrun.read("b")) == ("", None)
    assert "wrong folder" in server.last.results[1]


def test_ctrl_c_in_a_stream_a_tool_or_a_question_returns_to_the_prompt(toolrun, server, api):
    toolrun.tool("wait", "echo started; sleep 600")
    toolrun.tool("risky", "touch ran", confirm=True)
    server.script(Reply(["Half a thou", Gate()]), [call("wait"), call("wait")], call("risky"), "All is well")
    terminal = toolrun.terminal("chat")

    for prompt, midway in [("one", "Half a thou"), ("two", "started"), ("three", "Run it?")]:
        enter(terminal, f"{prompt}\r", midway)
        terminal.send("\x03")
    enter(terminal, "four\r", "All is well")
    leave(terminal)

    assert terminal.lines.count("interrupted") == 3
    assert "⊘ wait  interrupted" in terminal.text
    assert len(server.last.results) == 3
    assert (toolrun.read("ran"), toolrun.leftovers()) == (None, [])


def test_an_endpoint_error_keeps_the_chat_and_the_prompt(toolrun, server):
    server.script(error(401, "bad key"), "Better now")
    terminal = toolrun.terminal("chat")

    enter(terminal, "a long prompt\r", re.compile("bad key.*/retry", re.DOTALL))
    enter(terminal, "/retry\r", "Better now")
    leave(terminal)

    assert server.last.user_texts == ["a long prompt"]


def test_at_the_turn_limit_chat_asks_whether_to_go_on(toolrun, server):
    toolrun.tool("step", "echo stepped")
    server.script(call("step"), call("step"), "At last")
    terminal = toolrun.terminal("chat", "--max-turns", "1", "go")

    for asked, answer in enumerate(["y\r", "n\r"], 1):
        terminal.wait_for(lambda text, asked=asked: text.count("Go on? [y/N]") == asked)
        terminal.send(answer)
    terminal.wait_for("/retry goes on")
    assert len(server.requests) == 2
    enter(terminal, "/retry\r", "At last")

    assert server.last.results == ["stepped\n"] * 2


def test_the_editor_has_several_lines_paste_completion_search_and_an_external_editor(toolrun, server):
    toolrun.tool("weather", "true")
    toolrun.write("notes/my plan.txt", "the plan")
    toolrun.write("edit.sh", '#!/bin/sh\necho "$(cat "$1") edited" > "$1"\n').chmod(0o755)
    server.script(then=lambda request: f"answer {request.number}")
    terminal = toolrun.terminal("chat", env={"EDITOR": "./edit.sh"})
    typed = {
        "a\x1b\rb\\\rc\r": "a\nb\nc",
        "\x1b[200~pasted\r/exit\x1b[201~\r": "pasted\n/exit",
        "dropped\x03kept\r": "kept",
        "draft\x18\x05": "draft edited",
    }

    for number, keys in enumerate(typed, 1):
        enter(terminal, keys, f"answer {number}")
    enter(terminal, "\x12dropp", re.compile("> dropped"))
    terminal.send("\r\r")
    terminal.wait_for("answer 5")
    enter(terminal, "/att\t", "> /attach")
    terminal.send(" no\tmy\t")
    terminal.wait_for("> /attach notes/my plan.txt")
    terminal.send("\r")
    enter(terminal, "use wea\t", "> use weather")
    terminal.send("\r")
    terminal.wait_for("answer 6")

    attached = 'use weather\n\n<file name="notes/my plan.txt">\nthe plan\n</file>'
    assert server.last.user_texts == [*typed.values(), "dropped", attached]


@pytest.mark.parametrize("saved", [True, False])
def test_what_was_typed_is_saved_privately_or_not_at_all(toolrun, server, saved):
    server.script("Heard")
    terminal = toolrun.terminal("chat", *([] if saved else ["--no-save"]))

    enter(terminal, "my secret\r", "Heard")
    leave(terminal)

    files = [file for file in toolrun.home.rglob("*") if file.is_file() and b"my secret" in file.read_bytes()]
    assert [stat.S_IMODE(file.stat().st_mode) for file in files] == [0o600, 0o600] * saved


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_at_the_prompt_ends_the_chat_and_restores_the_terminal(toolrun, stop):
    terminal = toolrun.terminal("chat")
    enter(terminal, "\x03", "leaves the chat")
    terminal.wait_for(at_prompt)

    terminal.process.send_signal(stop)

    assert terminal.finish().code == 128 + stop
    assert termios.tcgetattr(terminal.fd)[3] & termios.ICANON


def test_a_dumb_terminal_can_chat(toolrun, server):
    server.script("Plain answer")
    terminal = toolrun.terminal("chat", env={"TERM": "dumb"})

    enter(terminal, "hello\r", "Plain answer")
    leave(terminal)

    assert b"\x1b" not in terminal.raw


def test_the_first_prompt_waits_for_no_library_that_only_a_reply_needs(toolrun):
    toolrun.tool("greet", "true", {"name": "string"})
    terminal = toolrun.terminal("chat", env={"PYTHONVERBOSE": "1"})

    terminal.wait_for(lambda _: b"\x1b[?2004h" in terminal.raw)  # the editor turns on bracketed paste

    assert b"import 'prompt_toolkit'" in terminal.raw
    assert not re.search(rb"import '(httpx|jsonschema|rich.console|markdown_it)'", terminal.raw)
