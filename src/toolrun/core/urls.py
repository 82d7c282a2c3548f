"""Endpoint URLs as people paste them."""

import re
from urllib.parse import urlsplit, urlunsplit

from toolrun.core.errors import UsageError

# The final path of each API. model/wire has a package of the same name.
PATHS = {"chat": "/chat/completions", "responses": "/responses", "messages": "/messages"}

_DEFAULT_PORTS = {"http": 80, "https": 443}
_SECRETS = (
    r"(://(?:[^/:@]*:)?)([^/]*)(?=@)",
    r"(?i)([?&][\w-]*(?:key|token|secret|password|sig|code)[\w-]*=)([^&]*)",
)


def problem(url: str) -> str | None:
    """What keeps this from being an endpoint's URL."""
    if not url.lower().startswith(("http://", "https://")):
        return "must start with http:// or https://, as in http://localhost:8080/v1"
    try:
        parts = urlsplit(url)
        _ = parts.port, (parts.hostname or "").encode("idna")
    except ValueError as error:
        return f"is no valid URL: {error}"
    if not parts.hostname or " " in url or not url.isprintable():
        return "is no valid URL: it needs a host name and can hold no spaces"
    return None


def checked(url: str, source: str) -> str:
    if fault := problem(url := url.strip()):
        raise UsageError(f'{source}: "{shown(url)}" {fault}')
    return url


def origin(url: str) -> str:
    parts = urlsplit(url.strip())
    return f"{parts.scheme}://{parts.hostname}:{parts.port or _DEFAULT_PORTS.get(parts.scheme)}"


def is_loopback(url: str) -> bool:
    """Whether the host is this machine, in any of its spellings."""
    import socket
    from ipaddress import IPv6Address, ip_address

    host = (urlsplit(url).hostname or "").removesuffix(".")
    if host.rpartition(".")[2] == "localhost":
        return True
    try:
        address = ip_address(host if ":" in host else socket.inet_aton(host))
    except (OSError, ValueError):
        return False
    address = (isinstance(address, IPv6Address) and address.ipv4_mapped) or address
    return address.is_loopback or address.is_unspecified


def api_in(url: str) -> str | None:
    """The API whose final path was pasted along."""
    path = urlsplit(url).path.rstrip("/")
    return next((api for api, ending in PATHS.items() if path.endswith(ending)), None)


def request_url(base_url: str, api: str, ending: str | None = None) -> str:
    """Where requests go; or, with `ending`, that API's other route. The query is kept."""
    parts, pasted = urlsplit(base_url), api_in(base_url)
    path = parts.path.rstrip("/").removesuffix(PATHS[pasted] if pasted else "")
    if api == "messages" and pasted != api and not path.endswith("/v1"):
        path += "/v1"
    return urlunsplit(parts._replace(path=path + (ending or PATHS[api]), fragment=""))


def secrets_in(url: str) -> list[str]:
    return [found[2] for pattern in _SECRETS for found in re.finditer(pattern, url)]


def shown(url: str) -> str:
    """The URL without the password or key that it may hold."""
    for pattern in _SECRETS:
        url = re.sub(pattern, r"\1***", url)
    return url
