"""Syntax colours for code that arrives a line at a time."""

import time
from functools import cache
from typing import Any

from toolrun.core.words import count
from toolrun.ui.lines import BLUE, CYAN, DIM, GREEN, MAGENTA, RED, Line, crop, has_colour, printable

_LONGEST_CONTEXT = 2_000
_LONGEST_BLOCK = 50_000  # characters that are looked at
# A lexer that needs more time than this has met text that makes it backtrack.
_SPARE_SECONDS, _SECONDS_PER_CHARACTER = 0.2, 0.000_05
_STYLES = {
    "Comment": DIM,
    "Keyword": MAGENTA,
    "Operator.Word": MAGENTA,
    "Literal.String": GREEN,
    "Literal.Number": CYAN,
    "Name.Builtin": CYAN,
    "Name.Class": BLUE,
    "Name.Function": BLUE,
    "Name.Tag": BLUE,
    "Generic.Deleted": RED,
    "Generic.Inserted": GREEN,
    "Generic.Subheading": CYAN,
}


class Highlighter:
    def __init__(self, language: str) -> None:
        self._lexer = _lexer(language.lower()) if language and has_colour() else None
        self._context = ""  # the earlier lines of a string or comment that is still open
        self._seconds_left = _SPARE_SECONDS

    def highlight(self, text: str, *, whole: bool) -> Line:
        if not self._lexer or self._seconds_left < 0 or len(text) > _LONGEST_CONTEXT:
            return [(text, "")]
        source, line, kind = f"{self._context}{text}\n", [], None
        position, cpu = -len(self._context), time.thread_time()
        for _, kind, token in self._lexer.get_tokens_unprocessed(source):
            if piece := token[max(-position, 0) :].rstrip("\n"):
                line.append((piece, _style(kind)))
            position += len(token)
        earned = (len(text) + 1) * _SECONDS_PER_CHARACTER
        self._seconds_left = min(self._seconds_left + earned, _SPARE_SECONDS) - (time.thread_time() - cpu)
        if whole:
            still_open = str(kind).startswith(("Token.Literal.String", "Token.Comment.Multiline"))
            # Of a long one, its opening line is enough to put the lexer in the same state.
            self._context = (self._context or source) if still_open else ""
        # Some lexers drop what they do not expect, and the text matters more than its colours.
        return line if "".join(piece for piece, _ in line) == text else [(text, "")]


class CodeBlock:
    """A program in a call's arguments, which grows at its end."""

    def __init__(self, language: str) -> None:
        self._highlighter = Highlighter(language)
        self._whole: list[Line] = []  # its lines that have ended

    def rows(self, code: str, width: int, height: int, *, from_end: bool) -> list[Line]:
        *ended, last = printable(code[:_LONGEST_BLOCK]).strip("\n").split("\n")
        self._whole += (self._highlighter.highlight(text, whole=True) for text in ended[len(self._whole) :])
        lines = [*self._whole[: len(ended)], self._highlighter.highlight(last, whole=False)]
        if from_end or len(lines) <= height:
            lines = lines[-height:]
        else:
            lines = [*lines[: height - 1], [(f"… {count(len(lines) - height + 1, 'more line')}", DIM)]]
        return [crop([("  │ ", DIM), *line], width) for line in lines]


@cache
def _lexer(language: str) -> Any:
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language)
    except ClassNotFound:
        return None


@cache
def _style(kind: Any) -> str:
    return next((style for name, style in _STYLES.items() if str(kind).startswith(f"Token.{name}")), "")
