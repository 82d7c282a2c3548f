"""Refusals and streams that look like one thing and are another."""

import json

import pytest
from support.server import Call, Cut, Reply, Sse, call, error


def chat(delta, reason=None):
    return {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]}


def fragment(index, name, arguments):
    return {
        "tool_calls": [
            {"index": index, "id": f"c{index}", "function": {"name": name, "arguments": arguments}}
        ]
    }


@pytest.mark.parametrize(
    ("api", "complaint"),
    [
        ("responses", "Vector store vs_1 is expired."),
        ("chat", "The response was filtered due to the prompt triggering a content management policy."),
        ("chat", "max_tokens is too large: 9000. This model supports at most 4096 completion tokens."),
        ("chat", "The `reasoning_content` in the thinking mode must be passed back to the API."),
    ],
)
def test_a_refusal_that_only_shares_a_word_with_a_field_changes_nothing(
    toolrun, server, notes, api, complaint
):
    toolrun.config(api=api, max_tokens=9000)
    server.script(Reply(calls=[call("ping")], reasoning="Hm."), error(400, complaint))

    assert complaint in toolrun("once", "go", code=3).stderr
    assert len(server.requests) == 2


def test_a_change_that_did_not_help_is_taken_back(toolrun, server):
    refusal = error(400, "Something about stream_options.")
    server.script(refusal, refusal, "Done")

    toolrun("chat", stdin="first\nsecond\n")

    assert ["stream_options" in request.json for request in server.requests] == [True, False, True]


def test_a_refusal_in_the_middle_of_a_stream_voids_what_came_before(toolrun, server):
    refusal = {"error": {"type": "invalid_request_error", "message": "stream_options is not supported"}}
    server.script(Sse(chat({"content": "Lost"}), refusal), "Done")

    kinds = [event["type"] for event in toolrun("once", "--events", "go", code=0).events]

    assert kinds[:2] == ["text_delta", "retry"]


@pytest.mark.parametrize(
    "complaint",
    [
        "Input is too long for requested model.",
        "This model's maximum prompt length is 8192.",
        "prompt token count of 9 exceeds the limit of 8",
    ],
)
def test_an_overflow_in_other_words_is_exit_code_4(toolrun, server, complaint):
    server.script(error(400, complaint))

    assert complaint in toolrun("once", "go", code=4).stderr


def test_toolruns_own_token_limit_is_not_taken_for_a_long_prompt(toolrun, server):
    server.script(
        error(400, "This model's maximum context length is 8192 tokens, and you requested 64000."), "Done"
    )

    toolrun("once", "hi", "--api", "messages", code=0)

    assert server.last.json["max_tokens"] == 4096


def test_a_call_that_opens_after_a_finish_reason_and_is_cut_does_not_run(toolrun, server, notes):
    stream = Sse(chat(fragment(0, "note", '{"text": "a"}'), "tool_calls"), chat(fragment(1, "ping", "")))
    server.script(Cut(stream, len(bytes(stream))), "Done")

    assert toolrun("once", "go", code=0).stdout == "Done\n"
    assert notes() == []


def test_broken_arguments_that_are_repeated_as_empty_ones_do_not_run(toolrun, server, notes):
    item = {"type": "function_call", "id": "fc_1", "call_id": "c1", "name": "ping"}
    stream = Sse(
        {"type": "response.output_item.added", "output_index": 0, "item": item},
        {"type": "response.function_call_arguments.delta", "output_index": 0, "delta": '{"text": '},
        {"type": "response.output_item.done", "output_index": 0, "item": item | {"arguments": "{}"}},
        {"type": "response.completed", "response": {"status": "completed", "output": []}},
    )
    server.script(stream, "Done")

    toolrun("once", "go", "--api", "responses", code=0)

    assert notes() == []
    assert "not valid JSON" in server.last.results[0]


def test_a_long_cumulative_argument_stays_under_the_limit(toolrun, server, notes):
    whole = json.dumps({"text": "x" * 60_000})
    server.script(Call("note", [whole[:end] for end in range(50, len(whole) + 50, 50)]), "Done")

    toolrun("once", "go", code=0)

    assert notes() == ["x" * 60_000]
