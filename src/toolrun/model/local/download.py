"""Downloads that resume where they stopped, and count only once they are whole."""

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import httpx

from toolrun.core import urls
from toolrun.core.errors import EndpointError
from toolrun.model.local.cache import Reporter
from toolrun.net.connections import Connections

_IDLE_SECONDS = 60
_ATTEMPTS = 3  # in a row that bring nothing new
_AGAIN = "run the command again: what was downloaded is kept"


class Download(NamedTuple):
    url: str
    path: Path
    size: int | None
    sha256: str | None


class Denied(EndpointError):
    """The server has no such file, or not for this user."""


def fetch_all(
    what: str, downloads: Sequence[Download], headers: Mapping[str, str], reporter: Reporter
) -> None:
    """The caller holds the lock of their folder."""
    if not (missing := [each for each in downloads if not _is_there(each)]):
        return
    done = sum(each.size or 0 for each in downloads if each not in missing)
    size = sum(each.size or 0 for each in downloads)

    def advance(count: int) -> None:
        show(done + count)

    with reporter.downloading(what, size) as show, connect(missing[0].url) as client:
        for each in missing:
            _fetch(client, each, headers, advance)
            done += each.path.stat().st_size


@contextmanager
def connect(url: str) -> Iterator[httpx.Client]:
    """A client with the proxy and the certificates that an endpoint at this URL would get."""
    with closing(Connections(url, {}, _IDLE_SECONDS)) as connections, connections.lend() as connection:
        yield connection.client


@contextmanager
def get(client: httpx.Client, url: str, headers: Mapping[str, str]) -> Iterator[httpx.Response]:
    """Raises Denied or EndpointError. httpx keeps `Authorization` from a redirect to another origin."""
    try:
        with client.stream("GET", url, headers=headers, follow_redirects=True) as response:
            if response.is_error:
                kind = Denied if response.status_code in (401, 403, 404) else EndpointError
                raise kind(f"GET {urls.shown(url)} returned {response.status_code} {response.reason_phrase}")
            yield response
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise EndpointError(
            f"GET {urls.shown(url)} failed: {str(error) or type(error).__name__}", _AGAIN
        ) from None


def _is_there(download: Download) -> bool:
    return download.path.is_file() and download.size in (None, download.path.stat().st_size)


def _fetch(
    client: httpx.Client, download: Download, headers: Mapping[str, str], show: Callable[[int], None]
) -> None:
    partial = download.path.with_name(f"{download.path.name}.part")
    partial.parent.mkdir(parents=True, exist_ok=True)
    failures = furthest = 0
    while True:
        partial.touch()
        try:
            _append(client, download, partial, headers, show)
            _verify(download, partial)
        except Denied:
            raise
        except EndpointError as error:
            reached = partial.stat().st_size
            failures, furthest = 1 if reached > furthest else failures + 1, max(reached, furthest)
            if failures == _ATTEMPTS:
                raise EndpointError(error.message, error.hint or _AGAIN) from None
            time.sleep(failures - 1)
        else:
            partial.replace(download.path)
            return


def _append(
    client: httpx.Client,
    download: Download,
    partial: Path,
    headers: Mapping[str, str],
    show: Callable[[int], None],
) -> None:
    show(start := partial.stat().st_size)
    if download.size and start >= download.size:
        return
    # The last byte is asked for again, so that there is always something in the range.
    start = max(start - 1, 0)
    wanted = {"accept-encoding": "identity"} | ({"range": f"bytes={start}-"} if start else {})
    with get(client, download.url, {**headers, **wanted}) as response, partial.open("r+b") as file:
        file.truncate(file.seek(start if response.status_code == 206 else 0))
        for chunk in response.iter_bytes():
            file.write(chunk)
            file.flush()
            show(file.tell())
            if download.size and file.tell() > download.size:
                break
        os.fsync(file.fileno())


def _verify(download: Download, partial: Path) -> None:
    size = partial.stat().st_size
    if download.size and size < download.size:
        raise EndpointError(f"{urls.shown(download.url)} ended after {size:,} of {download.size:,} bytes")
    with partial.open("r+b") as file:
        digest = download.sha256 and hashlib.file_digest(file, "sha256").hexdigest()
        if digest != download.sha256 or download.size not in (None, size):
            file.truncate(0)
            message = f"{urls.shown(download.url)} does not match its published checksum or size"
            raise EndpointError(message, "it was discarded; a proxy or a mirror may be changing it")
