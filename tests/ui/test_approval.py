"""The question that a `confirm` tool asks."""

import subprocess

import pytest
from support.server import Gate, Reply, call

QUESTION = "[a]lways:"


@pytest.fixture(autouse=True)
def tool(toolrun):
    toolrun.tool("write", 'printf %s "$ARG_TEXT" >> written', {"text": "string"}, confirm=True)


def test_every_argument_is_shown_in_full_with_hidden_characters_spelt_out(toolrun, server):
    text = "safe\r\x1b[2Kevil\u202e\u200b\n" + "".join(f"line {n}\n" for n in range(60)) + "語" * 30
    server.script(call("write", text=text), "Done")
    terminal = toolrun.terminal("once", "go", columns=40, rows=12, stdin=subprocess.DEVNULL)

    shown = terminal.wait_for(QUESTION)
    assert toolrun.read("written") is None
    terminal.send("y\r")

    assert r"  │ safe\r\x1b[2Kevil\u202e\u200b" in shown
    assert all(f"  │ line {n}\n" in shown for n in range(60))
    assert shown.count("語") == 30
    assert terminal.finish().code == 0
    assert toolrun.read("written") == text


def test_keys_typed_before_the_question_approve_nothing(toolrun, server):
    gate = Gate()
    server.script(Reply(["Wait", gate], [call("write", text="x")]), "Done")
    terminal = toolrun.terminal("once", "go")
    terminal.wait_for("Wait")

    terminal.send("y\ry")
    gate.set()
    terminal.wait_for(QUESTION)
    terminal.send("\r")
    terminal.wait_for("Type y to run it")
    terminal.send("n not today\r")

    assert terminal.finish().code == 0
    assert toolrun.read("written") is None
    assert "not today" in server.last.results[0]


@pytest.mark.parametrize(("keys", "written"), [("a\r", "12"), ("\x04", None)])
def test_always_covers_later_calls_and_the_end_of_input_is_a_no(toolrun, server, keys, written):
    server.script([call("write", text="1"), call("write", text="2")], "Done")
    terminal = toolrun.terminal("once", "go")
    terminal.wait_for(QUESTION)

    terminal.send(keys)

    assert terminal.finish().code == 0
    assert toolrun.read("written") == written
    assert terminal.text.count(QUESTION) == 1
