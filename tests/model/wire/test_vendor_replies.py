"""Parts of a reply that only some vendors and gateways send."""

import pytest
from support.server import Http, Sse

PING = {"index": 0, "id": "c1", "type": "function", "function": {"name": "ping", "arguments": "{}"}}
NOTE = PING | {"id": "c2", "function": {"name": "note", "arguments": '{"text": "a"}'}}


def stream(*deltas):
    chunks = [{"choices": [{"index": 0, "delta": delta}]} for delta in (*deltas, {"tool_calls": [PING]})]
    return Sse(*chunks, "[DONE]")


def whole(*messages, **fields):
    choices = [{"index": at, "message": each, "finish_reason": "stop"} for at, each in enumerate(messages)]
    return Http(200, {"choices": choices, **fields})


@pytest.mark.parametrize(("prices", "cost"), [(None, 0.25), ({"input": 1000, "output": 1000}, 0.11)])
def test_hidden_thinking_is_output_and_prices_beat_a_reported_cost(toolrun, server, prices, cost):
    toolrun.config(prices=prices)
    usage = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 110, "cost": 0.25}
    server.script(whole({"content": "Done"}, usage=usage))

    usage = toolrun("once", "--json", "go", code=0).json["usage"]

    assert (usage["output_tokens"], usage["reasoning_tokens"], usage["cost"]) == (100, 95, cost)


@pytest.mark.parametrize("api", ["responses", "messages"])
def test_a_reported_cost_is_read_on_the_other_apis(toolrun, server, api):
    usage = {"input_tokens": 10, "output_tokens": 5, "cost": 0.25}
    usage |= {"is_byok": True, "cost_details": {"upstream_inference_cost": 1}}
    text = [{"type": "text", "text": "Done"}]
    server.script(
        Http(200, {"content": text, "output": [{"type": "message", "content": text}], "usage": usage})
    )

    assert toolrun("once", "--api", api, "--json", "go", code=0).json["usage"]["cost"] == 1.25


def test_litellms_thinking_blocks_go_back_whole(toolrun, server, notes):
    def block(thinking, **fields):
        return {"type": "thinking", "thinking": thinking, **fields}

    redacted = {"type": "redacted_thinking", "data": "xyz"}
    fragments = [
        block("a"),
        block("b"),
        block("", signature="s1"),
        redacted,
        block("c"),
        block("c", signature="s2"),
    ]
    server.script(stream(*({"thinking_blocks": [fragment]} for fragment in fragments)), "Done")

    toolrun("once", "go", code=0)

    sent = server.last.json["messages"][1]["thinking_blocks"]
    assert sent == [block("ab", signature="s1"), redacted, block("c", signature="s2")]


def test_mistrals_signed_chunks_go_back_before_the_text(toolrun, server, notes):
    def chunk(text, **fields):
        return {"type": "thinking", "thinking": [{"type": "text", "text": text}], **fields}

    server.script(
        stream({"content": [chunk("a")]}, {"content": [chunk("b", signature="s")]}, {"content": "So"}), "Done"
    )

    toolrun("once", "go", code=0)

    assert server.last.json["messages"][1]["content"] == [
        chunk("ab", signature="s"),
        {"type": "text", "text": "So"},
    ]


def test_a_compaction_block_is_filled_by_its_delta(toolrun, server):
    filled = {"content": "A summary.", "encrypted_content": "xyz"}
    events = Sse(
        {"type": "content_block_start", "index": 0, "content_block": {"type": "compaction", "content": None}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "compaction_delta", **filled}},
        {"type": "message_delta", "delta": {"stop_reason": "compaction"}},
        {"type": "message_stop"},
    )
    server.script(events, "Done")

    toolrun("once", "--api", "messages", "go", code=0)

    assert server.last.json["messages"][1]["content"] == [{"type": "compaction", **filled}]


@pytest.mark.parametrize("streamed", [False, True])
def test_calls_in_later_choices_run_once(toolrun, server, notes, streamed):
    parts = [
        {"content": "Let me see."},
        *({"tool_calls": [each]} for each in (PING, NOTE, NOTE | {"id": "c3"})),
    ]
    deltas = {"choices": [{"index": at, "delta": part} for at, part in enumerate(parts)]}
    server.script(Sse(deltas, "[DONE]") if streamed else whole(*parts), "Done")

    toolrun("once", "go", code=0)

    assert (notes(), server.last.assistant_texts) == ([None, "a"], ["Let me see."])


def test_a_later_choice_that_was_cut_off_runs_nothing(toolrun, server, notes):
    reply = whole({"content": "Let me see."}, {"tool_calls": [PING]})
    reply.body["choices"][1]["finish_reason"] = "length"
    server.script(reply)

    toolrun("once", "go", code=4)

    assert notes() == []


def test_of_the_alternatives_that_the_user_asked_for_only_the_first_counts(toolrun, server, notes):
    toolrun.config(extra_body={"n": 2})
    server.script(whole({"content": "Done"}, {"tool_calls": [PING]}))

    assert (toolrun("once", "go", code=0).stdout, notes()) == ("Done\n", [])
