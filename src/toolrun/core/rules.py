"""Approval rules: `NAME`, or `NAME(param=glob, ...)`.

A rule matches text, and confines nothing. It only makes sure that a wildcard cannot stand for a second
command or for a way out of a folder.
"""

import json
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from toolrun.core.errors import UsageError
from toolrun.core.json_text import is_json
from toolrun.core.messages import JsonObject
from toolrun.core.names import matches

# What only the same character in the rule matches. NUL is how `_pieces` marks a `..` step.
_LITERAL_ONLY = r"([;&|<>$`()\n\r\v\f\x1c-\x1e\x85\u2028\u2029\0])"
_DOT, _QUOTING = r"(?:\.|%2[eE])", r"""["'\\]*+"""
_STEP = rf"(?<!\.){_DOT}{_QUOTING}{_DOT}(?![\w.])"
# A shell's pattern matches `..` only if it starts with a dot: `.*`, `.?` and `.[!a]` do, `.*rc` does not.
_PATTERN_FOR_STEP = (
    rf"(?<![\w.*?\]^])\.{_QUOTING}"
    r"""(?:[*?][*?"'\\]*+(?!\.?\w)|\{|\[(?!\w++\]|\](?![^/\]]*+\])))"""
)
_JSON_STRING = r'"(?:[^"\\]|\\.)*+"'
_PLAIN_PARAMETER = r"[\w.$@:\[\]-]+"
_NEXT_PARAMETER = rf"\s*,\s*(?=(?:{_PLAIN_PARAMETER}|{_JSON_STRING})\s*=)"
_QUOTED = rf"""({_JSON_STRING}|'[^']*+')(?:{_NEXT_PARAMETER}|\s*\Z)"""
_LONGEST_SHOWN = 300  # characters


class Rule(NamedTuple):
    """Calls that may run unasked."""

    tools: str  # a name, a namespace or a glob
    globs: tuple[tuple[str, str], ...] = ()  # by parameter

    def allows(self, name: str, arguments: JsonObject) -> bool:
        return matches(name, [self.tools]) and all(
            parameter in arguments and _fits(arguments[parameter], glob) for parameter, glob in self.globs
        )

    def __str__(self) -> str:
        conditions = ", ".join(f"{_written_name(name)}={_written(glob)}" for name, glob in self.globs)
        return f"{self.tools}({conditions})" if conditions else self.tools


def parse_rule(text: str) -> Rule:
    """Raises UsageError."""
    name, bracket, rest = text.strip().partition("(")
    if not name.strip() or (bracket and not rest.endswith(")")):
        raise _malformed(text, "it lacks its closing bracket" if name.strip() else "it names no tool")
    return Rule(name.strip(), tuple(_conditions(rest[:-1].strip(), text)))


def exact_rule(name: str, arguments: JsonObject) -> Rule:
    """The rule that these arguments match, and no other values of them."""
    return Rule(name, tuple((parameter, _escaped(value)) for parameter, value in arguments.items()))


def short_values(arguments: JsonObject) -> JsonObject:
    """The arguments that a person could read, and edit, in a rule."""
    return {name: value for name, value in arguments.items() if len(_escaped(value)) <= _LONGEST_SHOWN}


def _conditions(rest: str, whole: str) -> Iterator[tuple[str, str]]:
    while rest:
        if not (found := re.match(rf"(?:({_JSON_STRING})\s*|([^=]+))=\s*", rest)):
            raise _malformed(whole, "a condition lacks its parameter")
        parameter, rest = _unquoted(found[1]) if found[1] else found[2].strip(), rest[found.end() :]
        if quoted := re.match(_QUOTED, rest, re.DOTALL):
            glob, rest = _unquoted(quoted[1]), rest[quoted.end() :]
        else:
            glob, rest, *_ = *re.split(_NEXT_PARAMETER, rest, maxsplit=1), ""
        yield parameter, glob


def _malformed(text: str, fault: str) -> UsageError:
    return UsageError(f'"{text}" is no rule: {fault}', "write NAME, or NAME(param=glob, ...)")


def _unquoted(text: str) -> str:
    try:
        return str(json.loads(text))
    except ValueError:
        return text[1:-1]


def _written_name(parameter: str) -> str:
    return parameter if re.fullmatch(_PLAIN_PARAMETER, parameter) else _quoted(parameter)


def _written(glob: str) -> str:
    misleading = r"""^["']|=|,$|^$|,\s*"(?:[^"\\]|\\.)*+\\?$"""  # the last would open a quoted name
    is_plain = glob.isprintable() and glob == glob.strip() and not re.search(misleading, glob)
    return glob if is_plain else _quoted(glob)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=not text.isprintable())


def _escaped(value: Any) -> str:
    if isinstance(value, str):
        return re.sub(r"[*?[]", r"[\g<0>]", value)
    return re.sub(_JSON_STRING, lambda found: _escaped(found[0]), json.dumps(value, ensure_ascii=False))


def _fits(value: Any, glob: str) -> bool:
    if isinstance(value, str):
        return _text_fits(value, glob)
    if is_json(glob):
        return _has_form(value, json.loads(glob))
    glob = _with_line_breaks(_without_sets(glob))
    spellings = (
        json.dumps(value, ensure_ascii=False, separators=gaps) for gaps in ((", ", ": "), (",", ":"))
    )
    return any(_text_fits(_with_line_breaks(text), glob) for text in spellings)


def _has_form(value: Any, wanted: Any) -> bool:
    """A wildcard in one of a rule's JSON strings stands for text in that one string."""
    if isinstance(value, str) and isinstance(wanted, str):
        return _text_fits(value, _without_sets(wanted))
    if isinstance(value, dict) and isinstance(wanted, dict):
        value, wanted = ([list(pair) for pair in sorted(each.items())] for each in (value, wanted))
    if isinstance(value, list) and isinstance(wanted, list):
        return len(value) == len(wanted) and all(map(_has_form, value, wanted))
    return type(value) is type(wanted) and value == wanted


def _without_sets(glob: str) -> str:
    """In JSON, a bracket starts an array and not a set of characters."""
    return re.sub(r"(\[[*?[]\])|\[", lambda found: found[1] or "[[]", glob)


def _with_line_breaks(json_text: str) -> str:
    """An escaped control character must be as far out of a wildcard's reach as a real one."""
    return re.sub(r"\\(?:[nrf]|u00[01])", "\n\\g<0>", json_text)


def _text_fits(text: str, glob: str) -> bool:
    if _may_expand_to_step(text):
        return glob == _escaped(text)
    pieces, wanted = _pieces(text), _pieces(glob)
    return (
        len(pieces) == len(wanted) and pieces[1::2] == wanted[1::2] and all(map(fnmatchcase, pieces, wanted))
    )


def _may_expand_to_step(text: str) -> bool:
    """Whether a shell could make `..` out of a pattern such as `.?`, or of braces as in `{.,x}.`."""
    if re.search(_PATTERN_FOR_STEP, text):
        return True
    first_dot = "{" in text and re.search(rf"\.{_QUOTING}(?=[{{,}}])", text)
    return bool(first_dot and re.search(rf"[{{,}}]{_QUOTING}[.*?\[{{]", text[first_dot.end() :]))


def _pieces(text: str) -> list[str]:
    """The text, cut at each thing that no wildcard matches. Every second piece is one of those."""
    return re.split(_LITERAL_ONLY, re.sub(_STEP, "\0\\g<0>\0", text))
