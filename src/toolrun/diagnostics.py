"""A finding in a file, pointing at the value that causes it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from toolrun.errors import UsageError

Severity = Literal["error", "warning"]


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
            return heading
        gutter = f"{self.line:>3}"
        underline = " " * (self.column - 1) + "^" + "~" * (self.width - 1)
        return f"{heading}\n{gutter} | {self.source}\n{' ' * len(gutter)} | {underline}"


class FileFaults(UsageError):
    """Files that cannot be loaded. The message is their diagnostics, which carry their own prefix."""

    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        super().__init__("\n".join(map(str, diagnostics)))
        self.diagnostics = diagnostics
