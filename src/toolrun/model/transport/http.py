"""The connections to one endpoint."""

import os
import socket
import threading
import time
from collections import deque
from collections.abc import Iterator
from concurrent import futures
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from toolrun.core import urls
from toolrun.core.background import Threads
from toolrun.core.cancel import Cancel
from toolrun.core.errors import ResourceError, UsageError
from toolrun.core.spelling import option
from toolrun.core.version import VERSION
from toolrun.model.transport import Request, Response
from toolrun.model.transport.failures import Failure

if TYPE_CHECKING:
    import ssl

    import httpx

_CONNECT_TIMEOUT = 10
_MAX_REDIRECTS = 5
_DRAIN_PATIENCE = 0.1  # seconds
_PROXY_HINT = "the proxy may be at fault: check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY"


class _Connection:
    """A client that keeps one connection, which another thread can break off."""

    def __init__(self, client: "httpx.Client") -> None:
        self.client = client
        self._socket: socket.socket | None = None
        self._broken = False

    def trace(self, event: str, details: dict[str, Any]) -> None:
        """httpx tells of a socket in no other way before the response has begun."""
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._socket = details["return_value"].get_extra_info("socket")
            if self._broken:
                self.break_off()

    def reset(self) -> None:
        self._broken = False

    def break_off(self) -> None:
        """End any wait for the server. Closing the socket would not."""
        self._broken = True
        if self._socket:
            with suppress(OSError):
                socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # TLS's own is not safe across threads


class Http:
    """The transport to one URL. Safe to share between threads. httpx is imported for the first request."""

    def __init__(self, url: str, headers: dict[str, str], idle_timeout: float) -> None:
        self._url, self._idle_timeout = url, idle_timeout
        own = {"content-type": "application/json", "user-agent": f"toolrun/{VERSION}"}
        self.headers = own | {name.lower(): value for name, value in headers.items()}
        self._lock = threading.Lock()
        self._tls: ssl.SSLContext | None = None
        # One for each request under way, because httpx's pool polls all its connections on every request.
        self._idle: list[_Connection] = []
        self._threads = Threads()
        self._closed = False
        self._not_before = 0.0

    def close(self) -> None:
        """A request that is under way closes its own connection when it ends."""
        self._closed = True
        self._threads.close(wait=True)
        with suppress(IndexError):
            while True:
                self._idle.pop().client.close()

    def pause(self, seconds: float, everyone: bool, cancel: Cancel) -> None:
        if everyone:
            self._not_before = max(self._not_before, time.monotonic() + seconds)
        cancel.sleep(seconds)

    @contextmanager
    def send(self, request: Request) -> Iterator[Response]:
        with self.exchange(self._url, request.cancel, request.body) as response:
            yield response

    @contextmanager
    def exchange(self, url: str, cancel: Cancel, body: bytes | None = None) -> Iterator[Response]:
        """POST the body; or, with none, GET."""
        while (wait := self._not_before - time.monotonic()) > 0:
            cancel.sleep(wait)
        with self._connection() as connection, cancel.calling(connection.break_off), self._naming_proxy():
            with self._translating():
                response = self._open(connection, body, url)
            chunks = self._chunks(response)
            try:
                yield Response(response.status_code, response.headers, chunks)
                if not response.is_closed:
                    self._drain(chunks, connection)
            finally:
                response.close()
                # The two refer to each other, which would keep each turn's request until a full collection.
                del response.stream

    @contextmanager
    def _connection(self) -> Iterator[_Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = _Connection(self._new_client())
        try:
            yield connection
        finally:
            connection.reset()
            self._idle.append(connection)
            if self._closed:
                self.close()

    def _drain(self, chunks: Iterator[bytes], connection: _Connection) -> None:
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
            if proxy := _proxy_for(self._url):
                failure.what = f"through the proxy {proxy} {failure.what}"
                if failure.retryable and failure.status != 429:
                    failure.hint = _PROXY_HINT
            raise

    def _open(self, connection: _Connection, body: bytes | None, url: str) -> "httpx.Response":
        client, method = connection.client, "GET" if body is None else "POST"
        request = client.build_request(method, url, content=body, extensions={"trace": connection.trace})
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

    def _chunks(self, response: "httpx.Response") -> Iterator[bytes]:
        with self._translating():
            yield from response.iter_bytes()

    def _new_client(self) -> "httpx.Client":
        with self._lock:
            import ssl

            import httpx

            if not self._tls:
                # Loading the certificates takes 20 ms. A context with none trusts nobody.
                self._tls = (
                    _trust()
                    if self._url.lower().startswith("https")
                    else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                )
            timeout = httpx.Timeout(self._idle_timeout, connect=min(_CONNECT_TIMEOUT, self._idle_timeout))
            try:
                return httpx.Client(
                    headers=self.headers,
                    verify=self._tls,
                    timeout=timeout,
                    trust_env=not urls.is_loopback(self._url),  # a proxy's loopback is not ours
                    limits=httpx.Limits(keepalive_expiry=60),
                )
            except (ImportError, ValueError, httpx.InvalidURL) as error:
                reason = (
                    "SOCKS needs the package socksio beside toolrun"
                    if isinstance(error, ImportError)
                    else error
                )
                raise UsageError(
                    f"cannot use the proxy: {reason}", "check HTTPS_PROXY, ALL_PROXY and NO_PROXY"
                ) from None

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
            raise Failure(f"was refused by the proxy: {error}", _PROXY_HINT) from None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            raise _connect_failure(str(error)) from None
        except (httpx.TransportError, httpx.DecodingError) as error:
            raise Failure(f"lost its connection: {error or type(error).__name__}", retryable=True) from None
        except httpx.InvalidURL as error:
            raise Failure(f"has no valid URL: {error}") from None


def _proxy_for(url: str) -> str | None:
    """The proxy that httpx takes from the environment for this URL, without its password."""
    from urllib.parse import urlsplit
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or urls.is_loopback(url) or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    return urls.shown(proxy if "://" in proxy else f"http://{proxy}")


def _connect_failure(reason: str) -> Failure:
    if "CERTIFICATE" in reason:
        hint = "if a private authority signed it, point SSL_CERT_FILE at that authority's certificate"
        return Failure(f"met a certificate that cannot be trusted: {reason}", hint)
    if "[SSL" in reason and "EOF" not in reason:
        return Failure(f"could not start TLS: {reason}", "if the server speaks plain HTTP, use http://")
    return Failure(
        f"could not connect: {reason}", "is the server running, and is the base URL right?", retryable=True
    )


def _trust() -> "ssl.SSLContext":
    import ssl

    import httpx

    variables = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
    variable = next(filter(os.environ.get, variables), None)
    try:
        return (
            ssl.create_default_context(cafile=os.environ[variable])
            if variable
            else httpx.create_ssl_context()
        )
    except OSError as error:
        raise UsageError(
            f"cannot load the certificates that {variable or 'SSL_CERT_DIR'} names: {error}"
        ) from None
