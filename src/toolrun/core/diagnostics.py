"""A finding in a file, pointing at the value that causes it."""

import json
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from toolrun.core.errors import UsageError

Severity = Literal["error", "warning"]

_EXCERPT = 160  # characters shown of a long line


class Diagnostic(NamedTuple):
    path: str
    line: int  # from 1
    column: int  # from 1
    severity: Severity
    message: str
    rule: str
    source: str = ""  # the text of that line
    width: int = 1  # of the value, for the underline

    def __str__(self) -> str:
        heading = f"{self.path}:{self.line}:{self.column}: {self.severity}: {self.message} [{self.rule}]"
        if not self.source:
            return escaped(heading)
        start = max(0, self.column - 1 - _EXCERPT // 2) if len(self.source) > _EXCERPT else 0
        excerpt = self.source[start : start + _EXCERPT].replace("\t", " ")
        offset = self.column - 1 - start
        before, value = excerpt[:offset], excerpt[offset : offset + self.width]
        underline = " " * _cells(before) + "^" + "~" * (_cells(value) - 1)
        gutter = f"{self.line:>3}"
        return f"{escaped(heading)}\n{gutter} | {escaped(excerpt)}\n{' ' * len(gutter)} | {underline}"


class FileFaults(UsageError):
    """Files that cannot be loaded. The message is their diagnostics, which carry their own prefix."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__("\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """By position, and each once: a fault in an anchored value is met at every alias."""
    return sorted(set(diagnostics))


def quoted(value: object) -> str:
    """A value from a file, short enough for a message."""
    text = json.dumps(value[:80] if isinstance(value, str) else value, ensure_ascii=False)
    return text if len(text) <= 70 else text[:67] + "..."


def escaped(text: str) -> str:
    """One line in which nothing is invisible, and nothing acts on a terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def _cells(text: str) -> int:
    from unicodedata import combining, east_asian_width

    return sum(2 if east_asian_width(char) in "WF" else not combining(char) for char in escaped(text))
