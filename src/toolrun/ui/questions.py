"""Questions for the person at the terminal, whatever stdin and stderr are."""

import os
import termios
from collections.abc import Sequence
from typing import ClassVar, Protocol, Self, TextIO

from toolrun.ui.lines import BOLD, MAGENTA, paint


class Typist(Protocol):
    """A reader of the keys that are typed before a question: see keyboard.py."""

    def hand_over(self) -> None: ...

    def reminder(self) -> str: ...

    def keep(self, line: str) -> bool: ...


class Terminal:
    """The controlling terminal. Raises OSError when there is none."""

    typist: ClassVar[Typist | None] = None

    def __init__(self) -> None:
        self._file = open("/dev/tty", "r+b", buffering=0)  # noqa: SIM115 (closed by __exit__)
        columns, rows = os.get_terminal_size(self._file.fileno())
        self.columns, self.rows = columns or 80, rows or 24
        self._last_line = ""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, text: str) -> None:
        with self._text_stream() as stream:
            stream.write(text)

    def forget_typed_keys(self) -> None:
        """What was typed before a question could be read is no answer to it."""
        self.write(self.typist.reminder() if self.typist else "")
        termios.tcdrain(self._file)
        if self.typist:
            self.typist.hand_over()
        termios.tcflush(self._file, termios.TCIFLUSH)

    def keep_last_line(self) -> None:
        """It was no answer, and may be meant for the model."""
        if self.typist and self.typist.keep(self._last_line):
            self.write(self.typist.reminder())

    def read(self, question: str) -> str | None:
        """One line, or None at the end of input."""
        line = b""
        try:
            self.write(question)
            line = self._file.readline()
        finally:
            if not line.endswith(b"\n"):
                self.write("\n")
        self._last_line = line.decode(errors="replace").removesuffix("\n")
        return self._last_line.strip() if line.endswith(b"\n") else None

    def edit(self, label: str, text: str) -> str | None:
        """A line that starts out as `text`, or None at the end of input."""
        from prompt_toolkit import PromptSession
        from prompt_toolkit.input import create_input
        from prompt_toolkit.output.vt100 import Vt100_Output

        with open(self._file.fileno(), closefd=False) as keys, self._text_stream() as screen:
            session = PromptSession[str](input=create_input(keys), output=Vt100_Output.from_pty(screen))
            try:
                return session.prompt(label, default=text, handle_sigint=False).strip()
            except (EOFError, KeyboardInterrupt):
                return None

    def _text_stream(self) -> TextIO:
        return open(self._file.fileno(), "w", errors="backslashreplace", closefd=False)


def has_terminal() -> bool:
    try:
        with Terminal():
            return True
    except OSError:
        return False


def confirm(question: str, facts: Sequence[str] = ()) -> bool | None:
    """Whether the person says yes. None when there is nobody to ask."""
    try:
        with Terminal() as terminal:
            terminal.write("".join(f"{line}\n" for line in facts))
            terminal.forget_typed_keys()
            answer = (terminal.read(f"{accent(question)} [y/N] ") or "").lower()
            if answer not in ("y", "yes", "n", "no"):
                terminal.keep_last_line()
            return answer in ("y", "yes")
    except (OSError, termios.error):
        return None


def accent(text: str) -> str:
    return paint([(text, f"{BOLD};{MAGENTA}")])
