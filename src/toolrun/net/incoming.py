"""One HTTP/1.1 response, parsed by llhttp as its bytes arrive. There is no I/O here."""

import httptools
import httpx

_MAX_OVERHEAD = 100 * 1024  # bytes in a row that are no part of the body


class Incoming:
    """Raises httpx.RemoteProtocolError. The methods named `on_` are the parser's callbacks."""

    def __init__(self, method: str) -> None:
        self.status = 0  # until the head is whole
        self.reason = b""
        self.headers: list[tuple[bytes, bytes]] = []
        self.is_whole = False
        self.keep_alive = False
        self._has_body = method != "HEAD"
        self._unparsed = bytearray()
        self._length: bytes | None = None
        self._pieces: list[bytes] = []
        self._body_ends: int | None = None  # the pieces from here on follow the response
        self._overhead = 0
        self._damage = ""
        self.on_body = self._pieces.append  # so that no Python runs for each chunk
        self._parser = httptools.HttpResponseParser(self)
        # These guard a proxy against smuggling. A client gains nothing by refusing such servers.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    def check(self) -> None:
        """Raise any damage that `feed` has met. It waits until now so that the body before it is read."""
        if self._damage:
            raise httpx.RemoteProtocolError(self._damage)

    def feed(self, data: bytes) -> bytes:
        """The part of the body that these bytes hold. Empty data means that the server has closed."""
        if not data:
            self._end()
            return b""
        try:
            self._parser.feed_data(data if self.status else self._past_head(data))
        except httptools.HttpParserCallbackError as error:
            raise error.__context__ or error from None  # what a signal raised inside a callback
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._damage, self.keep_alive = f"the response is not valid HTTP: {error}", False
        body = b"".join(self._pieces[: self._body_ends])
        if self._body_ends is not None and len(self._pieces) > self._body_ends:
            self.keep_alive = False
        self._pieces.clear()
        self._overhead = 0 if body else self._overhead + len(data)
        if self._overhead > _MAX_OVERHEAD:
            self._damage = "the response's headers are too long"
        return body

    def close(self) -> None:
        del self._parser  # it refers to this object, which would then wait for a full collection

    def _past_head(self, data: bytes) -> bytes:
        """Parse the head line by line, to leave out a Content-Length said twice. llhttp would refuse it."""
        self._unparsed += data
        while not self.status and (end := self._unparsed.find(b"\n") + 1):
            line = self._unparsed[:end]
            del self._unparsed[:end]
            if line[:15].lower() == b"content-length:":
                earlier, self._length = self._length, bytes(line[15:].strip())
                if earlier == self._length:
                    continue
            self._parser.feed_data(line)
        return bytes(self._unparsed) if self.status else b""

    def _end(self) -> None:
        if not self.status:
            raise httpx.RemoteProtocolError("the server disconnected without sending a response")
        if any(map(_marks_the_end, self.headers)):
            raise httpx.RemoteProtocolError("the server disconnected before the end of its response")
        self.is_whole, self.keep_alive = True, False

    def on_message_begin(self) -> None:
        if self.status:  # a second response, which nobody asked for
            self.keep_alive = False
        else:  # any before this one was only a 1xx
            self.reason, self.headers, self._length = b"", [], None

    def on_status(self, piece: bytes) -> None:
        if not self.status:
            self.reason += piece

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:
            self.headers.append((name, value.strip()))

    def on_headers_complete(self) -> None:
        if not self.status and (status := self._parser.get_status_code()) >= 200:
            self.status, self.keep_alive = status, self._parser.should_keep_alive()
            if not self._has_body:
                self.on_message_complete()

    def on_message_complete(self) -> None:
        if self.status and not self.is_whole:
            self.is_whole, self._body_ends = True, len(self._pieces)


def _marks_the_end(header: tuple[bytes, bytes]) -> bool:
    name, value = header[0].lower(), header[1].lower()
    return name == b"content-length" or (name == b"transfer-encoding" and value.endswith(b"chunked"))
