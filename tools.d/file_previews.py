"""What the editing tools would do, as a diff. An edit that cannot apply fails here, and nobody is asked."""

from __future__ import annotations

from difflib import unified_diff

from file_text import replacement
from workspace import existing_file, missing_file, unprotected

LARGEST = 2_000_000  # bytes; with no preview, the question shows the arguments


def replace_in_file(path: str, old: str, new: str, replace_all: bool = False) -> str:
    file = unprotected(existing_file(path))
    count, content = replacement(file, old, new, replace_all)
    if file.stat().st_size + count * len(new) > LARGEST:
        return ""
    return diff(file.read_bytes(), b"".join(content), str(file), str(file))


def create_file(path: str, content: str) -> str:
    return diff(b"", content.encode(), "/dev/null", str(unprotected(missing_file(path))))


def diff(before: bytes, after: bytes, old_name: str, new_name: str) -> str:
    old, new = ([line.decode(errors="replace") for line in text.splitlines(True)] for text in (before, after))
    lines = unified_diff(old, new, old_name, new_name)
    return "".join(line if line.endswith("\n") else f"{line}\n" for line in lines)
