"""Calls and reasoning that a server leaves in a reply's text."""

import json

import pytest
from support.markup import BARE, BOOK, BOOKED, MARKUP, OPENING_MARKUP
from support.server import Reply, call

NOTE = '{"name": "note", "arguments": {"text": "a"}}'
TAGGED = f"<tool_call>{NOTE}</tool_call>"


def shown(run, kind):
    """The deltas of this kind that no retry has voided."""
    texts = []
    for event in run.events:
        if event["type"] == "retry":
            texts.clear()
        elif event["type"] == kind:
            texts.append(event["text"])
    return "".join(texts)


@pytest.mark.parametrize("mode", ["native", "text"])
def test_every_family_s_markup_is_a_call(toolrun, server, api, mode):
    toolrun.tool("book", "echo booked", BOOK)
    replies = [*(f"On it. {each}" for each in MARKUP.values()), *OPENING_MARKUP.values()]
    server.script(*[Reply([text[at : at + 7] for at in range(0, len(text), 7)]) for text in replies], "Done")

    run = toolrun("once", "go", "--events", "--max-turns", 99, "--tool-calls", mode, code=0)

    mended = ["markup"] if mode == "native" else []
    assert [
        (each["name"], each["arguments"], each["status"], each["mended"]) for each in run.events[-1]["calls"]
    ] == [("book", BOOKED, "ok", mended)] * len(replies)
    assert shown(run, "text_delta") == "On it. " * len(MARKUP) + "Done"
    assert run.stderr.count("did not parse") == (mode == "native")
    if mode == "native":
        assert [json.loads(each.arguments) for each in server.last.calls] == [BOOKED] * len(replies)
        assert set(server.last.assistant_texts) == {"On it."}


def test_a_call_from_the_text_gets_every_check(toolrun, server, notes):
    toolrun.tool("risky", "touch ran", confirm=True)
    server.script(
        TAGGED.replace('"a"', "3"),
        TAGGED.replace("}}", "}"),
        TAGGED[:-16],
        "<function=note><parameter=text>a</parameter>",
        TAGGED.replace('"note"', '"functions.Note"').replace('"a"', '"a\nb"'),
        '<tool_call>{"name": "risky"}</tool_call>',
    )

    run = toolrun("once", "go", "--json", code=5)

    assert [each["status"] for each in run.json["calls"]] == ["invalid"] * 4 + ["ok", "held"]
    assert run.json["calls"][4]["mended"] == ["markup", "name", "line_break"]
    assert "incomplete" in server.last.results[1]
    assert (notes(), toolrun.read("ran")) == (["a\nb"], None)


def test_a_reply_at_the_token_limit_runs_nothing(toolrun, server, notes):
    server.script(Reply(TAGGED, ending="length"))

    assert (toolrun("once", "go", code=4).stdout, notes()) == ("", [])


def test_markup_beside_a_real_call_is_text(toolrun, server, api, notes):
    server.script(Reply(TAGGED, [call("ping")]), "Done")

    toolrun("once", "go", code=0)

    assert (notes(), server.last.assistant_texts) == ([None], [TAGGED])


@pytest.mark.parametrize(("read_only", "flags"), [(True, []), (False, ["--tool-calls", "text"])])
def test_bare_json_runs_unasked_if_it_is_harmless_or_was_asked_for(toolrun, server, read_only, flags):
    toolrun.tool("book", "echo booked", BOOK, read_only=read_only)
    server.script(*BARE.values(), "Done")

    run = toolrun("once", "go", "--json", *flags, code=0)

    assert [(each["arguments"], each["status"]) for each in run.json["calls"]] == [(BOOKED, "ok")] * len(BARE)


def test_other_bare_json_needs_approval_also_after_a_resume(toolrun, server, notes):
    server.script(NOTE, "Done")

    (held,) = toolrun("once", "go", "--json", code=5).json["calls"]
    toolrun("once", "--continue", code=5)
    toolrun("once", "--continue", "--tool-calls", "text", code=5)
    assert notes() == []
    (ran,) = toolrun("once", "--continue", "--json", "--approve-call", held["id"], code=0).json["calls"]

    assert (notes(), ran["mended"], ran["approved_by"]) == (["a"], ["bare_call"], "approve-call")


ANSWERS = [
    f"Write `{TAGGED}`",
    f"Like this:\n```xml\n{TAGGED}\n```",
    f"Like this:\n```\n{TAGGED}",
    f"Qwen writes {TAGGED} for a call.",
    f"It said:\n{TAGGED}\nThat is all.",
    f"Send {NOTE}",
    f"{NOTE} is what I would send.",
    '{"name": "Ada", "arguments": {}}',
    '{"name": "note"}',
    '{"name": "note", "description": "A tool", "parameters": {}}',
    "[1] a < b, and [note] is a word",
    "<tool_call> is a tag.",
    "End with `</think>` or with </think> alone.",
    "Put it between <think>\nand\n</think>\nfirst.",
    '{"text": "a</think>b"}',
]


@pytest.mark.parametrize("mode", ["native", "text"])
def test_an_answer_that_holds_markup_stays_whole(toolrun, server, notes, mode):
    server.script(then=lambda request: Reply(list(ANSWERS[int(request.user_texts[0])])))
    toolrun.write("in.jsonl", "".join(f'{{"prompt": "{at}"}}\n' for at in range(len(ANSWERS))))

    toolrun("batch", "in.jsonl", "-o", "out.jsonl", "--tool-calls", mode, code=0)

    answers = [json.loads(line)["answer"] for line in toolrun.read("out.jsonl").splitlines()]
    assert (sorted(answers), notes()) == (sorted(ANSWERS), [])


@pytest.mark.parametrize("mode", ["native", "text"])
def test_the_events_of_an_answer_with_markup_add_up_to_it(toolrun, server, notes, mode):
    server.script(Reply(list(ANSWERS[3])))

    run = toolrun("once", "go", "--events", "--tool-calls", mode, code=0)

    assert (shown(run, "text_delta"), run.events[-1]["calls"]) == (ANSWERS[3], [])


@pytest.mark.parametrize("text", [TAGGED, NOTE])
def test_nothing_is_a_call_under_tool_choice_none(toolrun, server, notes, text):
    server.script(text)

    assert (toolrun("once", "go", "--tool-choice", "none", code=0).stdout, notes()) == (text + "\n", [])


@pytest.mark.parametrize("mode", ["native", "text"])
def test_json_that_matches_the_output_schema_is_the_answer(toolrun, server, notes, mode):
    toolrun.write("schema.json", '{"type": "object", "required": ["name"]}')
    server.script(NOTE)

    run = toolrun("once", "go", "--output-schema", "schema.json", "--yes", "--tool-calls", mode, code=0)

    assert (run.json, notes()) == (json.loads(NOTE), [])


def test_text_before_a_lone_closing_think_tag_is_reasoning(toolrun, server, api, notes):
    thought = f"Perhaps {TAGGED.replace('note', 'ping')}\nNo."
    server.script(Reply(list(f"{thought}</think>\n{TAGGED}")), Reply(list("So 4.\n</think>\n\nIt is 4.")))

    run = toolrun("once", "go", "--events", code=0)

    assert (run.events[-1]["answer"], notes()) == ("It is 4.", ["a"])
    assert (shown(run, "reasoning_delta"), shown(run, "text_delta")) == ("So 4.\n", "It is 4.")


def test_reasoning_reaches_neither_stdout_nor_a_warning(toolrun, server):
    server.script(Reply(list("So 4.</think>It is 4.")))

    run = toolrun("once", "go", code=0)

    assert run.stdout == "It is 4.\n"
    assert "warning" not in run.stderr
