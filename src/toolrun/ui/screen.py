"""The terminal as finished lines, which scroll away, above a live area, which is redrawn."""

import os
import sys
import termios
import threading
from contextlib import suppress
from typing import Any

from toolrun.ui.lines import Line, crop, paint
from toolrun.ui.terminal import in_foreground

_HIDE_CURSOR, _SHOW_CURSOR = "\x1b[?25l", "\x1b[?25h"
_WRAP_OFF, _WRAP_ON = "\x1b[?7l", "\x1b[?7h"
_BEGIN_FRAME, _END_FRAME = "\x1b[?2026h", "\x1b[?2026l"
# From the second column: erasing from the top left corner makes tmux copy the screen to its history.
_ERASE_BELOW = "\r \x1b[J\r\x1b[K"
_RESET = "\x1b[0m"
_LONGEST_WRITE = 4096
_LOCAL_MODES = 3  # an index into tcgetattr's list


class Screen:
    """Between frames the cursor rests at the *top* of the live area.

    So the next frame erases the right rows, however a resized terminal has rewrapped them.
    """

    def __init__(self, mute_keys: bool) -> None:
        self._mute_keys = mute_keys
        self._modes: list[Any] | None = None
        self._shown: list[Line] = []
        self._closed = False
        self.lock = threading.RLock()

    def size(self) -> tuple[int, int]:
        """The usable columns and rows. Terminals differ on what writing in the last column does."""
        columns, rows = 0, 0
        with suppress(OSError):
            columns, rows = os.get_terminal_size(2)
        return max((columns or 80) - 1, 10), max((rows or 24) - 1, 2)

    def draw(self, finished: list[Line], live: list[Line]) -> None:
        with self.lock:
            if not self._closed:
                self._draw(finished, live)

    def _draw(self, finished: list[Line], live: list[Line]) -> None:
        width, height = self.size()
        # A job in the background leaves the cursor to the shell.
        live = [crop(line, width) for line in live[-height:]] if in_foreground(2) else []
        if not finished and live == self._shown:
            return
        frame = [_ERASE_BELOW] if self._shown else []
        frame += [paint(line) + "\n" for line in finished]
        if live:
            self._mute()
            back_up = f"\x1b[{len(live) - 1}A" if len(live) > 1 else ""
            # Without wrapping, an emoji that is wider than we think cannot add a row.
            frame += [_HIDE_CURSOR, _WRAP_OFF, "\n".join(map(paint, live)), _WRAP_ON, back_up, "\r"]
        self._shown = live or self._shown
        text = f"{_BEGIN_FRAME}{''.join(frame)}{'' if live else _SHOW_CURSOR}{_END_FRAME}"
        for start in range(0, len(text), _LONGEST_WRITE):
            if self._closed:
                _write(f"{_RESET}\n{_SHOW_CURSOR}{_END_FRAME}")
                return
            _write(text[start : start + _LONGEST_WRITE])
        self._shown = live

    def release(self) -> None:
        """Erase the live area and leave the terminal as it was found. A later frame takes it again."""
        with self.lock:
            if self._modes:
                with suppress(termios.error):
                    termios.tcsetattr(2, termios.TCSANOW, self._modes)
                self._modes = None
            if self._shown:
                _write(_ERASE_BELOW + _WRAP_ON + _SHOW_CURSOR + _END_FRAME)
                self._shown = []

    def close(self) -> None:
        """Release the terminal for good, even from a frame that another thread is still writing."""
        self._closed = True
        self.release()

    def _mute(self) -> None:
        """An echoed key would move the cursor. What is typed is still there for the next prompt."""
        if self._mute_keys and not self._modes:
            with suppress(termios.error):
                self._modes = termios.tcgetattr(2)
                muted = list(self._modes)
                muted[_LOCAL_MODES] &= ~termios.ECHO
                termios.tcsetattr(2, termios.TCSANOW, muted)


def _write(text: str) -> None:
    with suppress(OSError):  # a terminal that has hung up; SIGHUP ends the run
        sys.stderr.write(text)
        sys.stderr.flush()
