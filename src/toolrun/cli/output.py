"""What commands print themselves: results on stdout, remarks and errors on stderr."""

import json
import sys
from typing import Any

from toolrun.diagnostics import FileFaults
from toolrun.errors import Stopped, ToolrunError
from toolrun.ui.text import clean


def print_text(text: str) -> None:
    """A result. A pipe gets it exactly; a terminal gets nothing that it would act on."""
    if sys.stdout.isatty():
        text = clean(text)
    sys.stdout.write(text if text.endswith("\n") else text + "\n")
    sys.stdout.flush()


def print_json(value: Any) -> None:
    terminal = sys.stdout.isatty()
    print(json.dumps(value, ensure_ascii=terminal, indent=2 if terminal else None), flush=True)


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
