"""What the scripted server can answer. `support.server` shows them in use."""

import json
import threading
from typing import Any, NamedTuple

PATIENCE = 60  # seconds after which any wait in a test gives up


class Gate(threading.Event):
    """Holds a reply back until `gate.set()`. `gate.await_arrival()` returns once the server is at it."""

    def __init__(self):
        super().__init__()
        self.reached = threading.Event()

    def await_arrival(self):
        assert self.reached.wait(PATIENCE), "the server never reached the gate"


class Call(NamedTuple):
    """One tool call. `arguments` is a dict, the exact text, or a list of deltas and gates.

    A namespace or a custom call is sent natively if the request offered it so, and otherwise as
    `namespace__name` or as a function with one parameter, `input`.
    """

    name: str
    arguments: Any = "{}"
    id: str | None = None
    namespace: str | None = None
    custom: bool = False


def call(name, /, **arguments):
    return Call(name, arguments)


class Tokens(NamedTuple):
    input: int = 10  # includes the cached ones
    output: int = 5
    cached: int = 0
    reasoning: int = 0


class Reply(NamedTuple):
    """A model's reply, in the order reasoning, text, calls.

    `text` and `reasoning` are a string or a list of deltas and gates; gates may stand among `calls` too.
    `ending` is "length", "filter", "refusal" (the text is the refusal), or the API's own word.
    `items` are Responses items or Messages blocks to send as they are, before the text.
    """

    text: Any = ""
    calls: Any = ()
    reasoning: Any = ""
    usage: Tokens | None = Tokens()
    ending: str | None = None
    items: Any = ()


class Http(NamedTuple):
    """Any response. `body` is bytes, text or a JSON value."""

    status: int = 200
    body: Any = b""
    headers: dict | None = None


def error(status, message, headers=None, **fields):
    """An error in the shape that the vendors share: `error(400, "Unknown field", param="strict")`."""
    return Http(status, {"error": {"message": message, **fields}}, headers)


class Sse:
    """An event stream, each part written by itself: a dict or text is an event, bytes go as they are."""

    def __init__(self, *parts):
        self.parts = parts

    def steps(self):
        for part in self.parts:
            yield frame(part) if isinstance(part, dict | str) else part

    def __bytes__(self):
        return b"".join(step for step in self.steps() if isinstance(step, bytes))


def frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    # A lone surrogate can only travel as an escape.
    return f"{name}data: {json.dumps(event, ensure_ascii=False)}\n\n".encode(errors="backslashreplace")


class Cut(NamedTuple):
    """`reply`, stopped at a byte of its body (negative: from the end) or just after some text in it.

    `how` is "close" (the connection), "reset", or "clean" (HTTP says that the body is whole).
    """

    reply: Any
    at: int | str
    how: str = "close"


class Hangup(NamedTuple):
    """No response at all: the connection is closed or reset."""

    reset: bool = False


class Silent(NamedTuple):
    """No response at all, on a connection that stays open."""
