"""The live view, given far more text than is usual, or text that is costly to lay out."""

import re
import signal
import subprocess
import termios

import pytest
from support.server import Gate, Reply, call

NUMBERS = [str(number) for number in range(4000)]
WORDS = " ".join(f"w{number}w" for number in NUMBERS)
# Seconds of layout, though the terminal has little to draw: each bracket may start a link.
COSTLY = "".join(f"w{number}w {'[' * 900}](\n" for number in range(400)) + "**the end**\n"


def numbers_in(terminal):
    return re.findall(r"w(\d+)w", terminal.text)


def is_sane(terminal):
    return not terminal.screen.cursor.hidden and termios.tcgetattr(terminal.fd)[3] & termios.ECHO


@pytest.mark.parametrize(
    "text",
    [
        pytest.param("`" * 2_000_000 + "x`", id="backticks"),
        pytest.param("|a" * 9000 + "\n|-|\n" + "|\n" * 10_000, id="ragged table"),
        pytest.param('```python\n"""' + "\\n{a}" * 390 + "\n" * 100_000 + "```", id="open string"),
        pytest.param("".join(f"```l{number}\n```\n" for number in range(2000)), id="unknown languages"),
    ],
)
def test_the_view_gets_past_a_pathological_answer(toolrun, server, text):
    gate = Gate()
    server.script(Reply([f"{text}\nthe end", gate]))
    terminal = toolrun.terminal("once", "go", stdout=subprocess.PIPE)

    terminal.wait_for("the end")
    gate.set()

    assert terminal.finish().stdout == f"{text}\nthe end\n"


@pytest.mark.parametrize("reasoning", [False, True])
def test_long_runs_of_one_mark_are_shown_whole(toolrun, server, reasoning):
    marks = "`*_[<|>語"
    text = "\n".join(mark * 21_000 for mark in marks)
    server.script(Reply("Done", reasoning=text) if reasoning else text)
    terminal = toolrun.terminal("once", "go")

    assert terminal.finish().code == 0
    assert [terminal.text.count(mark) for mark in marks] == [21_000] * len(marks)


def test_a_huge_line_is_wrapped_between_words_and_markdown_goes_on_after_it(toolrun, server):
    server.script(f"{WORDS}\n- **next**")
    terminal = toolrun.terminal("once", "go")

    assert terminal.finish().code == 0
    assert numbers_in(terminal) == NUMBERS
    assert "w3999w\n• next" in terminal.text


def test_a_huge_line_of_code_stays_one_line(toolrun, server):
    server.script(f"```python\n{WORDS}\n```\n- next")
    terminal = toolrun.terminal("once", "go")

    assert terminal.finish().code == 0
    assert WORDS.encode() in terminal.raw
    assert "w3999w\n╰─\n• next" in terminal.text


@pytest.mark.parametrize("second_line", ["|---|---|", "| not a table |"])
def test_a_tall_table_has_its_header_and_each_row_once(toolrun, server, second_line):
    rows = [f"| w{number}w | *a* |" for number in NUMBERS[:1200]]
    server.script("\n".join(["| name | value |", second_line, *rows]))
    terminal = toolrun.terminal("once", "go")

    assert terminal.finish().code == 0
    assert numbers_in(terminal) == NUMBERS[:1200]
    assert terminal.text.count("name") == 1


def test_huge_arguments_and_output_take_a_few_rows(toolrun, server):
    text = "`*[|語e\u0301" * 100_000
    toolrun.tool("echo", python="def run(text):\n    return text\n", parameters={"text": "string"})
    server.script(call("echo", text=text), "Done")
    terminal = toolrun.terminal("once", "go")

    assert terminal.finish().code == 0
    assert "700,000 characters in all" in terminal.text
    assert len(terminal.lines) < 30


@pytest.mark.parametrize("ended", [False, True])
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGALRM])
def test_a_stop_does_not_wait_for_layout_and_loses_no_text(toolrun, server, stop, ended):
    server.script(Reply([COSTLY] if ended else [COSTLY, Gate()]))
    terminal = toolrun.terminal("once", "--timeout", "600", "go")
    terminal.wait_for("w0w")

    terminal.process.send_signal(stop)  # SIGALRM is how the time limit arrives

    assert terminal.finish().code == (4 if stop == signal.SIGALRM else 128 + stop)
    assert numbers_in(terminal) == NUMBERS[:400]
    assert terminal.text.count("[") == 400 * 900
    assert "**the end**" in terminal.text
    assert is_sane(terminal)
