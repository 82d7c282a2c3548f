"""The reply readers alone, for properties that need more runs than the CLI has time for."""

import json
import random
from itertools import groupby

import pytest
from support.bent_replies import BENT_REPLIES
from support.reading import body_of, events_of, meaning, mutations, read, survives, well_formed
from support.received import Request
from support.rendering import render
from support.replies import Call, Reply
from support.server import APIS, Sse

from toolrun.model.wire.framing import Garbled

CASES = [
    pytest.param(api, *case, id=f"{api}: {name}") for api in APIS for name, case in BENT_REPLIES[api].items()
]


@pytest.mark.parametrize(("api_name", "reply", "notes"), CASES)
def test_any_chunking_gives_the_same_calls(api_name, reply, notes):
    body, rng = body_of(reply), random.Random(0)
    chunkings = [[], range(len(body)), *(sorted(rng.sample(range(len(body)), 8)) for _ in range(5))]

    for cuts in chunkings:
        chunks = [body[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert meaning(read(api_name, chunks)) == notes


@pytest.mark.parametrize("api_name", APIS)
@pytest.mark.parametrize("stream", [True, False])
def test_a_reply_cut_at_any_byte_is_whole_or_is_no_reply(api_name, stream):
    body = body_of(well_formed(api_name, stream))
    whole = read(api_name, [body]).message

    def read_until(end):
        try:
            return read(api_name, [body[:end]])
        except Garbled:
            return None

    replies = [reply for end in range(len(body)) if (reply := read_until(end))]

    assert len(whole.calls) == 2
    assert [reply.message for reply in replies] == [whole] * len(replies)
    assert len(replies) < len(body) / 4


@pytest.mark.parametrize("api_name", APIS)
@pytest.mark.parametrize("stream", [True, False])
def test_any_field_may_be_absent_null_empty_or_of_another_type(api_name, stream):
    reply = well_formed(api_name, stream)
    payloads = list(reply.parts) if stream else reply.body
    read_whole = 0

    for changed in mutations(payloads):
        events = [each for each in changed if isinstance(each, dict | str)] if stream else None
        read_whole += survives(api_name, [bytes(Sse(*events)) if stream else json.dumps(changed).encode()])

    assert read_whole > 100


@pytest.mark.parametrize("api_name", APIS)
def test_deltas_that_pile_up_are_joined_in_their_order(api_name):
    few, many = [*"abc"], [f"{number} " for number in range(300)]
    calls = [Call("note", ['{"text": "', *pieces, '"}']) for pieces in (many, few, many)]
    request = Request(1, "POST", APIS[api_name], {}, '{"model": "mock", "stream": true}')
    parts = list(render(Reply(many, calls, reasoning=many), request).steps())

    def runs(chunks):
        deltas = (event for event in events_of(api_name, chunks) if hasattr(event, "text"))
        by_owner = groupby(deltas, lambda event: (type(event), getattr(event, "id", None)))
        return [[event.text for event in run] for _, run in by_owner]

    one_by_one, at_once = runs(parts), runs([b"".join(parts)])

    assert [*map(len, one_by_one)] == [300, 300, 302, 5, 302]
    assert [*map(len, at_once)] == [1, 1, 1, 5, 1]
    assert [*map("".join, at_once)] == [*map("".join, one_by_one)]
