"""Custom tools' grammars, checked with llguidance, the engine that OpenAI uses."""

import json
import re
from collections.abc import Iterator

from toolrun.core.tool import Grammar
from toolrun.schema import patterns
from toolrun.schema.check_time import TooSlow, limited

_LARK_TOKEN = r"""(?x)
    "(?: \\. | [^"\\\n] )*" | (?: // | \# ) .*
  | / (?P<regex> (?: \\. | [^/\\] )+ ) / (?P<flags> [a-z]* )
  | (?P<extension> %(?:json|llguidance|regex|lark)\b | <[^<>\s]+> | & | ~(?!\s*\d)
                | (?<=\w)\[[^\]\n]*\](?=\s*:) )
"""
_REFUSED = {
    "lazy": "a lazy quantifier such as +? or *?, which OpenAI refuses; exclude the closing text instead",
    "verbose": "verbose mode, which OpenAI refuses; write it without the x flag, spaces and comments",
}


def problem(grammar: Grammar) -> str | None:
    """Why OpenAI would refuse this grammar, or None."""
    from llguidance import LLMatcher

    if grammar.syntax == "lark" and grammar.definition.lstrip().startswith("{"):
        return "a Lark grammar is a list of rules such as `start: ...`, and cannot begin with {"
    if fault := LLMatcher.validate_grammar(_compiled(grammar)):
        return _reworded(fault, grammar)
    found = (
        _regex_problems(grammar.definition)
        if grammar.syntax == "regex"
        else _lark_problems(grammar.definition)
    )
    return next(found, None)


def extension(grammar: Grammar) -> str | None:
    """The first construct that is llguidance's own and not Lark's. OpenAI may or may not take it."""
    tokens = re.finditer(_LARK_TOKEN, grammar.definition) if grammar.syntax == "lark" else ()
    return next((token["extension"] for token in tokens if token["extension"]), None)


def mismatch(grammar: Grammar, text: str) -> str | None:
    """Where the text leaves the grammar, or None if all of it matches."""
    try:
        with limited((grammar, text)):
            return _mismatch(grammar, text)
    except TooSlow as error:
        return str(error)


def _mismatch(grammar: Grammar, text: str) -> str | None:
    from toolrun.schema.matching.byte_parser import feed, parser_for

    matcher = parser_for(_compiled(grammar))
    if matcher.is_error():
        return f"the tool's grammar is not valid: {_reworded(matcher.get_error(), grammar)}"
    data = text.encode(errors="replace")
    consumed = feed(matcher, data, "the grammar")
    if consumed == len(data) and matcher.is_accepting():
        return None
    if matcher.is_error():
        return f"the input is too complex for the grammar: {matcher.get_error().splitlines()[0]}"
    good = data[:consumed].decode(errors="ignore")
    after = f" after {_quoted(good[-30:])}" if good else ""
    advice = _next_characters(matcher.compute_logit_bias())
    if consumed == len(data):
        return f"the input ends too early for the grammar: more must follow{after}{advice}"
    line, column = good.count("\n") + 1, len(good) - good.rfind("\n")
    wrong = f"{_quoted(text[len(good) : len(good) + 30])} cannot come{after or ' first'}"
    return f"the input leaves the grammar at line {line}, column {column}: {wrong}{advice}"


def _next_characters(allowed_by_byte: bytes) -> str:
    allowed = bytes(byte for byte in range(255) if allowed_by_byte[byte])  # 255 starts a special token
    if not allowed or len(allowed) > 40 or not allowed.isascii():
        return ""
    return f"; the next character must be one of {_quoted(allowed.decode())}"


def _compiled(grammar: Grammar) -> str:
    from llguidance import LLMatcher

    read = LLMatcher.grammar_from_lark if grammar.syntax == "lark" else LLMatcher.grammar_from_regex
    return read(grammar.definition)


def _reworded(fault: str, grammar: Grammar) -> str:
    """One line, without llguidance's excerpt, which for a regex shows source that it generated itself."""
    lines = fault.strip().splitlines()
    cause = next((line.removeprefix("error: ") for line in lines if line.startswith("error: ")), None)
    place = re.match(r"(?:at )?(\d+)\((\d+)\): (.*)", lines[0])
    cause = (cause or (place[3] if place else lines[0]))[:300]
    if grammar.syntax == "regex":
        return cause
    if (
        len(re.findall(r"(?:^|\s)[\w?]+:\s", grammar.definition)) > 1
        and "\n" not in grammar.definition.strip()
    ):
        cause += "; each rule needs its own line, so write the grammar under `|`, not `>`"
    return f"line {place[1]}, column {place[2]} of the grammar: {cause}" if place else cause


def _regex_problems(regex: str) -> Iterator[str]:
    if "\n" in regex:
        yield "the regex holds a line break; write it on one line, in single quotes or under `|-`"
    if re.fullmatch(r"/.+/[imsx]*", regex):
        yield "the slashes around the regex would be matched as text; remove them, or write [/] for a slash"
    yield from (f"the regex uses {_REFUSED[name]}" for name in _REFUSED if name in patterns.features(regex))


def _lark_problems(source: str) -> Iterator[str]:
    for token in re.finditer(_LARK_TOKEN, source):
        used = patterns.features(f"(?{token['flags']}:{token['regex']})") if token["regex"] else set()
        for name in sorted(used & _REFUSED.keys()):
            line = source.count("\n", 0, token.start()) + 1
            yield f"line {line} of the grammar uses {_REFUSED[name]}"


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
