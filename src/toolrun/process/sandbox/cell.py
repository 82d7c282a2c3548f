"""One confined process on Linux, with all that it starts."""

import os
import resource
import select
import signal
import threading
import time
from contextlib import suppress

from toolrun.process.resources import start_thread
from toolrun.process.sandbox import referee
from toolrun.process.sandbox.rights import Rights
from toolrun.process.sandbox.seccomp import MARK_LIMIT
from toolrun.process.supervisor import GRACE, send


class Cell:
    """Its processes are known by a mark that they inherit and cannot change, whatever session they start.

    The mark is an unused resource limit. The hard limit stands for the tool, and the soft one for the cell.
    It takes over `listener`, and answers the calls that come on it until the last process has gone.
    """

    def __init__(self, pid: int, listener: int, rights: Rights, tool_mark: int) -> None:
        self.rights = rights
        self._pid, self._listener = pid, listener
        self._mark = (1 << 40) + int.from_bytes(os.urandom(5)), (1 << 60) + tool_mark
        self._residents: set[int] | None = None
        self._lock = threading.Lock()
        self._is_open = True
        resource.prlimit(pid, MARK_LIMIT, self._mark)
        self._stop = os.eventfd(0)
        try:
            self._thread = start_thread(self._serve)
        except BaseException:
            os.close(self._stop)
            raise

    def is_inhabited(self) -> bool:
        with self._lock:
            return self._is_open and not self._poll(0).get(self._listener, 0) & select.POLLHUP

    def settle(self) -> None:
        """Take the processes that run now for a server's own."""
        self._residents = self._members() if self._residents is None else self._residents

    def has_strays(self) -> bool:
        """Whether anything runs but a worker or a server that waits for its next call."""
        if not self.is_inhabited():
            return False
        members = self._members()
        if self._pid not in members:
            return True
        if self._residents is not None:
            return not members <= self._residents
        with suppress(OSError):
            return len(members) > 1 or len(os.listdir(f"/proc/{self._pid}/task")) > 1
        return True

    def close(self) -> None:
        """Kill what is left, which has slipped out of its session."""
        deadline = time.monotonic() + GRACE
        while self.is_inhabited() and time.monotonic() < deadline:
            send(self._members(), signal.SIGKILL)
            self._thread.join(0.01)
        with self._lock:
            if self._is_open:
                os.eventfd_write(self._stop, 1)
        self._thread.join(GRACE)

    def _serve(self) -> None:
        try:
            while self._poll(None) == {self._listener: select.POLLIN}:
                referee.answer(self._listener, self.rights, self._is_of_same_tool)
        finally:
            with self._lock:
                self._is_open = False
                os.close(self._listener)
                os.close(self._stop)

    def _poll(self, timeout: int | None) -> dict[int, int]:
        poll = select.poll()
        for descriptor in (self._listener, self._stop):
            poll.register(descriptor, select.POLLIN)
        # The listener reports an error when a signal interrupts the look at it.
        while (ready := dict(poll.poll(timeout))) == {self._listener: select.POLLERR}:
            pass
        return ready

    def _is_of_same_tool(self, pid: int) -> bool:
        return resource.prlimit(pid, MARK_LIMIT)[1] == self._mark[1]

    def _members(self) -> set[int]:
        found = set()
        for pid in referee.every_process():
            with suppress(OSError):
                if resource.prlimit(pid, MARK_LIMIT) == self._mark:
                    found.add(pid)
        return found
