"""From one HTTP response to a whole reply, or to the Failure that it amounts to."""

from collections.abc import Generator
from itertools import islice

from toolrun.endpoint import failures
from toolrun.endpoint.failures import Failure
from toolrun.endpoint.transport import Response
from toolrun.events import Event
from toolrun.wire import framing
from toolrun.wire.reader import Reader, Reply, ServerError, objects


def read_reply(response: Response, reader: Reader) -> Generator[Event, None, Reply]:
    if not 200 <= response.status < 300:
        raise failures.from_response(response.status, response.headers, _error_body(response))
    streamed, events = False, reader.events
    try:
        streamed, payloads = framing.payloads(response.chunks)
        for payload in payloads:
            if streamed:
                reader.read_event(payload)
            elif not reader.read_whole(next(iter(objects(payload)), {})):
                raise failures.unexpected_json(payload, response.headers)
            yield from events
            events.clear()
            if reader.closed:
                break
    except ServerError as error:
        failure = failures.from_payload(error.payload, response.headers)
        # A stream that breaks off for no known reason is like any other cut stream.
        failure.passing |= streamed and not (failure.status or failure.overflow or failure.hint)
        raise failure from None
    except framing.Foreign as foreign:
        raise failures.not_a_reply(foreign.body) from None
    except framing.Garbled as error:
        raise Failure(f"got a damaged reply: {error}", passing=True) from None
    except Failure:
        if not (streamed and reader.ending):  # otherwise only the usage was lost
            raise
    if reader.ending is None:
        raise Failure("got a reply that was empty or cut off", passing=True)
    reply = reader.finish()
    yield from events
    return reply


def _error_body(response: Response) -> bytes:
    try:
        return b"".join(islice(response.chunks, 64))
    except Failure:
        return b""  # the status says enough
