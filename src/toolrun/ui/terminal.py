"""What the terminal can do, and whose it is."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from types import FrameType


def can_redraw() -> bool:
    return sys.stderr.isatty() and not is_dumb_terminal()


def is_dumb_terminal() -> bool:
    return os.environ.get("TERM") in ("dumb", "unknown")


def in_foreground(descriptor: int) -> bool:
    try:
        return os.tcgetpgrp(descriptor) == os.getpgrp()
    except OSError:  # not our controlling terminal, so there is no job control
        return True


@contextmanager
def around_suspension(released: Callable[[], AbstractContextManager[None]]) -> Iterator[None]:
    """Spend each Ctrl-Z inside `released()`, which hands the shell a terminal as it expects one."""
    outer = signal.getsignal(signal.SIGTSTP)

    def suspend(number: int, frame: FrameType | None) -> None:
        with released():
            if callable(outer):
                outer(number, frame)
                return
            innermost = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, innermost)

    if outer != signal.SIG_IGN:
        signal.signal(signal.SIGTSTP, suspend)
    try:
        yield
    finally:
        signal.signal(signal.SIGTSTP, outer)
