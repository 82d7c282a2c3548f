"""Typing in `toolrun chat` while a prompt runs."""

import re
import shlex
import subprocess
import termios

import pytest
from support.cli import COMMAND, eventually
from support.server import Gate, Reply, call, error
from support.window import Worker, add_fetch

SCREENS = {
    "live": ([], {}),
    "quiet": (["-q"], {}),
    "dumb": ([], {"env": {"TERM": "dumb"}}),
    "piped": ([], {"stdout": subprocess.PIPE}),
}


@pytest.fixture(params=SCREENS)
def chat(request, toolrun):
    flags, options = SCREENS[request.param]
    return lambda *arguments: toolrun.terminal("chat", *flags, *arguments, **options)


def add_wait(toolrun, **keys):
    """A tool that runs until the file `go` exists."""
    toolrun.tool("wait", "touch waiting; until [ -e go ]; do sleep 0.02; done; echo waited", **keys)


def await_wait(toolrun):
    eventually(lambda: toolrun.read("waiting") is not None)


def send_line(terminal, line):
    """Enter a line, and wait until it has been read: keys are taken in order."""
    terminal.send(f"{line}\r§")
    terminal.wait_for("> §")
    terminal.send("\x7f")
    terminal.wait_for(lambda text: "§" not in text)


def in_editor(terminal, text):
    """Wait until the run is over, and the next prompt holds this."""
    terminal.wait_for(
        lambda shown: re.search(f"(tokens: |interrupted|error: ).*\n> {text}$", shown, re.DOTALL)
    )


def test_a_line_sent_during_a_stream_stops_its_calls_with_effects(toolrun, server, api):
    toolrun.tool("delete", "touch deleted")
    toolrun.tool("look", "echo seen", read_only=True)
    toolrun.write("keep.txt", "all of it")
    server.script(Reply(["Deleting", gate := Gate()], [call("delete"), call("look")]), "Left alone")
    terminal = toolrun.terminal("chat", "tidy up")

    terminal.wait_for("Deleting")
    terminal.send("no, see @keep.txt\r")
    terminal.wait_for("> no, see @keep.txt  (goes with the next request)")
    gate.set()
    terminal.wait_for("tokens:")

    said = 'no, see @keep.txt\n\n<file name="keep.txt">\nall of it\n</file>'
    assert (server.last.user_texts, server.last.history[-1].text) == (["tidy up", said], said)
    assert "not run: the user sent a new message" in server.last.results[0]
    assert (server.last.results[1], toolrun.read("deleted")) == ("seen\n", None)
    assert re.search(r"⊘ delete .*└ seen\n\n> no, see @keep.txt\n\nLeft alone", terminal.text, re.DOTALL)
    assert "all of it" not in terminal.text


def test_a_running_call_finishes_and_typing_can_be_edited(toolrun, server, chat):
    add_wait(toolrun)
    toolrun.tool("delete", "touch deleted")
    server.script([call("wait"), call("delete")], "Left alone")
    terminal = chat("tidy up")

    await_wait(toolrun)
    terminal.send("junk\x15stop 日本語x\x7f\x7f")
    terminal.wait_for(re.compile("> stop 日本$"))
    send_line(terminal, " wrong\x17\x1b[200~a\r\n!b\x1b[201~\x1b\rc\\\rf\x1b[De\x01d\x05")
    toolrun.write("go", "")
    server.await_requests(2)

    assert server.last.user_texts == ["tidy up", "stop 日本 a\n!b\nc\ndef"]
    assert (server.last.results[0], toolrun.read("deleted")) == ("waited\n", None)


def test_a_line_sent_just_before_a_question_steers_and_nobody_is_asked(toolrun, server, chat):
    toolrun.tool(
        "delete", "touch deleted", confirm=True, preview="touch waiting; until [ -e go ]; do sleep 0.02; done"
    )
    server.script(call("delete"), "Left alone")
    terminal = chat("tidy up")

    await_wait(toolrun)
    send_line(terminal, "y")
    toolrun.write("go", "")
    server.await_requests(2)

    assert (server.last.user_texts, toolrun.read("deleted")) == (["tidy up", "y"], None)
    assert "Run it?" not in terminal.text


def test_half_a_line_answers_no_question_and_outlasts_it(toolrun, server, chat):
    toolrun.tool("delete", "touch deleted", confirm=True)
    server.script(Reply([first := Gate()], [call("delete")]), Reply([second := Gate(), "Done"]), "Heard")
    terminal = chat("tidy up")

    first.await_arrival()
    terminal.send("y")
    terminal.wait_for("> y")
    first.set()
    terminal.wait_for("(kept until you have answered: y)\nRun it?")
    terminal.send("\rou may\r")
    terminal.wait_for("answered: you may)")
    assert toolrun.read("deleted") is None
    terminal.send("y\r")
    second.await_arrival()
    terminal.wait_for(re.compile("> you may$"))
    second.set()
    terminal.send(" rest\r")
    server.await_requests(3)

    assert (server.last.user_texts, toolrun.read("deleted")) == (["tidy up", "you may rest"], "")


def test_after_the_answer_lines_and_commands_take_their_turns(toolrun, server, chat):
    server.script(Reply([gate := Gate(), "First"]), "Second", "Third")
    terminal = chat("one")

    gate.await_arrival()
    terminal.send("/model other\r!touch ran; echo hi\rtwo\rthree\rhalf")
    terminal.wait_for("> half")
    assert toolrun.read("ran") is None
    gate.set()
    server.await_requests(2)
    terminal.send(" done\r")
    server.await_requests(3)

    assert [request.json["model"] for request in server.requests] == ["mock", "other", "other"]
    shell = "<shell>\n$ touch ran; echo hi\nhi\n(exit code 0)\n</shell>"
    assert "\n\n".join(server.last.user_texts) == f"one\n\ntwo\n\n{shell}\n\nthree\n\nhalf done"


@pytest.mark.parametrize("ending", ["Ctrl-C", "failure"])
def test_after_a_stop_what_was_typed_waits_in_the_editor(toolrun, server, ending):
    gate = Gate()
    server.script(lambda request: (gate.wait(), error(401, "bad key"))[1], "Heard")
    terminal = toolrun.terminal("chat", "one")

    server.await_requests(1)
    terminal.send("sent\rhalf")
    terminal.wait_for("> half")
    terminal.send("\x03") if ending == "Ctrl-C" else gate.set()
    in_editor(terminal, "sent\n  half")
    gate.set()
    assert len(server.requests) == 1
    terminal.send("\r")
    terminal.wait_for("Heard")

    assert "\n\n".join(server.last.user_texts) == "one\n\nsent\nhalf"


def test_after_ctrl_c_a_waiting_command_is_offered_and_not_run(toolrun, server):
    server.script(Reply(["Thinking", Gate()]))
    terminal = toolrun.terminal("chat", "one")

    terminal.wait_for("Thinking")
    terminal.send("!touch ran\rhalf")
    terminal.wait_for("> half")
    terminal.send("\x03")
    in_editor(terminal, "!touch ran")
    terminal.send("\x15\x04")

    assert (terminal.finish().code, toolrun.read("ran")) == (0, None)
    assert "not sent: half" in terminal.text
    assert termios.tcgetattr(terminal.fd)[3] & termios.ECHO


def test_a_line_stops_a_nested_agents_calls_and_only_the_outer_model_reads_it(toolrun, server):
    add_wait(toolrun)
    toolrun.tool("delete", "touch deleted", confirm=True)
    helper = {"type": "agent", "name": "helper", "description": "Tidy up.", "tools": ["wait", "delete"]}
    toolrun.write("tools.d/helper.yaml", helper)
    server.script(
        call("helper", prompt="Tidy up."), [call("wait"), call("delete")], "Stopped early", "Left alone"
    )
    terminal = toolrun.terminal("chat", "go")

    await_wait(toolrun)
    send_line(terminal, "delete nothing")
    toolrun.write("go", "")
    terminal.wait_for("Left alone")

    nested, outer = server.requests[2:]
    assert (nested.user_texts, outer.user_texts) == (["Tidy up."], ["go", "delete nothing"])
    assert "Stop here" in nested.results[1] and toolrun.read("deleted") is None


@pytest.mark.parametrize("api", ["messages"], indirect=True)
def test_a_paused_reply_goes_back_as_it_is_and_the_line_follows(toolrun, server, api):
    server.script(Reply(["Searching", gate := Gate()], ending="pause_turn"), "Found", "Heard")
    terminal = toolrun.terminal("chat", "go")

    gate.await_arrival()
    send_line(terminal, "in French")
    gate.set()
    terminal.wait_for("Heard")

    assert [request.user_texts for request in server.requests[1:]] == [["go"], ["go", "in French"]]


def test_typing_outlasts_a_resize_and_ctrl_z(toolrun, server):
    server.script(Reply(["Thinking", gate := Gate()]), "Heard")
    terminal = toolrun.terminal("--norc", "-i", command=["bash"], env={"PS1": "shell$ "})
    terminal.send(f"{shlex.join(map(str, COMMAND))} chat one\r")

    terminal.wait_for("Thinking")
    terminal.send("before ")
    terminal.wait_for("> before")
    terminal.resize(columns=40, rows=10)
    terminal.send("\x1a")
    terminal.wait_for(re.compile(r"Stopped.*shell\$$", re.DOTALL))
    terminal.send("fg\r")
    terminal.wait_for(re.compile(r"fg\n.*> before$", re.DOTALL))
    send_line(terminal, "after")
    gate.set()
    terminal.wait_for("Heard")
    terminal.send("/exit\r")
    terminal.wait_for("To go on")

    assert server.last.user_texts == ["one", "before after"]


def steered_chat(toolrun, server, *arguments):
    add_wait(toolrun)
    toolrun.tool("delete", "touch deleted")
    terminal = toolrun.terminal("chat", *arguments, "tidy up")
    await_wait(toolrun)
    send_line(terminal, "delete nothing")
    toolrun.write("go", "")
    terminal.wait_for("tokens:")
    terminal.send("/exit\r")
    assert terminal.finish().code == 0


def test_retry_and_undo_take_a_prompt_together_with_its_steering(toolrun, server):
    server.script([call("wait"), call("delete")], "Left alone", "Again", "Fresh")
    steered_chat(toolrun, server)

    run = toolrun("chat", "-c", stdin="/retry\n/undo\nnew\n", code=0)

    assert "\n\n".join(server.requests[2].user_texts) == "tidy up\n\ndelete nothing"
    assert (server.requests[2].calls, server.last.user_texts) == ([], ["new"])
    assert "undone: tidy up" in run.stderr


def test_a_recording_replays_from_the_same_lines_or_names_the_missing_one(toolrun, server):
    server.script([call("wait"), call("delete")], "Left alone")
    steered_chat(toolrun, server, "--record", "chat.jsonl")
    replay = ["chat", "--replay", "chat.jsonl", "--strict-replay"]

    assert toolrun(*replay, stdin="tidy up\ndelete nothing\n", code=0).stdout == "Left alone\n"
    short = toolrun(*replay, stdin="tidy up\n")

    assert short.code and "was steered before this request, with 'delete nothing'" in short.stderr
    assert toolrun.read("deleted") is None


def test_summaries_keep_the_prompt_and_its_steering_in_order(toolrun, server, api):
    add_fetch(toolrun, 300)
    server.script(call("wait"), then=(worker := Worker(50)))

    steered_chat(toolrun, server, "--context-window", 3000, "--max-turns", 100)

    assert worker.summaries
    assert "tidy up\n\ndelete nothing" in "\n\n".join(server.last.user_texts)
    server.script("Summary", "Fine")
    toolrun("chat", "-c", stdin="/compact\nnext\n", code=0)
    assert "<prompt>\ntidy up\n</prompt>\n<prompt>\ndelete nothing\n</prompt>" in server.last.user_texts[0]


def test_a_result_too_large_for_the_window_is_cut_although_a_line_follows_it(toolrun, server):
    toolrun.tool("big", "seq 8000", read_only=True)
    server.script([call("wait"), call("big")], "Fits")

    steered_chat(toolrun, server, "--context-window", 3000)

    assert "Cut to fit" in server.last.results[1]
    assert server.last.history[-1].text == "delete nothing"
