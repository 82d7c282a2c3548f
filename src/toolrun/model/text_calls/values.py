"""Arguments in each notation that models use. Every reader gives them to `out` as JSON text, as they come."""

import json
from collections.abc import Callable

from toolrun.core.json_text import is_json
from toolrun.core.limits import MAX_NESTING
from toolrun.model.text_calls.formats import Pairs
from toolrun.model.text_calls.source import Mismatch, Out, Parsing, Source

_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
_PYTHON_ESCAPES = {"'": "'", "\n": "", "a": "\\u0007", "v": "\\u000b"}
_CLOSING = {"{": "}", "[": "]", "(": ")"}
WORD = r"[\w.+-]"


def json_value(source: Source, out: Out) -> Parsing[None]:
    """Only the value's end is found here. Whether it is valid is for the call's checks to say."""
    depth = 0
    if (yield from source.spaces()) not in ("{", "[", '"'):
        yield from source.run(WORD, out)
        return
    while True:
        if (yield from source.peek()) == "<":  # a closing tag, so a bracket is missing
            raise Mismatch
        out(character := (yield from source.character()))
        depth += (character in "{[") - (character in "}]")
        if character == '"':
            yield from _rest_of_json_string(source, out)
        if not depth:
            return
        yield from source.run(r'[^][{}"<]', out)


def _rest_of_json_string(source: Source, out: Out) -> Parsing[None]:
    while True:
        yield from source.run(r'[^"\\]', out)
        out(character := (yield from source.character()))
        if character == '"':
            return
        out((yield from source.character()))


def json_string(source: Source) -> Parsing[str]:
    """A key or a name, neither of which needs an escape."""
    yield from source.require('"')
    text = yield from source.run(r'[^"\n]')
    yield from source.require('"')
    return text


def tagged_pairs(source: Source, pairs: Pairs, is_text: Callable[[str], bool], out: Out) -> Parsing[None]:
    ends = (f"\n{pairs.after_value}",) * pairs.padded + (pairs.after_value,)
    separator = ""
    out("{")
    while (yield from source.spaces()) and (yield from source.take(pairs.before_key)):
        key = (yield from source.run(r'[^<>"\n]')).strip()
        marker = yield from source.require(*pairs.after_key)
        if pairs.before_value:
            yield from source.require(pairs.before_value)
        if pairs.padded:
            yield from source.take("\n")
        out(f"{separator}{_quoted(key)}: ")
        separator = ", "
        if '"true"' in marker or ('"false"' not in marker and is_text(key)):
            yield from _raw_string(source, ends, out)
        else:
            pieces: list[str] = []
            yield from source.require((yield from source.until(ends, pieces.append)).lstrip())
            out(_word("".join(pieces)))
    out("}")


def literal(source: Source, quote: str, out: Out, depth: int = 0) -> Parsing[None]:
    """A value as Python writes it; or as Gemma does, with bare keys and its own `quote`."""
    first = yield from source.spaces()
    if quote and (yield from source.take(quote)):
        yield from _raw_string(source, (quote,), out)
    elif first in ("'", '"'):
        yield from _python_string(source, out)
    elif first in _CLOSING and depth < MAX_NESTING:
        yield from source.character()
        yield from _members(source, quote, _CLOSING[first], ":" * (first == "{"), out, depth + 1)
    else:
        word = yield from source.run(WORD)
        if not is_json(word := _PYTHON_WORDS.get(word, word)):
            raise Mismatch
        out(word)


def keyword_arguments(source: Source, out: Out) -> Parsing[None]:
    """What follows the opening parenthesis of a Python call."""
    yield from _members(source, "", ")", "=", out, 1)


def _members(source: Source, quote: str, closing: str, after_key: str, out: Out, depth: int) -> Parsing[None]:
    separator = ""
    out("{" if after_key else "[")
    while (first := (yield from source.spaces())) != closing:
        out(separator)
        if after_key:
            if first in ("'", '"', "<"):
                yield from literal(source, quote, out, depth)
            else:
                out(_quoted((yield from source.run(WORD))))
            yield from source.require(after_key)
            out(": ")
        yield from literal(source, quote, out, depth)
        if (yield from source.spaces()) != closing:
            yield from source.require(",")
        separator = ", "
    yield from source.character()
    out("}" if after_key else "]")


def _python_string(source: Source, out: Out) -> Parsing[None]:
    quote = yield from source.take("'''", '"""', "'", '"')
    out('"')
    while (yield from source.until((quote, "\\"), lambda text: out(_escaped(text)))) != quote:
        yield from source.character()
        out((yield from _python_escape(source)))
    yield from source.take(quote)
    out('"')


def _python_escape(source: Source) -> Parsing[str]:
    """The JSON for what follows a backslash."""
    letter = yield from source.character()
    if letter in '"\\/bfnrtu':
        return f"\\{letter}"
    if letter == "x":
        return "\\u00"
    if letter in "01234567NU":  # too rare to read, and wrong if kept as they are
        raise Mismatch
    return _PYTHON_ESCAPES.get(letter, _escaped(f"\\{letter}"))


def _raw_string(source: Source, ends: tuple[str, ...], out: Out) -> Parsing[None]:
    out('"')
    if not (yield from source.take((yield from source.until(ends, lambda text: out(_escaped(text)))))):
        raise Mismatch
    out('"')


def _word(text: str) -> str:
    """The JSON that this text is; else the text as a string, for the call's checks to refuse."""
    word = _PYTHON_WORDS.get(text.strip(), text.strip())
    return word if is_json(word) else _quoted(text)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _escaped(text: str) -> str:
    return _quoted(text)[1:-1]
