"""`--csv`: the rows with their results, as a table for a spreadsheet."""

import codecs
import csv
import io
import json
import os
import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any, BinaryIO

from toolrun.core import files
from toolrun.core.errors import ToolrunError, UsageError
from toolrun.core.messages import JsonObject
from toolrun.core.placeholders import as_text
from toolrun.workflows.batch.plan import Plan

_FORMULA = r"[\t\r]|[\s\0]*[=+\-@\uff1d\uff0b\uff0d\uff20]"
_NUMBER = r"[+-]?[0-9]+([.,][0-9]+)*([eE][+-]?[0-9]+)?%?"


def require_writable(path: str) -> None:
    folder = os.path.dirname(os.path.realpath(path))
    if path == "-" or os.path.isdir(path):
        raise UsageError(f"cannot write the table to {path}", "name a file")
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise UsageError(f"cannot write {path}: its folder is missing or read-only")


def write_sheet(path: str, plan: Plan, results: BinaryIO) -> int:
    """Made anew from the input and the results, so it needs no state of its own, and is whole or absent.

    Returns how many rows are left empty, because the result under their number is another row's.
    """
    # Whoever saved semicolons has a spreadsheet that expects them.
    had_semicolons = plan.source.table and plan.source.table.separator == ";"
    separator = "\t" if path.lower().endswith(".tsv") else ";" if had_semicolons else ","
    try:
        files.replace(path, _encoded((sheet := _Sheet(plan, results)).rows(), separator), mode=0o600)
    except OSError as error:
        message = f"cannot write {path}: {error.strerror}"
        raise ToolrunError(message, "the results are kept, so running again only writes the table") from None
    return sheet.displaced


class _Sheet:
    def __init__(self, plan: Plan, results: BinaryIO) -> None:
        self._plan, self._results = plan, results
        self.displaced = 0
        self._offsets: dict[str, int] = {}  # of each id's line
        self._properties = dict(plan.answer_names)
        self._has_whole_answers = False  # some answer is not an object
        offset = results.seek(0)
        for line in results:
            if text := line.strip(b" \t\r\n\0"):
                self._note(json.loads(text), offset + line.index(text[:1]))
            offset += len(line)
        self._has_whole_answers |= not self._properties

    def _note(self, result: JsonObject, offset: int) -> None:
        if result["exit_code"] == 0 or str(result["id"]) not in self._offsets:
            self._offsets[str(result["id"])] = offset
        if isinstance(answer := result.get("answer"), dict):
            self._properties.update(dict.fromkeys(answer))
        else:
            self._has_whole_answers |= answer is not None

    def rows(self) -> Iterator[list[Any]]:
        names = list(self._plan.field_names)
        added = [*["answer"] * self._has_whole_answers, *self._properties, "exit_code", "cost"]
        yield _distinct(names, added)
        for row_id, record in self._plan.records():
            if (result := self._result(row_id)) and not self._plan.is_result_of(result, record):
                result, self.displaced = {}, self.displaced + 1
            yield [*map(record.fields.get, names), *self._outcome(result)]

    def _result(self, row_id: str) -> JsonObject:
        if row_id not in self._offsets:
            return {}
        self._results.seek(self._offsets[row_id])
        return dict(json.loads(self._results.readline().rstrip(b" \t\r\n\0")))

    def _outcome(self, result: JsonObject) -> list[Any]:
        answer, cost = result.get("answer"), (result.get("usage") or {}).get("cost")
        whole, parts = (None, answer) if isinstance(answer, dict) else (answer, {})
        rest = [result.get("exit_code"), cost and round(cost, 10)]
        return [*[whole] * self._has_whole_answers, *map(parts.get, self._properties), *rest]


def _distinct(names: list[str], added: list[str]) -> list[str]:
    """The input's columns keep their names, and an added one gives way."""
    header, taken = list(names), set(map(str.casefold, names))
    for name in added:
        while name.casefold() in taken:
            name = f"result_{name}"
        header.append(name)
        taken.add(name.casefold())
    return header


def _encoded(rows: Iterable[list[Any]], separator: str) -> Iterator[bytes]:
    def line(row: list[Any]) -> bytes:
        text = io.StringIO()
        # All in quotes, since a spreadsheet may split at other separators too, and find a formula after one.
        writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL)
        writer.writerow(_cell(value, "," if separator == ";" else ".") for value in row)
        return text.getvalue().encode(errors="backslashreplace")

    return chain([codecs.BOM_UTF8], map(line, rows))  # without it, Excel does not take the file for UTF-8


def _cell(value: Any, decimal_mark: str) -> str:
    if isinstance(value, float):
        from decimal import Decimal

        return format(Decimal(repr(value)), "f").replace(".", decimal_mark)
    text = as_text(value)
    return f"'{text}" if re.match(_FORMULA, text) and not re.fullmatch(_NUMBER, text) else text
