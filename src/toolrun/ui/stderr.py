"""Remarks and questions for a person, whether or not a run is being shown."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from toolrun.tools.approval import Answer, Question
from toolrun.ui.text import clean


class Stderr:
    aside: Callable[[], AbstractContextManager[None]] = nullcontext  # takes the user's typing off the screen

    def log(self, text: str) -> None:
        with self.aside():
            sys.stderr.write(clean(text) + "\n")

    def ask(self, question: Question, preview: str) -> Answer | None:
        from toolrun.ui.approval import ask

        return ask(question, preview)
