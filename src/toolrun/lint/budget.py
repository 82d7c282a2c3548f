"""A limit on the time that a stranger's schemas may take.

A regular expression that backtracks for years cannot be interrupted, only killed. So the rules run in a
child process; if that is killed, they run again here, without the check that it died in.
"""

import os
import signal
from collections.abc import Callable
from typing import TypeVar

SECONDS = 2  # of processor time, for all checks together; a sound one takes under a millisecond
_LEAST = 0.05  # for each check, so that thousands of sound ones still pass

Outcome = TypeVar("Outcome")


class OutOfTime(Exception):
    pass


class Budget:
    def __init__(self) -> None:
        self._left = float(SECONDS)
        self._started = 0  # checks so far
        self._progress: memoryview | None = None  # in the child: `_started`, where the parent can read it
        self._fatal: int | None = None

    def guard(self, work: Callable[[], Outcome]) -> Outcome:
        """Do the work that calls `run`. It must make the same checks in the same order every time."""
        import mmap
        import pickle

        progress = memoryview(mmap.mmap(-1, 8)).cast("q")
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                self._progress = progress
                signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
                with open(writer, "wb") as pipe:
                    pickle.dump(work(), pipe)
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader, "rb") as answers:
            answer = answers.read()
        if os.waitpid(child, 0)[1]:
            self._fatal = progress[0]
        elif answer:
            outcome: Outcome = pickle.loads(answer)
            return outcome
        return work()

    def run(self, check: Callable[[], list[str]]) -> list[str]:
        """The check's problems. The one that uses the time up raises OutOfTime, and later ones find none."""
        self._started += 1
        if self._progress is None:
            if self._started == self._fatal:
                raise OutOfTime
            return [] if self._fatal and self._started > self._fatal else check()
        self._progress[0] = self._started
        signal.setitimer(signal.ITIMER_VIRTUAL, self._left)
        try:
            return check()
        finally:
            self._left = max(signal.setitimer(signal.ITIMER_VIRTUAL, 0)[0], _LEAST)
