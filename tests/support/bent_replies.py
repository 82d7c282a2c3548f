"""Replies that bend their format, each with the calls that it means.

Every call is to `note(text)` or to `ping()`. The expectation has each note's text, or PING.
"""

import json

from support.replies import Http, Sse, frame
from support.streams import (
    ABSENT,
    MESSAGE_START,
    MESSAGE_STOP,
    added,
    block,
    block_delta,
    chat,
    chunk,
    done,
    fragment,
    item,
    message,
    messages,
    more,
    partial,
    responses,
    stop,
    stop_reason,
    tool_call,
    tool_use,
)

PING = None
A, A1, A2 = '{"text":"a"}', '{"text', '":"a"}'
B, B1, B2 = '{"text":"b"}', '{"text', '":"b"}'
NO = ABSENT


def _whole_chat(*calls, reason="tool_calls"):
    return {
        "choices": [{"message": {"role": "assistant", "tool_calls": list(calls)}, "finish_reason": reason}]
    }


_FIRST = fragment(0, "a", "note", A)
CHAT = {
    "interleaved calls": (
        chat(
            fragment(0, "a", "note", ""),
            fragment(1, "b", "note", ""),
            *[fragment(at, arguments=piece) for at, piece in [(0, A1), (1, B1), (0, A2), (1, B2)]],
        ),
        ["a", "b"],
    ),
    "interleaved by id alone": (
        chat(
            fragment(NO, "a", "note", A1),
            fragment(NO, "b", "note", B1),
            fragment(NO, "a", NO, A2),
            fragment(NO, "b", NO, B2),
        ),
        ["a", "b"],
    ),
    "interleaved at one index, with names": (
        chat(*[fragment(0, id, "note", piece) for id, piece in [("a", A1), ("b", B1), ("a", A2), ("b", B2)]]),
        ["a", "b"],
    ),
    "no index": (chat(fragment(NO, "a", "note", A), fragment(NO, "b", "note", B)), ["a", "b"]),
    "null index": (chat(fragment(None, "a", "note", A1), fragment(None, None, None, A2)), ["a"]),
    "no index and no id": (chat(fragment(NO, NO, "note", A), fragment(NO, NO, "note", B)), ["a", "b"]),
    "index on the first fragment only": (chat(fragment(0, "a", "note", A1), fragment(arguments=A2)), ["a"]),
    "index on later fragments only": (chat(fragment(NO, "a", "note", A1), fragment(0, arguments=A2)), ["a"]),
    "index on later fragments only, two calls": (
        chat(
            fragment(NO, "a", "note", A1),
            fragment(0, arguments=A2),
            fragment(NO, "b", "note", B1),
            fragment(1, arguments=B2),
        ),
        ["a", "b"],
    ),
    "index as text": (chat(fragment("0", "a", "note", A1), fragment(0, arguments=A2)), ["a"]),
    "indexes from one": (chat(fragment(1, "a", "note", A), fragment(2, "b", "note", B)), ["a", "b"]),
    "negative index": (chat(fragment(-1, "a", "note", A1), fragment(-1, arguments=A2)), ["a"]),
    "every call at index 0": (chat(_FIRST, fragment(0, "b", "note", B)), ["a", "b"]),
    "every call at index 0, in pieces": (
        chat(_FIRST, fragment(0, "b", "note", B1), fragment(0, arguments=B2)),
        ["a", "b"],
    ),
    "every call at index 0, with no id": (
        chat(fragment(0, "", "note", A), fragment(0, "", "note", B)),
        ["a", "b"],
    ),
    "two tools at index 0, with no id": (
        chat(fragment(0, NO, "ping", "{}"), fragment(0, NO, "note", A)),
        [PING, "a"],
    ),
    "two calls in one chunk": (
        chat(chunk(tool_calls=[tool_call(0, "a", "note", A), tool_call(1, "b", "note", B)])),
        ["a", "b"],
    ),
    "the same call twice": (chat(_FIRST, fragment(1, "b", "note", A)), ["a", "a"]),
    "a new id on each fragment": (
        chat(fragment(0, "a", "note", ""), fragment(0, "b", NO, A1), fragment(0, "c", NO, A2)),
        ["a"],
    ),
    "one id for two calls": (chat(_FIRST, fragment(1, "a", "note", B)), ["a", "b"]),
    "empty id": (chat(fragment(0, "", "note", A)), ["a"]),
    "id as a number": (chat(fragment(0, 7, "note", A)), ["a"]),
    "late id": (chat(fragment(0, NO, "note", ""), fragment(0, "a", NO, A)), ["a"]),
    "late id, with the name again": (chat(fragment(0, NO, "note", A1), fragment(0, "a", "note", A2)), ["a"]),
    "name repeated": (chat(fragment(0, "a", "note", A1), fragment(0, "a", "note", A2)), ["a"]),
    "name repeated without the id": (chat(fragment(0, "a", "note", A1), fragment(0, NO, "note", A2)), ["a"]),
    "name in pieces": (chat(fragment(0, "a", "no", ""), fragment(0, NO, "te", A)), ["a"]),
    "name after the arguments": (chat(fragment(0, "a", NO, A), fragment(0, NO, "note")), ["a"]),
    "empty fields on later fragments": (chat(fragment(0, "a", "note", A1), fragment(0, "", "", A2)), ["a"]),
    "empty fragments": (
        chat(
            fragment(0), _FIRST, fragment(1, None, None, None), chunk(tool_calls=[]), chunk(tool_calls=[None])
        ),
        ["a"],
    ),
    "one call in place of a list": (chat(chunk(tool_calls=tool_call(0, "a", "note", A))), ["a"]),
    "the old function_call field": (
        chat(
            chunk(function_call={"name": "note"}),
            chunk(function_call={"arguments": A}),
            reason="function_call",
        ),
        ["a"],
    ),
    "cumulative arguments": (
        chat(fragment(0, "a", "note", A1), fragment(0, arguments=A[:9]), fragment(0, arguments=A)),
        ["a"],
    ),
    "arguments repeated whole at the end": (
        chat(fragment(0, "a", "note", A1), fragment(0, arguments=A2), _FIRST),
        ["a"],
    ),
    "a whole call sent twice": (chat(_FIRST, _FIRST), ["a"]),
    "placeholder before the arguments": (
        chat(fragment(0, "a", "note", "{}"), fragment(0, arguments=A1), fragment(0, arguments=A2)),
        ["a"],
    ),
    "placeholder after the arguments": (chat(_FIRST, fragment(0, arguments="{}")), ["a"]),
    "arguments as an object": (chat(fragment(0, "a", "note", {"text": "a"})), ["a"]),
    "an empty object, then text": (chat(fragment(0, "a", "note", {}), fragment(0, arguments=A)), ["a"]),
    "blank arguments": (chat(fragment(0, "a", "ping", "")), [PING]),
    "white space for arguments": (chat(fragment(0, "a", "ping", " \n")), [PING]),
    "null arguments": (chat(fragment(0, "a", "ping", None)), [PING]),
    "absent arguments": (chat(fragment(0, "a", "ping")), [PING]),
    "a surrogate pair split between deltas": (
        chat(fragment(0, "a", "note", '{"text":"\ud83d'), fragment(0, arguments='\ude00"}')),
        ["😀"],
    ),
    "an escape split between deltas": (
        chat(fragment(0, "a", "note", '{"text":"\\u00'), fragment(0, arguments='fc"}')),
        ["ü"],
    ),
    "line separators in a string": (
        chat(fragment(0, "a", "note", '{"text":"a\u2028b\u2029c\x85d"}')),
        ["a\u2028b\u2029c\x85d"],
    ),
    "ends with stop": (chat(_FIRST, reason="stop"), ["a"]),
    "ends in capitals": (chat(_FIRST, reason="STOP"), ["a"]),
    "ends after each call": (chat(_FIRST, chunk("tool_calls"), fragment(1, "b", "note", B)), ["a", "b"]),
    "an empty reason on every chunk": (chat(chunk("", tool_calls=[tool_call(0, "a", "note", A)])), ["a"]),
    "the reason beside the call": (
        Sse(chunk("tool_calls", tool_calls=[tool_call(0, "a", "note", A)])),
        ["a"],
    ),
    "no [DONE]": (Sse(_FIRST, chunk("tool_calls")), ["a"]),
    "no reason": (Sse(_FIRST, "[DONE]"), ["a"]),
    "[DONE] twice": (Sse(_FIRST, chunk("tool_calls"), "[DONE]", "[DONE]"), ["a"]),
    "empty choices and deltas": (
        chat(
            {"choices": []},
            {"choices": [{"index": 0}]},
            {"choices": None},
            {},
            {"choices": [{"delta": None}]},
            _FIRST,
        ),
        ["a"],
    ),
    "a null error": (chat({**_FIRST, "error": None}), ["a"]),
    "a message in place of deltas": (Sse(_whole_chat(tool_call(NO, "a", "note", A)), "[DONE]"), ["a"]),
    "the message repeated after its deltas": (
        Sse(_FIRST, _whole_chat(tool_call(NO, "a", "note", A)), "[DONE]"),
        ["a"],
    ),
    "text in deltas, calls only in a final message": (
        Sse(chunk(content="Let me see."), _whole_chat(tool_call(NO, "a", "note", A)), "[DONE]"),
        ["a"],
    ),
    "JSON for a stream": (
        Http(200, _whole_chat(tool_call(NO, "a", "note", A), tool_call(NO, NO, "ping"))),
        ["a", PING],
    ),
    "JSON with no reason": (
        Http(200, _whole_chat(tool_call(0, "a", "note", {"text": "a"}), reason=None)),
        ["a"],
    ),
}

_ITEM, _OTHER = item("a", "note", A, id="fc_a"), item("b", "note", B, id="fc_b")
_OPEN, _OTHER_OPEN = added(0, _ITEM | {"arguments": ""}), added(1, _OTHER | {"arguments": ""})
RESPONSES = {
    "interleaved calls": (
        responses(_OPEN, _OTHER_OPEN, more(0, A1), more(1, B1), more(0, A2), more(1, B2)),
        ["a", "b"],
    ),
    "interleaved by item id alone": (
        responses(_OPEN, _OTHER_OPEN, more(NO, A1, "fc_a"), more(NO, B, "fc_b"), more(NO, A2, "fc_a")),
        ["a", "b"],
    ),
    "no output index and no item id": (
        responses(added(NO, item("x", "note", "")), more(NO, A, "x"), done(NO, item("x", "note", A))),
        ["a"],
    ),
    "no output index, two calls": (
        responses(
            added(NO, item("x", "note", "")),
            more(NO, A, "x"),
            added(NO, item("y", "note", "")),
            more(NO, B, "y"),
            done(NO, item("x", "note", A)),
            done(NO, item("y", "note", B)),
        ),
        ["a", "b"],
    ),
    "every item at index 0": (
        responses(
            _OPEN, more(0, A), done(0, _ITEM), added(0, _OTHER), done(0, _OTHER), output=[_ITEM, _OTHER]
        ),
        ["a", "b"],
    ),
    "every item at index 0, closed together": (
        responses(added(0, _ITEM), added(0, _OTHER), done(0, _ITEM), done(0, _OTHER)),
        ["a", "b"],
    ),
    "the index changes when the item closes": (responses(_OPEN, more(0, A), done(1, _ITEM)), ["a"]),
    "a new item id on each event": (
        responses(
            _OPEN,
            more(0, A1, "x"),
            more(0, A2, "y"),
            done(0, _ITEM | {"id": "z"}),
            output=[_ITEM | {"id": "w"}],
        ),
        ["a"],
    ),
    "a new call id at the end": (responses(_OPEN, done(0, _ITEM), output=[item("z", "note", A)]), ["a"]),
    "one id for two calls": (
        responses(_OPEN, done(0, _ITEM), added(1, item("a", "note")), done(1, item("a", "note", B))),
        ["a", "b"],
    ),
    "one id for two calls that come whole": (
        responses(done(0, item("a", "note", A)), done(1, item("a", "note", B))),
        ["a", "b"],
    ),
    "no ids": (responses(done(0, item(NO, "note", A)), done(1, item("", "note", B))), ["a", "b"]),
    "late name and id": (responses(added(0, item()), more(0, A), done(0, _ITEM)), ["a"]),
    "empty fields when the item closes": (responses(_OPEN, more(0, A), done(0, item(None, "", ""))), ["a"]),
    "deltas before the item is added": (responses(more(0, A1), _OPEN, more(0, A2)), ["a"]),
    "deltas before the item, with no index": (
        responses(more(NO, A), done(NO, item("a", "note")), added(NO, item("b", "note")), more(NO, B)),
        ["a", "b"],
    ),
    "deltas before the item": (responses(more(0, A1, "fc_a"), more(0, A2, "fc_a"), done(0, _ITEM)), ["a"]),
    "every event twice": (responses(_OPEN, _OPEN, done(0, _ITEM), done(0, _ITEM), output=[_ITEM]), ["a"]),
    "whole when added": (responses(added(0, _ITEM)), ["a"]),
    "whole when added, and in deltas": (responses(added(0, _ITEM), more(0, A1), more(0, A2)), ["a"]),
    "only when done": (responses(done(0, _ITEM)), ["a"]),
    "only in arguments.done": (
        responses(
            _OPEN, {"type": "response.function_call_arguments.done", "item_id": "fc_a", "arguments": A}
        ),
        ["a"],
    ),
    "only in the final output": (responses(output=[_ITEM, _OTHER]), ["a", "b"]),
    "one streamed, two in the final output": (
        responses(_OPEN, done(0, _ITEM), output=[_ITEM, _OTHER]),
        ["a", "b"],
    ),
    "two streamed, one in the final output": (
        responses(done(0, _ITEM), done(1, _OTHER), output=[_OTHER]),
        ["a", "b"],
    ),
    "the final output in another order": (
        responses(done(0, _ITEM), done(1, _OTHER), output=[_OTHER, _ITEM]),
        ["a", "b"],
    ),
    "empty final output": (responses(_OPEN, more(0, A), done(0, _ITEM), output=[]), ["a"]),
    "null final output": (responses(done(0, _ITEM), output=None, error=None, usage=None), ["a"]),
    "deltas that miss a piece": (responses(_OPEN, more(0, A2), done(0, _ITEM)), ["a"]),
    "cumulative arguments": (responses(_OPEN, more(0, A1), more(0, A)), ["a"]),
    "placeholder before the arguments": (responses(added(0, item("a", "note", "{}")), more(0, A)), ["a"]),
    "placeholder when done": (responses(_OPEN, more(0, A), done(0, item("a", "note", "{}"))), ["a"]),
    "arguments as an object": (responses(done(0, item("a", "note", {"text": "a"}))), ["a"]),
    "blank arguments": (
        responses(done(0, item("a", "ping", "")), done(1, item("b", "ping", None))),
        [PING, PING],
    ),
    "a null namespace": (responses(done(0, _ITEM | {"namespace": None})), ["a"]),
    "a namespace of its own name": (responses(done(0, _ITEM | {"namespace": "note"})), ["a"]),
    "text at the same index": (responses(more(0, "Hm.", kind="output_text"), _OPEN, more(0, A)), ["a"]),
    "an empty message beside the call": (responses(done(0, message("")), done(1, _ITEM)), ["a"]),
    "unknown events": (responses({"type": "response.novelty"}, done(0, _ITEM), {"type": "keepalive"}), ["a"]),
    "a trailing [DONE]": (Sse(*responses(done(0, _ITEM)).parts, "[DONE]"), ["a"]),
    "only [DONE]": (Sse(_OPEN, done(0, _ITEM), "[DONE]"), ["a"]),
    "a bare terminal event": (Sse(done(0, _ITEM), {"type": "response.completed"}), ["a"]),
    "a stale status at the end": (responses(done(0, _ITEM), status="in_progress"), ["a"]),
    "JSON for a stream": (Http(200, {"status": "completed", "output": [_ITEM, _OTHER]}), ["a", "b"]),
    "JSON with one id for two calls": (
        Http(200, {"output": [item("a", "note", A), item("a", "note", B)]}),
        ["a", "b"],
    ),
}

_USE, _OTHER_USE = tool_use(0, "a", "note", {}), tool_use(1, "b", "note", {})
_BLOCK = tool_use(0, "a", "note", {"text": "a"})["content_block"]
MESSAGES = {
    "interleaved calls": (
        messages(
            _USE, _OTHER_USE, partial(0, A1), partial(1, B1), partial(0, A2), partial(1, B2), stop(0), stop(1)
        ),
        ["a", "b"],
    ),
    "no index": (
        messages(tool_use(NO, "a", "note"), partial(NO, A), tool_use(NO, "b", "note"), partial(NO, B)),
        ["a", "b"],
    ),
    "every block at index 0": (
        messages(_USE, partial(0, A), stop(0), tool_use(0, "b", "note", {}), partial(0, B), stop(0)),
        ["a", "b"],
    ),
    "every delta at index 0": (
        messages(_USE, partial(0, A), stop(0), _OTHER_USE, partial(0, B), stop(1)),
        ["a", "b"],
    ),
    "deltas at the text's index": (
        messages(block(0, {"type": "text", "text": "Hm."}), _OTHER_USE, partial(0, B)),
        ["b"],
    ),
    "text with no block": (messages(block_delta(0, "text", text="Hm."), _OTHER_USE, partial(1, B)), ["b"]),
    "an empty text block": (messages(block(0, {"type": "text"}), stop(0), _OTHER_USE, partial(1, B)), ["b"]),
    "the start repeated": (messages(_USE, partial(0, A1), _USE, partial(0, A2), stop(0), stop(0)), ["a"]),
    "the start repeated with the input": (messages(_USE, partial(0, A), block(0, _BLOCK)), ["a"]),
    "late name": (messages(tool_use(0, "a", ""), _USE, partial(0, A)), ["a"]),
    "no ids": (
        messages(tool_use(0, NO, "note"), partial(0, A), tool_use(1, "", "note"), partial(1, B)),
        ["a", "b"],
    ),
    "one id for two calls": (
        messages(_USE, partial(0, A), tool_use(1, "a", "note"), partial(1, B)),
        ["a", "b"],
    ),
    "whole at the start": (messages(block(0, _BLOCK), stop(0)), ["a"]),
    "whole at the start, then an empty delta": (messages(block(0, _BLOCK), partial(0, ""), stop(0)), ["a"]),
    "whole at the start, and in deltas": (messages(block(0, _BLOCK), partial(0, A1), partial(0, A2)), ["a"]),
    "whole at the start, and in deltas with spaces": (
        messages(block(0, _BLOCK), partial(0, '{ "text" :'), partial(0, ' "a" }')),
        ["a"],
    ),
    "input as text": (messages(tool_use(0, "a", "note", A)), ["a"]),
    "a delta as an object": (messages(_USE, partial(0, {"text": "a"})), ["a"]),
    "cumulative arguments": (messages(_USE, partial(0, A1), partial(0, A)), ["a"]),
    "placeholder before the arguments": (messages(_USE, partial(0, "{}"), partial(0, A)), ["a"]),
    "blank arguments": (messages(tool_use(0, "a", "ping", None), partial(0, ""), partial(0, None)), [PING]),
    "a delta with no type": (
        messages(_USE, {"type": "content_block_delta", "index": 0, "delta": {"partial_json": A}}),
        ["a"],
    ),
    "pings and unknown events": (
        messages({"type": "ping"}, _USE, {"type": "novelty"}, block_delta(0, "novelty"), partial(0, A)),
        ["a"],
    ),
    "ends with end_turn": (messages(_USE, partial(0, A), reason="end_turn"), ["a"]),
    "a null reason": (messages(_USE, partial(0, A), reason=None), ["a"]),
    "no message_start": (Sse(_USE, partial(0, A), stop_reason("tool_use"), MESSAGE_STOP), ["a"]),
    "message_start twice": (messages(MESSAGE_START, _USE, partial(0, A)), ["a"]),
    "no message_delta": (Sse(MESSAGE_START, _USE, partial(0, A), stop(0), MESSAGE_STOP), ["a"]),
    "no message_stop": (Sse(MESSAGE_START, _USE, partial(0, A), stop(0), stop_reason("tool_use")), ["a"]),
    "only [DONE]": (Sse(MESSAGE_START, _USE, partial(0, A), stop(0), "[DONE]"), ["a"]),
    "everything in message_start": (
        Sse({"type": "message_start", "message": {"content": [_BLOCK]}}, MESSAGE_STOP),
        ["a"],
    ),
    "JSON for a stream": (Http(200, {"content": [_BLOCK], "stop_reason": "tool_use"}), ["a"]),
}


def _framings(events):
    """One well-formed reply, framed in each way that a server might."""
    body = bytes(events)
    payloads = [part for part in events.parts if isinstance(part, dict)]
    lines = body.splitlines(keepends=True)
    spread = b"".join(
        b"".join(b"data: %b\n" % line.encode() for line in json.dumps(each, indent=1).split("\n")) + b"\n"
        for each in payloads
    )
    bodies = {
        "comments": b": wait\n\n" + body.replace(b"\n\n", b"\n: wait\n\n: wait\n\n"),
        "CRLF": body.replace(b"\n", b"\r\n"),
        "CR alone": body.replace(b"\n", b"\r"),
        "no space after the colon": body.replace(b"data: ", b"data:").replace(b"event: ", b"event:"),
        "a byte order mark": b"\xef\xbb\xbf" + body,
        "no blank lines": body.replace(b"\n\n", b"\n"),
        "no final newline": body.rstrip(),
        "no event names": b"".join(line for line in lines if not line.startswith(b"event:")),
        "ids and retry fields": b"retry: 5\n\n" + body.replace(b"data:", b"id: 1\ndata:"),
        "keep-alive words": frame("keep-alive") + frame("") + frame("null") + body,
        "data over several lines": spread,
    }
    framed = {name: Sse(each) for name, each in bodies.items()}
    framed["a stream labelled as JSON"] = Http(200, body, {"content-type": "application/json"})
    return {name: (reply, ["a"]) for name, reply in framed.items()}


BENT_REPLIES = {
    "chat": CHAT | _framings(chat(fragment(0, "a", "note", A1), fragment(0, arguments=A2))),
    "responses": RESPONSES | _framings(responses(_OPEN, more(0, A), done(0, _ITEM))),
    "messages": MESSAGES | _framings(messages(_USE, partial(0, A), stop(0))),
}
