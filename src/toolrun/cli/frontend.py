"""The runtime's way to the person at the terminal."""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from toolrun.core.diagnostics import escaped
from toolrun.core.words import count
from toolrun.runtime.frontend import Frontend
from toolrun.tools.approval import Answer, Question
from toolrun.ui.stderr import Stderr


class TerminalFrontend(Frontend):
    """Remarks on stderr and questions on the terminal, through whichever `view` is showing."""

    def __init__(self, quiet: bool) -> None:
        self.view = Stderr()
        self._quiet = quiet

    def inform(self, text: str) -> None:
        if not self._quiet:
            self.view.log(text)

    def warn(self, text: str) -> None:
        self.view.log(f"warning: {text}")

    def announce(self, text: str) -> None:
        self.view.log(text)

    def downloading(self, what: str, size: int) -> AbstractContextManager[Callable[[int], None]]:
        from toolrun.ui.download import showing_download

        return super().downloading(what, size) if self._quiet else showing_download(what, size, self.inform)

    def show_traffic(self, text: str) -> None:
        self.view.log(text)

    def ask_approval(self, question: Question) -> Answer | None:
        from toolrun.ui.questions import has_terminal

        if not has_terminal():
            return None
        preview = question.preview()
        with self.asking():
            return self.view.ask(question, preview)

    def asking(self) -> AbstractContextManager[None]:
        """What an approval question is asked inside of. It may raise Refused, as a preview may."""
        return nullcontext()

    def ask_trust(self, folder: str) -> bool | None:
        from toolrun.toolfile.inventory import folder_inventory
        from toolrun.ui.inventory import inventory_lines
        from toolrun.ui.questions import confirm

        heading = f"{escaped(os.path.realpath(folder))} holds tools that a model could run as you."
        return confirm("Trust this folder?", [heading, *inventory_lines(folder_inventory(folder))])

    def found_tools(self, folder: str, number: int) -> None:
        self.inform(f"using {count(number, 'tool')} from {os.path.join(os.curdir, folder)}")


class UnattendedFrontend(TerminalFrontend):
    """For commands that must not stop to ask about a call."""

    def ask_approval(self, question: Question) -> Answer | None:
        return None
