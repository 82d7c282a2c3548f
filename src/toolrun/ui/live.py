"""The live view: events wait in a backlog, and a thread lays them out and draws them, frame by frame.

A stop is an exception in the main thread, so that thread lays out no answer: it only waits.
"""

import math
import signal
import sys
import threading
import time
from collections import deque
from dataclasses import replace
from typing import Self

from toolrun.core.events import Event, ReasoningDelta, TextDelta, TurnFinished
from toolrun.tools.approval import Answer, Question
from toolrun.ui import inline
from toolrun.ui.screen import Screen
from toolrun.ui.transcript import Transcript
from toolrun.ui.view import View

_FRAME_SECONDS = 0.025
_SHORT_RUN_SECONDS = 0.5
_GRACE_SECONDS = 0.1  # for which layout goes on once the run has ended
_TEXT_PER_FRAME = 30_000
_COST_OF_A_LINE = 30  # in characters: an empty row of a wide table takes as long as a full one
_LONGEST_DELTA = 200


class LiveView(View):
    def __init__(self, *, show_answer: bool) -> None:
        # A pager at the other end of stdout sets the terminal's modes itself.
        self._screen = Screen(mute_keys=sys.stdout.isatty())
        self._transcript = Transcript(show_answer=show_answer)
        self._backlog: deque[Event | str] = deque()  # a string is a line to log
        self._layout_until = math.inf
        self._lock = threading.RLock()  # of the transcript
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        self._on_suspend = signal.getsignal(signal.SIGTSTP)
        if self._on_suspend == signal.SIG_DFL:
            signal.signal(signal.SIGTSTP, self._suspend)
        threading.Thread(target=self._keep_drawing, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._closed.set()
            self._layout_until = time.monotonic() + _GRACE_SECONDS
            self._catch_up(final=True)
            self.showed_answer = self._transcript.showed_answer
        finally:
            signal.signal(signal.SIGTSTP, self._on_suspend)
            self._screen.close()

    def __call__(self, event: Event) -> None:
        self._backlog.append(event)
        if isinstance(event, TurnFinished) and not event.parent:
            self._catch_up()  # here the run can still report a stop

    def log(self, text: str) -> None:
        self._backlog.append(text)

    def ask(self, question: Question, preview: str) -> Answer | None:
        self._catch_up()
        with self._lock:
            self._transcript.make_way_for_question(question.name, question.arguments)
            self._draw()
            self._screen.release()
            return super().ask(question, preview)

    def _catch_up(self, *, final: bool = False) -> None:
        """Wait until the whole backlog is on the screen."""

        def work() -> None:
            with self._lock:
                while self._backlog:
                    self._draw()
                if final:
                    self._transcript.settle(everything=True)
                    self._draw()

        worker = threading.Thread(target=work, daemon=True)
        worker.start()
        while worker.is_alive():
            worker.join(0.1)  # the system may hand a signal to another thread

    def _keep_drawing(self) -> None:
        started = time.monotonic()
        while not self._closed.wait(_FRAME_SECONDS):
            with self._lock:
                if not self._closed.is_set():
                    self._draw()
            if time.monotonic() - started > _SHORT_RUN_SECONDS:
                inline.parser()  # while a real model thinks, so that the import holds up none of its words

    def _draw(self) -> None:
        self._transcript.width, height = self._screen.size()
        self._apply_some()
        self._screen.draw(*self._transcript.frame(height))

    def _apply_some(self) -> None:
        """Take so little of the backlog that the frame is short, whatever the text is like."""
        now = time.monotonic()
        hurried = self._transcript.hurried = now > self._layout_until
        until, room = now + _FRAME_SECONDS, _TEXT_PER_FRAME
        while self._backlog:
            item = self._backlog.popleft()
            if isinstance(item, TextDelta | ReasoningDelta) and not hurried:
                if len(item.text) > _LONGEST_DELTA:
                    starts = reversed(range(0, len(item.text), _LONGEST_DELTA))
                    parts = (replace(item, text=item.text[at : at + _LONGEST_DELTA]) for at in starts)
                    self._backlog.extendleft(parts)
                    continue
                room -= len(item.text) + item.text.count("\n") * _COST_OF_A_LINE
            if isinstance(item, str):
                self._transcript.log(item)
            else:
                self._transcript.apply(item)
            if room <= 0 or time.monotonic() > until:
                return

    def _suspend(self, *_: object) -> None:
        """Ctrl-Z hands the shell a terminal with its cursor and its echo."""
        with self._screen.lock:
            self._screen.release()
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, self._suspend)
