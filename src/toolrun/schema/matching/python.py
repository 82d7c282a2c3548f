"""Python's regular expressions, rewritten for `regex`, which unlike `re` can be stopped."""

import re
import warnings
from re import _parser  # type: ignore[attr-defined]
from typing import Any

from toolrun.schema.matching.ecmascript import Translation

# Text to `re`, but to `regex` the start of a fuzzy match or of a POSIX class.
_EXTENSION = r"(?s)\\N\{[^}]*\}|\\.|(\{(?![0-9]*,?[0-9]*\})|(?<=\[):)"


def translate(pattern: str) -> Translation:
    """For a pattern that `re` compiles."""
    with warnings.catch_warnings(action="ignore"):
        size = _size(_parser.parse(pattern))
    return Translation(re.sub(_EXTENSION, lambda found: "\\" * bool(found[1]) + found[0], pattern), size)


def _size(node: Any) -> int:
    match node:
        case _parser.SubPattern():  # `regex` prepares a run of plain characters in cubic time
            return len(node) + len(node) ** 3 // 50_000 + sum(map(_size, node))
        case (int(least), int(), _parser.SubPattern() as repeated):
            return _size(repeated) * (least + 1)
        case tuple() | list():
            return sum(map(_size, node))
    return 0
