"""One request as the bytes of HTTP/1.1. There is no I/O here."""

import re
from collections.abc import Iterator

import httpx

_TOKEN = rb"[-!#$%&'*+.^_`|~0-9A-Za-z]+"
_FIELD = _TOKEN + rb"\0[^\0\r\n]*"  # joined by NUL, which neither part may hold
_WORTH_NO_COPY = 1 << 16  # bytes


def request_bytes(request: httpx.Request) -> Iterator[bytes]:
    """The head goes with a short body, in one packet. Raises httpx.LocalProtocolError."""
    unsent = _head(request)
    for piece in _body(request):
        yield from (unsent, piece) if len(piece) > _WORTH_NO_COPY else [unsent + piece]
        unsent = b""
    if unsent:
        yield unsent


def _head(request: httpx.Request) -> bytes:
    """httpx has checked and quoted the URL, but leaves the rest to its transport."""
    if not re.fullmatch(_TOKEN, method := request.method.encode()):
        raise httpx.LocalProtocolError(f"{request.method!r} is no HTTP method")
    lines = [b"%b %b HTTP/1.1" % (method, request.url.raw_path)]
    is_valid = re.compile(_FIELD).fullmatch
    for header in request.headers.raw:
        if not is_valid(b"\0".join(header)):  # its value may be a secret, and is not shown
            name = header[0].decode(errors="replace")
            raise httpx.LocalProtocolError(f"the header {name!r} holds a character that HTTP forbids")
        lines.append(b": ".join(header))
    return b"\r\n".join(lines) + b"\r\n\r\n"


def _body(request: httpx.Request) -> Iterator[bytes]:
    assert isinstance(request.stream, httpx.SyncByteStream)
    pieces = filter(None, request.stream)
    headers = {name.lower(): value for name, value in request.headers.raw}
    if b"transfer-encoding" in headers:
        yield from (b"%x\r\n%b\r\n" % (len(piece), piece) for piece in pieces)
        yield b"0\r\n\r\n"
        return
    # They differ if a file changes while it is sent. The server would take any excess for another request.
    declared = headers.get(b"content-length", b"0").decode("latin-1")
    left = int(declared) if declared.isdecimal() else -1
    for piece in pieces:
        if (left := left - len(piece)) < 0:
            break
        yield piece
    if left:
        raise httpx.LocalProtocolError(f"the body does not have its Content-Length of {declared}")
