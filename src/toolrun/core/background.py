"""Short jobs beside the main thread."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import TypeVar

# Idle threads are used again: starting two for every turn cost a tenth of a long loop's time.
# The limit is never meant to be reached, since callers bound their own work.
submit = ThreadPoolExecutor(max_workers=100_000).submit

Item = TypeVar("Item")


def next_from(queue: SimpleQueue[Item]) -> Item:
    """`queue.get()`, but a signal ends the wait even if the system hands it to another thread."""
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.1)
