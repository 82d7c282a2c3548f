"""Work beside the main thread."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

from toolrun.core.errors import ResourceError

Item = TypeVar("Item")


class Threads:
    """Threads for short jobs. Idle ones are used again: starting them cost a tenth of a long loop's time."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(max_workers=100_000)  # callers bound their own work

    def submit(self, job: Callable[[], Item]) -> Future[Item]:
        """Raises ResourceError. The job may then still run later, so its caller must cancel it."""
        try:
            return self._pool.submit(job)
        except RuntimeError as error:
            raise ResourceError(f"toolrun cannot start a thread: {error}", "run less at once") from None

    def close(self, *, wait: bool) -> None:
        self._pool.shutdown(wait)


def next_from(queue: SimpleQueue[Item]) -> Item:
    """`queue.get()`, but a signal ends the wait even if the system hands it to another thread."""
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.1)
