"""Reading the keyboard while a chat's prompt runs."""

import codecs
import math
import os
import select
import termios
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from prompt_toolkit.input.vt100_parser import Vt100Parser
from prompt_toolkit.key_binding import KeyPress
from prompt_toolkit.keys import Keys

from toolrun.ui.draft import DraftLine
from toolrun.ui.lines import DIM, paint
from toolrun.ui.questions import Terminal
from toolrun.ui.summary import shorten
from toolrun.ui.terminal import around_suspension, in_foreground, is_dumb_terminal
from toolrun.ui.typed import EchoRow, Waiting, sent_text

_INPUT_MODES, _LOCAL_MODES, _CHARACTERS = 0, 3, 6  # indexes into tcgetattr's list
_MARK_PASTES, _UNMARK_PASTES = "\x1b[?2004h", "\x1b[?2004l"
# In seconds.
_TICK = 0.05
_BURST = 0.05  # bytes that come this close together may be one key, or one paste
_LONE_ESCAPE = 0.5
_PAUSE_IN_TYPING = 2.0


class Keyboard:
    """The keys of stdin, read by a thread and gathered into a draft.

    `on_line` gets each entered line, and None for Ctrl-D. `waiting` lists the lines to show as waiting.
    """

    def __init__(self, on_line: Callable[[str | None], None], waiting: Callable[[], list[Waiting]]) -> None:
        self.draft, self.waiting = DraftLine(), waiting
        self.hung_up = False
        self._on_line = on_line
        self._parser = Vt100Parser(self._press)
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._alt, self._last_key = False, -math.inf
        self._modes: list[Any] | None = None  # as they were found
        self._just_taken = False  # what waits was typed while the terminal still gathered lines
        self._row = EchoRow()
        self._echoes = self._is_prompt = False
        self._unshown: list[str] = []
        self._lock = threading.RLock()  # whoever holds it has the terminal

    @contextmanager
    def listening(self, typed_ahead: Iterable[KeyPress] = ()) -> Iterator[None]:
        done = threading.Event()
        with around_suspension(self._suspended):
            try:
                self._take_terminal()
                for press in typed_ahead:
                    self._press(press)
                threading.Thread(target=self._keep_reading, args=[done], daemon=True).start()
                yield
            finally:
                done.set()
                with self._lock:
                    self.hand_over()
                    self._unshown.clear()

    @contextmanager
    def echoing(self, *, as_prompt: bool = False) -> Iterator[None]:
        """Show the typing, for a view that does not. A prompt has its mark even while it is empty."""
        try:
            with self.aside():
                self._echoes, self._is_prompt = True, as_prompt
            yield
        finally:
            with self._lock:
                self._is_prompt = False
                self._echo()
                self._echoes = False
                self._row.erase()

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Make way for other output. No key is read meanwhile."""
        with self._lock:
            self._row.erase()
            yield
            self._echo()

    @contextmanager
    def asking(self) -> Iterator[None]:
        """Make way for a question, once the user is not in the middle of a line."""
        while self.draft.text and time.monotonic() < self._last_key + _PAUSE_IN_TYPING:
            time.sleep(_TICK)
        with self.aside():
            self._read_all()
            try:
                Terminal.typist = self
                yield
            finally:
                Terminal.typist = None
                self._take_terminal()

    def hand_over(self) -> None:
        """Take in all that has been typed, and leave the terminal as it was found."""
        try:
            self._read_all()
        finally:
            self._release_terminal()

    def reminder(self) -> str:
        """A line to put above a question."""
        if not self.draft.text:
            return ""
        return paint([(f"(kept until you have answered: {shorten(self.draft.text, 40)})", DIM)]) + "\n"

    def keep(self, line: str) -> bool:
        """Add to the draft what was typed at a question, if it looks like a message and not like a slip."""
        if is_message := bool(line.strip()) and (bool(self.draft.text) or len(line.strip()) > len("yes")):
            self.draft = self.draft._replace(before=self.draft.before + line)
        return is_message

    def _keep_reading(self, done: threading.Event) -> None:
        while not self.hung_up:
            if in_foreground(0):
                select.select([0], [], [], _TICK)
            else:
                done.wait(_TICK)
            with self._lock:
                if done.is_set():
                    return
                self._take_terminal()  # again, after Ctrl-Z and `fg`
                if self._read(0):
                    self._echo()
                elif time.monotonic() > self._last_key + _LONE_ESCAPE:
                    self._parser.flush()
                    self._alt = False

    def _read_all(self) -> None:
        while self._read(max(self._last_key + _BURST - time.monotonic(), 0)):
            pass

    def _read(self, patience: float) -> bool:
        just_taken, self._just_taken = self._just_taken, False
        if self.hung_up or not (self._modes and in_foreground(0) and select.select([0], [], [], patience)[0]):
            return False
        data = b""
        with suppress(OSError):
            data = os.read(0, 1 << 16)
        self.hung_up, self._last_key = not data, time.monotonic()
        # An earlier Ctrl-D has become a zero byte, which at any other time is Ctrl-Space.
        self._parser.feed(self._decoder.decode(data.replace(b"\0", b"\x04") if just_taken else data))
        return bool(data)

    def _press(self, press: KeyPress) -> None:
        alt, self._alt = self._alt, press.key is Keys.Escape
        if press.key is Keys.ControlD and not self.draft.text:
            self._on_line(None)
        elif (draft := self.draft.pressed(press, alt=alt)) is not None:
            self.draft = draft
        else:
            line, self.draft = self.draft.text, DraftLine()
            if line.strip():
                self._unshown.append(line)
                self._on_line(line)

    def _echo(self) -> None:
        if not (self._echoes and self._modes):
            return
        while self._unshown:
            self._row.erase()
            self._row.write(sent_text(self._unshown.pop(0)))
        if self.draft.text or self._is_prompt:
            self._row.draw(self.draft)
        else:
            self._row.erase()

    def _take_terminal(self) -> None:
        """Keys come one by one and unechoed. Ctrl-C and Ctrl-Z are still signals, but discard nothing."""
        with suppress(termios.error):
            modes = termios.tcgetattr(0)
            if not in_foreground(0) or (self._modes and not modes[_LOCAL_MODES] & termios.ICANON):
                return
            self._modes = self._modes or termios.tcgetattr(0)
            modes[_INPUT_MODES] &= ~termios.ICRNL
            modes[_LOCAL_MODES] &= ~(termios.ICANON | termios.ECHO | termios.IEXTEN)
            modes[_LOCAL_MODES] |= termios.NOFLSH
            modes[_CHARACTERS][termios.VMIN], modes[_CHARACTERS][termios.VTIME] = 1, 0
            termios.tcsetattr(0, termios.TCSANOW, modes)
            self._just_taken = True
            self._row.write("" if is_dumb_terminal() else _MARK_PASTES)
            self._echo()

    def _release_terminal(self) -> None:
        self._row.erase()
        if self._modes and in_foreground(0):
            with suppress(termios.error):
                termios.tcsetattr(0, termios.TCSANOW, self._modes)
            self._row.write("" if is_dumb_terminal() else _UNMARK_PASTES)
        self._modes = None

    @contextmanager
    def _suspended(self) -> Iterator[None]:
        with self._lock:
            self.hand_over()
            yield
