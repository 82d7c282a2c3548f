"""Why a reply ended decides what may run and what counts as an answer."""

import pytest
from support.bent_replies import A
from support.server import Call, Http, Reply, Sse, Tokens, call
from support.streams import (
    MESSAGE_STOP,
    block,
    chat,
    chunk,
    done,
    item,
    message,
    messages,
    more,
    responses,
    stop_reason,
)


@pytest.mark.parametrize(
    ("ending", "said"),
    [("length", "token limit"), ("filter", "refus"), ("MALFORMED_FUNCTION_CALL", "MALFORMED_FUNCTION_CALL")],
)
def test_an_unfinished_reply_runs_nothing_and_is_no_answer(toolrun, server, api, notes, ending, said):
    toolrun.config(retries=0)
    server.script(Reply("So far", [call("note", text="a"), Call("note", A)], ending=ending))

    run = toolrun("once", "-q", "go", code=4)

    assert (run.stdout, notes()) == ("", [])
    assert said in run.stderr


def test_a_conversation_goes_on_after_a_reply_that_hit_the_token_limit(toolrun, server, api, notes):
    server.script(Reply(calls=[call("note", text="a"), Call("note", '{"te')], ending="length"), "Done")
    toolrun("once", "--no-stream", "go", code=4)

    assert toolrun("once", "-c", "again", code=0).stdout == "Done\n"
    assert notes() == []


def test_a_refusal_is_shown_and_left_out_of_the_history(toolrun, server, api):
    reason = "I cannot help with that."
    explained = Sse(stop_reason("refusal", stop_details={"explanation": reason}), MESSAGE_STOP)
    server.script(explained if api == "messages" else Reply(reason, ending="refusal"), "Done")

    run = toolrun("once", "-q", "go", code=4)
    toolrun("once", "-c", "something else", code=0)

    assert reason in run.stderr
    assert server.last.assistant_texts == []


@pytest.mark.parametrize(
    "reason", ["model_context_window_exceeded", "schema_enforcement_failed", "server_timeout"]
)
def test_messages_has_more_ways_to_fall_short(toolrun, server, notes, reason):
    toolrun.config(retries=0)
    server.script(Reply("So far", [call("note", text="a")], ending=reason))

    run = toolrun("once", "--api", "messages", "go", code=4)

    assert (run.stdout, notes()) == ("", [])


def test_an_incomplete_call_in_a_completed_response_does_not_run(toolrun, server, notes):
    server.script(responses(done(0, item("a", "note", A, status="incomplete"))))

    toolrun("once", "--api", "responses", "go", code=4)

    assert notes() == []


def test_a_paused_turn_is_sent_back_with_no_user_message(toolrun, server):
    server.script(Reply("Searching.", ending="pause_turn"), "Done")

    run = toolrun("once", "--api", "messages", "go", code=0)

    assert run.stdout == "Done\n"
    assert [each["role"] for each in server.last.json["messages"]] == ["user", "assistant"]


def test_endless_pauses_stop_at_the_turn_limit(toolrun, server):
    server.script(then=Reply("Searching.", ending="pause_turn"))

    toolrun("once", "--api", "messages", "--max-turns", 3, "go", code=4)

    assert len(server.requests) == 3


def test_commentary_is_never_the_answer(toolrun, server):
    remark, answer = message("Looking.", phase="commentary"), message("Done", phase="final_answer")
    server.script(responses(done(0, remark)), responses(done(0, remark), done(1, answer)))

    run = toolrun("once", "--api", "responses", "go", code=0)

    assert run.stdout == "Done\n"
    assert server.last.json["input"][-1]["phase"] == "commentary"


def test_an_empty_reply_is_reported(toolrun, server, api):
    server.script(then=Reply(reasoning="hm"))

    run = toolrun("once", "-q", "go")

    assert run.stdout.strip() == ""
    assert "empty" in run.stderr


@pytest.mark.parametrize(
    ("api_name", "reply"),
    [
        ("chat", chat(chunk(content="<thi"), chunk(content="nk>hm</think>Done"), reason="stop")),
        ("chat", chat(chunk(content=[{"type": "text", "text": "Done"}]), reason="eos")),
        ("chat", chat(chunk(content="Do", tool_calls=[]), chunk(content="ne", tool_calls=None))),
        ("responses", responses(more(0, "Do", kind="output_text"), done(0, message("Done")))),
        ("responses", responses(more(0, "Done", kind="output_text"), output=[message("Done", id="new")])),
        ("responses", responses(more(0, "Done", kind="output_text"))),
        ("responses", responses(output=[message("<think>hm</think>\n\nDone")])),
        ("messages", messages(block(0, {"type": "text", "text": "Done"}), reason="stop")),
    ],
)
def test_the_answer_is_read_once_however_it_comes(toolrun, server, api_name, reply):
    server.script(reply)

    assert toolrun("once", "--api", api_name, "go", code=0).stdout == "Done\n"


def test_usage_is_summed_and_includes_cached_tokens(toolrun, server, api, notes):
    server.script(
        Reply(calls=[call("ping")], usage=Tokens(100, 20, 60, 7)), Reply("Done", usage=Tokens(150, 5, 90))
    )

    usage = toolrun("once", "--json", "go", code=0).json["usage"]

    counts = [usage[f"{kind}_tokens"] for kind in ("input", "output", "cached", "reasoning")]
    assert counts == [250, 25, 150, 7]


def test_cached_tokens_that_a_server_counts_apart_are_input_too(toolrun, server):
    usage = {"prompt_tokens": 20, "completion_tokens": 5, "total_tokens": 925}
    usage["prompt_tokens_details"] = {"cached_tokens": 900}
    choice = {"message": {"role": "assistant", "content": "Done"}, "finish_reason": "stop"}
    server.script(Http(body={"choices": [choice], "usage": usage}))

    counted = toolrun("once", "--json", "go", code=0).json["usage"]

    assert (counted["input_tokens"], counted["cached_tokens"], counted["output_tokens"]) == (920, 900, 5)


def test_missing_usage_is_unknown_and_not_zero(toolrun, server, api):
    server.script(Reply("Done", usage=None))

    assert toolrun("once", "--json", "go", code=0).json["usage"].get("input_tokens") is None


@pytest.mark.parametrize(("prompt_tokens", "warnings"), [(2048, 1), (15_000, 0)])
def test_a_prompt_that_the_server_cut_silently_draws_one_warning(
    toolrun, server, notes, prompt_tokens, warnings
):
    usage = Tokens(input=prompt_tokens)
    server.script(
        Reply(calls=[call("ping")], usage=usage),
        Reply("Done", usage=usage._replace(input=prompt_tokens + 20)),
    )

    run = toolrun("once", "-q", stdin="some more words " * 4000, code=0)

    assert run.stderr.count("too small") == warnings
