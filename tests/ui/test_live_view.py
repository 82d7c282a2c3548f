"""What `once` shows on a terminal."""

import re
import signal
import subprocess
import termios

import pytest
from support.server import Call, Cut, Gate, Reply, Tokens, call

COLOUR = re.compile(rb"\x1b\[[\d;]*m")


def test_half_an_argument_is_visible_while_the_server_holds_back_the_rest(toolrun, server, api):
    toolrun.tool("note", "echo saved", {"title": "string", "text": "string"})
    gate = Gate()
    halves = ['{"title": "Caf\\u00e9", "text": "first line\\nsecond li', gate, 'ne"}']
    server.script(Call("note", halves), "Done")
    terminal = toolrun.terminal("once", "go")

    half = terminal.wait_for("second li")
    gate.set()

    assert half.endswith(" note\n  title: Café\n  text:\n  │ first line\n  │ second li")
    assert terminal.finish().code == 0
    assert "  │ second line\n  └ saved\n\nDone\n" in terminal.text
    assert (terminal.text.count("first line"), terminal.text.count("Done")) == (1, 1)


def test_a_running_call_shows_its_time_and_latest_output_above_one_that_waits(toolrun, server):
    toolrun.tool("watch", "printf 'step 1\\n10%%\\r20%%'; sleep 600")
    server.script([call("watch"), call("watch")])
    terminal = toolrun.terminal("once", "go")

    shown = terminal.wait_for("20%")

    assert re.search(r"watch  running \d+\.\d s\n  └ step 1\n    20%\n\n○ watch  waiting$", shown)


def test_a_free_text_call_grows_as_text(toolrun, server):
    toolrun.tool("sql", "true", type="custom")
    toolrun.config(api="responses", native=["custom_tools"])
    server.script(Call("sql", ['SELECT "a"\nFROM', Gate(), " t"], custom=True))
    terminal = toolrun.terminal("once", "go")

    assert terminal.wait_for("FROM").endswith(' sql\n  │ SELECT "a"\n  │ FROM')


def test_a_tall_answer_reaches_the_scrollback_once_and_whole_through_a_resize(toolrun, server):
    gate = Gate()
    lines = [f"- item {number} 日本語 🎉\n" for number in range(120)]
    server.script(Reply([*lines[:60], gate, *lines[60:]], reasoning="Let me think."))
    terminal = toolrun.terminal("once", "go", columns=80, rows=20)
    terminal.wait_for("item 59")

    terminal.resize(columns=40, rows=12)
    gate.set()

    assert terminal.finish().code == 0
    assert terminal.lines[:-2] == ["┊ Let me think.", "", *(f"• item {n} 日本語 🎉" for n in range(120))]


def test_hundreds_of_calls_each_appear_once_at_forty_columns(toolrun, server):
    toolrun.tool("echo", python="def run(n):\n    return -n\n", parameters={"n": "integer"})
    gate = Gate()
    server.script([*(call("echo", n=number) for number in range(500)), gate], "Done")
    terminal = toolrun.terminal("once", "go", columns=40, rows=15)
    terminal.wait_for(re.compile(r"n: 499\n… and 49\d more"))

    gate.set()

    assert terminal.finish().code == 0
    assert re.findall(r"n: (\d+)\n  └ (-?\d+)", terminal.text) == [(str(n), str(-n)) for n in range(500)]


@pytest.mark.parametrize("term", ["xterm", "dumb"])
def test_arguments_that_are_no_sensible_object_are_shown_without_a_crash(toolrun, server, term):
    toolrun.tool("note", "true")
    deep = ['{"":' * depth + "1" + "}" * depth for depth in range(900, 1000, 3)]
    odd = ['{"a": "one\ntwo"}', "{'a': 1}", "[1, 2]", "7", '{"a": 1e999}', '{"a": %s}' % ("9" * 5000)]
    server.script([Call("note", text) for text in deep + odd], "Done")
    terminal = toolrun.terminal("once", "go", env={"TERM": term})

    assert terminal.finish().code == 0
    assert terminal.text.count("not run") == len(deep + odd)
    assert "{'a': 1}" in terminal.text


def test_a_retry_takes_back_what_the_cut_reply_showed(toolrun, server):
    gate = Gate()
    server.script(Cut(Reply(["A false start\n", "and more", gate, " STOP", "!"]), "STOP"), "The answer")
    terminal = toolrun.terminal("once", "go")
    terminal.wait_for("and more")

    gate.set()

    assert terminal.finish().code == 0
    assert "false start" not in terminal.text
    assert re.search(r"retry 1 in\s\d\.\d\ss\n\nThe answer", terminal.text)


def test_a_piped_answer_is_exact_and_leaves_only_the_commentary_on_the_terminal(toolrun, server):
    toolrun.tool("look", "echo seen")
    server.script(Reply("I will look.", [call("look")]), "**The answer**\n" * 50)
    terminal = toolrun.terminal("once", "go", stdout=subprocess.PIPE)

    assert terminal.finish().stdout == "**The answer**\n" * 50
    assert "I will look.\n\n✓ look" in terminal.text
    assert "The answer" not in terminal.text


def test_no_escape_sequence_from_a_model_or_a_tool_reaches_the_terminal(toolrun, server):
    toolrun.tool("say", 'printf %s "$ARG_TEXT"', {"text": "string"})
    nasty = "a\x1b]0;title\x07b\x1b[31;5m[blink]c\x9b2J\u202e"
    calls = [call("say", text=nasty), Call(nasty, {nasty: 1})]
    server.script(Reply(list(nasty), calls, reasoning=nasty), f"{nasty} [x](https://example.com)")
    terminal = toolrun.terminal("once", "go")

    assert terminal.finish().code == 0
    assert "ab[blink]c2J x (https://example.com)" in terminal.text
    assert not re.search("\x1b]|31;5m\\[|\x9b|\u202e|\x07".encode(), terminal.raw)


@pytest.mark.parametrize(
    ("env", "forbidden"), [({"NO_COLOR": "1"}, COLOUR), ({"TERM": "dumb"}, re.compile(rb"\x1b"))]
)
def test_plainer_terminals_get_no_colour(toolrun, server, env, forbidden):
    toolrun.tool("look", "echo seen")
    server.script(call("look"), "Use `this`.\n```python\nimport os\n```")
    terminal = toolrun.terminal("once", "go", env=env)

    assert terminal.finish().code == 0
    assert "seen" in terminal.text
    assert terminal.text.count("Use `this`.") == 1
    assert not forbidden.search(terminal.raw)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_stopped_run_gives_back_the_cursor_and_the_echo(toolrun, server, stop):
    server.script(Reply(["So far", Gate()]))
    terminal = toolrun.terminal("once", "go")
    terminal.wait_for("So far")
    assert terminal.screen.cursor.hidden

    terminal.process.send_signal(stop)

    assert terminal.finish().code == 128 + stop
    assert not terminal.screen.cursor.hidden
    assert termios.tcgetattr(terminal.fd)[3] & termios.ECHO


def test_a_plain_answer_on_a_terminal_loads_no_markdown_or_highlighting_library(toolrun, server):
    server.script("Done")
    terminal = toolrun.terminal("once", "go", env={"PYTHONVERBOSE": "1"})

    assert terminal.finish().code == 0
    assert b"import 'toolrun.ui.live'" in terminal.raw
    assert not re.search(rb"import '(rich.console|rich.markdown|pygments.lexers)'", terminal.raw)


def test_a_log_gets_one_line_for_each_call_and_each_result(toolrun, server):
    toolrun.tool("count", "seq 1000", {"note": "string"}, max_output=300)
    toolrun.tool("fail", "seq 500; echo the cause; exit 3 # MY_TOKEN")
    toolrun.config(prices={"input": 1000, "cached": 100, "output": 2000})
    calls = [call("missing"), call("count", note="two\nlines" + "!" * 500), call("fail")]
    server.script(Reply("Let me count.", calls, usage=Tokens(10, 5, cached=4)), Reply("Done", usage=None))

    run = toolrun("once", "-t", "tools.d", "go", env={"MY_TOKEN": "hunter2"}, code=0)

    expected = [
        r"Let me count\.",
        r"-> missing\(\)",
        r"<- missing not run: there is no such tool.*",
        r'-> count\(note="two\\nlines!+…\)',
        r"<- count ok in \d.* m?s: .*…",
        r"   the result was truncated.*",
        r"-> fail\(\)",
        r"<- fail failed in .*status 3.* lines … 499 500 the cause",
        r"   withheld as secret: MY_TOKEN \(see pass_env\)",
        r"tokens: 10 in \(4 cached\), 5 out; cost: \$0\.0164",
    ]
    assert re.fullmatch("\n".join(expected) + "\n", run.stderr), run.stderr


def test_a_quiet_run_shows_no_progress_even_on_a_terminal(toolrun, server):
    toolrun.tool("look", "echo seen")
    server.script(call("look"), "Done")
    terminal = toolrun.terminal("once", "-q", "-t", "tools.d", "go")

    assert terminal.finish().code == 0
    assert terminal.text == "Done"


def test_a_quiet_run_still_warns_of_a_truncated_result(toolrun, server):
    toolrun.tool("count", "seq 1000", max_output=300)
    server.script(call("count"), "Done")

    run = toolrun("once", "-q", "-t", "tools.d", "go", code=0)

    assert re.fullmatch(r"warning: count: the result was truncated.*\n", run.stderr)


def test_a_log_says_once_what_went_wrong_and_shows_the_cause(toolrun, server):
    toolrun.tool("digits", "true", type="custom", format={"syntax": "regex", "definition": "[0-9]+"})
    toolrun.tool("chatty", python="def run():\n    print('noise\\n' * 50)\n    raise KeyError('cause')\n")
    toolrun.tool("flood", "seq 1000; exit 3", max_output=100)
    server.script([call("digits", input="x"), call("chatty"), call("flood")], "Done")

    run = toolrun("once", "-t", "tools.d", "go", code=0)

    refused, raised, cut = re.findall(r"<- (.*)", run.stderr)
    assert (refused.count("digits"), refused.count("not run")) == (1, 1)
    assert re.match(r"chatty failed in [\d.]+ m?s: KeyError: 'cause' at <chatty>:3 in run", raised)
    assert re.match(r"flood failed in [\d.]+ m?s: its script exited with status 3", cut)


def test_a_narrow_terminal_keeps_the_last_line_of_a_failure(toolrun, server):
    toolrun.tool("build", "for n in 1 2 3 4; do seq -s ' ' 60; done; echo the disk is full; exit 1")
    server.script(call("build"), "Done")
    terminal = toolrun.terminal("once", "go", columns=50)

    assert (terminal.finish().code, "the disk is full" in terminal.text) == (0, True)
