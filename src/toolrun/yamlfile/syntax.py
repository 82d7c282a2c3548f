"""Saying what a YAML parser's error means, and how to mend it."""

import re
from typing import Any

from toolrun.yamlfile.values import TOO_DEEP

_QUOTE = "put the whole value in single quotes, or in a block under |"
_KEY = r"""\s*(?:- +)*[^\s#'"\[{][^:]*: +"""
_ODD_SPACE = "[\u00a0\u2000-\u200b\u202f\u3000]"


def explain(error: Any, lines: list[str]) -> tuple[int, int, str, str]:
    """The line and the column, from 1, the message and the rule."""
    if "nesting" in error.problem:  # the scanner looks ahead, and has a limit of its own
        return error.problem_mark.line + 1, 1, TOO_DEEP, "limit"
    line, column, message = _cause(error, lines)
    return line + 1, column + 1, message, "yaml-syntax"


def _cause(error: Any, lines: list[str]) -> tuple[int, int, str]:
    """The line and column to blame, from 0, and the message."""
    problem, context = error.problem, error.context or ""
    mark = error.problem_mark
    opening = error.context_mark or mark
    if "quoted scalar" in context and "escape" not in problem and "hexdecimal" not in problem:
        return opening.line, opening.column, "this quote is never closed"
    if "simple key" in context:
        mark = opening
    line, column = min((mark.line, mark.column), (len(lines) - 1, len(lines[-1])))  # not past the end
    if message := _trap(problem, lines, line, column):
        return line, column, message
    if "flow" in context:
        bracket = "[" if "sequence" in context else "{"
        message = f'this "{bracket}" is not closed, or a value in it needs quotes or a comma after it'
        if context.endswith("node"):
            return line, column, "a value is missing here, or a bracket above is not closed"
        return opening.line, opening.column, message
    if "simple key" in context:
        return line, column, 'expected "key: value", with a space after the colon; or indent this line'
    if "block" in context and not lines[line][:column].strip():
        return line, column, "this line does not line up with those above it; check the indentation"
    return line, column, f"this is not valid YAML: {problem} {context}".rstrip()


def _trap(problem: str, lines: list[str], line: int, column: int) -> str | None:
    text = lines[line]
    if text.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        return "this is a merge conflict marker; resolve the conflict"
    if text.startswith("```"):
        return "this is a Markdown code fence; delete it, and the one that closes it"
    if "tab" in problem or text[column : column + 1] == "\t":
        return "YAML does not allow a tab here; use spaces"
    # Such a space after a colon makes one long text of its line, which fails only on the next.
    for number, part in ((line + 1, text), (line, lines[line - 1] if line else "")):
        if odd := re.match(rf"(?: *|[^:]*:)({_ODD_SPACE})", part):
            return f"line {number} has U+{ord(odd[1]):04X}, which only looks like a space; use plain spaces"
    if "Unicode" in problem:
        return "YAML has no escape for half a character; write the character itself"
    if "escape" in problem or "hexdecimal" in problem:
        return "a backslash starts an escape inside double quotes; use single quotes"
    key = re.match(_KEY, text)
    if "mapping values" in problem:
        if key and key.end() <= column:
            return f"a colon before a space or the end of a line starts a mapping; {_QUOTE}"
        if line and re.match(r"\s*(?:- +)*[\w$-]+:\S", lines[line - 1]):
            return f"line {line} needs a space after its colon"
        return f"this line continues the value above it; check the indentation, or {_QUOTE}"
    first = text[key.end() : key.end() + 1] if key and key.end() <= column else ""
    if first in ('"', "'"):
        return f"text follows the closing quote; {_QUOTE} (inside single quotes, write ' twice)"
    if first in ("|", ">"):
        return f'"{first}" starts a block, whose text begins on the next line; or quote the value'
    if first in ("[", "{") and "expected ','" in problem:
        return None
    if "cannot start" in problem:
        first = text[column : column + 1]
    if first and first in "[{*&!@%`,-?|>":
        return f'YAML gives a leading "{first}" a meaning of its own; {_QUOTE}'
    return None
