"""Running `http:` handlers, over connections that all the tools of one origin share."""

import threading
import time
from collections.abc import Generator
from contextlib import ExitStack, closing

from toolrun.core.cancel import Cancel
from toolrun.core.errors import HandlerFailed
from toolrun.core.messages import Attachment
from toolrun.handlers.base import Handler, Host
from toolrun.handlers.http.exchange import HttpExchange, origin_of
from toolrun.handlers.http.request import RequestBuilder
from toolrun.handlers.http.selecting import compiled
from toolrun.handlers.http.settings import HttpSettings
from toolrun.handlers.job import Job
from toolrun.net.connections import Connections
from toolrun.process.resources import start_thread

_Parts = Generator[str | Attachment, None, None]
_NEVER = 10**6  # seconds; the handler's own timeout ends a call


class HttpHandler(Handler):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._by_origin: dict[str, Connections] = {}

    def run(self, job: Job) -> None:
        transfer = _Transfer(job)
        transfer.run(self._parts(job, transfer.stop))

    def shed(self) -> None:
        for connections in list(self._by_origin.values()):
            connections.shed()

    def close(self) -> None:
        for connections in list(self._by_origin.values()):
            connections.close()

    def _parts(self, job: Job, stop: Cancel) -> _Parts:
        settings = job.settings(HttpSettings)
        try:
            selector = compiled(settings.select) if settings.select else None
        except ValueError as error:
            raise HandlerFailed(f'could not run: its "select" is not JMESPath: {error}') from None
        with ExitStack() as opened:
            request = RequestBuilder(job, self.host.secrets, opened).build()
            origin = origin_of(request.url)
            connections = self._by_origin.setdefault(origin, Connections(origin, {}, _NEVER))
            with connections.lend() as connection, stop.calling(connection.break_off):
                yield from HttpExchange(settings, connection, stop, job.deadline).parts(request, selector)


class _Transfer:
    """Takes a call's parts on a thread of its own, since nothing interrupts a name lookup or a connect."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self.stop = Cancel()
        self._woken = threading.Event()
        self._writing = threading.Lock()
        self._is_done = False
        self._error: BaseException | None = None

    def run(self, parts: _Parts) -> None:
        job = self._job
        try:
            with job.cancel.calling(self._woken.set):
                start_thread(lambda: self._take(parts))
                while not self._woken.is_set() and (left := job.deadline - time.monotonic()) > 0:
                    # In steps: the system may give a signal to another thread.
                    self._woken.wait(min(left, 0.1))
            if not self._is_done:
                raise job.stopped()
        finally:
            self.stop.cancel()
            self._writing.acquire()  # waits for a write that is under way; no other will begin
            self._writing.release()
        if self._error:
            raise self._error

    def _take(self, parts: _Parts) -> None:
        try:
            with closing(parts):
                for part in parts:
                    self._write(part)
        except BaseException as error:
            self._error = error
        self._is_done = True
        self._woken.set()

    def _write(self, part: str | Attachment) -> None:
        with self._writing:
            self.stop.check()
            if isinstance(part, str):
                self._job.result.write(part)
            else:
                self._job.add(part)
