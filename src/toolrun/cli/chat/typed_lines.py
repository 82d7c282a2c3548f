"""The lines of a person at a terminal, who may go on typing while a prompt runs."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import NamedTuple

from toolrun.cli.chat.lines import Lines
from toolrun.cli.chat.syntax import is_command, mentioned_files
from toolrun.core import attachments
from toolrun.core.errors import UsageError
from toolrun.core.messages import Attachment, Message
from toolrun.runtime.frontend import Frontend
from toolrun.tools.inbox import Inbox
from toolrun.ui.draft import DraftLine
from toolrun.ui.keyboard import Keyboard
from toolrun.ui.prompt import Editor
from toolrun.ui.typed import EchoRow, Waiting, sent_text


class _Entered(NamedTuple):
    line: str
    message: Message | None = None  # if it was put in the inbox


class TypedLines(Lines):
    """A line that is entered during a run goes to its inbox, unless it is a command.

    What the run has not taken is next in turn when it ends. With no `editor`, the terminal is dumb.
    """

    def __init__(self, inbox: Inbox, frontend: Frontend, editor: Editor | None) -> None:
        super().__init__(inbox)
        self._frontend, self._editor = frontend, editor
        self.keyboard = Keyboard(self._enter, self._waiting)
        self._running = False
        self._entered: list[_Entered] = []  # during this run
        self._queued: deque[str] = deque()  # to be acted on, in order
        self._held: deque[str] = deque()  # to be put in the editor, one at each prompt
        self._prompt_was_queued = False

    def read(self) -> str:
        self._prompt_was_queued = bool(self._queued) and not is_command(self._queued[0])
        if self._queued:
            EchoRow().write(sent_text(self._queued[0]))
            return self._queued.popleft()
        if self._held:
            self._add_held(self.keyboard.draft.text)
            self.keyboard.draft = DraftLine(self._held.popleft())
        if not self._editor:
            return self._read_plainly()
        draft, self.keyboard.draft = self.keyboard.draft, DraftLine()
        return self._editor.read(draft)

    def steer_replay(self) -> bool:
        return False

    @contextmanager
    def during_run(self) -> Iterator[None]:
        self._running = True
        while self._prompt_was_queued and self._queued and not is_command(self._queued[0]):
            self._enter(self._queued.popleft())  # the lines that waited together are read together
        known = len(self._entered)
        try:
            with self.keyboard.listening(self._editor.typed_ahead() if self._editor else ()):
                yield
        finally:
            if self._editor:
                self._editor.remember(each.line for each in self._entered[known:])
            self._queued = deque(each.text for each in self._waiting())
            self._running, self._entered = False, []
            self._inbox.clear()

    def asking(self) -> AbstractContextManager[None]:
        return self.keyboard.asking() if self._running else super().asking()

    def hold(self, line: str = "") -> None:
        for each in (line, *self._queued):
            self._add_held(each)
        self._queued.clear()

    def unsent(self) -> list[str]:
        return [line for line in (*self._queued, *self._held, self.keyboard.draft.text) if line.strip()]

    def _enter(self, line: str | None) -> None:
        """Runs on the keyboard's thread."""
        if not self._running:
            self._queued.append(line or "")  # at a dumb terminal's prompt
        elif line is None or is_command(line):
            self._entered.append(_Entered(line or "/exit"))
        else:
            message = attachments.compose([line.strip(), *self._files(line)])
            assert message
            self._inbox.put(message := message._replace(steering=True))
            self._entered.append(_Entered(line, message))

    def _files(self, line: str) -> Iterator[str | Attachment]:
        """A file that cannot be sent must not hold up the words, which may be "stop"."""
        for path in mentioned_files(line):
            try:
                yield attachments.load(path)
                self._frontend.inform(f"attached {path}")
            except UsageError as error:
                self._frontend.warn(f"{error.message}, so it is not attached")

    def _waiting(self) -> list[Waiting]:
        entered = [each for each in self._entered if not each.message or self._inbox.holds(each.message)]
        earlier = [Waiting(line, steers=False) for line in self._queued.copy()]
        return earlier + [Waiting(each.line, steers=bool(each.message)) for each in entered]

    def _add_held(self, line: str) -> None:
        """Messages are joined, and a command stays by itself."""
        if line and self._held and not is_command(line) and not is_command(self._held[-1]):
            self._held[-1] += f"\n{line}"
        elif line:
            self._held.append(line)

    def _read_plainly(self) -> str:
        try:
            with self.keyboard.echoing(as_prompt=True), self.keyboard.listening():
                while not (self._queued or self.keyboard.hung_up):
                    time.sleep(0.01)
        except BaseException:
            self.keyboard.draft = DraftLine()  # Ctrl-C clears the line
            raise
        line = self._queued.popleft() if self._queued else ""
        self._queued = deque(each or "/exit" for each in self._queued)
        self._prompt_was_queued = not is_command(line)
        if not line:
            raise EOFError
        return line
