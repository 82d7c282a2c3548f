"""The live view: events wait in a backlog, and a thread lays them out and draws them, frame by frame.

A stop is an exception in the main thread, so that thread lays out no answer: it only waits.
"""

import math
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Self

from toolrun.core.events import Event, ReasoningDelta, TextDelta, TurnFinished
from toolrun.tools.approval import Answer, Question
from toolrun.ui import inline
from toolrun.ui.screen import Screen
from toolrun.ui.terminal import around_suspension
from toolrun.ui.transcript import Transcript
from toolrun.ui.typed import live_rows
from toolrun.ui.view import View

if TYPE_CHECKING:
    from toolrun.ui.keyboard import Keyboard

_FRAME_SECONDS = 0.025
_SHORT_RUN_SECONDS = 0.5
_GRACE_SECONDS = 0.1  # for which layout goes on once the run has ended
_TEXT_PER_FRAME = 30_000
_COST_OF_A_LINE = 30  # in characters: an empty row of a wide table takes as long as a full one
_LONGEST_DELTA = 200


class LiveView(View):
    def __init__(self, *, show_answer: bool, keyboard: "Keyboard | None" = None) -> None:
        # A pager at the other end of stdout sets the terminal's modes itself.
        self._screen = Screen(mute_keys=sys.stdout.isatty() and not keyboard)
        self._keyboard = keyboard
        self._opened = ExitStack()
        self._transcript = Transcript(show_answer=show_answer)
        self._backlog: deque[Event | str] = deque()  # a string is a line to log
        self._layout_until = math.inf
        self._lock = threading.RLock()  # of the transcript
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        self._opened.enter_context(around_suspension(self._suspended))
        threading.Thread(target=self._keep_drawing, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._closed.set()
            self._layout_until = time.monotonic() + _GRACE_SECONDS
            self._catch_up(final=True)
            self.showed_answer = self._transcript.showed_answer
        finally:
            self._opened.close()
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
        typed = []
        if (keyboard := self._keyboard) and not self._closed.is_set():
            typed = live_rows(keyboard.waiting(), keyboard.draft, self._transcript.width, height // 2)
        finished, live = self._transcript.frame(height - len(typed))
        self._screen.draw(finished, live + typed)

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

    @contextmanager
    def _suspended(self) -> Iterator[None]:
        with self._screen.lock:
            self._screen.release()
            yield
