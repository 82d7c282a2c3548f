"""From one HTTP response to a whole reply, or to the Failure that it amounts to."""

import re
from collections.abc import Generator, Iterator

from toolrun.core.events import Event
from toolrun.core.limits import MAX_REPLY_BYTES, MB
from toolrun.model.transport import Response, failures
from toolrun.model.transport.failures import Failure
from toolrun.model.wire import framing
from toolrun.model.wire.lenient import objects
from toolrun.model.wire.reader import Reader, Reply, ServerError

_BAD_SAMPLE = "(?i)fail|malformed|invalid|unexpected|error|timeout|insufficient"
_MOST_REPEATS = 3  # a Responses stream repeats its content as it ends


class _TooLarge(Exception):
    pass


def read_reply(response: Response, reader: Reader) -> Generator[Event, None, Reply]:
    if not 200 <= response.status < 300:
        raise failures.from_response(response.status, response.headers, _error_body(response))
    try:
        yield from _read(response, reader)
    except Failure:
        yield from reader.take_events()
        raise
    if reader.ending is None:
        yield from reader.take_events()
        raise Failure("got a reply that was empty or cut off", retryable=True)
    reply = reader.finish()
    yield from reader.take_events()
    return reply


def _read(response: Response, reader: Reader) -> Iterator[Event]:
    """The events, whenever all that has arrived is read. The last ones are left with the reader."""
    streamed, read_event = False, reader.read_event
    unparsed = unshown = 0  # bytes since the last payload, and of the payloads that gave no event

    def counted() -> Iterator[bytes]:
        nonlocal unparsed
        for chunk in response.chunks:
            if (unparsed := unparsed + len(chunk)) > MAX_REPLY_BYTES:
                raise _TooLarge
            yield chunk

    try:
        streamed, payloads = framing.payloads(counted())
        if not streamed and not reader.read_whole(next(iter(objects(whole := next(payloads))), {})):
            raise failures.unexpected_json(whole, response.headers)
        for payload in payloads:
            if payload:
                read_event(payload)
                if not reader.news:
                    unshown += unparsed
                unparsed = 0
                if reader.closed:
                    break
            elif reader.size > MAX_REPLY_BYTES or unshown > _MOST_REPEATS * MAX_REPLY_BYTES:
                raise _TooLarge
            else:
                yield from reader.take_events()
        if reader.size > MAX_REPLY_BYTES:
            raise _TooLarge
    except ServerError as error:
        failure = failures.from_payload(error.payload, response.headers)
        # A stream that breaks off for no known reason is like any other cut stream.
        failure.retryable |= streamed and not (failure.status or failure.overflow or failure.hint)
        raise failure from None
    except _TooLarge:
        hint = "the model or the server may be stuck in a loop; max_tokens in the profile limits a reply"
        raise Failure(f"got a reply over the limit of {MAX_REPLY_BYTES // MB} MB", hint) from None
    except framing.Foreign as foreign:
        raise failures.not_a_reply(foreign.body) from None
    except framing.Garbled as error:
        raise Failure(f"got a damaged reply: {error}", retryable=True) from None
    except Failure:
        if not (streamed and reader.ending):  # otherwise only the usage was lost
            raise


def bad_sample(reply: Reply) -> Failure | None:
    """The failure that a reply amounts to, if the server ended it for a mishap that need not recur."""
    if reply.ending != "other" or not re.search(_BAD_SAMPLE, reply.detail):
        return None
    return Failure(f"got a reply that ended with the reason {reply.detail}", retryable=True)


def whole_body(response: Response, limit: int = MAX_REPLY_BYTES) -> bytes:
    """The body, or its start if it is longer than `limit`."""
    body = bytearray()
    for chunk in response.chunks:
        body += chunk
        if len(body) > limit:
            break
    return bytes(body)


def _error_body(response: Response) -> bytes:
    try:
        return whole_body(response, 4 * MB)
    except Failure:
        return b""  # the status says enough
