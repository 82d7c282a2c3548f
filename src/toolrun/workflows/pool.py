"""Working through many items on a few threads."""

import threading
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from typing import TypeVar

from toolrun.core.background import next_from
from toolrun.core.errors import ResourceError
from toolrun.process.resources import start_thread

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


def work_through(
    items: Iterable[Item], work: Callable[[Item], Outcome], done: Callable[[Outcome], None], jobs: int
) -> None:
    """Call `done` for each outcome, one at a time and before its thread takes another item.

    Unlike an executor, this draws items only as they are needed, and a signal ends it at once:
    whatever is still at work then is never passed to `done`.
    """
    waiting, lock, stopped = iter(items), threading.Lock(), False
    endings: SimpleQueue[BaseException | None] = SimpleQueue()

    def take() -> list[Item]:
        with lock:
            return [] if stopped else next(([item] for item in waiting), [])

    def serve() -> None:
        try:
            while taken := take():
                outcome = work(taken[0])
                with lock:
                    if not stopped:
                        done(outcome)
            endings.put(None)
        except BaseException as error:
            endings.put(error)

    try:
        for _ in range(_start_threads(serve, jobs)):
            if error := next_from(endings):
                raise error
    finally:
        with lock:
            stopped = True


def _start_threads(work: Callable[[], None], wanted: int) -> int:
    """How many could be started. Fewer only take longer."""
    for started in range(wanted):
        try:
            start_thread(work)
        except ResourceError:
            if not started:
                raise
            return started
    return wanted
