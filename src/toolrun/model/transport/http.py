"""The connections to one endpoint."""

import os
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from toolrun import __version__
from toolrun.core import background, urls
from toolrun.core.errors import UsageError
from toolrun.model.transport import Request, Response
from toolrun.model.transport.failures import Failure

if TYPE_CHECKING:
    import ssl

    import httpx

_CONNECT_TIMEOUT = 10
_MAX_REDIRECTS = 5
_DRAIN_PATIENCE = 0.1  # seconds
_PROXY_HINT = "the proxy may be at fault: check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY"

# httpx imports its own command line, and with it click, rich and pygments, if it can: 40 ms.
sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]


class Http:
    """Safe to share between threads. httpx is imported when the first request is sent."""

    def __init__(self, url: str, headers: dict[str, str], idle_timeout: float) -> None:
        self._url, self._idle_timeout = url, idle_timeout
        own = {"content-type": "application/json", "user-agent": f"toolrun/{__version__}"}
        self.headers = own | {name.lower(): value for name, value in headers.items()}
        self._lock = threading.Lock()
        self._tls: ssl.SSLContext | None = None
        # One for each request under way, because httpx's pool polls all its connections on every request.
        self._idle: list[httpx.Client] = []
        self._closed = False
        self._not_before = 0.0

    def close(self) -> None:
        """A request that is under way closes its own connection when it ends."""
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def pause(self, seconds: float, everyone: bool) -> None:
        if everyone:
            self._not_before = max(self._not_before, time.monotonic() + seconds)
        time.sleep(seconds)

    @contextmanager
    def send(self, request: Request) -> Iterator[Response]:
        with self.exchange(self._url, request.body) as response:
            yield response

    @contextmanager
    def exchange(self, url: str, body: bytes | None = None) -> Iterator[Response]:
        """POST the body; or, with none, GET."""
        while (wait := self._not_before - time.monotonic()) > 0:
            time.sleep(wait)
        with self._client() as client, self._naming_proxy():
            with self._translating():
                response = self._open(client, body, url)
            chunks = self._chunks(response)
            try:
                yield Response(response.status_code, response.headers, chunks)
                _drain(chunks, response)
            finally:
                response.close()
                # The two refer to each other, which would keep each turn's request until a full collection.
                del response.stream

    @contextmanager
    def _client(self) -> Iterator["httpx.Client"]:
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._new_client()
        try:
            yield client
        finally:
            self._idle.append(client)
            if self._closed:
                self.close()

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

    def _open(self, client: "httpx.Client", body: bytes | None, url: str) -> "httpx.Response":
        request = client.build_request("GET" if body is None else "POST", url, content=body)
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
                silence, "if the model is only slow, raise --idle-timeout", retryable=True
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


def _drain(chunks: Iterator[bytes], response: "httpx.Response") -> None:
    """Read past the reply's last event, so that the connection can be used again.

    Some servers keep the body open after that event, so this waits only briefly, on a thread.
    """
    import socket

    if not response.is_closed:
        reading = background.submit(deque, chunks, 0)
        try:
            reading.exception(_DRAIN_PATIENCE)
        except TimeoutError:
            with suppress(OSError):  # which TimeoutError is too
                response.extensions["network_stream"].get_extra_info("socket").shutdown(socket.SHUT_RDWR)
                reading.exception(_DRAIN_PATIENCE)
