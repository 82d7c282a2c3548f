"""The httpx client, on the transport that suits the environment."""

import ssl
from collections.abc import Mapping
from functools import cached_property

import httpx

from toolrun.core.errors import UsageError
from toolrun.net.direct import KEEP_SECONDS


class _Cookies(httpx.Cookies):
    def extract_cookies(self, response: httpx.Response) -> None:
        if "set-cookie" in response.headers:  # httpx would first rewrite all the headers as an email's
            super().extract_cookies(response)


class HttpClient(httpx.Client):
    @cached_property
    def cookies(self) -> httpx.Cookies:
        return _Cookies()


def proxied_client(
    headers: Mapping[str, str], timeout: httpx.Timeout, tls: ssl.SSLContext | None
) -> HttpClient:
    """One on httpx's own transport, which knows every kind of proxy. Raises UsageError."""
    verify = tls or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # a context with no certificates trusts nobody
    limits = httpx.Limits(keepalive_expiry=KEEP_SECONDS)
    try:
        return HttpClient(headers=headers, verify=verify, timeout=timeout, limits=limits)
    except (ImportError, ValueError, httpx.InvalidURL) as error:
        reason = "SOCKS needs the package socksio beside toolrun" if isinstance(error, ImportError) else error
        raise UsageError(
            f"cannot use the proxy: {reason}", "check HTTPS_PROXY, ALL_PROXY and NO_PROXY"
        ) from None
