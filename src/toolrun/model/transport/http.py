"""Sending requests to one endpoint."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent import futures
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import TYPE_CHECKING

from toolrun.core import urls
from toolrun.core.background import Threads
from toolrun.core.cancel import Cancel
from toolrun.core.errors import ResourceError
from toolrun.core.spelling import option
from toolrun.core.version import VERSION
from toolrun.model.transport import Request, Response
from toolrun.model.transport.failures import Failure
from toolrun.net.connections import (
    CERTIFICATE_HINT,
    PROXY_HINT,
    Connection,
    Connections,
    has_arrived,
    proxy_for,
)

if TYPE_CHECKING:
    import httpx

_MAX_REDIRECTS = 5
_DRAIN_PATIENCE = 0.1  # seconds


class Http:
    """The transport to one URL. Safe to share between threads. httpx is imported for the first request."""

    def __init__(self, url: str, headers: dict[str, str], idle_timeout: float) -> None:
        self._url, self._idle_timeout = url, idle_timeout
        own = {"content-type": "application/json", "user-agent": f"toolrun/{VERSION}"}
        self.headers = own | {name.lower(): value for name, value in headers.items()}
        self._connections = Connections(url, self.headers, idle_timeout)
        self._threads = Threads()
        self._not_before = 0.0
        self._first_requests: dict[str, httpx.Request] = {}  # by URL

    def close(self) -> None:
        """A request that is under way closes its own connection when it ends."""
        self._threads.close(wait=True)
        self._connections.close()

    def back_off(self, seconds: float, everyone: bool) -> float:
        if everyone:
            self._not_before = max(self._not_before, time.monotonic() + seconds)
        return seconds

    def send(self, request: Request) -> AbstractContextManager[Response]:
        return self.exchange(self._url, request.cancel, request.body)

    @contextmanager
    def exchange(self, url: str, cancel: Cancel, body: bytes | None = None) -> Iterator[Response]:
        """POST the body; or, with none, GET."""
        while (wait := self._not_before - time.monotonic()) > 0:
            cancel.sleep(wait)
        try:
            with self._connections.lend() as connection, cancel.calling(connection.break_off):
                response = self._open(connection, body, url)
                chunks = self._chunks(response)
                try:
                    yield Response(response.status_code, response.headers, chunks)
                    if not has_arrived(response):
                        self._drain(chunks, connection)
                finally:
                    response.close()
                    # The two refer to each other, which would keep the request until a full collection.
                    del response.stream
        except Failure as failure:
            self._name_proxy(failure)
            raise

    def _drain(self, chunks: Iterator[bytes], connection: Connection) -> None:
        """Read past the reply's last event, so that the connection can be used again.

        Some servers keep the body open after that event, so this waits only briefly, on a thread.
        """
        with suppress(ResourceError):  # the connection is then closed instead
            reading = self._threads.submit(lambda: deque(chunks, 0))
            if not futures.wait([reading], _DRAIN_PATIENCE).done:
                connection.break_off()
                futures.wait([reading], _DRAIN_PATIENCE)

    def _name_proxy(self, failure: Failure) -> None:
        """A proxy's own errors look like the endpoint's, so every failure says that there is one."""
        if proxy := proxy_for(self._url):
            failure.what = f"through the proxy {proxy} {failure.what}"
            if failure.retryable and failure.status != 429:
                failure.hint = PROXY_HINT

    def _open(self, connection: Connection, body: bytes | None, url: str) -> "httpx.Response":
        import httpx

        try:
            return _followed(connection.client, self._request(connection, body, url))
        except (httpx.TransportError, httpx.InvalidURL) as error:
            raise self._failure(error) from None

    def _request(self, connection: Connection, body: bytes | None, url: str) -> "httpx.Request":
        """httpx parses a URL and works out its headers once; with `stream`, it takes them as they are."""
        import httpx

        if not (first := self._first_requests.get(url)):
            first = self._first_requests[url] = httpx.Request("GET", url, headers=connection.client.headers)
        request = httpx.Request(
            "GET" if body is None else "POST",
            first.url,
            headers=first.headers,
            cookies=connection.client.cookies,
            stream=httpx.ByteStream(body or b""),
            extensions={"trace": connection.trace},
        )
        if body is not None:
            request.headers["Content-Length"] = str(len(body))
        return request

    def _chunks(self, response: "httpx.Response") -> Iterator[bytes]:
        import httpx

        try:
            yield from response.iter_bytes()
        except (httpx.TransportError, httpx.DecodingError) as error:
            raise self._failure(error) from None

    def _failure(self, error: Exception) -> Failure:
        import httpx

        match error:
            case httpx.ReadTimeout() | httpx.WriteTimeout():
                hint = f"if the model is only slow, raise {option('idle_timeout')}"
                return Failure(f"was silent for {self._idle_timeout:g} s", hint, retryable=True)
            case httpx.ProxyError():
                return Failure(f"was refused by the proxy: {error}", PROXY_HINT)
            case httpx.ConnectError() | httpx.ConnectTimeout():
                return _connect_failure(str(error))
            case httpx.InvalidURL():
                return Failure(f"has no valid URL: {error}")
        return Failure(f"lost its connection: {str(error) or type(error).__name__}", retryable=True)


def _followed(client: "httpx.Client", request: "httpx.Request") -> "httpx.Response":
    """The response, after any redirects that are safe to follow."""
    for _ in range(_MAX_REDIRECTS):
        response = client.send(request, stream=True)
        if not (following := response.next_request):
            return response
        response.close()
        target = str(following.url)
        # Another origin must get neither the key nor the conversation, and only these keep the body.
        if urls.origin(target) != urls.origin(str(request.url)) or response.status_code not in (307, 308):
            raise Failure(
                f"redirected ({response.status_code}) to {urls.shown(target)}",
                "toolrun does not follow that; if you trust the address, make it the base URL",
            )
        request = following
    raise Failure("redirected in a circle")


def _connect_failure(reason: str) -> Failure:
    if "CERTIFICATE" in reason:
        return Failure(f"met a certificate that cannot be trusted: {reason}", CERTIFICATE_HINT)
    if "[SSL" in reason and "EOF" not in reason:
        return Failure(f"could not start TLS: {reason}", "if the server speaks plain HTTP, use http://")
    return Failure(
        f"could not connect: {reason}", "is the server running, and is the base URL right?", retryable=True
    )
