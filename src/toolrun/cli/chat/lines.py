"""Where a chat's lines come from. typed_lines.py adds what a person at a terminal can do."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from toolrun.core import attachments
from toolrun.core.errors import Stopped, UsageError
from toolrun.core.limits import MAX_INPUT_BYTES
from toolrun.core.messages import Message
from toolrun.tools.inbox import Inbox


class Lines:
    """The lines of a pipe. They may be anybody's text, so `!` and `@` mean nothing in them."""

    def __init__(self, inbox: Inbox) -> None:
        self._inbox = inbox

    def read(self) -> str:
        """Raises EOFError."""
        line = sys.stdin.buffer.readline(MAX_INPUT_BYTES + 1)
        if not line:
            raise EOFError
        try:
            if isinstance(text := attachments.media_or_text("a line of stdin", line), str):
                return text
            raise UsageError("stdin is an image or a PDF, not lines of text", "pass the file with -a")
        except UsageError as error:
            # What follows could be the rest of this line, and must not be taken for prompts.
            raise Stopped(error.message, error.exit_code, error.hint) from None

    def steer_replay(self) -> bool:
        """Steer with the next line, where a recorded run was steered. False if there is none."""
        try:
            while not (line := self.read().strip()):
                pass
        except EOFError:
            return False
        self._inbox.put(Message("user", line, steering=True))
        return True

    @contextmanager
    def during_run(self) -> Iterator[None]:
        try:
            yield
        finally:
            self._inbox.clear()

    def asking(self) -> AbstractContextManager[None]:
        return nullcontext()

    def hold(self, line: str = "") -> None:
        """Something went wrong, so what waits may no longer be meant. That includes `line`."""

    def unsent(self) -> list[str]:
        return []
