"""Making a call wait while toolrun is short of what it needs to start one."""

import threading
import time
from collections.abc import Callable

from toolrun.handlers.job import Job
from toolrun.process.resources import NotStarted

_PATIENCE = 2.0  # seconds that a call keeps trying when there is no other to wait for
_RETRY_INTERVAL = 0.05


class StartQueue:
    """Counts the calls that are running, and makes one that cannot start wait for another to end."""

    def __init__(self, make_room: Callable[[], None]) -> None:
        self._make_room = make_room
        self._lock = threading.RLock()
        self._room = threading.Condition(self._lock)
        self._quiet = threading.Condition(self._lock)
        self._running = 0
        self._last_end = 0.0

    def run(self, job: Job, attempt: Callable[[], None]) -> None:
        began = time.monotonic()
        try:
            while refusal := self._try(job, attempt):
                self._make_room()
                with job.cancel.calling(self._wake_all), self._lock:
                    if not self._running and time.monotonic() > max(began, self._last_end) + _PATIENCE:
                        raise refusal
                    if not job.cancel.cancelled:
                        self._room.wait(None if self._running else _RETRY_INTERVAL)
        finally:
            with self._lock:
                self._room.notify(2)  # one to take its place, and one in case there is more room

    def await_quiet(self, seconds: float) -> bool:
        """Whether every call has ended within that time."""
        with self._lock:
            return self._quiet.wait_for(lambda: not self._running, seconds)

    def _try(self, job: Job, attempt: Callable[[], None]) -> NotStarted | None:
        refusal = None
        with self._lock:
            self._running += 1
        try:
            if job.cancel.cancelled:
                raise job.stopped()
            job.deadline = time.monotonic() + job.spec.timeout  # waiting is not the tool's time
            attempt()
        except NotStarted as error:
            refusal = error
        finally:
            with self._lock:
                self._running -= 1
                self._last_end = self._last_end if refusal else time.monotonic()
                self._quiet.notify_all()
        return refusal

    def _wake_all(self) -> None:
        with self._lock:
            self._room.notify_all()
