"""Reading a CSV or TSV file as spreadsheets save it. Every cell is text."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import count, islice
from typing import NamedTuple

from toolrun.core.limits import MAX_INPUT_BYTES
from toolrun.workflows.batch.record import Record, Unreadable, folded, listed

SEPARATORS = ",;\t|"
_ONE_COLUMN = "\0"  # as a separator, since no line holds it
_HEADER_WITHIN = 20  # lines


class _Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]


class TableReader:
    """`lines` starts the file anew. `wanted` are the names that the batch reads, which mark the header."""

    def __init__(self, lines: Callable[[], Iterator[str]], wanted: Collection[str]) -> None:
        csv.field_size_limit(MAX_INPUT_BYTES)
        self._lines, self._wanted = lines, wanted
        self.separator = ","

    def records(self) -> Iterator[Record]:
        if not (header := self._header()):
            return
        self.separator, names, numbers = header.separator, self._names(header), count(1)
        repeated = [cell.rstrip(" ") for cell in header.cells]
        unnamed = [name for name, cell in zip(names, header.cells, strict=True) if not cell.strip()]
        for line, cells in _rows(self._lines(), header.separator, skip=header.line - 1):
            if line == header.line or not any(map(str.strip, cells)):
                continue
            if any(map(str.strip, cells[len(names) :])):
                fault = (
                    f"the row has more cells than the header has columns ({listed(names)}); "
                    f"put a cell that holds {header.separator!r} in double quotes"
                )
                yield Record(line, next(numbers), {}, fault)
            elif cells == repeated:
                yield Record(line, next(numbers), {}, "the header is repeated here; delete this line")
            else:
                fields = dict(zip(names, cells + [""] * (len(names) - len(cells)), strict=False))
                for name in unnamed:
                    if not fields[name].strip():
                        del fields[name]
                yield Record(line, next(numbers), fields)

    def _header(self) -> _Header | None:
        """The first row, or one below a title. The separator is the one that finds the wanted columns."""
        start = list(islice(self._lines(), _HEADER_WITHIN))
        declared = re.fullmatch(r'"?sep=(.)"?\s*', start[0]) if start else None
        first, widest = None, 0
        for line, text in enumerate(start, 1):
            if (declared and line == 1) or not text.strip(f'{SEPARATORS}" \n'):
                continue
            readings = [_reading(start, line, each) for each in (declared[1] if declared else SEPARATORS)]
            best = max(readings, key=lambda each: (self._hits(each), len(each.cells)))
            # A title has fewer cells than the header. Otherwise, what is above might be rows.
            if self._hits(best) and _filled(best) > widest:
                return best._replace(separator=_ONE_COLUMN) if len(best.cells) == 1 else best
            first, widest = first or best, max(widest, _filled(best))
        return first

    def _hits(self, header: _Header) -> int:
        return len(set(map(folded, self._wanted)).intersection(map(folded, header.cells)))

    def _names(self, header: _Header) -> list[str]:
        for name in self._wanted:
            cells = enumerate(map(str.strip, header.cells), 1)
            same = [f'{at} ("{cell}")' for at, cell in cells if cell.casefold() == name.casefold()]
            if len(same) > 1:
                message = f"the columns {' and '.join(same)} have the same name; rename all but one"
                raise Unreadable(header.line, message)
        names: list[str] = []
        for position, cell in enumerate(header.cells, 1):
            name = cell.strip() or f"column {position}"
            while name in names:
                name = f"{name} (column {position})"
            names.append(name)
        return names


def is_header(line: str, wanted: Collection[str]) -> bool:
    """Whether the first line of a file with no telling name is plainly a header, and not a prompt."""
    if re.fullmatch(r"sep=[,;\t|]", line):
        return True
    cells = [cell.strip('"') for cell in re.split(f"[{SEPARATORS}]", line)]
    names = set(map(folded, wanted)).intersection(map(folded, cells))
    is_prose = any(cell.startswith(" ") or len(cell.split()) > 3 for cell in cells)
    return bool(names - {"id", "prompt", "bind", "messages"}) or (
        bool(names & {"prompt", "messages"}) and len(cells) > 1 and not is_prose
    )


def _reading(start: list[str], line: int, separator: str) -> _Header:
    lines = map(_unpadded, start[line - 1 :])
    return _Header(line, separator, next(csv.reader(lines, delimiter=separator, skipinitialspace=True)))


def _filled(header: _Header) -> int:
    return sum(bool(cell.strip()) for cell in header.cells)


def _unpadded(line: str) -> str:
    """Spaces between a closing quote and the line's end would be refused."""
    return re.sub(r'(?<=[^"]") +$', "", line) if line.endswith((" \n", " ")) else line


def _rows(lines: Iterable[str], separator: str, skip: int) -> Iterator[tuple[int, list[str]]]:
    """Each row with the line that it starts on."""
    rest = map(_unpadded, islice(lines, skip, None))
    # Unless it is strict, a quote that is never closed swallows the rest of the file.
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    line = skip + 1
    try:
        for cells in reader:
            yield line, [cell.rstrip(" ") for cell in cells]
            line = skip + reader.line_num + 1
    except csv.Error:
        raise Unreadable(
            line,
            "a cell of this row starts with a double quote and does not end with one; "
            'put the whole cell in double quotes, and write each one inside it as ""',
        ) from None
