"""What a run shares with everything that it starts."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from toolrun.core.cancel import Cancel
from toolrun.core.errors import out_of_time
from toolrun.core.messages import Usage
from toolrun.tools.approval import Approvals


class RunContext:
    """A command, one of its prompts, or work nested in a call: how it is stopped, paid for and approved."""

    def __init__(self, approvals: Approvals | None = None, parent: "RunContext | None" = None) -> None:
        self.id = os.urandom(4).hex()
        self.parent = parent
        self.approvals = approvals or Approvals()
        self.cancel = Cancel()
        self.usage = Usage()  # with that of its children
        self._lock = threading.Lock()

    @contextmanager
    def child(self, timeout: float | None = None) -> Iterator["RunContext"]:
        """A run inside this one. It stops when this one does, or at its own deadline."""
        child = RunContext(self.approvals, self)
        with self.cancel.calling(lambda: child.cancel.cancel(self.cancel.reason)), child._deadline(timeout):
            yield child

    def spend(self, usage: Usage) -> None:
        with self._lock:
            self.usage = self.usage.plus(usage)
        if self.parent:
            self.parent.spend(usage)

    @contextmanager
    def _deadline(self, seconds: float | None) -> Iterator[None]:
        if seconds is None:
            yield
            return
        timer = threading.Timer(seconds, self.cancel.cancel, [out_of_time(seconds)])
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
