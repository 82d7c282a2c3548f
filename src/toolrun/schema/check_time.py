"""The time that one check of a value may take.

Checks run on any thread, so no alarm can end them: each loop that may run long calls `tick`. The time is
the thread's own processor time, so a busy machine or a wide batch gets no sound call refused.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf
from time import monotonic, thread_time

from toolrun.core.limits import MAX_CHECK_SECONDS

_LEAST = 0.1  # seconds for each check under an Allowance, so that thousands of sound ones still pass

_deadline = ContextVar("deadline", default=inf)
# By the wall clock, which is cheaper to read and never slower: the deadline cannot have come before this.
_earliest = ContextVar("earliest", default=inf)
# One call may be checked several times, as while its reply streams. It gets the time only once.
_given_up: deque[tuple[object, str]] = deque(maxlen=8)


class TooSlow(Exception):
    """A check was given up. Its text is a clause that names the cause."""


@contextmanager
def limited(task: object, seconds: float = MAX_CHECK_SECONDS) -> Iterator[None]:
    """Limit the block's time, unless an outer block does. `task` holds what is checked, and against what."""
    if _deadline.get() < inf:
        yield
        return
    for earlier, cause in _given_up.copy():
        if earlier == task:
            raise TooSlow(cause)
    token, earliest = _deadline.set(thread_time() + seconds), _earliest.set(monotonic() + seconds)
    try:
        yield
    except TooSlow as error:
        _given_up.append((task, str(error)))
        raise
    finally:
        _deadline.reset(token)
        _earliest.reset(earliest)


class Allowance:
    """The time of one check, shared by many: those of all the files that `validate` reads."""

    def __init__(self) -> None:
        self._left: float = MAX_CHECK_SECONDS

    def run(self, check: Callable[[], list[str]]) -> list[str]:
        """The check's problems. Raises TooSlow."""
        with limited(check, max(self._left, _LEAST)):
            problems = check()
            self._left = seconds_left()
        if self._left <= 0:
            raise TooSlow
        return problems


def seconds_left() -> float:
    return _deadline.get() - thread_time()


def spend(seconds: float) -> None:
    """Count time that another thread used for this check."""
    _deadline.set(_deadline.get() - seconds)
    _earliest.set(_earliest.get() - seconds)


def tick(against: str = "the schema") -> None:
    """Raise TooSlow if the time is up."""
    if monotonic() >= _earliest.get() and seconds_left() <= 0:
        cause = f"the check against {against} takes too long (over {MAX_CHECK_SECONDS} s)"
        raise TooSlow(f"{cause}; shorter or simpler input may pass")
