"""A limit on the time that a stranger's schemas may take.

A regular expression that backtracks for years cannot be interrupted, so it runs in a child process.
"""

import json
import os
import signal
from collections.abc import Callable

SECONDS = 2  # of processor time, for all checks together; a sound one takes under a millisecond
_LEAST = 0.05  # for each check, so that thousands of sound ones still pass


class OutOfTime(Exception):
    pass


class Budget:
    def __init__(self) -> None:
        self._left = float(SECONDS)

    def run(self, check: Callable[[], list[str]]) -> list[str]:
        """The check's problems. The one that uses the time up raises OutOfTime, and later ones find none."""
        if not self._left:
            return []
        reader, writer = os.pipe()
        if (child := os.fork()) == 0:
            try:
                signal.signal(signal.SIGVTALRM, signal.SIG_DFL)
                signal.setitimer(signal.ITIMER_VIRTUAL, self._left)
                problems = check()
                with open(writer, "w") as pipe:
                    json.dump([problems, os.times().user], pipe)
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader) as pipe:
            answer = pipe.read()
        if os.waitpid(child, 0)[1] or not answer:
            self._left = 0
            raise OutOfTime
        found, spent = json.loads(answer)
        self._left = max(self._left - spent, _LEAST)
        return list(found)
