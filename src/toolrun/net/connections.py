"""Connections that are kept between requests, with the environment's proxy and certificates."""

import os
import socket
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolrun.core import urls
from toolrun.core.errors import UsageError

if TYPE_CHECKING:
    import ssl

    import httpx

_CONNECT_TIMEOUT = 10
PROXY_HINT = "the proxy may be at fault: check HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY"
CERTIFICATE_HINT = "if a private authority signed it, point SSL_CERT_FILE at that authority's certificate"

Watch = Callable[[socket.socket], None]


class Connection:
    """A client that keeps one connection, which another thread can break off."""

    def __init__(self, new_client: Callable[[Watch], "httpx.Client"]) -> None:
        self._socket: socket.socket | None = None
        self._broken = False
        self.client = new_client(self._watch)

    def trace(self, event: str, details: dict[str, Any]) -> None:
        """httpx's own transport tells of a socket in no other way before the response has begun."""
        if event.endswith(("connect_tcp.complete", "start_tls.complete")):
            self._watch(details["return_value"].get_extra_info("socket"))

    def _watch(self, connected: socket.socket) -> None:
        self._socket = connected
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


class Connections:
    """Those to one URL's origin. Safe to share between threads. httpx is imported for the first."""

    def __init__(self, url: str, headers: Mapping[str, str], idle_timeout: float) -> None:
        self._url, self._headers, self._idle_timeout = url, headers, idle_timeout
        self._lock = threading.RLock()
        self._tls: ssl.SSLContext | None = None
        self._idle: list[Connection] = []  # each request under way has its own
        self._closed = False

    @contextmanager
    def lend(self) -> Iterator[Connection]:
        """Raises UsageError for a proxy or certificates that cannot be used."""
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = Connection(self._new_client)
        try:
            yield connection
        finally:
            connection.reset()
            self._idle.append(connection)
            if self._closed:
                self.close()

    def shed(self) -> None:
        """Close those that are not in use."""
        with suppress(IndexError):
            while True:
                self._idle.pop().client.close()

    def close(self) -> None:
        """One that is in use closes when it is given back."""
        self._closed = True
        self.shed()

    def _new_client(self, watch: Watch) -> "httpx.Client":
        with self._lock:
            import httpx

            from toolrun.net.client import HttpClient, proxied_client
            from toolrun.net.direct import DirectTransport

            tls = self._trusted() if self._url.lower().startswith("https") else None
            timeout = httpx.Timeout(self._idle_timeout, connect=min(_CONNECT_TIMEOUT, self._idle_timeout))
            if self._has_proxies:
                return proxied_client(self._headers, timeout, tls)
            transport = DirectTransport(self._trusted, watch)
            return HttpClient(headers=self._headers, timeout=timeout, transport=transport)

    @cached_property
    def _has_proxies(self) -> bool:
        """Whether any is set. httpx then decides for each request, since a download may be redirected."""
        from urllib.request import getproxies

        if urls.is_loopback(self._url):  # a proxy's loopback is not ours
            return False
        return any(map(getproxies().get, ("http", "https", "all")))

    def _trusted(self) -> "ssl.SSLContext":
        """Loading the certificates takes 20 ms, so it is done once, and only for https."""
        with self._lock:
            if not self._tls:
                self._tls = _trust()
                self._tls.set_alpn_protocols(["http/1.1"])
            return self._tls


def has_arrived(response: "httpx.Response") -> bool:
    """Whether all of the body is known to be here, so that closing the response keeps its connection."""
    return response.is_closed or response.extensions.get("has_arrived", bool)()


def proxy_for(url: str) -> str | None:
    """The proxy that httpx takes from the environment for this URL, without its password."""
    from urllib.parse import urlsplit
    from urllib.request import getproxies, proxy_bypass

    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or urls.is_loopback(url) or proxy_bypass(parts.netloc.rpartition("@")[2]):
        return None
    return urls.shown(proxy if "://" in proxy else f"http://{proxy}")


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
