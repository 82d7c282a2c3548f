"""The files that toolrun appends to: JSON Lines that a killed run may have left with a torn last line."""

import fcntl
import json
import os
from collections.abc import Iterator
from typing import BinaryIO

from toolrun.core.errors import UsageError
from toolrun.core.json_text import compact
from toolrun.core.messages import JsonObject

# After a power cut, some file systems leave NUL bytes where a file had grown.
_FILLER = b" \t\r\n\0"


def open_locked(path: str, flags: int = 0) -> BinaryIO:
    """Open a file to read and append, for this process alone. Raises BlockingIOError if another has it."""
    file = open(os.open(path, os.O_RDWR | os.O_APPEND | flags, 0o600), "r+b", buffering=0)  # noqa: SIM115
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        file.close()
        raise
    return file


def encode(*records: JsonObject) -> bytes:
    return "".join([f"{compact(record)}\n" for record in records]).encode(errors="backslashreplace")


def append(file: BinaryIO, *records: JsonObject) -> None:
    rest = memoryview(encode(*records))
    while rest:
        rest = rest[file.write(rest) :]


def read(path: str) -> Iterator[tuple[int, JsonObject]]:
    """Each record with its line number. A torn last line is left out; any other damage is an error."""
    with open(path, "rb") as file:
        for number, line in enumerate(file, 1):
            if (record := _parse(line)) is not None:
                yield number, record
            elif line.endswith(b"\n") and line.strip(_FILLER):
                raise UsageError(f"{path}:{number}: this line is damaged: it is not a JSON object")


def header(path: str) -> JsonObject:
    """The first record, or nothing if the file starts with something else."""
    with open(path, "rb") as file:
        return _parse(file.readline()) or {}


def last(path: str) -> JsonObject:
    """The last record if it is short and whole, or else nothing."""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - 8192))
        return _parse(file.read().rstrip(_FILLER).rpartition(b"\n")[2]) or {}


def is_locked(path: str) -> bool:
    with open(path, "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def mend(file: BinaryIO) -> None:
    """Make the file end with a whole line, so that the next record starts on its own."""
    size = end = file.seek(0, os.SEEK_END)
    while end:
        start = max(0, end - 65536)
        if (newline := os.pread(file.fileno(), end - start, start).rfind(b"\n")) >= 0:
            end = start + newline + 1
            break
        end = start
    if end < size:
        if _parse(os.pread(file.fileno(), size - end, end)) is None:
            file.truncate(end)
        else:
            file.write(b"\n")


def require_version(header: JsonObject, supported: int, path: str) -> None:
    if (version := header.get("version")) not in range(1, supported + 1):
        raise UsageError(
            f"{path} is in format version {version}, which this toolrun cannot read", "upgrade toolrun"
        )


def _parse(line: bytes) -> JsonObject | None:
    try:
        record = json.loads(line.strip(_FILLER))
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None
