"""Following a reply's plain text, to tell a tag that is meant from one that is quoted."""

import re


class Quoting:
    """Where the text so far ends: in backticks or not, and on which characters."""

    def __init__(self) -> None:
        self.tail = ""
        self.is_blank = True
        self._opened_by = 0  # backticks
        self._backticks = 0  # at the very end, where more may follow

    def add(self, text: str) -> None:
        self.tail = (self.tail + text[-2:])[-2:]
        self.is_blank = self.is_blank and not text.strip()
        if self._backticks or self._opened_by or "`" in text:
            for piece in re.findall("`+|[^`]+", text):
                if piece[0] == "`":
                    self._backticks += len(piece)
                    continue
                self._opened_by, self._backticks = self._open_after_backticks(), 0
                if self._opened_by < 3 and "\n" in piece:  # a stray backtick must not quote all the rest
                    self._opened_by = 0

    @property
    def in_code(self) -> bool:
        return bool(self._open_after_backticks())

    def mentions(self, following: str) -> bool:
        """Whether a tag at this place, with that character after it, is a word in a sentence."""
        if self.tail[-1:] in ("'", '"') and following == self.tail[-1:]:
            return True
        return bool(re.fullmatch(r"[\w,] ", self.tail) and following in (*" .,;:)", ""))

    def _open_after_backticks(self) -> int:
        if not self._opened_by:
            return self._backticks
        closes = self._backticks == self._opened_by or self._backticks > self._opened_by >= 3
        return 0 if closes else self._opened_by
