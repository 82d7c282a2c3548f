"""What the next request carries of a reply."""

import pytest
from support.bent_replies import A
from support.rendering import ENCRYPTED_REASONING, SIGNATURE
from support.server import Reply, call
from support.streams import added, chat, chunk, done, fragment, item, message, responses

CALL = fragment(0, "a", "note", A)
SENT_CALL = {"id": "a", "type": "function", "function": {"name": "note", "arguments": A}}
SIGNED = {"google": {"thought_signature": "S"}}


def detail(**fields):
    return chunk(reasoning_details=[{"type": "reasoning.text", "index": 0, **fields}])


def test_chat_sends_back_reasoning_as_it_came_and_nothing_else(toolrun, server, notes):
    whole_detail = {"type": "reasoning.text", "index": 0, "text": "hm", "signature": "S"}
    cases = [
        ([], {}),
        ([chunk(novelty=1, audio=None, reasoning_content=None, annotations=[])], {}),
        ([chunk(reasoning_content="h"), chunk(reasoning_content="m")], {"reasoning_content": "hm"}),
        ([chunk(reasoning_content="")], {"reasoning_content": ""}),
        ([chunk(reasoning="hm")], {"reasoning": "hm"}),
        ([detail(text="h"), detail(text="m"), detail(signature="S")], {"reasoning_details": [whole_detail]}),
        ([chunk(content="<thi"), chunk(content="nk>hm</think>Hm.")], {"content": "<think>hm</think>Hm."}),
    ]
    server.script(*[chat(*before, CALL) for before, _ in cases], "Done")

    toolrun("once", "go", code=0)

    replies = [each for each in server.last.json["messages"] if each["role"] == "assistant"]
    assert replies[0].pop("tool_calls") == [SENT_CALL]
    assert [{name: each[name] for name in each.keys() - {"tool_calls"}} for each in replies] == [
        {"role": "assistant", "content": None, **fields} for _, fields in cases
    ]


@pytest.mark.parametrize(
    "signed",
    [
        [fragment(0, "a", "note", A, extra_content=SIGNED)],
        [CALL, chunk(tool_calls=[{"extra_content": SIGNED}])],
    ],
)
def test_a_thought_signature_goes_back_on_its_own_call(toolrun, server, notes, signed):
    server.script(chat(*signed, fragment(1, "b", "note", A)), "Done")

    toolrun("once", "go", code=0)

    calls = server.last.json["messages"][1]["tool_calls"]
    assert calls == [SENT_CALL | {"extra_content": SIGNED}, SENT_CALL | {"id": "b"}]


def test_only_a_leading_think_block_is_reasoning(toolrun, server):
    server.script("Write <think>hm</think> first.")

    assert toolrun("once", "go", code=0).stdout == "Write <think>hm</think> first.\n"


def test_responses_sends_back_every_item_in_order(toolrun, server, notes):
    thought = {"type": "reasoning", "id": "rs_1", "encrypted_content": "whole"}
    others = [{"type": "novelty", "id": "n_1", "x": 1}, message("Hm.", id="msg_1", phase="commentary")]
    function = item("a", "note", A, id="fc_1", novelty=True)
    items = [thought | {"status": "completed"}, *others, function | {"created_by": "server"}]
    partial = added(0, thought | {"encrypted_content": "wh"})
    server.script(responses(partial, *[done(at, each) for at, each in enumerate(items)]), "Done")

    toolrun("once", "--api", "responses", "go", code=0)

    request = server.last.json
    assert request["input"][1:-1] == [thought | {"summary": []}, *others, function]
    assert (request["store"], request["include"]) == (False, ["reasoning.encrypted_content"])


def test_an_item_that_was_never_closed_goes_back_as_completed(toolrun, server, notes):
    server.script(responses(added(0, item("a", "note", A, status="in_progress"))), "Done")

    toolrun("once", "--api", "responses", "go", code=0)

    assert server.last.json["input"][1] == item("a", "note", A, status="completed")


def test_responses_never_sends_an_id_that_the_server_would_have_to_look_up(toolrun, server, notes):
    items = [
        {"type": "reasoning", "id": "rs_1", "summary": []},
        message("Hm.", id="msg_1"),
        item("a", "note", A, id="fc_1"),
    ]
    server.script(responses(output=items), "Done")

    toolrun("once", "--api", "responses", "go", code=0)

    assert [each for each in server.last.json["input"] if "id" in each] == []
    assert server.last.assistant_texts == ["Hm."]


def test_messages_sends_back_thinking_in_its_place_and_all_results_together(toolrun, server, notes):
    kept = [
        {"type": "redacted_thinking", "data": "D"},
        {"type": "thinking", "thinking": "", "signature": "S"},
    ]
    blank = {"type": "text", "text": ""}
    server.script(Reply(reasoning="hm", items=[*kept, blank], calls=[call("ping"), call("missing")]), "Done")

    toolrun("once", "--api", "messages", "go", code=0)

    _, reply, results = server.last.json["messages"]
    assert reply["content"][:3] == [{"type": "thinking", "thinking": "hm", "signature": SIGNATURE}, *kept]
    assert [each["type"] for each in reply["content"][3:]] == ["tool_use", "tool_use"]
    assert [each.get("is_error", False) for each in results["content"]] == [False, True]


def test_reasoning_goes_back_only_to_the_model_that_wrote_it(toolrun, server, api, notes):
    marker = {"chat": "reasoning_content", "responses": ENCRYPTED_REASONING, "messages": SIGNATURE}[
        api
    ].encode()
    server.script(Reply(reasoning="hm", calls=[call("ping")]), then="Done")

    toolrun("once", "go", code=0)
    toolrun("once", "-c", "again", code=0)
    toolrun("once", "-c", "-m", "another", "again", code=0)

    assert [marker in request.body for request in server.requests] == [False, True, True, False]
    assert server.last.results == ["pong"]


def test_each_request_extends_the_one_before_on_the_same_connection(toolrun, server, api, notes):
    server.script(*[Reply("Hm.", [call("note", text=text)], "hm") for text in "abc"], "Done")

    toolrun("once", "-s", "Be brief.", "go", code=0)

    history_key = "input" if api == "responses" else "messages"
    for before, after in zip(server.requests, server.requests[1:], strict=False):
        kept = after.json[history_key][: len(before.json[history_key])]
        assert after.json | {history_key: kept} == before.json
    assert len({request.connection for request in server.requests}) == 1
