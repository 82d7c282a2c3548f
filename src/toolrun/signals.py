"""Signals and the time limit become exceptions, so that `with` blocks clean up after both."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import NoReturn, TypeVar

from toolrun.errors import ExitCode, Stopped

Item = TypeVar("Item")

_MESSAGES = {signal.SIGINT: "interrupted", signal.SIGTERM: "terminated", signal.SIGHUP: "hung up"}


def raise_on_signals() -> None:
    def stop(number: int, _frame: object) -> NoReturn:
        raise Stopped(_MESSAGES[signal.Signals(number)], 128 + number)

    for number in _MESSAGES:
        # `nohup` leaves SIGHUP ignored, and means it.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)


def next_from(queue: SimpleQueue[Item]) -> Item:
    """`queue.get()`, but a signal ends the wait even if the system hands it to another thread."""
    while True:
        with suppress(Empty):
            return queue.get(timeout=0.1)


@contextmanager
def time_limit(seconds: float | None) -> Iterator[None]:
    def stop(_number: int, _frame: object) -> NoReturn:
        raise Stopped(f"the time limit of {seconds:g} s was reached", ExitCode.INCOMPLETE, "raise --timeout")

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds or 0)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
