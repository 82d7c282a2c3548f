"""Handlers for the file tools. An exception's message goes to the model, which can then try again."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterable
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

from file_listing import files_under, reason
from file_saving import create, locked, rewrite
from file_text import check_text, count_lines, lines, matching_lines, replacement
from workspace import existing_file, missing_file, unprotected

MOST_CHARACTERS = 45_000  # under `max_output`, at which toolrun would cut out a result's middle
MOST_SKIPPED = 20


def list_files(folder: str, name: str, include_ignored: bool = False) -> str:
    skipped: list[str] = []
    files = files_under(folder, include_ignored, skipped)
    return report((str(file) for file in files if fnmatch(file.name, name)), skipped, "no file matches")


def search_files(pattern: str, folder: str, include_ignored: bool = False) -> str:
    regex, skipped = re.compile(pattern), []

    def found() -> Iterable[str]:
        for file in files_under(folder, include_ignored, skipped):
            try:
                check_text(file)
                yield from matching_lines(file, regex, skipped)
            except (OSError, ValueError) as error:
                skipped.append(reason(error))

    return report(found(), skipped, "no line matches")


def report(found: Iterable[str], skipped: list[str], if_none: str) -> str:
    """As many results as fit, and then what was skipped on the way to them."""
    shown, size = [], 0
    for line in found:
        size += len(line) + 1
        if size > MOST_CHARACTERS:
            shown.append("[there are more; narrow the folder or the pattern]")
            break
        shown.append(line)
    notes = [f"[skipped {each}]" for each in skipped[:MOST_SKIPPED]]
    if len(skipped) > MOST_SKIPPED:
        notes.append(f"[skipped {len(skipped) - MOST_SKIPPED} more; narrow the folder to see which]")
    return "\n".join((shown or [if_none]) + notes)


def read_file(path: str, first_line: int, max_lines: int) -> str:
    file = existing_file(path)
    check_text(file)
    total = count_lines(file)
    if first_line > max(total, 1):
        raise ValueError(f"{path} ends at line {total}")
    shown, size = [], 0
    for number, text, _ in lines(file):
        if number < first_line:
            continue
        size += len(text)
        if size > MOST_CHARACTERS and not shown:
            note = f"[line {number} of {total} is cut here; a search shows the text around a match in it]"
            return f"{text[:MOST_CHARACTERS]}\n{note}"
        if size > MOST_CHARACTERS or len(shown) == max_lines:
            return "".join(shown) + f"[stopped after line {number - 1} of {total}]"
        shown.append(text)
    return "".join(shown)


def replace_in_file(path: str, old: str, new: str, replace_all: bool = False) -> str:
    file = unprotected(existing_file(path))
    with locked(file) as status:
        count, content = replacement(file, old, new, replace_all)
        rewrite(file, status, content)
    return f"changed {file}" + (f" in {count} places" if count > 1 else "")


def create_file(path: str, content: str) -> str:
    file = unprotected(missing_file(path))
    create(file, content.encode())
    return f"created {file}"


def view_image(path: str) -> Path:
    file = existing_file(path)
    if file.suffix.lower() not in (".png", ".jpg", ".jpeg", ".gif", ".webp"):
        raise ValueError(f"{path} is not a PNG, JPEG, GIF or WebP file")
    return file.absolute()  # a Path is sent as the file itself


def query_sqlite(path: str, sql: str, max_rows: int) -> dict:
    uri = existing_file(path).absolute().as_uri()
    with closing(sqlite3.connect(f"{uri}?mode=ro", uri=True)) as database:
        database.set_authorizer(deny_attach)
        cursor = database.execute(sql)
        rows = cursor.fetchmany(max_rows)
        return {
            "columns": [column[0] for column in cursor.description or ()],
            "rows": [[f"<{len(v)} bytes>" if isinstance(v, bytes) else v for v in row] for row in rows],
            "more_rows": cursor.fetchone() is not None,
        }


def deny_attach(action: int, *_: object) -> int:
    """Read-only mode alone would let ATTACH and VACUUM INTO reach other files."""
    return sqlite3.SQLITE_DENY if action == sqlite3.SQLITE_ATTACH else sqlite3.SQLITE_OK
