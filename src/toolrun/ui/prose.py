"""A reply's text or reasoning in the live view."""

from collections import deque

from toolrun.ui.lines import DIM, Line
from toolrun.ui.markdown import Markdown
from toolrun.ui.pieces import Code, Paragraph, Piece, Verbatim

_BLANK = Paragraph([])


class Prose:
    """Its last rows stay in the live area, where a retry can still take them back."""

    def __init__(self, *, reasoning: bool) -> None:
        self.reasoning = reasoning
        self.begun = False  # some of it is in the scrollback
        self._markdown = Markdown()
        self._pieces: deque[Piece] = deque()
        self._pending: list[Piece] | None = None
        self._verbatim: list[str] = []  # the end of the text, when there was no time to lay it out

    def add(self, text: str, *, verbatim: bool) -> None:
        if verbatim:
            self._verbatim.append(text)
        else:
            self._pieces += self._markdown.feed(text)
            self._pending = None

    def preview(self, width: int, height: int) -> list[Line]:
        rows: list[Line] = []
        for pieces in (self._unfinished(), self._pieces):
            for piece in reversed(pieces):
                if len(rows) >= height:
                    break
                if rows or piece != _BLANK:
                    rows[:0] = self._rows(piece, width)[-height:]
        return rows[-height:]

    def overflow(self, width: int, height: int) -> list[Line]:
        """Give up, for the scrollback, all but the last pieces that fit in `height` rows."""
        kept, room = 0, height - sum(len(self._rows(piece, width)) for piece in self._unfinished())
        for piece in reversed(self._pieces):
            room -= len(self._rows(piece, width))
            if room < 0 and (kept or piece != _BLANK):  # a last blank line may turn out to be the end
                break
            kept += 1
        return self._give_up(len(self._pieces) - kept, width)

    def finish(self, width: int) -> list[Line]:
        self._pieces += self._markdown.close("".join(self._verbatim))
        while self._pieces and self._pieces[-1] == _BLANK:
            self._pieces.pop()
        return self._give_up(len(self._pieces), width)

    def _unfinished(self) -> list[Piece]:
        if self._pending is None:
            self._pending = self._markdown.pending()
        return self._pending

    def _give_up(self, count: int, width: int) -> list[Line]:
        return [line for _ in range(count) for line in self._final(self._pieces.popleft(), width)]

    def _final(self, piece: Piece, width: int) -> list[Line]:
        # The terminal wraps code itself, so that a long line is still one line when it is copied.
        if isinstance(piece, Verbatim):
            return [[("┊ " + piece.text.replace("\n", "\n┊ "), DIM) if self.reasoning else (piece.text, "")]]
        return [piece.line] if isinstance(piece, Code) and not self.reasoning else self._rows(piece, width)

    def _rows(self, piece: Piece, width: int) -> list[Line]:
        if not self.reasoning:
            return piece.rows(width)
        return [[("┊ " + "".join(text for text, _ in row), DIM)] for row in piece.rows(width - 2)]
