"""Markdown that is laid out line by line, as it arrives.

A document parser has to start again with each delta, and a later line may change an earlier one.
Here a line is final once it has ended, unless it is in a table, so the work for each is constant.
A very long line or table is taken in parts, so that no piece takes long to lay out.
Whatever is not recognised is shown as it was written.
"""

import re

from toolrun.ui.code import Highlighter
from toolrun.ui.inline import styled
from toolrun.ui.lines import BOLD, DIM, MAGENTA, printable
from toolrun.ui.pieces import Code, Divider, Paragraph, Piece, Table, Verbatim, tail

_LONGEST_LINE = 20_000
_LONGEST_TABLE = 50_000
_MOST_TABLE_ROWS = 500
_TABLE_PREVIEW = 20


class _OpenTable:
    """The latest lines that start with a bar. Whether they are a table depends on the second."""

    def __init__(self) -> None:
        self._lines: list[str] = []
        self._size = 0
        self._continued = False

    def add(self, line: str) -> list[Piece]:
        """The pieces that this line makes final."""
        pieces: list[Piece] = []
        if len(self._lines) > 2 and (self._size > _LONGEST_TABLE or len(self._lines) > _MOST_TABLE_ROWS):
            pieces = self.pieces()
            self._lines, self._size, self._continued = self._lines[:2], 0, True
        self._lines.append(line)
        self._size += len(line)
        return pieces

    def pieces(self) -> list[Piece]:
        return self._pieces(self._lines)

    def preview(self, *unended: str) -> list[Piece]:
        return self._pieces([*self._lines[:2], *self._lines[2:][-_TABLE_PREVIEW:], *unended])

    def _pieces(self, lines: list[str]) -> list[Piece]:
        if len(lines) > 1 and re.fullmatch(r"[ |:]*-[ |:-]*", lines[1]):
            return [Table(lines, self._continued)]
        return [_prose(line) for line in lines[2 if self._continued else 0 :]]


class Markdown:
    def __init__(self) -> None:
        self._unended = ""  # the current line, or the rest of a very long one
        self._is_long = False
        self._long_code: list[str] = []  # what came before that rest, if it is code, which stays one line
        self._table = _OpenTable()
        self._fence = ""
        self._highlighter = Highlighter("")
        self._after_blank = True
        self._margin = 0  # where the text of the latest list item begins

    def feed(self, text: str) -> list[Piece]:
        """The pieces that this text makes final."""
        *ended, rest = text.split("\n")
        pieces: list[Piece] = []
        for part in ended:
            pieces += self._extend(part)
            line, self._unended = printable(self._unended), ""
            pieces += self._end_long_line(line) if self._is_long else self._end_line(line)
        return pieces + self._extend(rest)

    def close(self, verbatim: str = "") -> list[Piece]:
        """The last pieces. `verbatim` is more text, to be shown as it was written."""
        if verbatim:
            text = "".join([*self._long_code, self._unended, verbatim])
            return [*self._end_table(), Verbatim(printable(text).rstrip("\n"))]
        return (self.feed("\n") if self._unended else []) + self._end_table()

    def pending(self) -> list[Piece]:
        """The end of what is not final yet, as it looks so far."""
        line = printable(tail(self._unended))
        if self._fence:
            return [Code(self._highlighter.highlight(line, whole=False))] if line else []
        if line.lstrip().startswith("|"):
            return self._table.preview(line)
        return self._table.preview() + ([self._unfenced(line)] if line else [])

    def _extend(self, text: str) -> list[Piece]:
        """Add to the current line. A very long one is plain text, and is cut between words."""
        line, start = self._unended + text, 0
        pieces: list[Piece] = []
        while len(line) - start > _LONGEST_LINE:
            end = line.rfind(" ", start, start + _LONGEST_LINE) + 1 or start + _LONGEST_LINE
            part, start = line[start:end], end
            pieces += self._end_table()
            if self._long_code or (not self._is_long and (self._fence or self._is_indented(line))):
                self._long_code.append(part)
            else:
                pieces.append(Paragraph([(printable(part), "")]))
            self._is_long = True
        self._unended = line[start:]
        return pieces

    def _end_long_line(self, rest: str) -> list[Piece]:
        code, self._long_code = printable("".join(self._long_code)), []
        self._is_long = self._after_blank = False
        return [Verbatim(code + rest) if code else Paragraph([(rest, "")])]

    def _end_table(self) -> list[Piece]:
        table, self._table = self._table, _OpenTable()
        return table.pieces()

    def _end_line(self, line: str) -> list[Piece]:
        if self._fence:
            if line.strip().startswith(self._fence) and not line.strip().strip(self._fence[0]):
                self._fence = ""
                return [Code([(re.sub("[`~]+", "╰─", line), DIM)])]
            return [Code(self._highlighter.highlight(line, whole=True))]
        after_blank, self._after_blank = self._after_blank, not line.strip()
        if line.lstrip().startswith("|"):
            return self._table.add(line)
        pieces = self._end_table()
        if fence := re.fullmatch(r" *(?:(?:[-*+]|\d+[.)]) +)?(`{3,}+(?!.*`)|~{3,}) *([\w+#-]*).*", line):
            self._fence, self._highlighter = fence[1], Highlighter(fence[2])
            return [*pieces, Code([(line.replace(fence[1], "╭─ ", 1), DIM)])]
        piece = self._unfenced(line)
        if isinstance(piece, Paragraph) and line.strip() and (piece.marker.strip() or line[0] != " "):
            self._margin = len(piece.marker)
        return pieces if after_blank and self._after_blank else [*pieces, piece]

    def _unfenced(self, line: str) -> Piece:
        return Code([(line, "")]) if self._is_indented(line) and line.strip() else _prose(line)

    def _is_indented(self, line: str) -> bool:
        return line.startswith(" " * (self._margin + 4))


def _prose(line: str) -> Piece:
    if heading := re.fullmatch(r"(#{1,6}) +(.+)", line):
        return Paragraph(styled(heading[2], f"{BOLD};{MAGENTA}" if len(heading[1]) < 3 else BOLD))
    if re.fullmatch(r" {0,3}([-*_])(?: *\1){2,} *", line):
        return Divider()
    text = re.sub(r"^ *(?:> )*(?:>$)? *(?:(?:[-*]|\d{1,9}[.)]) +)?", "", line)
    marker = line[: len(line) - len(text)].translate(str.maketrans(">-*", "│••"))
    return Paragraph(styled(text.rstrip()) if text.strip() else [], marker if line.strip() else "")
