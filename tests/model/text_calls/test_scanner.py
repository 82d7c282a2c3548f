"""Reading a reply's text gives the same however it is cut, and loses none of it."""

import json
import random

import pytest
from support.markup import BARE, BOOKED, MARKUP, OPENING_MARKUP, scan

EVERY = MARKUP | OPENING_MARKUP | BARE


@pytest.mark.parametrize("family", MARKUP)
def test_several_calls_are_read_in_order(family):
    one = MARKUP[family]
    text, _, calls = scan(f"On it.\n{one}\n{one}\n")

    assert text == "On it.\n"
    assert [(name, json.loads(arguments)) for name, arguments in calls] == [("book", BOOKED)] * 2


@pytest.mark.parametrize("asked_for_text", [False, True])
def test_a_call_that_breaks_off_never_has_other_arguments(asked_for_text):
    for markup in EVERY.values():
        for length in range(len(markup)):
            for _, arguments in scan([markup[:length]], asked_for_text)[2]:
                assert arguments is None or json.loads(arguments) == BOOKED, markup[:length]


@pytest.mark.parametrize("asked_for_text", [False, True])
def test_any_text_reads_the_same_however_it_is_cut(asked_for_text):
    chance = random.Random(7)
    words = [
        " ",
        "\n",
        "`",
        "```",
        "So ",
        "</think>",
        "<think>",
        "<tool_response>",
        "<tool_call>",
        '"',
        "\\",
        "[",
    ]

    def part():
        markup = chance.choice(list(EVERY.values()))
        at = chance.randrange(len(markup))
        return chance.choice(
            [markup, markup[:at], markup[at:], markup[:at] + markup[at + 1 :], *words[:: at % 5 + 1]]
        )

    for _ in range(700):
        text = "".join(part() for _ in range(chance.randint(1, 4)))
        cuts = sorted(chance.choices(range(len(text) + 1), k=6))
        shown, reasoning, calls = whole = scan([text], asked_for_text)

        assert scan(text, asked_for_text) == whole, text
        assert (
            scan([text[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)], asked_for_text) == whole
        )
        assert calls or reasoning or "</think>" in text or "analysis<|message|>" in text or shown == text


def test_a_tag_that_is_mentioned_does_not_swallow_the_call_after_it():
    text, _, calls = scan([f"I use the <tool_call> tag for it.\n{MARKUP['Hermes']}"])

    assert (text, len(calls)) == ("I use the <tool_call> tag for it.\n", 1)
