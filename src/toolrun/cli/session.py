"""A conversation on the command line: each prompt is run in front of a view."""

import gc
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from toolrun.cli.frontend import TerminalFrontend
from toolrun.cli.options import CliOptions
from toolrun.cli.outcome import print_event
from toolrun.core.events import Event, Finished
from toolrun.core.messages import Message
from toolrun.runtime.conversation import Conversation
from toolrun.ui.choose import open_view
from toolrun.ui.view import View

if TYPE_CHECKING:
    from toolrun.ui.keyboard import Keyboard


class CliSession(Conversation):
    """What `once` and `chat` hold."""

    def __init__(
        self, options: CliOptions, frontend: TerminalFrontend, command: str, deadline: float = math.inf
    ) -> None:
        super().__init__(options, frontend, command, deadline)
        self._options, self._terminal = options, frontend
        self.keyboard: Keyboard | None = None  # whose typing the views show
        # Starting is over. Under its high threshold, a long run's garbage would pile up to 15 MB.
        gc.freeze()
        gc.set_threshold(10_000)

    @contextmanager
    def view(self, *, show_answer: bool) -> Iterator[View]:
        """The view for one prompt. `show_answer` lets it keep the answer, if stdout is the terminal."""
        on_screen = sys.stdout.isatty()
        quiet = self._options.quiet or (self._options.events and on_screen)
        idle = self._terminal.view
        with open_view(quiet=quiet, show_answer=on_screen and show_answer, keyboard=self.keyboard) as view:
            self._terminal.view = view
            try:
                yield view
            finally:
                self._terminal.view = idle

    def run(self, prompt: Message | None, view: View) -> Finished:
        """Run a prompt, or go on without one."""

        def tell_both(event: Event) -> None:
            view(event)
            with view.aside():
                print_event(event)

        self.prepare(prompt)
        self.runner.options = self.runner.options._replace(
            reports_calls=self._options.json or self._options.events
        )
        return self.runner.run(prompt, self.runtime.run, tell_both if self._options.events else view)
