"""`--record` and `--replay`: the bodies of requests and replies with their timing, and no headers."""

import codecs
import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any, BinaryIO, NamedTuple

from toolrun import jsonlines
from toolrun.endpoint.transport import Response, Transport
from toolrun.errors import StaleRecording, UsageError
from toolrun.messages import JsonObject
from toolrun.secrets import Secrets
from toolrun.tools.schema import dotted

VERSION = 1


class Recorder:
    """Writes one file, through whichever transports it wraps."""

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
        # A run that never gets a reply must not cost the user a good recording.
        self._waiting: list[JsonObject] = []

    def close(self) -> None:
        if self._file:
            self._file.close()

    def wrap(self, inner: Transport, settings: JsonObject) -> Transport:
        """`settings` is what a replay needs in order to build the same requests."""
        return _Recording(inner, lambda exchange: self._write(settings, exchange), self._secrets)

    def _write(self, settings: JsonObject, exchange: JsonObject) -> None:
        self._waiting.append({"type": "exchange", **exchange})
        if not self._file and exchange["status"] >= 300 and os.path.exists(self._path):
            return
        try:
            if not self._file:
                self._file = jsonlines.open_locked(self._path, os.O_CREAT)
                os.fchmod(self._file.fileno(), 0o600)
                self._file.truncate(0)
                masked = json.loads(self._secrets.mask(json.dumps(settings)))
                self._waiting.insert(0, {"type": "recording", "version": VERSION, "settings": masked})
            jsonlines.append(self._file, *self._waiting)
            self._waiting.clear()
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


class _Exchange(NamedTuple):
    request: Any
    status: int
    chunks: list[tuple[float, bytes]]


class Replay:
    """Answers from a recording, in order.

    With `warn`, a request that differs from the recorded one is reported and answered all the same.
    Without, only an equal request is answered, and exchanges that nobody asks for are passed over.
    `pace` gets each chunk's recorded delay, and may wait.
    """

    def __init__(
        self,
        path: str,
        secrets: Secrets,
        warn: Callable[[str], None] | None,
        pace: Callable[[float], None] | None = None,
    ) -> None:
        self.settings: JsonObject = _header(path).get("settings", {})
        self._path, self._secrets, self._warn, self._pace = path, secrets, warn, pace
        self._exchanges = self._read()
        self._count = 0
        self._reported: set[str] = set()

    def pause(self, seconds: float, everyone: bool) -> None:
        pass

    @contextmanager
    def send(self, body: bytes) -> Iterator[Response]:
        self._count += 1
        exchange = self._exchange_for(json.loads(self._secrets.mask(body.decode())))
        yield Response(exchange.status, {}, self._paced(exchange.chunks))

    def _exchange_for(self, request: Any) -> _Exchange:
        if not (exchange := next(self._exchanges, None)):
            message = f"the recording {self._path} has no reply for request {self._count}"
            raise StaleRecording(message, "the run has taken another course; record it again")
        differences = list(_differences(exchange.request, request, ()))
        heading = f"request {self._count} differs from the recorded one at"
        if differences and not self._warn:
            if later := next((each for each in self._exchanges if each.request == request), None):
                return later
            raise StaleRecording(f"{heading} {differences[0]}", "if that change is meant, record it again")
        # Every later request repeats the history, and with it the same differences.
        if self._warn and (new := [text for text in differences if text not in self._reported]):
            self._reported.update(new)
            self._warn(f"{heading} {new[0]}")
        return exchange

    def _read(self) -> Iterator[_Exchange]:
        for line, record in islice(jsonlines.read(self._path), 1, None):
            try:
                chunks = [(float(at), text.encode()) for at, text in record["chunks"]]
                yield _Exchange(record["request"], int(record["status"]), chunks)
            except (KeyError, TypeError, ValueError, AttributeError):
                raise UsageError(
                    f"{self._path}:{line}: this line is damaged: it is no whole exchange"
                ) from None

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
