"""The pieces that Markdown is made of, and the rows that each takes at a given width."""

import re
from typing import NamedTuple, TypeVar

from rich.cells import chop_cells

from toolrun.ui.inline import styled
from toolrun.ui.lines import BOLD, CYAN, DIM, Line, measure, wrap

_LONGEST_PREVIEW = 3_000

Row = TypeVar("Row")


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


class Verbatim(NamedTuple):
    """Any amount of text, which is left for the terminal to wrap. Its rows are only a preview."""

    text: str

    def rows(self, width: int) -> list[Line]:
        return Code([(tail(self.text).rpartition("\n")[2], "")]).rows(width)


class Divider(NamedTuple):
    def rows(self, width: int) -> list[Line]:
        return [[("─" * min(width, 40), DIM)]]


class Table(NamedTuple):
    source: list[str]  # the header, the row of dashes, and the body
    continued: bool = False  # an earlier part has shown the header

    def rows(self, width: int) -> list[Line]:
        header, dashes, *body = [_cells(line) for line in self.source]
        columns = range(max(map(len, [header, *body])))
        if len(columns) * 4 - 2 > width:  # checked first: filling up the short rows could take long
            return self._as_written(width)
        cells = [[styled(cell, BOLD) for cell in header], *([styled(cell) for cell in row] for row in body)]
        cells = [row + [[]] * (len(columns) - len(row)) for row in cells]
        widths = [min(max(2, *(measure(row[column]) for row in cells)), width) for column in columns]
        if sum(min(size, 6) + 2 for size in widths) - 2 > width:
            return self._as_written(width)
        while sum(widths) + 2 * (len(widths) - 1) > width:
            widths[widths.index(max(widths))] -= 1
        right = {column for column, cell in enumerate(dashes) if cell.endswith(":") and cell[0] != ":"}
        cells.insert(1, [[("─" * size, DIM)] for size in widths])
        return [line for row in self._shown(cells) for line in _table_row(row, widths, right)]

    def _as_written(self, width: int) -> list[Line]:
        return [row for line in self._shown(self.source) for row in wrap([(line, "")], width)]

    def _shown(self, rows: list[Row]) -> list[Row]:
        return rows[2:] if self.continued else rows


Piece = Paragraph | Code | Verbatim | Divider | Table


def tail(line: str) -> str:
    """The end of a long line, cut in steps, or its rows would break at other words in every frame."""
    return line[max(len(line) // _LONGEST_PREVIEW - 1, 0) * _LONGEST_PREVIEW :]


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
