"""Regular expressions in schemas, which JSON Schema defines as ECMAScript's and not Python's."""

import re
import warnings
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from toolrun.schema.matching.matcher import Matcher

Feature = Literal["lookaround", "backreference", "boundary", "lazy", "verbose"]

_TOKEN = r"""(?xs)
    (?P<backreference> \\[1-9] | \\k< | \(\?P= )
  | (?P<boundary> \\[bB] )
  | \\[pPux]\{[^}]*\} | \\. | \[ (?: \\. | [^\]\\] )*+ \]?   # escapes and classes, whose insides mean nothing
  | (?P<lookaround> \(\?<?[=!] )
  | (?P<verbose> \(\?[a-zA-Z]*x[a-zA-Z-]*[:)] )
  | (?P<lazy> (?: [*+?] | \{\d+,?\d*\} ) \? )
"""


def matches(pattern: str, text: str) -> bool:
    """Whether the pattern is found anywhere in the text. Raises BadPattern and TooSlow."""
    return _matcher(pattern).search(text)


def python_matches(pattern: str, text: str) -> bool:
    """The same for a pattern in Python's syntax, which must have no `python_problem`."""
    return _python_matcher(pattern).search(text)


def problem(pattern: str) -> str | None:
    """Why this is no regular expression, or None if it is one."""
    from toolrun.schema.matching.ecmascript import BadPattern

    try:
        _matcher(pattern)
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
def _matcher(pattern: str) -> "Matcher":
    from toolrun.schema.matching.ecmascript import BadPattern, translate
    from toolrun.schema.matching.matcher import Matcher

    # Unicode mode gives `\p{L}` its meaning, but refuses habits as common as `[\w-.]` and `(?P<name>...)`.
    # Without that mode, `\Z` would silently be a letter, so Python's reading is the second choice.
    try:
        return Matcher(pattern, translate(pattern, unicode=True))
    except BadPattern:
        if python_problem(pattern) is None:
            return _python_matcher(pattern)
        if "\\p{" in pattern.lower():
            raise
    return Matcher(pattern, translate(pattern, unicode=False))


def _python_matcher(pattern: str) -> "Matcher":
    from toolrun.schema.matching.matcher import Matcher
    from toolrun.schema.matching.python import translate

    return Matcher(pattern, translate(pattern))
