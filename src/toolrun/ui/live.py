"""The live view: events change a transcript, and a thread draws it at the frame rate."""

import signal
import sys
import threading
import time
from typing import Self

from toolrun.events import Event, Finished
from toolrun.messages import JsonObject
from toolrun.tools.approval import Answer
from toolrun.ui import inline
from toolrun.ui.screen import Screen
from toolrun.ui.transcript import Transcript
from toolrun.ui.view import View

_FRAME_SECONDS = 0.025
_SHORT_RUN_SECONDS = 0.5


class LiveView(View):
    def __init__(self, *, show_answer: bool) -> None:
        # A pager at the other end of stdout sets the terminal's modes itself.
        self._screen = Screen(mute_keys=sys.stdout.isatty())
        self._transcript = Transcript(show_answer=show_answer)
        self._transcript.width = self._screen.size()[0]
        self._lock = threading.RLock()
        self._closed = threading.Event()

    def __enter__(self) -> Self:
        self._on_suspend = signal.getsignal(signal.SIGTSTP)
        if self._on_suspend == signal.SIG_DFL:
            signal.signal(signal.SIGTSTP, self._suspend)
        threading.Thread(target=self._keep_drawing, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        try:
            with self._lock:
                self._transcript.settle(everything=True)
                self._draw()
        finally:
            self._screen.release()
            signal.signal(signal.SIGTSTP, self._on_suspend)

    def __call__(self, event: Event) -> None:
        with self._lock:
            self._transcript.apply(event)
            if isinstance(event, Finished):
                self._draw()
                self.showed_answer = self._transcript.showed_answer

    def log(self, text: str) -> None:
        with self._lock:
            self._transcript.log(text)

    def ask(self, name: str, arguments: JsonObject) -> Answer | None:
        with self._lock:
            self._transcript.make_way_for_question(name, arguments)
            self._draw()
            self._screen.release()
            return super().ask(name, arguments)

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
        self._screen.draw(*self._transcript.frame(height))

    def _suspend(self, *_: object) -> None:
        """Ctrl-Z hands the shell a terminal with its cursor and its echo."""
        with self._lock:
            self._screen.release()
            signal.signal(signal.SIGTSTP, signal.SIG_DFL)
            signal.raise_signal(signal.SIGTSTP)
            signal.signal(signal.SIGTSTP, self._suspend)
