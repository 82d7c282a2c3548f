"""Styled lines of terminal text: measuring, wrapping and painting them.

Rich's `Text` and `Console` would do this too, but importing them costs a quarter of a short run.
"""

import os
import re
from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate

from rich.cells import cell_len, chop_cells, set_cell_size

from toolrun.ui.terminal import is_dumb_terminal
from toolrun.ui.text import clean

Span = tuple[str, str]  # text, and its SGR parameters
Line = list[Span]

# Only the terminal's own palette, and neither white nor black, so that every background works.
BOLD, DIM, ITALIC, UNDERLINE, STRIKE = "1", "2", "3", "4", "9"
RED, GREEN, YELLOW, BLUE, MAGENTA, CYAN = "31", "32", "33", "34", "35", "36"


def has_colour() -> bool:
    return not os.environ.get("NO_COLOR") and not is_dumb_terminal()


def paint(line: Line) -> str:
    if not has_colour():
        return "".join(text for text, _ in line)
    return "".join(f"\x1b[{style.strip(';')}m{text}\x1b[0m" if style else text for text, style in line)


def printable(text: str) -> str:
    """Foreign text, made safe and measurable."""
    return clean(text).expandtabs(4)


def measure(line: Iterable[Span]) -> int:
    return sum(cell_len(text) for text, _ in line)


def crop(line: Line, width: int) -> Line:
    if measure(line) <= width:
        return line
    kept, room = [], width - 1
    for text, style in line:
        if cell_len(text) > room:
            kept.append((set_cell_size(text[: width * 4], room), style))
            break
        kept.append((text, style))
        room -= cell_len(text)
    return [*kept, ("…", DIM)]


def wrap(line: Line, width: int) -> list[Line]:
    """Rows of at most `width` cells, broken between words where there are any."""
    if measure(line) <= width:
        return [line]
    whole = "".join(text for text, _ in line)
    ends = list(accumulate(len(text) for text, _ in line))
    rows: list[Line] = []
    start = 0
    for length in _row_lengths(whole, max(width, 2)):
        rows.append([])
        at, stop = start, start + len(whole[start : start + length].rstrip(" "))
        while at < stop:
            span = bisect_right(ends, at)
            rows[-1].append((whole[at : min(ends[span], stop)], line[span][1]))
            at = ends[span]
        start += length
    return rows


def _row_lengths(text: str, width: int) -> list[int]:
    lengths, used = [0], 0
    # Chinese and Japanese have no spaces, and may break before any letter.
    for word in re.findall(r"[\u3040-\u9fff][、。，！？：；）」]* *|[^ \u3040-\u9fff]+ *| +", text):
        size = cell_len(word.rstrip(" "))
        pieces = chop_cells(word, width) if size > width else [word]
        for piece in pieces:
            if used and used + min(size, cell_len(piece)) > width:
                lengths.append(0)
                used = 0
            lengths[-1] += len(piece)
            used += cell_len(piece)
    return lengths
