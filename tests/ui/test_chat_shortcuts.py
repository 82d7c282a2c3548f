"""`@path` and `!command` in `toolrun chat`."""

import os
import re

import pytest

from toolrun.cli.chat.syntax import mentioned_files

TOKEN = "s3cr3t-0f-the-user-1234567890"


def enter(terminal, keys, shown):
    terminal.wait_for(re.compile(r"\n>$"))
    terminal.send(keys)
    return terminal.wait_for(shown)


def test_only_files_that_exist_are_mentions(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "folder").mkdir()
    for name in ("a.txt", "my plan.md", "example.com", "what?", "test"):
        (tmp_path / name).write_text("x")
    cases = {
        "@a.txt": ["a.txt"],
        "see @a.txt, (@./a.txt) and @a.txt's end": ["a.txt"],
        'is it "@a.txt"?! or @what??': ["a.txt", "what?"],
        '@"my plan.md". @~/a.txt,@test': ["my plan.md", "~/a.txt", "test"],
        r"@my\ plan.md; @'my plan.md'": ["my plan.md"],
        "读 @a.txt。": ["a.txt"],
        "ada@example.com @property @folder @my plan.md @ @. @/dev/null @~\0": [],
        "`cat @a.txt ` \\@a.txt\n```\n@test\ndef f(): ...\n```": [],
    }

    assert {text: mentioned_files(text) for text in cases} == cases


def test_a_mention_is_completed_and_attached_and_a_bad_one_keeps_the_prompt(toolrun, server):
    toolrun.write("notes/my plan.txt", "the plan")
    toolrun.write("photo.png", b"\x89PNG\r\n\x1a\n pixels")
    toolrun.write("blob", b"\0\1")
    server.script("Read")
    terminal = toolrun.terminal("chat")

    enter(terminal, "@blob\r", re.compile(r"error: blob is not UTF-8.*\n> @blob$", re.DOTALL))
    for keys, shown in [
        ("\x15see @no\t", "see @notes/"),
        ("\t", "@notes/my\\ plan.txt"),
        (' @"ph\t', '.png"'),
    ]:
        terminal.send(keys)
        terminal.wait_for(shown)
    terminal.send("\r")
    terminal.wait_for(re.compile("attached notes/my plan.txt, photo.png.*Read", re.DOTALL))

    typed = 'see @notes/my\\ plan.txt @"photo.png"'
    assert server.last.user_texts == [f'{typed}\n\n<file name="notes/my plan.txt">\nthe plan\n</file>']
    assert len(server.last.media) == 1


def test_a_command_is_the_users_own_and_its_output_joins_the_next_prompt(toolrun, server):
    server.script("Seen", "Again")
    terminal = toolrun.terminal("chat", env={"SHELL": "/bin/bash", "MY_TOKEN": TOKEN})

    enter(terminal, '!echo "$0 $MY_TOKEN" | tee seen >&2; exit 3\r', "(exit code 3;")
    enter(terminal, "!seq 20000 | paste -s\r", "(exit code 0;")
    enter(terminal, '!echo name; read a; echo "hi $a"; sleep 600\r', "\nname")
    terminal.send("Ada\r")
    terminal.wait_for("hi Ada")
    terminal.send("\x03")
    enter(terminal, "!trap '' INT; echo deaf; exec sleep 600\r", "\ndeaf")
    terminal.send("\x03")
    enter(terminal, "why?\r", "Seen")
    enter(terminal, " !important\r", "Again")

    first, second = server.last.user_texts
    assert (toolrun.read("seen"), second) == (f"/bin/bash {TOKEN}\n", "!important")
    assert first.startswith("why?\n\n<shell>\n$ echo") and len(first) < 31_000
    assert "\n/bin/bash [masked:MY_TOKEN]\n(exit code 3)" in first
    assert re.search(r"characters left out.*20000\n.*hi Ada\n\(interrupted\)", first, re.DOTALL)


def test_piped_lines_and_the_argument_run_nothing_and_attach_nothing(toolrun, server):
    toolrun.write("private.txt", "mine")
    server.script(then="Heard")
    lines = ["!touch ran", "see @private.txt"]

    toolrun("chat", stdin="\n".join(lines), code=0)
    assert server.last.user_texts == lines
    toolrun.terminal("chat", " ".join(lines)).wait_for("Heard")

    assert (server.last.user_texts, toolrun.read("ran")) == ([" ".join(lines)], None)


def test_a_ctrl_d_that_comes_before_the_prompt_is_back_leaves_but_ctrl_space_does_not(toolrun):
    os.mkfifo(toolrun.cwd / "gate")
    terminal = toolrun.terminal("chat")

    enter(terminal, "\0!echo held; cat gate\r", "\nheld")
    terminal.send("\x04x")
    terminal.wait_for("held\nx")  # the echo shows that the terminal has taken both
    (toolrun.cwd / "gate").write_text("")

    assert terminal.finish().code == 0


@pytest.mark.parametrize("term", ["xterm", "dumb"])
def test_a_ctrl_d_that_comes_before_a_run_listens_leaves_after_it(toolrun, server, term):
    server.script("Heard")
    terminal = toolrun.terminal("chat", "hello", env={"TERM": term})

    terminal.send("\x04")

    assert (terminal.finish().code, "Heard" in terminal.text) == (0, True)
