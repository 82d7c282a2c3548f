"""A reply that never ends."""

import itertools

import pytest
from support.replies import frame
from support.server import Sse

PIECE = "x" * 500_000


class Endless(Sse):
    def __init__(self, start, repeated):
        self.parts = itertools.chain([start], itertools.repeat(repeated, 2000))


def delta(**fields):
    return frame({"choices": [{"delta": fields}]})


def arguments(text, **more):
    return delta(tool_calls=[{"index": 0, "function": {"arguments": text, **more}}])


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        (b'data: {"choices": "', PIECE.encode()),
        (b'{"choices": "', PIECE.encode()),
        (b"data: {\n", f"data: {PIECE}\n".encode()),
        (b": hello\n", f": {PIECE}\n".encode()),
        (delta(content="a"), delta(content=PIECE)),
        (delta(content="a"), delta(reasoning_content=PIECE)),
        (arguments('{"a": "', name="note"), arguments(PIECE) + arguments("y")),
        (delta(content="a"), delta(reasoning_details=[{"data": PIECE}])),
    ],
    ids=["line", "body", "event", "comments", "text", "reasoning", "arguments", "opaque"],
)
def test_it_is_cut_off_at_the_limit_and_not_asked_for_again(toolrun, server, start, repeated):
    server.script(Endless(start, repeated))

    run = toolrun("once", "-q", "go", code=3)

    assert "over the limit of 64 MB" in run.stderr
    assert (run.stdout, len(server.requests)) == ("", 1)
