"""Regular expressions in schemas, which JSON Schema defines as ECMAScript's and not Python's."""

import re
import warnings
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

Feature = Literal["lookaround", "backreference", "boundary", "lazy", "verbose"]

_TOKEN = r"""(?xs)
    (?P<backreference> \\[1-9] | \\k< | \(\?P= )
  | (?P<boundary> \\[bB] )
  | \\[pPux]\{[^}]*\} | \\. | \[ (?: \\. | [^\]\\] )*+ \]?   # escapes and classes, whose insides mean nothing
  | (?P<lookaround> \(\?<?[=!] )
  | (?P<verbose> \(\?[a-zA-Z]*x[a-zA-Z-]*[:)] )
  | (?P<lazy> (?: [*+?] | \{\d+,?\d*\} ) \? )
"""


class BadPattern(ValueError):
    pass


def matches(pattern: str, text: str) -> bool:
    """Whether the pattern is found anywhere in the text. Raises BadPattern."""
    return _finder(pattern)(text) is not None


def problem(pattern: str) -> str | None:
    """Why this is no regular expression, or None if it is one."""
    try:
        _finder(pattern)
    except BadPattern as error:
        return str(error)
    return None


def python_problem(pattern: str) -> str | None:
    """Why Python's `re`, by which OpenAI judges a `pattern`, refuses this one; None if it does not."""
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        return str(error)
    return None


def features(pattern: str) -> set[str]:
    """Which of the constructs in `Feature`, each refused by some provider, the pattern uses."""
    return {token.lastgroup for token in re.finditer(_TOKEN, pattern) if token.lastgroup}


@lru_cache(maxsize=1024)
def _finder(pattern: str) -> Callable[[str], object]:
    from regress import Regex, RegressError

    # Unicode mode gives `\p{L}` its meaning, but refuses habits as common as `\_` and `(?P<name>...)`.
    # Without that mode, `\Z` would silently be a letter, so Python's reading is the second choice.
    try:
        return Regex(re.sub(r"(?s)\\(.)", _plain_escape, pattern), "u").find
    except (RegressError, UnicodeError) as error:
        if python_problem(pattern) is None:
            return re.compile(pattern).search
        if "\\p{" not in pattern.lower():
            try:
                return Regex(pattern).find
            except (RegressError, UnicodeError):
                pass
        raise BadPattern(str(error)) from None


def _plain_escape(escape: re.Match[str]) -> str:
    """Escaped punctuation, spelt in the one way that Unicode mode takes everywhere."""
    character = escape[1]
    return escape[0] if character.isalnum() else f"\\u{{{ord(character):x}}}"
