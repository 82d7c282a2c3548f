"""Showing what the user types during a run: as rows of the live view, or as one row on any terminal."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from rich.cells import cell_len, chop_cells

from toolrun.ui.lines import BOLD, DIM, MAGENTA, Line, crop, has_colour, paint, printable, wrap

if TYPE_CHECKING:
    from toolrun.ui.draft import DraftLine

_MARK, _INDENT = ("> ", f"{BOLD};{MAGENTA}"), ("  ", "")
_REVERSE = "7"
_DRAFT_ROWS, _WAITING_ROWS = 5, 3


class Waiting(NamedTuple):
    """A line that has been entered, and not yet acted on."""

    text: str
    steers: bool


def sent_rows(text: str, width: int) -> list[Line]:
    """A message as it stays in the scrollback, without the text files that it attaches."""
    text = text.partition('\n\n<file name="')[0]
    return _marked([row for line in printable(text).split("\n") for row in wrap([(line, "")], width - 2)])


def sent_text(text: str) -> str:
    """An entered line, for the terminal to wrap."""
    return paint([_MARK]) + printable(text).replace("\n", "\n  ") + "\n"


def live_rows(waiting: Sequence[Waiting], draft: "DraftLine", width: int, height: int) -> list[Line]:
    """The foot of the live view, which is empty until something is typed."""
    rows = [_waiting_row(each, width) for each in waiting[-_WAITING_ROWS:]]
    rows += _draft_rows(draft, width - 2, min(height, _DRAFT_ROWS)) if draft.text else []
    return [[], *rows][-height:] if rows else []


def _waiting_row(line: Waiting, width: int) -> Line:
    note = "  (goes with the next request)" if line.steers else "  (after this run)"
    note = note if width >= 2 * len(note) else "  (waits)"
    return [*crop([_MARK, (_one_row(line.text[: width * 4]), "")], max(width - len(note), 4)), (note, DIM)]


def _draft_rows(draft: "DraftLine", width: int, height: int) -> list[Line]:
    """The rows around the cursor. That is drawn, because the real one rests at the top of the live area."""
    # Cut at whole rows, so that a long line does not shift with each key.
    hidden = max(len(draft.before) // width - 4 * height, 0) * width
    *above, left = _chop(draft.before[hidden:], width - 1)
    right, *below = printable(draft.after[: width * height]).split("\n")
    cursor = (right[:1] or " ", _REVERSE) if has_colour() else (f"|{right[:1]}", "")
    rows: list[Line] = [[(row, "")] for row in above]
    rows.append(crop([(left, ""), cursor, (right[1:], "")], width))
    rows += [[(row, "")] for row in below[: max(height - len(rows), 0)]]
    return _marked(rows[-height:])


def _chop(text: str, width: int) -> list[str]:
    return [row for line in printable(text).split("\n") for row in chop_cells(line, width) or [""]]


def _marked(rows: list[Line]) -> list[Line]:
    return [[_INDENT if number else _MARK, *row] for number, row in enumerate(rows)]


def _one_row(text: str) -> str:
    return printable(text).replace("\n", "↵")


class EchoRow:
    """The draft in the terminal's last row, redrawn with only carriage returns, spaces and backspaces."""

    def __init__(self) -> None:
        self._terminal = next(descriptor for descriptor in (2, 1, 0) if os.isatty(descriptor))
        self._shown, self._cells = "", 0

    def draw(self, draft: "DraftLine") -> None:
        room = max(self._columns() - 4, 4)
        before, after = _one_row(draft.before[-room * 4 :]), _one_row(draft.after[:room])
        while cell_len(before) > room:
            before = before[1:]
        while cell_len(before + after) > room:
            after = after[:-1]
        row = paint([_MARK]) + before + after + "\b" * cell_len(after)
        if "\b" in self._shown or not row.startswith(self._shown):
            self.erase()
        self.write(row[len(self._shown) :])
        self._shown, self._cells = row, 2 + cell_len(before + after)

    def erase(self) -> None:
        if self._shown:
            self.write(f"\r{' ' * min(self._cells, self._columns() - 1)}\r")
            self._shown = ""

    def write(self, text: str) -> None:
        with suppress(OSError), open(self._terminal, "wb", closefd=False) as terminal:  # it may have hung up
            terminal.write(text.encode(errors="replace"))

    def _columns(self) -> int:
        with suppress(OSError):
            return os.get_terminal_size(self._terminal).columns or 80
        return 80
