"""Reading a reply in-process, with no socket."""

import json

from support.received import APIS, Request
from support.rendering import render
from support.replies import Reply, Sse, call
from toolrun.model.reply import read_reply
from toolrun.model.transport import Response
from toolrun.model.transport.failures import Failure
from toolrun.model.wire import load_reader, load_wire
from toolrun.model.wire.base import SentCall
from toolrun.model.wire.ids import CallIds
from toolrun.model.wire.reader import Context

ODD_VALUES = (None, "", "x", 0, -1.5, True, [], [None], ["x"], [{}], {}, {"type": []})


def events_of(api, chunks):
    context = Context(
        1, "test", CallIds(set(), 0), lambda _, name: name if name in ("note", "ping") else None
    )
    return read_reply(Response(200, {}, iter(chunks)), load_reader(api)(context))


def read(api, chunks):
    """The reply, or None if toolrun takes the response for a failure."""
    events = events_of(api, chunks)
    try:
        while True:
            next(events)
    except StopIteration as end:
        return end.value
    except Failure:
        return None


def survives(api, chunks):
    """Read a reply and send it back, which may fail only with toolrun's own errors. True if it was whole."""
    if reply := read(api, chunks):
        message = reply.message
        calls = [SentCall(each.id, each.name, "{}", remote=each.remote) for each in message.calls]
        load_wire(api).assistant(message.text, calls, message.opaque.data, frozenset({"reasoning"}))
    return bool(reply)


def meaning(reply):
    """The reply's calls, in the form in which `bent_replies` expects them."""
    assert reply.ending == "done"
    calls = reply.message.calls
    assert len({each.id for each in calls if each.id}) == len(calls)
    arguments = [json.loads(each.arguments.strip() or "{}") for each in calls]
    assert [each.name for each in calls] == ["note" if each else "ping" for each in arguments]
    return [each.get("text") for each in arguments]


def body_of(reply):
    if isinstance(reply, Sse):
        return bytes(reply)
    return reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()


def well_formed(api, stream=True):
    body = json.dumps({"model": "mock", "stream": stream, "stream_options": {"include_usage": True}})
    reply = Reply("Let me see.", [call("note", text="Zürich 😀"), call("note", text="Oslo")], "hm")
    return render(reply, Request(1, "POST", APIS[api], {}, body))


def mutations(value):
    """Copies of a JSON value, each with one thing inside it removed, repeated or replaced."""
    if isinstance(value, dict):
        for name, inner in value.items():
            yield {key: kept for key, kept in value.items() if key != name}
            yield from (value | {name: odd} for odd in (*ODD_VALUES, *mutations(inner)))
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            for middle in ([], [inner, inner], *([odd] for odd in (*ODD_VALUES, *mutations(inner)))):
                yield [*value[:at], *middle, *value[at + 1 :]]
