"""However a server words a call, it runs once, with the arguments meant, and gets one result."""

import json
import re
from collections import Counter

import pytest
import yaml
from support.bent_replies import BENT_REPLIES, PING, A
from support.server import Call, Reply, call
from support.streams import chat, fragment


def outputs(request):
    """The results without the remark that these cases earn by making the same calls."""
    return [text.partition("\n\n[You have made the same call")[0] for text in request.results]


def test_every_bent_reply_runs_the_calls_that_it_means(toolrun, server, api, notes):
    cases = BENT_REPLIES[api]
    server.script(*[reply for reply, _ in cases.values()], "Done")

    run = toolrun("once", "go", "--max-turns", 1000, code=0)

    turns = zip(cases, server.requests[:-1], server.requests[1:], strict=True)
    assert {name: outputs(after)[len(before.results) :] for name, before, after in turns} == {
        name: ["pong" if text is PING else f"noted {text}" for text in texts]
        for name, (_, texts) in cases.items()
    }
    expected = [text for _, texts in cases.values() for text in texts]
    assert notes() == expected
    replayed = [json.loads(each.arguments) for each in server.last.calls]
    assert replayed == [{} if text is PING else {"text": text} for text in expected]
    assert run.stdout == "Done\n"


def test_starting_calls_early_never_runs_one_on_part_of_its_arguments(toolrun, server, api, notes):
    handler = yaml.safe_load(toolrun.read("tools.d/note.yaml"))["handler"]
    optional_text = {"type": "object", "properties": {"text": {"type": "string"}}}
    toolrun.tool("note", parameters=optional_text, read_only=True, **handler)
    cases = [(reply, texts) for reply, texts in BENT_REPLIES[api].values() if PING not in texts]
    server.script(*[reply for reply, _ in cases], "Done")

    toolrun("once", "go", "--max-turns", 1000, code=0)

    expected = [text for _, texts in cases for text in texts]
    assert outputs(server.last) == [f"noted {text}" for text in expected]
    assert Counter(notes()) == Counter(expected)


def test_the_servers_id_is_kept_unless_it_is_missing_or_used(toolrun, server, api, notes):
    long_id = "gateway-" + "x" * 200
    ids = ["x", "x", "", long_id]
    server.script(*[Call("note", {"text": f"n{at}"}, id=each) for at, each in enumerate(ids)], "Done")

    toolrun("once", "go", code=0)

    first, repeated, _, last = server.last.answers
    assert (first.id, last.id) == ("x", long_id)
    assert re.fullmatch("[A-Za-z0-9]{9}", repeated.id)
    assert server.last.results == [f"noted n{at}" for at in range(4)]


def test_a_call_keeps_its_first_id(toolrun, server, notes):
    server.script(chat(fragment(0, "a", "note", ""), fragment(0, "b", arguments=A)), "Done")

    toolrun("once", "go", code=0)

    assert [each.id for each in server.last.calls] == ["a"]


BROKEN = [
    '{"text": ',
    '{"text": "a"',
    '{"text": "a"}{"text": "b"}',
    "{'text': 'a'}",
    '["a"]',
    '"a"',
    "null",
    "7",
]
BROKEN += [
    '{"text": "a",}',
    '{"text": NaN}',
    '{"text": "a", "text": "b"}',
    "[" * 5000,
    '```json\n{"text": "a"}\n```',
]


def test_broken_arguments_are_never_repaired_and_are_replayed_as_an_object(toolrun, server, api, notes):
    server.script([Call(name, [text]) for text in BROKEN for name in ("note", "ping")], call("ping"), "Done")

    run = toolrun("once", "--json", "go", code=0)

    assert notes() == [PING]
    assert [each["status"] for each in run.json["calls"]] == ["invalid"] * 2 * len(BROKEN) + ["ok"]
    assert all(isinstance(json.loads(each.arguments), dict) for each in server.last.calls)
    assert server.last.calls[0].arguments == "{}"
    assert "JSON" in server.last.results[0]


def test_a_call_with_an_impossible_name_is_refused_and_replayed_with_a_legal_one(toolrun, server, api, notes):
    names = ["", "no such tool!", "x" * 300, "nothing<|channel|>commentary", "笔记"]
    server.script([Call(name, A) for name in names], "Done")

    toolrun("once", "go", code=0)

    assert notes() == []
    assert [bool(re.fullmatch(r"[\w-]{1,64}", each.name, re.ASCII)) for each in server.last.calls] == [
        True
    ] * 5


@pytest.mark.parametrize(
    "markup",
    [
        '<tool_call>{"name":"nothing","arguments":{"text":"a"}}</tool_call>',
        '[TOOL_CALLS][{"name":"note","arguments":{"text":"a"}}] and now I wait.',
    ],
)
def test_markup_that_opens_a_reply_and_is_no_call_runs_nothing_and_is_no_answer(
    toolrun, server, notes, markup
):
    server.script(markup)

    run = toolrun("once", "go", code=3)

    assert (run.stdout, notes()) == ("", [])
    assert "did not parse" in run.stderr


def test_an_answer_may_talk_about_call_markup(toolrun, server, notes):
    answer = 'Qwen writes <tool_call>{"name":"note"}</tool_call> for a call.'
    server.script(answer)

    assert toolrun("once", "go", code=0).stdout == answer + "\n"


@pytest.mark.parametrize("read_only", [True, False])
def test_500_calls_in_one_reply_are_answered_in_order(toolrun, server, api, read_only):
    toolrun.tool(
        "echo", python="def run(n):\n    return n\n", parameters={"n": "integer"}, read_only=read_only
    )
    server.script(Reply(calls=[call("echo", n=n) for n in range(500)]), "Done")

    toolrun("once", "-q", "go", code=0)

    assert server.last.results == [str(n) for n in range(500)]
    assert [each.id for each in server.last.answers] == [each.id for each in server.last.calls]
