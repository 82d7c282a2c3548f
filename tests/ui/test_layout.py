"""Properties of the live view's layout, on seeded random input."""

import json
import random
import re

import pytest

from toolrun.core import events
from toolrun.ui.lines import measure, wrap
from toolrun.ui.transcript import Transcript

WORDS = [
    "a",
    "word",
    "日本語のテキスト。",
    "🎉",
    "👩‍💻",
    "é",
    "x" * 70,
    "<tag>",
    "&amp;",
    "[bold]",
    "\t",
    " ",
]
STARTS = ["", "", "- ", "  1. ", "> ", "## ", "| ", "|---|---|", "```", "```python", "    ", "\x1b[2J"]


def text_of(lines):
    return ["".join(text for text, _ in line).rstrip() for line in lines]


def chunks(text, chance):
    while text:
        size = chance.randint(1, 40)
        yield text[:size]
        text = text[size:]


def play(stream, width=60, height=20):
    """The scrollback after drawing a frame for each event. Every live area must fit the window."""
    transcript, scrollback = Transcript(show_answer=True), []
    transcript.width = width
    for event in [events.TurnStarted(1), *stream, events.Finished(1, "", 0)]:
        transcript.apply(event)
        finished, live = transcript.frame(height)
        scrollback += finished
        assert len(live) <= height
        assert all(text.isprintable() for text in [row.replace("\u200d", "") for row in text_of(live)])
    assert live == []
    return text_of(scrollback)


@pytest.mark.parametrize("seed", range(5))
def test_wrapped_rows_fit_and_lose_nothing_but_spaces(seed):
    chance = random.Random(seed)
    for _ in range(100):
        line = [(chance.choice(WORDS).expandtabs() + chance.choice(["", " "]), str(n)) for n in range(20)]
        width = chance.randint(2, 50)

        rows = wrap(line, width)

        assert all(measure(row) <= width for row in rows)
        kept = [(char, style) for row in rows for text, style in row for char in text if char != " "]
        assert kept == [(char, style) for text, style in line for char in text if char != " "]


@pytest.mark.parametrize("seed", range(20))
def test_the_scrollback_has_each_word_once_however_the_text_was_split(seed):
    chance = random.Random(seed)
    marks = ["", "", "*", "**", "`", "_", "|"]
    lines = [
        f"{chance.choice(STARTS)} {(mark := chance.choice(marks))}w{number}w{mark} "
        + " ".join(chance.choices(WORDS, k=chance.randint(0, 4)))
        + chance.choice(["", "", "\n"])
        for number in range(40)
    ]
    text, width = "\n".join(lines), chance.randint(39, 100)

    streamed = play([events.TextDelta(1, part) for part in chunks(text, chance)], width)

    assert streamed == play([events.TextDelta(1, text)], width)
    assert re.findall(r"w(\d+)w", "\n".join(streamed)) == [str(number) for number in range(40)]


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("<think>a</think> <!-- b --> &amp; [red]c[/]", ["<think>a</think> <!-- b --> &amp; [red]c[/]"]),
        ("**a** *b* `c*d`", ["a b c*d"]),
        (r"__init__, a_b_c, 2*3*4, src/*/a*.py, C:\*.txt, \\host", None),
        (r"`a` and \\host\$x", [r"a and \\host\$x"]),
        ("glob *.py or *.md, a*b and c*d", None),
        ("2**3 and 4**5, src/**/a or lib/**/b, *a/* too", None),
        ("*One.* **Two**, (*three*) ***four*** **`five`**", ["One. Two, (three) four five"]),
        ("Run:\n\n    indented *code*\n    - `x`", ["Run:", "", "    indented *code*", "    - `x`"]),
        ("1. a\n    - *b*\n\n      *c*\nd\n    *e*", ["1. a", "    • b", "", "      c", "d", "    *e*"]),
        (r"\_a\_", ["_a_"]),
        ("[docs](https://example.com/é)", ["docs (https://example.com/é)"]),
        ("[1]: https://example.com", None),
        ("- a\n  * b\n7. c\n> d", ["• a", "  • b", "7. c", "│ d"]),
        ("````md\n```\n# **a**\n```\n````\n# b", ["╭─ md", "```", "# **a**", "```", "╰─", "b"]),
        ("| a | n |\n|---|--:|\n| `x\\|y` | 1 | z |", ["a     n", "───  ──  ──", "x|y   1  z"]),
        ("| not a table |", None),
        ("\n\na\n\n\n\nb\n\n", ["a", "", "b"]),
    ],
)
def test_markdown_swallows_nothing_but_its_own_marks(markdown, shown, monkeypatch):
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.setenv("TERM", "xterm")

    assert play([events.TextDelta(1, markdown)]) == (shown or [markdown])


@pytest.mark.parametrize("seed", range(10))
def test_interleaved_calls_fit_any_window_and_end_in_the_models_order(seed):
    chance = random.Random(seed)
    values = ["", "\x1b[2J\r\u202e\ud83d", "line\n" * 30, "語" * 300, None, [], {}, [1, 2], [{"a": ["b\nc"]}]]
    calls = {f"tool{n}": {f"k{k}": chance.choice(values) for k in range(n % 4)} for n in range(seed * 3)}
    unsent = {name: list(chunks(json.dumps(arguments), chance)) for name, arguments in calls.items()}
    stream = [events.CallStarted(1, name, name) for name in calls]
    while names := [name for name in unsent if unsent[name]]:
        name = chance.choice(names)
        stream.append(events.CallDelta(1, name, name, unsent[name].pop(0)))
    for name in chance.sample(list(calls), len(calls)):
        stream += [events.CallRunning(1, name, name), events.CallOutput(1, name, name, "10%\r20%\n\n\x07")]
        stream += [events.CallResult(1, name, name, calls[name], "ok", chance.choice(values[:4]))]

    shown = play(stream, width=chance.randint(10, 80), height=chance.randint(2, 30))

    assert [line.removeprefix("✓ ") for line in shown if line.startswith("✓")] == list(calls)


def test_a_call_that_never_got_a_result_is_not_left_waiting():
    cut_off = [events.CallStarted(1, "a", "whole"), events.CallDelta(1, "a", "whole", "{}")]
    cut_off += [events.CallStarted(1, "b", "half"), events.CallDelta(1, "b", "half", "{")]
    stopped = [events.CallRunning(1, "c", "slow")]

    shown = play(stopped + cut_off)

    assert list(filter(None, shown)) == ["⊘ slow  interrupted", "⊘ whole  not run", "⊘ half  not run"]
