"""What a terminal would be left showing: text without its colours, and only the last of its redraws."""

import re
from collections import deque
from collections.abc import Callable

_SEQUENCE = r"(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)|[()][0-~]|[78=>])"
ESCAPE = rf"\x1b{_SEQUENCE}"
_UNFINISHED = r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}|\][^\x07\x1b\n]{0,4096}\x1b?|[()])?\Z"
_LONGEST_ESCAPE = 4100
_DECORATION = rf"\x1b(?!\[[0-9]{{0,9}}[A-GJK]){_SEQUENCE}"
_MOVE = r"(\r(?!\n)|\x08|\x1b\[[0-9]{0,9}[A-GJK])"
_REACH = 1 << 16  # characters above the cursor that can still be redrawn; also where a line wraps
_WIDTH = 500  # how far the cursor can be moved where there is no text


def unfinished_escape(text: str) -> int:
    """Where an escape sequence starts that the text breaks off in, or else the text's length."""
    found = re.compile(_UNFINISHED).search(text, max(0, len(text) - _LONGEST_ESCAPE))
    return found.start() if found else len(text)


class Redraws:
    """Passes text on once the cursor cannot reach it. Tabs and line endings stay as they are.

    No piece may end inside an escape sequence.
    """

    def __init__(self, emit: Callable[[str], None]) -> None:
        self.altered = False  # whether what comes out may differ from what went in
        self._emit = emit
        self._above: deque[str] = deque()  # blocks of whole lines
        self._above_length = 0
        self._line, self._ending, self._column = "", "", 0
        self._below: list[tuple[str, str]] = []  # lines with their endings; the nearest is last
        self._held = ""  # a CR that may be half of a CRLF

    def write(self, text: str) -> None:
        text, self._held = self._held + text, ""
        if text.endswith("\r"):
            text, self._held = text[:-1], "\r"
        # `in` is many times faster than a regular expression, and most output is plain.
        if "\x1b" in text or "\b" in text or ("\r" in text and re.search(r"\r(?!\n)", text)):
            self.altered = True
            plain, *rest = re.split(_MOVE, re.sub(_DECORATION, "", text))
            self._print(plain)
            for move, plain in zip(rest[::2], rest[1::2], strict=True):
                self._move(move)
                self._print(plain)
        else:
            self._print(text)

    def finish(self) -> None:
        while self._below:
            self._down()
        self._flush()

    def _print(self, text: str) -> None:
        start = 0
        while end := text.find("\n", start) + 1:
            ending = "\r\n" if text.endswith("\r\n", start, end) else "\n"
            self._overwrite(text[start : end - len(ending)])
            self._ending, self._column, start = self._ending or ending, 0, end
            self._down()
            if not (self._below or self._line) and (end := text.rfind("\n", start) + 1):
                self._scroll(text[start:end])  # nothing is left to write over
                start = end
        self._overwrite(text[start:])
        if len(self._line) > _REACH:
            self._flush()

    def _overwrite(self, text: str) -> None:
        if text:
            end = self._column + len(text)
            # A mask is shorter than its secret, so it would leave part of an earlier draw of it showing.
            rest = self._line[end:] if end < len(self._line) and "[masked:" not in text else ""
            self._line, self._column = self._line[: self._column].ljust(self._column) + text + rest, end

    def _move(self, code: str) -> None:
        if code == "\r":
            self._column = 0
            return
        action, number = ("D", 1) if code == "\b" else (code[-1], int(code[2:-1] or 0))
        count = number or 1
        if action == "J" and number:  # what is cleared off the screen stays in the scrollback
            return
        if action in "JK":
            self._erase(number)
            if action == "J":
                self._ending, self._below = "", []
        elif action in "CDG":
            column = {"C": self._column + count, "D": self._column - count, "G": count - 1}[action]
            self._column = max(0, min(column, max(len(self._line), _WIDTH)))
        else:
            step, lines = (self._up, self._above) if action in "AF" else (self._down, self._below)
            while count and lines:
                step()
                count -= 1
            self._column = min(self._column, _WIDTH) if action in "AB" else 0

    def _erase(self, part: int) -> None:
        """0 is from the cursor on, 1 is up to the cursor, and 2 is the whole line."""
        if part == 1 and (rest := self._line[self._column + 1 :]):
            self._line = rest.rjust(len(self._line))
        else:
            self._line = "" if part else self._line[: self._column]

    def _up(self) -> None:
        self._below.append((self._line, self._ending))
        *earlier, last = self._above.pop()[:-1].split("\n")
        self._above += (f"{line}\n" for line in earlier)
        self._above_length -= len(last) + 1
        self._line, self._ending = (last[:-1], "\r\n") if last.endswith("\r") else (last, "\n")

    def _down(self) -> None:
        self._scroll(self._line + self._ending)
        self._line, self._ending = self._below.pop() if self._below else ("", "")

    def _scroll(self, lines: str) -> None:
        self._above.append(lines)
        self._above_length += len(lines)
        while self._above_length - len(self._above[0]) > _REACH:
            self._above_length -= len(self._above[0])
            self._emit(self._above.popleft())

    def _flush(self) -> None:
        self._emit("".join([*self._above, self._line]))
        self._above.clear()
        self._above_length, self._line, self._column = 0, "", 0
