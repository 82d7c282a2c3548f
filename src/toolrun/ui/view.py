"""What a person sees of a run, on stderr."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Self

from toolrun.core.events import CallResult, Event, Notice
from toolrun.tools.approval import Answer, Question
from toolrun.ui import summary
from toolrun.ui.text import clean


class View:
    """The quiet view, which shows only warnings. The plain and the live view add to it."""

    showed_answer = False
    aside: Callable[[], AbstractContextManager[None]] = nullcontext  # takes the user's typing off the screen

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.log(f"warning: {event.text}")
        elif isinstance(event, CallResult) and event.truncated:
            self.log(f"warning: {summary.shorten(event.name, 80)}: {summary.TRUNCATED}")

    def log(self, text: str) -> None:
        with self.aside():
            sys.stderr.write(clean(text) + "\n")

    def ask(self, question: Question, preview: str) -> Answer | None:
        from toolrun.ui.approval import ask

        return ask(question, preview)
