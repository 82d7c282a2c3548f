"""Markdown that is laid out line by line, as it arrives.

A document parser has to start again with each delta, and a later line may change an earlier one.
Here a line is final once it has ended, unless it is in a table, so the work for each is constant.
Whatever is not recognised is shown as it was written.
"""

import re
from typing import NamedTuple

from rich.cells import chop_cells

from toolrun.ui.code import Highlighter
from toolrun.ui.inline import styled
from toolrun.ui.lines import BOLD, CYAN, DIM, MAGENTA, Line, measure, printable, wrap

_LONGEST_PREVIEW = 3_000
_TABLE_PREVIEW = 20


class Paragraph(NamedTuple):
    line: Line
    marker: str = ""  # a bullet, a number or a quote's bar, after any indentation

    def rows(self, width: int) -> list[Line]:
        if len(self.marker) > width // 2:
            return wrap([(self.marker, CYAN), *self.line], width)
        first, *rest = wrap(self.line, width - len(self.marker))
        if not self.marker:
            return [first, *rest]
        hanging = re.sub("[^│]", " ", self.marker)
        return [[(self.marker, CYAN), *first], *([(hanging, CYAN), *row] for row in rest)]


class Code(NamedTuple):
    line: Line

    def rows(self, width: int) -> list[Line]:
        if measure(self.line) <= width:
            return [self.line]
        return [[(row, "")] for row in chop_cells("".join(text for text, _ in self.line), width)]


class Rule(NamedTuple):
    def rows(self, width: int) -> list[Line]:
        return [[("─" * min(width, 40), DIM)]]


class Table(NamedTuple):
    source: list[str]  # the header, the row of dashes, and the body

    def rows(self, width: int) -> list[Line]:
        header, dashes, *body = [_cells(line) for line in self.source]
        cells = [[styled(cell, BOLD) for cell in header], *([styled(cell) for cell in row] for row in body)]
        columns = range(max(map(len, cells)))
        cells = [row + [[]] * (len(columns) - len(row)) for row in cells]
        widths = [min(max(2, *(measure(row[column]) for row in cells)), width) for column in columns]
        if sum(min(size, 6) + 2 for size in widths) - 2 > width:
            return [row for line in self.source for row in wrap([(line, "")], width)]
        while sum(widths) + 2 * (len(widths) - 1) > width:
            widths[widths.index(max(widths))] -= 1
        right = {column for column, cell in enumerate(dashes) if cell.endswith(":") and cell[0] != ":"}
        cells.insert(1, [[("─" * size, DIM)] for size in widths])
        return [line for row in cells for line in _table_row(row, widths, right)]


Piece = Paragraph | Code | Rule | Table


def _cells(line: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", line.strip()[1:].removesuffix("|"))
    return [cell.strip().replace("\\|", "|") for cell in cells]


def _table_row(cells: list[Line], widths: list[int], right: set[int]) -> list[Line]:
    wrapped = [wrap(cell, size) for cell, size in zip(cells, widths, strict=True)]
    lines: list[Line] = [[] for _ in range(max(map(len, wrapped)))]
    for column, rows in enumerate(wrapped):
        for number, line in enumerate(lines):
            row = rows[number] if number < len(rows) else []
            padding = (" " * (widths[column] - measure(row)), "")
            line += [("  " if column else "", ""), *([padding, *row] if column in right else [*row, padding])]
    return lines


class Markdown:
    def __init__(self) -> None:
        self._unended: list[str] = []  # the parts of the current line
        self._table: list[str] = []
        self._fence = ""
        self._highlighter = Highlighter("")
        self._after_blank = True
        self._margin = 0  # where the text of the latest list item begins

    def feed(self, text: str) -> list[Piece]:
        """The pieces that this text makes final."""
        *ended, rest = text.split("\n")
        if ended:
            ended[0] = "".join(self._unended) + ended[0]
            self._unended.clear()
        self._unended += [rest] if rest else []
        return [piece for line in ended for piece in self._end_line(printable(line))]

    def close(self) -> list[Piece]:
        pieces = self.feed("\n") if self._unended else []
        table, self._table = self._table, []
        return pieces + _table_pieces(table)

    def pending(self) -> list[Piece]:
        """The end of what is not final yet, as it looks so far."""
        self._unended = ["".join(self._unended)] if self._unended else []
        line = "".join(self._unended)
        # Cut in steps, or the rows would be broken at other words in every frame.
        line = printable(line[max(len(line) // _LONGEST_PREVIEW - 1, 0) * _LONGEST_PREVIEW :])
        if self._fence:
            return [Code(self._highlighter.highlight(line, whole=False))] if line else []
        table = self._table[:2] + self._table[max(2, len(self._table) - _TABLE_PREVIEW) :]
        if line.lstrip().startswith("|"):
            return _table_pieces([*table, line])
        return _table_pieces(table) + ([self._unfenced(line)] if line else [])

    def _end_line(self, line: str) -> list[Piece]:
        if self._fence:
            if line.strip().startswith(self._fence) and not line.strip().strip(self._fence[0]):
                self._fence = ""
                return [Code([(re.sub("[`~]+", "╰─", line), DIM)])]
            return [Code(self._highlighter.highlight(line, whole=True))]
        after_blank, self._after_blank = self._after_blank, not line.strip()
        if line.lstrip().startswith("|"):
            self._table.append(line)
            return []
        pieces, self._table = _table_pieces(self._table), []
        if fence := re.fullmatch(r" *(?:(?:[-*+]|\d+[.)]) +)?(`{3,}(?!.*`)|~{3,}) *([\w+#-]*).*", line):
            self._fence, self._highlighter = fence[1], Highlighter(fence[2])
            return [*pieces, Code([(line.replace(fence[1], "╭─ ", 1), DIM)])]
        piece = self._unfenced(line)
        if isinstance(piece, Paragraph) and line.strip() and (piece.marker.strip() or line[0] != " "):
            self._margin = len(piece.marker)
        return pieces if after_blank and self._after_blank else [*pieces, piece]

    def _unfenced(self, line: str) -> Piece:
        is_indented_code = line.startswith(" " * (self._margin + 4)) and line.strip()
        return Code([(line, "")]) if is_indented_code else _prose(line)


def _table_pieces(lines: list[str]) -> list[Piece]:
    if len(lines) > 1 and re.fullmatch(r"[ |:]*-[ |:-]*", lines[1]):
        return [Table(lines)]
    return [_prose(line) for line in lines]


def _prose(line: str) -> Piece:
    if heading := re.fullmatch(r"(#{1,6}) +(.+)", line):
        return Paragraph(styled(heading[2], f"{BOLD};{MAGENTA}" if len(heading[1]) < 3 else BOLD))
    if re.fullmatch(r" {0,3}([-*_])(?: *\1){2,} *", line):
        return Rule()
    text = re.sub(r"^ *(?:> )*(?:>$)? *(?:(?:[-*]|\d{1,9}[.)]) +)?", "", line)
    marker = line[: len(line) - len(text)].translate(str.maketrans(">-*", "│••"))
    return Paragraph(styled(text.rstrip()) if text.strip() else [], marker if line.strip() else "")
