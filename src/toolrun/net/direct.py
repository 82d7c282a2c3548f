"""The httpx transport for requests that need no proxy.

httpx's own parses each HTTP chunk in Python, and a model's stream has one for every delta. This one
hands over all that has arrived at once. It raises the same exceptions.
"""

import select
import socket
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import httpx

from toolrun.net.incoming import Incoming
from toolrun.net.outgoing import request_bytes

if TYPE_CHECKING:
    import ssl

KEEP_SECONDS = 60
_AT_ONCE = 1  # seconds; no server's limit on idle time is that short
_READ_SIZE = 64 * 1024
_PORTS = {"http": 80, "https": 443}


class _Origin(NamedTuple):
    scheme: str
    host: str
    port: int


class _Kept(NamedTuple):
    """A socket between two requests."""

    socket: socket.socket
    origin: _Origin
    since: float

    def serves(self, origin: _Origin) -> bool:
        """One that has something to read was closed by the server, or is out of step with it."""
        poller = select.poll()
        poller.register(self.socket, select.POLLIN)
        return origin == self.origin and time.monotonic() - self.since < KEEP_SECONDS and not poller.poll(0)


class DirectTransport(httpx.BaseTransport):
    """Keeps one connection, for one thread at a time. `watch` is given each socket before any wait on it."""

    def __init__(self, tls: Callable[[], "ssl.SSLContext"], watch: Callable[[socket.socket], None]) -> None:
        self._tls, self._watch = tls, watch
        self._kept: _Kept | None = None
        # llama.cpp offers to keep a connection, and then closes it. That may cross with the next request.
        self._server_keeps: bool | None = None

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url, timeouts = request.url, request.extensions["timeout"]
        if url.scheme not in _PORTS:
            raise httpx.UnsupportedProtocol("the URL must start with http:// or https://")
        origin = _Origin(url.scheme, url.raw_host.decode(), url.port or _PORTS[url.scheme])
        reused = self._take_kept(origin)
        connected = reused or self._connect(origin, timeouts["connect"])
        exchange = _Exchange(connected, request, lambda: self._keep(connected, origin))
        try:
            exchange.send(request, timeouts["write"])
            response = exchange.response(timeouts["read"])
        except BaseException:
            exchange.close()
            raise
        if reused:
            self._server_keeps = True
        return response

    def close(self) -> None:
        kept, self._kept = self._kept, None
        if kept:
            kept.socket.close()

    def _keep(self, connected: socket.socket, origin: _Origin) -> None:
        self.close()
        self._kept = _Kept(connected, origin, time.monotonic())
        if self._server_keeps is False:
            self.close()

    def _take_kept(self, origin: _Origin) -> socket.socket | None:
        kept = self._kept
        if kept and self._server_keeps is None and time.monotonic() - kept.since < _AT_ONCE:
            self._server_keeps = False  # until a response comes on this one
        if kept and kept.serves(origin):
            self._kept = None
            self._watch(kept.socket)
            return kept.socket
        self.close()
        return None

    def _connect(self, origin: _Origin, timeout: float) -> socket.socket:
        try:
            connected = socket.create_connection((origin.host, origin.port), timeout)
            try:
                connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                if origin.scheme == "https":
                    connected = secure = self._tls().wrap_socket(
                        connected, server_hostname=origin.host, do_handshake_on_connect=False
                    )
                    self._watch(secure)
                    secure.do_handshake()
                else:
                    self._watch(connected)
            except BaseException:
                connected.close()
                raise
        except TimeoutError as error:
            raise httpx.ConnectTimeout(str(error)) from error
        except (OSError, UnicodeError, OverflowError) as error:  # the last two for a bad host and port
            raise httpx.ConnectError(str(error)) from error
        return connected


class _Exchange(httpx.SyncByteStream):
    """One request on a socket, and then its response's body. It ends by closing the socket or by `keep`."""

    def __init__(self, connected: socket.socket, request: httpx.Request, keep: Callable[[], None]) -> None:
        self._socket, self._keep = connected, keep
        self._incoming = Incoming(request.method)
        self._first = b""  # of the body, which came with the head
        self._is_sent = False

    def send(self, request: httpx.Request, timeout: float) -> None:
        self._set_timeout(timeout)
        for data in request_bytes(request):
            unsent = memoryview(data)
            try:
                while unsent:  # `sendall` would limit the whole time, and not the silence
                    unsent = unsent[self._socket.send(unsent) :]
            except TimeoutError as error:
                raise httpx.WriteTimeout(str(error)) from error
            except OSError:
                return  # a server may refuse a request, and say why, without reading all of it
        self._is_sent = True

    def response(self, timeout: float) -> httpx.Response:
        self._set_timeout(timeout)
        incoming = self._incoming
        while not incoming.status:
            self._first = self._receive()
        extensions = {"reason_phrase": incoming.reason, "has_arrived": lambda: incoming.is_whole}
        return httpx.Response(incoming.status, headers=incoming.headers, stream=self, extensions=extensions)

    def __iter__(self) -> Iterator[bytes]:
        if self._first:
            yield self._first
        while not self._incoming.is_whole:
            if body := self._receive():
                yield body

    def close(self) -> None:
        self._incoming.close()
        if self._is_sent and self._incoming.is_whole and self._incoming.keep_alive:
            self._keep()
        else:
            self._socket.close()

    def _receive(self) -> bytes:
        self._incoming.check()
        try:
            data = self._socket.recv(_READ_SIZE)
        except TimeoutError as error:
            raise httpx.ReadTimeout(str(error)) from error
        except OSError as error:
            raise httpx.ReadError(str(error)) from error
        return self._incoming.feed(data)

    def _set_timeout(self, seconds: float) -> None:
        if self._socket.gettimeout() != seconds:  # setting it is a system call
            self._socket.settimeout(seconds)
