"""`--record` and `--replay`: the bodies of requests and replies with their timing, and no headers."""

import codecs
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

from toolrun import jsonlines
from toolrun.endpoint.transport import Response, Transport
from toolrun.errors import EndpointError, UsageError
from toolrun.messages import JsonObject
from toolrun.secrets import Secrets
from toolrun.tools.schema import dotted

VERSION = 1


class Recorder:
    """Writes one file, through whichever transports it wraps. The file is replaced at the first request."""

    def __init__(self, path: str, secrets: Secrets) -> None:
        if os.path.isfile(path) and os.path.getsize(path):
            try:
                _header(path)
            except UsageError:
                raise UsageError(
                    f"{path} exists and is no recording, so --record will not replace it"
                ) from None
        elif not os.access(os.path.dirname(path) or ".", os.W_OK) or os.path.isdir(path):
            raise UsageError(f"cannot write the recording {path}", "name a file in a folder that exists")
        self._path, self._secrets = path, secrets
        self._file: BinaryIO | None = None

    def close(self) -> None:
        if self._file:
            self._file.close()

    def wrap(self, inner: Transport, settings: JsonObject) -> Transport:
        """`settings` is what a replay needs in order to build the same requests."""
        return _Recording(inner, lambda exchange: self._write(settings, exchange), self._secrets)

    def _write(self, settings: JsonObject, exchange: JsonObject) -> None:
        try:
            if not self._file:
                self._file = jsonlines.open_locked(self._path, os.O_CREAT)
                os.fchmod(self._file.fileno(), 0o600)
                self._file.truncate(0)
                jsonlines.append(self._file, {"type": "recording", "version": VERSION, "settings": settings})
            jsonlines.append(self._file, {"type": "exchange", **exchange})
        except OSError as error:
            raise UsageError(f"cannot write the recording {self._path}: {error.strerror}") from None


class _Recording:
    def __init__(self, inner: Transport, write: Callable[[JsonObject], None], secrets: Secrets) -> None:
        self._inner, self._write, self._secrets = inner, write, secrets

    def pause(self, seconds: float, everyone: bool) -> None:
        self._inner.pause(seconds, everyone)

    @contextmanager
    def send(self, body: bytes) -> Iterator[Response]:
        began = time.monotonic()
        with self._inner.send(body) as response:
            chunks: list[tuple[float, str]] = []
            rest = ""  # may be the start of a secret

            def noted() -> Iterator[bytes]:
                nonlocal rest
                decode = codecs.getincrementaldecoder("utf-8")("replace").decode
                for chunk in response.chunks:
                    text, rest = self._secrets.mask_piece(rest + decode(chunk))
                    chunks.append((round(time.monotonic() - began, 3), text))
                    yield chunk

            try:
                yield response._replace(chunks=noted())
            finally:
                chunks += [(chunks[-1][0], self._secrets.mask(rest))] if rest else []
                request = json.loads(self._secrets.mask(body.decode()))
                self._write({"request": request, "status": response.status, "chunks": chunks})


class Replay:
    """Answers from a recording, in order. `pace` gets each chunk's recorded delay, and may wait."""

    def __init__(
        self, path: str, warn: Callable[[str], None], pace: Callable[[float], None] | None = None
    ) -> None:
        self.settings: JsonObject = _header(path).get("settings", {})
        self.mask: Callable[[str], str] = str  # what the recorder did to the requests
        self._path, self._warn, self._pace = path, warn, pace
        self._exchanges = (found for found in jsonlines.read(path) if found[1].get("type") == "exchange")
        self._count = 0
        self._reported: set[str] = set()

    def pause(self, seconds: float, everyone: bool) -> None:
        pass

    @contextmanager
    def send(self, body: bytes) -> Iterator[Response]:
        self._count += 1
        line, exchange = next(self._exchanges, (0, {}))
        if not exchange:
            message = f"the recording {self._path} has no reply for request {self._count}"
            raise EndpointError(message, "the run has taken another course; record it again")
        try:
            status, recorded = int(exchange["status"]), exchange["request"]
            chunks = [(float(at), text.encode()) for at, text in exchange["chunks"]]
        except (KeyError, TypeError, ValueError, AttributeError):
            raise UsageError(f"{self._path}:{line}: this line is damaged: it is no whole exchange") from None
        # Every later request repeats the history, and with it the same difference.
        found = _differences(recorded, json.loads(self.mask(body.decode())), ())
        if difference := next((text for text in found if text not in self._reported), None):
            self._reported.update([difference, *found])
            self._warn(f"request {self._count} differs from the recorded one at {difference}")
        yield Response(status, {}, self._paced(chunks))

    def _paced(self, chunks: list[tuple[float, bytes]]) -> Iterator[bytes]:
        previous = 0.0
        for at, chunk in chunks:
            if self._pace:
                self._pace(at - previous)
            previous = at
            yield chunk


def _header(path: str) -> JsonObject:
    try:
        header = jsonlines.header(path)
    except OSError as error:
        raise UsageError(f"cannot read the recording {path}: {error.strerror}") from None
    if header.get("type") != "recording":
        raise UsageError(f"{path} is no recording", "--record FILE makes one")
    jsonlines.require_version(header, VERSION, path)
    return header


def _differences(recorded: Any, sent: Any, where: tuple[str | int, ...]) -> Iterator[str]:
    if recorded == sent:
        return
    if isinstance(recorded, list) and isinstance(sent, list):
        recorded, sent = dict(enumerate(recorded)), dict(enumerate(sent))
    if isinstance(recorded, dict) and isinstance(sent, dict):
        for name in recorded | sent:
            yield from _differences(recorded.get(name), sent.get(name), (*where, name))
        return
    was, now = (json.dumps(value, ensure_ascii=False) for value in (recorded, sent))
    start = max(0, len(os.path.commonprefix([was, now])) - 20)  # noqa: RUF071
    yield f"{dotted(where)}: it was {_excerpt(was, start)}, and is now {_excerpt(now, start)}"


def _excerpt(text: str, start: int) -> str:
    return ("…" if start else "") + text[start : start + 80] + ("…" if len(text) > start + 80 else "")
