"""`--record`."""

import codecs
import json
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO

from toolrun.core import files, jsonlines
from toolrun.core.errors import UsageError
from toolrun.core.messages import JsonObject, Result
from toolrun.core.secrets import Secrets
from toolrun.core.spelling import option
from toolrun.model.recording.file import NOTHING, VERSION, Exchange, header, to_record
from toolrun.model.recording.snapshot import Snapshot, snapshot
from toolrun.model.transport import Course, Request, Response, Transport
from toolrun.tools.nesting import nested_id


class Recorder:
    """The writer of one recording, through whichever transports it wraps."""

    def __init__(self, path: str, secrets: Secrets) -> None:
        if os.path.isfile(path) and os.path.getsize(path):
            try:
                header(path)
            except UsageError:
                raise UsageError(
                    f"{path} exists and is no recording, so {option('record')} will not replace it"
                ) from None
        elif not os.access(os.path.dirname(path) or ".", os.W_OK) or (
            os.path.exists(path) and not os.path.isfile(path)
        ):
            raise UsageError(f"cannot write the recording {path}", "name a file in a folder that exists")
        self._path, self._secrets = path, secrets
        self._file: BinaryIO | None = None
        self._settings: JsonObject = {}  # the latest of the command's own
        self._latest: dict[str, Snapshot] = {}  # by thread
        self._denials: list[tuple[str, str]] = []  # since the latest exchange, as are the prices
        self._prices: JsonObject = {}
        self._lock = threading.Lock()
        # A run that never gets a whole reply must not cost the user a good recording.
        self._waiting: list[JsonObject] = []

    def close(self) -> None:
        if self._file:
            self._file.close()

    def note_denial(self, thread: str, result: Result) -> None:
        """Keep the refusal of a script's call, which no request holds."""
        mask = self._secrets.mask
        with self._lock:
            self._denials.append((mask(nested_id(thread, result.call_id)), mask(result.text)))

    def note_prices(self, model: str, prices: JsonObject) -> None:
        with self._lock:
            self._prices[model] = prices

    def wrap(self, inner: Transport, settings: JsonObject, profile: str | None) -> Transport:
        """`settings` is what a replay needs in order to read the replies with no configuration.

        They are the command's own, or those of a `profile` that an agent names.
        """
        settings = json.loads(self._secrets.mask(json.dumps(settings)))
        unsaid = {profile: settings} if profile else {}
        if not (profile and self._settings):
            self._settings = settings

        def write(exchange: Exchange, whole: bool) -> None:
            with self._lock:
                self._write(
                    self._settings if profile else settings, exchange._replace(profiles={**unsaid}), whole
                )
                unsaid.clear()

        return _Recording(inner, write, self._secrets)

    def _write(self, settings: JsonObject, exchange: Exchange, whole: bool) -> None:
        exchange = exchange._replace(denials=self._denials, prices=self._prices)
        self._denials, self._prices = [], {}
        self._waiting.append(to_record(exchange, self._latest.get(exchange.course.thread, NOTHING)))
        self._latest[exchange.course.thread] = exchange.request
        try:
            if self._file:
                jsonlines.append(self._file, *self._waiting)
            elif whole or not os.path.exists(self._path):
                self._start(settings)
            else:
                return
        except BlockingIOError:
            raise UsageError(f"another toolrun is writing the recording {self._path}") from None
        except OSError as error:
            raise UsageError(f"cannot write the recording {self._path}: {error.strerror}") from None
        self._waiting.clear()

    def _start(self, settings: JsonObject) -> None:
        first = {"type": "recording", "version": VERSION, "settings": settings}
        with jsonlines.open_locked(self._path, os.O_CREAT):
            files.replace(self._path, jsonlines.encode(first, *self._waiting), 0o600)
        self._file = jsonlines.open_locked(self._path)


class _Recording:
    def __init__(self, inner: Transport, write: Callable[[Exchange, bool], None], secrets: Secrets) -> None:
        self._inner, self._write, self._secrets = inner, write, secrets

    def back_off(self, seconds: float, everyone: bool) -> float:
        return self._inner.back_off(seconds, everyone)

    @contextmanager
    def send(self, request: Request) -> Iterator[Response]:
        began = time.monotonic()
        with self._inner.send(request) as response:
            chunks: list[tuple[float, str]] = []
            rest = ""  # may be the start of a secret
            whole = False

            def noted() -> Iterator[bytes]:
                nonlocal rest
                decode = codecs.getincrementaldecoder("utf-8")("replace").decode
                for chunk in response.chunks:
                    text, rest = self._secrets.mask_piece(rest + decode(chunk))
                    chunks.append((round(time.monotonic() - began, 3), text))
                    yield chunk

            try:
                yield response._replace(chunks=noted())
                whole = True
            finally:
                chunks += [(chunks[-1][0], self._secrets.mask(rest))] if rest else []
                asked = snapshot(request.inputs(), self._secrets.mask)
                course = Course(*json.loads(self._secrets.mask(json.dumps(request.course))))
                self._write(Exchange(asked, response.status, chunks, course), whole)
