"""Handlers for the file tools. An exception's message goes to the model, which can then try again."""

import os
import re
import shutil
import sqlite3
import tempfile
from contextlib import closing
from fnmatch import fnmatch
from pathlib import Path

from workspace import existing_file, files_under, locate, read_text


def list_files(folder: str, name: str) -> str:
    return "\n".join(str(file) for file in files_under(folder) if fnmatch(file.name, name))


def read_file(path: str, first_line: int, max_lines: int) -> str:
    lines = re.findall(r".*\n|.+", read_text(path))
    if first_line > max(len(lines), 1):
        raise ValueError(f"{path} ends at line {len(lines)}")
    last = first_line - 1 + max_lines
    rest = f"[stopped after line {last} of {len(lines)}]" if last < len(lines) else ""
    return "".join(lines[first_line - 1 : last]) + rest


def search_files(pattern: str, folder: str) -> str:
    search, found = re.compile(pattern).search, []
    for file in files_under(folder):
        try:
            lines = re.split(r"\r?\n", read_text(file).removesuffix("\n").removesuffix("\r"))
        except (OSError, ValueError):  # off limits, or not text
            continue
        found += [f"{file}:{number}:{line}" for number, line in enumerate(lines, 1) if search(line)]
    return "\n".join(found) or "no line matches"


def replace_in_file(path: str, old: str, new: str) -> str:
    file, text = locate(path), read_text(path)
    if text.count("\r\n") * 2 > text.count("\n"):  # models write \n, whatever the file has
        new = re.sub(r"\r?\n", "\r\n", new)
    passage = r"\r?\n".join(map(re.escape, re.split(r"\r?\n", old)))
    count = len(re.findall(rf"(?=(?<!\r){passage})", text))
    if count != 1:
        raise ValueError(f"the passage is in {path} {count} times; quote one that is there exactly once")
    if not os.access(file, os.W_OK):
        raise PermissionError(f"{path} is read-only")
    # Written beside the file and then moved over it, so that a full disk cannot leave half of it.
    with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
        draft = Path(scratch, file.name)
        draft.write_bytes(re.sub(passage, lambda _: new, text, count=1).encode())
        shutil.copymode(file, draft)
        draft.replace(file)
    return f"changed {file}"


def create_file(path: str, content: str) -> str:
    file = locate(path)
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("xb") as stream:
        stream.write(content.encode())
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
