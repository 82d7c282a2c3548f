"""From the bytes of a reply to its JSON payloads.

The body decides how it is read, not its content type: proxies answer a request for a stream with
plain JSON, label streams wrongly, and drop the blank line between events. That is also why this is
not httpx-sse, which refuses all three.
"""

import json
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

from jiter import from_json

from toolrun.core.messages import JsonObject

DONE: JsonObject = {"type": "[DONE]"}
_PADDING = b" \t\r\n\xef\xbb\xbf"


class Garbled(Exception):
    """The reply is damaged, so nothing in it can be trusted."""


class Foreign(Exception):
    """The body is no reply of a model's: a proxy's HTML page, for instance."""

    def __init__(self, body: bytes) -> None:
        self.body = body


def payloads(chunks: Iterable[bytes]) -> tuple[bool, Iterator[Any]]:
    """Whether the reply is a stream, and its payloads. In a stream, None comes before each wait for more."""
    chunks, head = iter(chunks), b""
    while len(head) < len(b"event:") and (chunk := next(chunks, None)) is not None:
        head = (head + chunk).lstrip(_PADDING)
    body = chain([head], chunks)
    if not head.startswith((b"{", b"[")):
        return True, _events(body)
    try:
        return False, iter([parse(b"".join(body))])
    except ValueError:
        raise Garbled("the reply is not complete JSON") from None


def parse(data: bytes) -> Any:
    try:
        return from_json(data)
    except ValueError:
        # jiter is twice as fast, but refuses the half of a surrogate pair that a delta may end with.
        try:
            return json.loads(data.decode(errors="replace"), strict=False)
        except RecursionError:
            raise ValueError("nested too deeply") from None


def _events(chunks: Iterator[bytes]) -> Iterator[JsonObject | None]:
    name, stray, found = b"", bytearray(), False
    data: list[bytes] = []  # of an event that one line does not hold
    for lines in _lines(chunks):
        for line in lines:
            if not line:
                if data:
                    if not (payload := _payload(b"\n".join(data), name)):
                        raise Garbled("an event of the stream is not JSON")
                    data.clear()
                    yield payload
                name = b""
            elif line[:5] == b"data:":
                found, line = True, line[5:].strip()
                if not data and (payload := _payload(line, name)):
                    yield payload
                elif data or line[:1] == b"{":
                    data.append(line)
            elif line[:6] == b"event:":
                found, name = True, line[6:].strip()
            elif line[:1] == b"{" and (payload := _payload(line.strip(), b"")):
                yield payload  # an error that a gateway wrote into the stream bare
            elif not line.startswith((b":", b"id:", b"retry:")) and len(stray) < 4000:
                stray += line + b"\n"
        yield None
    if data and (payload := _payload(b"\n".join(data), name)):
        yield payload
    if not found and not (b"data:".startswith(stray.strip()) or b"event:".startswith(stray.strip())):
        raise Foreign(bytes(stray))


def _payload(data: bytes, name: bytes) -> JsonObject | None:
    """None while the data is unfinished, and for keep-alive words."""
    if data[-1:] != b"}":
        if data == b"[DONE]":
            return DONE
        is_text_error = name == b"error" and data[:1] not in (b"", b"{")
        return {"error": data.decode(errors="replace")} if is_text_error else None
    try:
        payload: JsonObject = parse(data)
    except ValueError:
        return None
    if name and not payload.get("type"):
        payload["type"] = name.decode(errors="replace")
    return payload or {"type": "ping"}


def _lines(chunks: Iterator[bytes]) -> Iterator[list[bytes]]:
    """The lines that each chunk completes. Bytes split at CR and LF only; text would at U+2028 too."""
    unfinished = bytearray()
    last = b""
    for chunk in filter(None, chunks):
        lines = (chunk.removeprefix(b"\n") if last == b"\r" else chunk).splitlines()
        last = chunk[-1:]
        rest = b"" if last in (b"\n", b"\r") else lines.pop()
        if unfinished and lines:
            lines[0] = bytes(unfinished) + lines[0]
            unfinished.clear()
        if rest:
            unfinished += rest
        yield lines
    yield [bytes(unfinished)] if unfinished else []
