"""One call's talk with the server: sending, trying again, following redirects, and reading the answer."""

import random
import time
import zlib
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING
from urllib.parse import unquote

import httpx

from toolrun.core.cancel import Cancel
from toolrun.core.errors import HandlerFailed
from toolrun.core.messages import Attachment
from toolrun.handlers.http.response import body_parts
from toolrun.handlers.http.settings import SAFE_METHODS, HttpSettings
from toolrun.net.connections import CERTIFICATE_HINT, Connection, proxy_for
from toolrun.net.retry_after import retry_after

if TYPE_CHECKING:
    from jmespath.parser import ParsedResult

_WAITS = (0.25, 0.5, 1.0)  # seconds before each retry, unless the server says
_LONGEST_WAIT = 30
_MAX_REDIRECTS = 5
_LOST = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)


class HttpExchange:
    def __init__(self, settings: HttpSettings, connection: Connection, stop: Cancel, deadline: float) -> None:
        self._settings, self._connection = settings, connection
        self._stop, self._deadline = stop, deadline

    def parts(self, request: httpx.Request, selector: "ParsedResult | None") -> Iterator[str | Attachment]:
        """The result, piece by piece. A failure is raised after the body that explains it."""
        try:
            with closing(self._followed(request)) as response:
                yield from self._result(response, selector)
        except (httpx.RequestError, httpx.InvalidURL) as error:
            raise HandlerFailed(_trouble(request, error), verb="failed") from None
        except (zlib.error, UnicodeError) as error:
            raise HandlerFailed(f"the response cannot be decoded: {error}", verb="failed") from None

    def _result(
        self, response: httpx.Response, selector: "ParsedResult | None"
    ) -> Iterator[str | Attachment]:
        status = f"HTTP {response.status_code} {response.reason_phrase}".rstrip()
        is_empty = True
        for part in body_parts(response, selector if response.is_success else None):
            is_empty = False
            yield part
        if not response.is_success:
            raise HandlerFailed(status + self._advice(response), verb="failed")
        if is_empty:
            yield status
        if self._settings.method in ("HEAD", "OPTIONS"):  # their headers are the answer
            yield from (
                f"\n{name}: {text}" for name, text in response.headers.items() if name != "set-cookie"
            )
        elif "location" in response.headers and (is_empty or response.status_code == 202):
            yield f"\n[location: {self._shown(response, response.headers['location'])}]"
        for link in response.links.values():
            if "next" in link.get("rel", "").lower().split():
                yield f"\n[next page: {self._shown(response, link['url'])}]"

    def _advice(self, response: httpx.Response) -> str:
        if response.has_redirect_location:
            return f"; the redirect to {self._shown(response, response.headers['location'])} is not followed"
        wait = retry_after(response.headers)
        return f"; the server asks to wait {wait:.0f} s" if wait else ""

    def _shown(self, response: httpx.Response, link: str) -> str:
        """Without the credentials that the file adds to each request, however short they are."""
        try:
            url = response.url.join(link).copy_with(userinfo=b"")
        except (httpx.InvalidURL, ValueError):
            return link
        for name in self._settings.query.keys() & url.params.keys():
            url = url.copy_remove_param(name)
        return str(url)

    def _followed(self, request: httpx.Request) -> httpx.Response:
        response = self._retried(request)
        for _ in range(_MAX_REDIRECTS):
            if not (following := _following(response)):
                break
            response.close()
            following.url = self._with_fixed_query(following.url, request.url)
            response = self._retried(following)
        return response

    def _with_fixed_query(self, url: httpx.URL, first: httpx.URL) -> httpx.URL:
        """With what the file's `query` gave the first request, unless the server has put that back."""
        lacking = self._settings.query.keys() - url.params.keys()
        pairs = [pair for pair in first.query.split(b"&") if unquote(pair.partition(b"=")[0]) in lacking]
        return url.copy_with(query=b"&".join(filter(None, [url.query, *pairs]))) if pairs else url

    def _retried(self, request: httpx.Request) -> httpx.Response:
        for usual in _WAITS if request.method in SAFE_METHODS else ():
            wait = usual * random.uniform(0.75, 1.25)
            try:
                response = self._send(request)
            except _LOST:  # as when the server has just closed a connection that was kept
                self._stop.sleep(wait)
                continue
            if response.status_code != 429 and not response.is_server_error:
                return response
            wait = wait if (asked := retry_after(response.headers)) is None else asked
            if wait > min(_LONGEST_WAIT, self._deadline - time.monotonic() - 1):
                return response  # which says more than a timeout would
            response.close()
            self._stop.sleep(wait)
        return self._send(request)

    def _send(self, request: httpx.Request) -> httpx.Response:
        self._stop.check()
        request.extensions["trace"] = self._connection.trace
        try:
            return self._connection.client.send(request, stream=True)
        finally:
            self._connection.client.cookies.clear()  # other tools share the connection


def _following(response: httpx.Response) -> httpx.Request | None:
    """Another origin must not get the credentials, and a request with effects is never sent twice."""
    request, proposed = response.request, response.next_request
    if not proposed or origin_of(proposed.url) != origin_of(request.url):
        return None
    if request.method not in SAFE_METHODS and response.status_code != 303:
        return None
    headers = [each for each in request.headers.raw if not each[0].lower().startswith(b"content-")]
    return httpx.Request(proposed.method, proposed.url, headers=headers)


def origin_of(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def _trouble(request: httpx.Request, error: Exception) -> str:
    server, reason = origin_of(request.url), str(error).rstrip(".") or type(error).__name__
    if proxy := proxy_for(server):
        server += f" through the proxy {proxy}"
    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
        hint = f"; {CERTIFICATE_HINT}" if "CERTIFICATE" in reason else ""
        return f"could not connect to {server}: {reason}{hint}"
    effects = "" if request.method in SAFE_METHODS else "; the request may have had its effect"
    return f"lost the connection to {server}: {reason}{effects}"
