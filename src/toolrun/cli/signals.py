"""Signals and the time limit become exceptions, so that `with` blocks clean up after both."""

import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

from toolrun.core.errors import Stopped, out_of_time

_MESSAGES = {signal.SIGINT: "interrupted", signal.SIGTERM: "terminated", signal.SIGHUP: "hung up"}


_NUDGE = signal.SIGURG  # interrupts a write, and does nothing else
_READER_PATIENCE = 1000  # milliseconds

pending: Stopped | None = None  # the stop that toolrun is winding down for


def raise_on_signals() -> None:
    def stop(number: int, _frame: object) -> NoReturn:
        _stop(Stopped(_MESSAGES[signal.Signals(number)], 128 + number))

    signal.signal(_NUDGE, lambda *_: None)

    for number in _MESSAGES:
        # `nohup` leaves SIGHUP ignored, and means it.
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, stop)


def carry_on() -> None:
    """The last stop ended one prompt, and not the command."""
    global pending
    pending = None


def _stop(stop: Stopped) -> NoReturn:
    global pending
    pending = stop
    with suppress(RuntimeError):  # no thread can be started
        threading.Thread(target=_cut_off_stalled_readers, args=(stop,), daemon=True).start()
    raise stop


def _cut_off_stalled_readers(stop: Stopped) -> None:
    """A reader that takes nothing would keep toolrun from ending, so it is treated as one that has left."""
    import select

    while pending is stop:
        for descriptor in (1, 2):
            poll = select.poll()
            poll.register(descriptor, select.POLLOUT)
            if not poll.poll(_READER_PATIENCE) and pending is stop:
                reading_end, writing_end = os.pipe()
                os.close(reading_end)
                os.dup2(writing_end, descriptor)
                os.close(writing_end)
                for thread in threading.enumerate():
                    with suppress(OSError):
                        signal.pthread_kill(thread.ident or 0, _NUDGE)
        time.sleep(0.1)


@contextmanager
def time_limit(seconds: float | None) -> Iterator[float]:
    """Gives the deadline, by the monotonic clock."""

    def stop(_number: int, _frame: object) -> NoReturn:
        _stop(out_of_time(seconds or 0, "--timeout"))

    signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, seconds or 0)
    try:
        yield time.monotonic() + (seconds or math.inf)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
