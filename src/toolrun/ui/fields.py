"""A call's arguments as readable fields, also while they are half written."""

import json
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import jiter

from toolrun.core.words import count
from toolrun.ui.lines import DIM, Line, Span, crop, measure, printable, wrap
from toolrun.ui.summary import shorten

_PARSING_SHARE = 0.03  # of the time, at most, while deltas pour in
_MOST_FIELDS = 12
_DEEPEST = 12
_GROWING_ROWS = 8
_FINISHED_ROWS = 4
_BAR = ("  │ ", DIM)


class Arguments:
    """Deltas go into `deltas`, at no other cost. They are parsed when a frame wants them."""

    def __init__(self, *, freeform: bool) -> None:
        self.deltas: list[str] = []
        self.value: Any = None  # the raw text when it is not JSON
        self.whole = False
        self._freeform = freeform
        self._text = bytearray()
        self._parsed = 0
        self._parse_after = 0.0

    @property
    def size(self) -> int:
        return len(self._text)

    def settle(self, value: Any) -> None:
        self.value = value.get("input", value) if self._freeform and isinstance(value, dict) else value
        self.whole, self.deltas, self._text, self._parsed = True, [], bytearray(), 0

    def refresh(self) -> None:
        """Call it once a frame."""
        arrived, self.deltas = "".join(self.deltas), []
        self._text += arrived.encode(errors="replace")
        started = time.monotonic()
        # Megabytes take milliseconds to parse, so they wait their turn, or for a pause in the stream.
        if self._parsed < self.size and (not arrived or started >= self._parse_after):
            cpu = time.thread_time()
            self._parse(bytes(self._text))
            self._parsed = self.size
            self._parse_after = started + (time.thread_time() - cpu) / _PARSING_SHARE

    def _parse(self, text: bytes) -> None:
        if not self._freeform:
            if text.rstrip().endswith(b"}") and (value := _json(text, "off")) is not None:
                self.value, self.whole = value, True
                return
            if (value := _json(text, "trailing-strings")) is not None:
                self.value, self.whole = value, False
                return
        self.value = text[-20_000:].decode(errors="ignore")


def _json(text: bytes, partial: Any) -> Any:
    try:
        return jiter.from_json(text, partial_mode=partial, cache_mode="keys")
    except ValueError:
        return None


def growing(value: Any, width: int, height: int) -> list[Line]:
    """The last fields and their last rows, which is where the model is writing."""
    rows: list[Line] = []
    for path, text in islice(_leaves(value, backwards=True), _MOST_FIELDS):
        room = min(height - len(rows) - bool(path), _FINISHED_ROWS if rows else _GROWING_ROWS)
        if len(rows) >= height:
            break
        if row := _inline(path, text, width):
            rows.insert(0, row)
        elif room > 0:
            rows[:0] = _block(path, last_rows(text, width - 4, room))
        else:
            rows.insert(0, _end_of(path, text, width))
    return rows


def finished(value: Any, width: int) -> list[Line]:
    """The first fields and their first rows."""
    rows: list[Line] = []
    leaves = _leaves(value, backwards=False)
    for path, text in islice(leaves, _MOST_FIELDS):
        if row := _inline(path, text, width):
            rows.append(row)
        else:
            rows += _block(path, first_rows(text, width - 4, _FINISHED_ROWS))
    return rows + ([[("  … more fields", DIM)]] if next(leaves, None) else [])


def brief(value: Any, width: int) -> list[Line]:
    """The start of each field in one row, for when rows are scarce."""
    leaves = islice(_leaves(value, backwards=False), _MOST_FIELDS)
    return [crop([_label(path), (shorten(text, width), "")], width) for path, text in leaves]


def first_rows(text: str, width: int, height: int, style: str = "") -> list[Line]:
    """The start of a text, and a last row that says how much more there is."""
    start = text[: width * (height + 1) * 2]
    lines = printable(start).strip("\n").split("\n")
    rows = [(number, row) for number, line in enumerate(lines, 1) for row in wrap([(line, style)], width)]
    if len(rows) <= height + 1 and len(start) == len(text):
        return [row for _, row in rows]
    more = text.strip("\n").count("\n") + 1 - rows[:height][-1][0]
    rest = count(more, "more line") if more else f"{count(len(text), 'character')} in all"
    return [*(row for _, row in rows[:height]), [(f"… {rest}", DIM)]]


def last_rows(text: str, width: int, height: int, style: str = "") -> list[Line]:
    step = width * height  # cut in steps, or a long line would break at other words in every frame
    lines = text[max(len(text) // step - 1, 0) * step :].rstrip("\r\n").split("\n")[-height:]
    # Of a progress bar, only what follows the last carriage return would be seen.
    lines = [printable(line.rstrip("\r").rpartition("\r")[2]) for line in lines]
    return [row for line in lines for row in wrap([(line, style)], width)][-height:]


def _leaves(value: Any, backwards: bool, path: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """Each innermost value as text, with a path such as `edits[0].old`."""
    if isinstance(value, str):
        yield from [(path, value or '""')] if path or value else []
    elif depth > _DEEPEST:
        yield path, "…"
    elif isinstance(value, dict) and value:
        for key in reversed(value) if backwards else value:
            yield from _leaves(value[key], backwards, f"{path}.{key}" if path else key, depth + 1)
    elif isinstance(value, list) and not _is_short(value):
        for index in range(len(value))[:: -1 if backwards else 1]:
            yield from _leaves(value[index], backwards, f"{path}[{index}]", depth + 1)
    elif path or value:
        yield path, json.dumps(value, ensure_ascii=False)


def _is_short(items: list[Any]) -> bool:
    return len(items) <= 12 and all(
        not isinstance(item, dict | list) and len(str(item)) <= 30 and str(item).isprintable()
        for item in items
    )


def _label(path: str) -> Span:
    return f"  {shorten(path, 30)}: " if path else "  ", DIM


def _inline(path: str, text: str, width: int) -> Line | None:
    if not path or len(text) > width or "\n" in text:
        return None
    row = [_label(path), (printable(text), "")]
    return row if measure(row) <= width else None


def _block(path: str, rows: list[Line]) -> list[Line]:
    return ([[_label(path)]] if path else []) + [[_BAR, *row] for row in rows]


def _end_of(path: str, text: str, width: int) -> Line:
    label = [_label(path), ("…", DIM)]
    return crop(label + last_rows(text, max(width - measure(label), 2), 1)[0], width)
