"""Making text from a model, a tool or a file safe to print on a terminal."""

import re

_SEQUENCE = r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"
_CONTROL = r"\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"
_UNSAFE = f"{_SEQUENCE}|[{_CONTROL}]"


def clean(text: str) -> str:
    """The text without escape sequences and control characters, other than line feeds and tabs."""
    return text if text.isprintable() else re.sub(_UNSAFE, "", text).encode(errors="replace").decode()


def visible(text: str) -> str:
    """The text with nothing left out: whatever would not show, or would act, becomes an escape."""
    return "".join(
        char if char.isprintable() or char in "\n\t" else char.encode("unicode_escape").decode()
        for char in text
    )
