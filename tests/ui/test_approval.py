"""The question that a `confirm` tool asks."""

import re
import subprocess

import pytest
from support.agents import add_code, script
from support.manual import ROOT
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


def test_a_rule_starts_as_the_exact_call_and_can_be_widened_listed_and_revoked(toolrun, server):
    texts = ["pytest a", "pytest b", "pytest c; rm", "pytest d"]
    server.script([call("write", text=text) for text in texts[:3]], "First", call("write", text=texts[3]))
    terminal = toolrun.terminal("chat", "go")
    terminal.wait_for(QUESTION)

    terminal.send("r\r")
    terminal.wait_for("Rule: write(text=pytest a)")
    terminal.send("\x7f\x7fz)\r")
    terminal.wait_for(lambda text: "does not match" in text and text.count("Rule: ") == 2)
    terminal.send("\x7f\x7f*)\r")
    terminal.wait_for(lambda text: text.count(QUESTION) == 2)
    assert toolrun.read("written") == "pytest apytest b"
    terminal.send("n no\r")
    terminal.wait_for(re.compile(r"First[\s\S]*^>", re.MULTILINE))
    terminal.send("/approvals\r")
    terminal.wait_for("1  write(text=pytest *)")
    terminal.send("/approvals revoke 1\r")
    terminal.wait_for("revoked")
    terminal.send("again\r")

    terminal.wait_for(lambda text: text.count(QUESTION) == 3)
    assert toolrun.read("written") == "pytest apytest b"


@pytest.mark.parametrize(
    "handler",
    [
        {"shell": "touch ran", "preview": r"""printf '@@ -1 +1 @@\n-old\n+%s\r\033[2K\n' "$ARG_NAME" """},
        {
            "python": "def run(name, text):\n    open('ran', 'w')\n",
            "preview": "def run(name, text):\n    return f'@@ -1 +1 @@\\n-old\\n+{name}\\r\\x1b[2K'\n",
        },
    ],
)
def test_a_preview_stands_in_for_long_arguments_which_stay_one_key_away(toolrun, server, handler):
    toolrun.tool("edit", parameters={"name": "string", "text": "string"}, confirm=True, **handler)
    server.script(call("edit", name="new", text="first\nsecond"), "Done")
    terminal = toolrun.terminal("once", "-q", "go")

    shown = terminal.wait_for(QUESTION)
    assert ("name: new" in shown, "second" in shown, r"+new\r\x1b[2K" in shown) == (True, False, True)
    assert b"\x1b[31m-old" in terminal.raw
    terminal.send("v\r")
    terminal.wait_for("│ second")
    assert toolrun.read("ran") is None
    terminal.send("y\r")

    assert (terminal.finish().code, toolrun.read("ran")) == (0, "")


def test_an_empty_preview_shows_every_argument(toolrun, server):
    toolrun.tool("edit", "true", {"text": "string"}, confirm=True, preview="true")
    server.script(call("edit", text="first\nsecond"))

    assert "│ second" in toolrun.terminal("once", "-q", "go").wait_for(QUESTION)


def test_a_failed_preview_goes_to_the_model_and_holds_up_no_other_call(toolrun, server):
    toolrun.tool("edit", "touch ran", confirm=True, preview="echo no such passage >&2; exit 1")
    toolrun.tool("next", "touch next")
    server.script([call("edit"), call("next")], "Done")
    terminal = toolrun.terminal("once", "go")

    assert terminal.finish().code == 0
    assert (QUESTION in terminal.text, toolrun.read("ran"), toolrun.read("next")) == (False, None, "")
    assert "no such passage" in server.last.results[0]


@pytest.mark.parametrize(("flags", "code"), [([], 5), (["--yes"], 0)])
def test_a_preview_runs_only_when_somebody_is_asked(toolrun, server, flags, code):
    toolrun.tool("edit", "true", confirm=True, preview="touch previewed")
    server.script(call("edit"), then="Done")

    toolrun("once", *flags, "go", code=code)

    assert toolrun.read("previewed") is None


def test_the_example_editing_tools_show_a_diff_and_ask_nobody_about_an_edit_that_cannot_apply(
    toolrun, server
):
    toolrun.write("a.txt", "one\r\ntwo\r\n")
    edits = [call("replace_in_file", path="a.txt", old=old, new="2") for old in ("three", "two")]
    server.script([*edits, call("create_file", path="b.txt", content="x\ny")], "Done")
    terminal = toolrun.terminal("once", "-q", "-t", ROOT / "tools.d", "go")

    assert "┃  one\n  ┃ -two\n  ┃ +2\n" in terminal.wait_for(QUESTION)
    terminal.send("y\r")
    assert "┃ +x\n  ┃ +y\n" in terminal.wait_for(lambda text: text.count(QUESTION) == 2)
    terminal.send("y\r")

    assert (terminal.finish().code, toolrun.read("a.txt")) == (0, "one\r\n2\r\n")
    assert "0 times" in server.last.results[0]


def test_validate_checks_a_preview_as_it_does_the_handler(toolrun):
    toolrun.tool("a", 'echo "$ARG_TEXT"', {"text": "string"}, confirm=True, preview="cat $ARG_TEXT")
    toolrun.tool("b", python="def run():\n    pass\n", confirm=True, preview="gone.py:show")

    report = toolrun("validate", code=1).stdout

    assert re.search(r"\[unquoted-argument\]\n.*preview: cat", report)
    assert re.search(r"\[python-handler\]\n.*preview: gone.py", report)


def test_a_narrow_terminal_says_who_asks_how_long_a_value_is_and_how_each_call_ended(toolrun, server):
    toolrun.tool("post", "exit 1", {"text": "string"}, confirm=True, preview="echo ready")
    add_code(toolrun, "post")
    server.script(script("await post(text='word ' * 30 + '\\nend\\n')"), "Done")
    terminal = toolrun.terminal("once", "go", columns=50)

    assert "inside run_code:\n? post needs your approval\n  text: (2 lines)\n" in terminal.wait_for(QUESTION)
    terminal.send("y\r")

    assert terminal.finish().code == 0
    assert re.search(r'✗ post\(text="word.*…  failed', terminal.text)
