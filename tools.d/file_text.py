"""Reading, searching and replacing text a piece at a time, so that no file or line is too large.

Nothing here writes.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

PIECE = 1 << 20
OVERLAP = 1 << 14  # the longest match that is sure to be found in a line of several pieces
EXCERPT = 500  # characters shown on each side of a match's start


def blocks(file: Path, overlap: int = 0) -> Iterator[tuple[int, bytes]]:
    """Each piece's offset and its bytes, which run on into the next piece by `overlap`."""
    with file.open("rb") as stream:
        for offset in range(0, file.stat().st_size, PIECE):
            stream.seek(offset)
            yield offset, stream.read(PIECE + overlap)


def check_text(file: Path) -> None:
    for offset, block in blocks(file, overlap=100):
        if offset == 0 and b"\0" in block:
            raise ValueError(f"{file} is not UTF-8 text: it is binary, or UTF-16")
        if re.search(rb"-----BEGIN [A-Z ]*PRIVATE KEY", block):
            raise PermissionError(f"{file} is off limits: it holds a private key")


def count_bytes(file: Path, wanted: bytes) -> int:
    return sum(block.count(wanted) for _, block in blocks(file, overlap=len(wanted) - 1))


def count_lines(file: Path) -> int:
    count, block = 0, b"\n"
    for _, block in blocks(file):
        count += block.count(b"\n")
    return count + (not block.endswith(b"\n"))


def lines(file: Path) -> Iterator[tuple[int, str, bool]]:
    """Each line's number, its text, and whether it ends there: a long line comes in several pieces."""
    with file.open(encoding="utf-8-sig", errors="replace", newline="\n") as stream:
        number, text = 1, stream.readline(PIECE)
        while text:
            following = stream.readline(PIECE)
            ends = text[-1] == "\n" or not following
            yield number, text, ends
            number, text = number + ends, following


def matching_lines(file: Path, regex: re.Pattern, skipped: list[str]) -> Iterator[str]:
    found, carried = 0, ""
    for number, piece, ends in lines(file):
        text = (carried + piece).rstrip("\r\n") if ends else carried + piece
        # The pieces of a long line overlap, and their edges are only context: ^ and $ must not match there.
        match = regex.search(text, OVERLAP if carried else 0)
        if match and number != found and (ends or match.start() < len(text) - OVERLAP):
            found = number
            yield f"{file}:{number}:{excerpt(text, match.start())}"
        if carried and ends and number != found:
            skipped.append(f"{file}:{number}: any match of over {OVERLAP} characters in this long line")
        carried = "" if ends else text[-2 * OVERLAP :]


def excerpt(text: str, position: int) -> str:
    start = max(min(position - EXCERPT, len(text) - 2 * EXCERPT), 0)
    end = start + 2 * EXCERPT
    return "…" * (start > 0) + text[start:end] + "…" * (end < len(text))


def occurrences(file: Path, passage: str) -> Iterator[tuple[int, int]]:
    """The byte range of each occurrence, overlapping ones too. A line end matches both LF and CRLF."""
    parts = re.split(rb"\r?\n", passage.encode())
    search = re.compile(rb"(?:\r\n|(?<!\r)\n)".join(map(re.escape, parts))).search
    for offset, block in blocks(file, overlap=len(b"\r\n".join(parts))):
        # A piece's first byte is left to the piece before it, which can see whether a CR comes first.
        position = 1 if offset else 0
        while (match := search(block, position)) and match.start() <= PIECE:
            yield offset + match.start(), offset + match.end()
            position = match.start() + 1


def replacement(file: Path, old: str, new: str, replace_all: bool) -> tuple[int, Iterator[bytes]]:
    """How many passages a replacement changes, and the file's content after it. Other bytes are kept."""
    check_text(file)
    count = sum(1 for _ in (apart(occurrences(file, old)) if replace_all else occurrences(file, old)))
    if count == 0:
        stray = ", without a \ufffd, which stands for bytes that are not UTF-8" if "\ufffd" in old else ""
        raise ValueError(f"the passage is in {file} 0 times; read the file and quote it exactly{stray}")
    if count > 1 and not replace_all:
        raise ValueError(f"the passage is in {file} {count} times; quote more of it, or set replace_all")
    if count_bytes(file, b"\r\n") * 2 > count_bytes(file, b"\n"):  # models write \n, whatever the file has
        new = re.sub(r"\r?\n", "\r\n", new)
    return count, spliced(file, apart(occurrences(file, old)), new.encode())


def apart(ranges: Iterator[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """The ranges that do not overlap an earlier one."""
    reached = 0
    for start, end in ranges:
        if start >= reached:
            yield start, end
            reached = end


def spliced(file: Path, ranges: Iterator[tuple[int, int]], new: bytes) -> Iterator[bytes]:
    with file.open("rb") as stream:
        for start, end in ranges:
            while kept := stream.read(min(start - stream.tell(), PIECE)):
                yield kept
            yield new
            stream.seek(end)
        yield from iter(lambda: stream.read(PIECE), b"")
