"""Sending requests to one endpoint."""

import time
from collections import deque
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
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
        self._urls: dict[str, httpx.URL] = {}

    def close(self) -> None:
        """A request that is under way closes its own connection when it ends."""
        self._threads.close(wait=True)
        self._connections.close()

    def back_off(self, seconds: float, everyone: bool) -> float:
        if everyone:
            self._not_before = max(self._not_before, time.monotonic() + seconds)
        return seconds

    @contextmanager
    def send(self, request: Request) -> Iterator[Response]:
        with self.exchange(self._url, request.cancel, request.body) as response:
            yield response

    @contextmanager
    def exchange(self, url: str, cancel: Cancel, body: bytes | None = None) -> Iterator[Response]:
        """POST the body; or, with none, GET."""
        while (wait := self._not_before - time.monotonic()) > 0:
            cancel.sleep(wait)
        with (
            self._connections.lend() as connection,
            cancel.calling(connection.break_off),
            self._naming_proxy(),
        ):
            with self._translating():
                response = self._open(connection, body, url)
            chunks = self._chunks(response)
            try:
                yield Response(response.status_code, response.headers, chunks)
                if not has_arrived(response):
                    self._drain(chunks, connection)
            finally:
                response.close()
                # The two refer to each other, which would keep each turn's request until a full collection.
                del response.stream

    def _drain(self, chunks: Iterator[bytes], connection: Connection) -> None:
        """Read past the reply's last event, so that the connection can be used again.

        Some servers keep the body open after that event, so this waits only briefly, on a thread.
        """
        with suppress(ResourceError):  # the connection is then closed instead
            reading = self._threads.submit(lambda: deque(chunks, 0))
            if not futures.wait([reading], _DRAIN_PATIENCE).done:
                connection.break_off()
                futures.wait([reading], _DRAIN_PATIENCE)

    @contextmanager
    def _naming_proxy(self) -> Iterator[None]:
        """A proxy's own errors look like the endpoint's, so every failure says that there is one."""
        try:
            yield
        except Failure as failure:
            if proxy := proxy_for(self._url):
                failure.what = f"through the proxy {proxy} {failure.what}"
                if failure.retryable and failure.status != 429:
                    failure.hint = PROXY_HINT
            raise

    def _open(self, connection: Connection, body: bytes | None, url: str) -> "httpx.Response":
        import httpx

        client = connection.client
        # `client.build_request` would parse the URL and check every header again.
        request = httpx.Request(
            "GET" if body is None else "POST",
            self._parsed(url),
            headers=client.headers,
            cookies=client.cookies,
            content=body,
            extensions={"trace": connection.trace},
        )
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

    def _parsed(self, url: str) -> "httpx.URL":
        import httpx

        return self._urls.get(url) or self._urls.setdefault(url, httpx.URL(url))

    def _chunks(self, response: "httpx.Response") -> Iterator[bytes]:
        with self._translating():
            yield from response.iter_bytes()

    @contextmanager
    def _translating(self) -> Iterator[None]:
        import httpx

        try:
            yield
        except (httpx.ReadTimeout, httpx.WriteTimeout):
            silence = f"was silent for {self._idle_timeout:g} s"
            raise Failure(
                silence, f"if the model is only slow, raise {option('idle_timeout')}", retryable=True
            ) from None
        except httpx.ProxyError as error:
            raise Failure(f"was refused by the proxy: {error}", PROXY_HINT) from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise _connect_failure(str(error)) from None
        except (httpx.TransportError, httpx.DecodingError) as error:
            raise Failure(f"lost its connection: {error or type(error).__name__}", retryable=True) from None
        except httpx.InvalidURL as error:
            raise Failure(f"has no valid URL: {error}") from None


def _connect_failure(reason: str) -> Failure:
    if "CERTIFICATE" in reason:
        return Failure(f"met a certificate that cannot be trusted: {reason}", CERTIFICATE_HINT)
    if "[SSL" in reason and "EOF" not in reason:
        return Failure(f"could not start TLS: {reason}", "if the server speaks plain HTTP, use http://")
    return Failure(
        f"could not connect: {reason}", "is the server running, and is the base URL right?", retryable=True
    )
