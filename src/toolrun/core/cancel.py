"""Stopping work from another thread."""

import signal
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager

from toolrun.core.errors import Stopped

CANCELLED = Stopped("cancelled", 128 + signal.SIGINT)


class Cancel:
    """A flag that any thread can set to stop a run or a call, before it starts or while it goes on."""

    def __init__(self) -> None:
        self.reason: Stopped | None = None
        self._lock = threading.RLock()  # a signal handler may cancel
        self._callbacks: list[Callable[[], object]] = []

    @property
    def cancelled(self) -> bool:
        return self.reason is not None

    def cancel(self, reason: Stopped | None = None) -> None:
        with self._lock:
            if not self.reason:
                self.reason = reason or CANCELLED
                for callback in self._callbacks:
                    callback()

    def check(self) -> None:
        """Raise Stopped if it is set."""
        if reason := self.reason:
            raise Stopped(reason.message, reason.exit_code, reason.hint) from None

    def wait(self, seconds: float) -> bool:
        """Whether it is set within that time."""
        woken = threading.Event()
        with self.calling(woken.set):
            return woken.wait(seconds)

    def sleep(self, seconds: float) -> None:
        """Raises Stopped as soon as it is set."""
        self.wait(seconds)
        self.check()

    def calling(self, callback: Callable[[], object]) -> AbstractContextManager[None]:
        """Call `callback` on cancellation, but never after the block has ended. It must not block."""
        return _Calling(self, callback)


class _Calling:
    """A class, because a turn enters a dozen of these and `contextmanager` takes three times as long."""

    def __init__(self, flag: Cancel, callback: Callable[[], object]) -> None:
        self._flag, self._callback = flag, callback

    def __enter__(self) -> None:
        with self._flag._lock:
            self._flag._callbacks.append(self._callback)
            if self._flag.reason:
                self._callback()

    def __exit__(self, *_: object) -> None:
        with self._flag._lock:
            self._flag._callbacks.remove(self._callback)
