"""What commands print themselves: results on stdout, remarks and errors on stderr."""

import io
import json
import os
import sys
from typing import Any

from toolrun.core.diagnostics import FileFaults
from toolrun.core.errors import Stopped, ToolrunError
from toolrun.core.limits import MB
from toolrun.ui.text import clean

_concluded = False


class _Remarks(io.FileIO):
    """Stderr. Nobody reading the progress any more is no reason to lose the answer."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def prepare_streams() -> None:
    """UTF-8 in any locale, and no closed descriptor for a later file to land on."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
    sys.stdin = sys.stdin or open(0, closefd=False)  # noqa: SIM115
    sys.stdout = open(1, "w", encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
    remarks = io.BufferedWriter(_Remarks(2, "w", closefd=False))
    sys.stderr = io.TextIOWrapper(remarks, "utf-8", "backslashreplace", line_buffering=True)


def print_text(text: str) -> None:
    """A result. A pipe gets it exactly; a terminal gets nothing that it would act on."""
    if sys.stdout.isatty():
        text = clean(text)
    for start in range(0, len(text), MB):  # encoding it whole would double its memory
        sys.stdout.write(text[start : start + MB])
    print(end="" if text.endswith("\n") else "\n", flush=True)


def print_json(value: Any) -> None:
    global _concluded
    _concluded = True
    terminal = sys.stdout.isatty()
    print(json.dumps(value, ensure_ascii=terminal, indent=2 if terminal else None), flush=True)


def print_line(line: str, *, concludes: bool) -> None:
    """One line of a stream of JSON."""
    global _concluded
    _concluded = concludes
    print(line, flush=True)


def has_concluded() -> bool:
    """Whether a script has had its document, or the last event of a prompt."""
    return _concluded


def say(text: str) -> None:
    print(clean(text), file=sys.stderr, flush=True)


def warn(text: str) -> None:
    say(f"warning: {text}")


def report(error: ToolrunError | Stopped) -> None:
    if isinstance(error, FileFaults):
        say(error.message)
    else:
        report_failure(error.message, error.hint)


def report_failure(message: str, hint: str | None) -> None:
    say(f"error: {message}" + (f"\nhint: {hint}" if hint else ""))
