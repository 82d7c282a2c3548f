"""A batch's input: lines of text, JSON Lines, a JSON array or a table."""

import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from typing import IO, Any

from toolrun.core.errors import UsageError
from toolrun.core.limits import MAX_INPUT_BYTES, MB
from toolrun.workflows.batch.record import Record, Unreadable, parse_json
from toolrun.workflows.batch.table import TableReader, is_header


class BatchInput:
    """The input as it was at the start. It can be read more than once. Only an array is held in memory."""

    def __init__(self, path: str, stack: ExitStack) -> None:
        self.path = "stdin" if path == "-" else path
        self._suffix = os.path.splitext(path)[1].lower()
        if self._suffix in (".xlsx", ".xlsm", ".xls", ".ods", ".numbers"):
            raise UsageError(
                f"{path} is a workbook, which toolrun cannot read", "save the sheet as CSV UTF-8"
            )
        file = stack.enter_context(_private_copy(path))
        file.seek(0)
        self._text = io.TextIOWrapper(file, json.detect_encoding(file.read(4)), "surrogateescape")
        self.table: TableReader | None = None  # if it has turned out to be one

    def records(self, wanted: Collection[str]) -> Iterator[Record]:
        """`wanted` are the fields that the batch reads, by which a header is known. Raises Unreadable."""
        _, first = next(self._filled_lines(), (0, ""))
        if self._suffix not in (".csv", ".tsv"):
            if re.match(r'\[\s*(\{|"|\]?$)', first):
                return (_item(number, value) for number, value in enumerate(self._array, 1))
            if self._suffix in (".jsonl", ".ndjson", ".json") or re.match(r'\{\s*"', first):
                return (_json_line(number, line) for number, line in self._filled_lines())
            if not is_header(first, wanted):
                return (Record(number, number, {"prompt": line}) for number, line in self._filled_lines())
        self.table = TableReader(self._lines, wanted)
        return self.table.records()

    def _lines(self) -> Iterator[str]:
        self._text.seek(0)
        for number, line in enumerate(iter(self._next_line, ""), 1):
            if "\0" in line:
                raise Unreadable(number, "this is not UTF-8 text: it holds a NUL; save the file as UTF-8")
            if not (line.isascii() or line.encode(errors="replace").decode() == line):
                raise Unreadable(number, 'this is not UTF-8 text; save the file as UTF-8, or as "CSV UTF-8"')
            if len(line) > MAX_INPUT_BYTES:
                raise Unreadable(number, f"the line is over the limit of {MAX_INPUT_BYTES // MB} MB")
            yield line.removeprefix("\ufeff")  # where files were joined

    def _next_line(self) -> str:
        try:
            return self._text.readline(MAX_INPUT_BYTES + 1)
        except UnicodeError as error:  # UTF-16 that is cut short
            raise Unreadable(1, f"this is not whole text: {error}; save the file as UTF-8") from None

    def _filled_lines(self) -> Iterator[tuple[int, str]]:
        for number, line in enumerate(self._lines(), 1):
            if (line := line.strip(" \t\n\ufeff")).strip():
                yield number, line

    @cached_property
    def _array(self) -> list[Any]:
        try:
            return list(parse_json("".join(self._lines())))
        except ValueError as error:
            line = re.search(r"at line (\d+)", str(error))
            raise Unreadable(int(line[1]) if line else 1, f"not one JSON array ({error})") from None


def _json_line(number: int, line: str) -> Record:
    try:
        fields = parse_json(line)
    except ValueError as error:
        cause, _, column = str(error).partition(" at line 1 column ")
        if column.isdigit():
            text = line.encode()[max(0, int(column) - 1) :][:12].decode(errors="ignore")
            cause += f" at column {column}: {text}"
        return Record(number, number, {}, f"not JSON ({cause}); each line must be one whole object")
    if not isinstance(fields, dict):
        return Record(
            number, number, {}, 'each line must be one object, such as {"id": "a", "prompt": "..."}'
        )
    return Record(number, number, fields)


def _item(number: int, value: Any) -> Record:
    place = f"item {number}"
    if not isinstance(value, dict | str):
        return Record(place, number, {}, "each item must be an object, or the text of a prompt")
    return Record(place, number, value if isinstance(value, dict) else {"prompt": value})


@contextmanager
def _private_copy(path: str) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        try:
            source = stack.enter_context(open(0 if path == "-" else path, "rb", closefd=path != "-"))
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        before = os.fstat(source.fileno())
        try:
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(source, copy)
            copy.seek(0)
        except OSError as error:
            message = f"cannot copy {path} to the temporary folder: {error.strerror}"
            raise UsageError(message, "make room there, or name another in TMPDIR") from None
        if source.seekable() and os.fstat(source.fileno()).st_mtime_ns != before.st_mtime_ns:
            raise UsageError(f"{path} changed while it was being read", "run again when it is complete")
        yield copy
