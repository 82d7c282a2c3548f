"""Emphasis, code and links within one line of Markdown."""

import re
from functools import cache
from typing import TYPE_CHECKING

from toolrun.ui.lines import BOLD, CYAN, DIM, ITALIC, STRIKE, UNDERLINE, Line, Span, has_colour

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.token import Token

_MOST_MARKS = 1_000  # in a line that is parsed: each costs time, and may nest in the others
_STYLES = {"strong": BOLD, "em": ITALIC, "s": STRIKE, "link": UNDERLINE}
# A mark between its two neighbours, where it is seldom emphasis: __init__, 2*3, 2**8, *.py, src/**/a, dir/*
_NO_OPENING = r".__.|[A-Za-z0-9/.)]\*.|[A-Za-z0-9]\*\*.|.\*[./]|/\*\*/"
_NO_CLOSING = r".\*+[A-Za-z0-9]|/\*."


@cache
def parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # HTML, entities and images stay off: `<tag>` and `&amp;` are text that the reader needs to see.
    markdown = MarkdownIt("zero").enable(["backticks", "emphasis", "escape", "link", "strikethrough"])
    markdown.disable("text_join")  # which would hide where the backslashes were
    markdown.normalizeLink = lambda url: url  # type: ignore[method-assign]
    return markdown


def styled(text: str, style: str = "") -> Line:
    if not re.search(r"[*`]|\b_|~~|\]\(", text) or sum(map(text.count, "*_~[")) > _MOST_MARKS:
        return [(text, style)]
    tokens = parser().parseInline(text)[0].children or []
    line: Line = []
    opened: list[tuple[Token, str]] = []  # each with its style; none when its marks are shown
    literals = _literal_openings(tokens)
    for index, token in enumerate(tokens):
        if token.nesting > 0:
            literal = index in literals
            opened.append((token, "" if literal else _STYLES[token.type.removesuffix("_open")]))
            line += [(token.markup, style)] if literal else []
        elif token.nesting < 0:
            line += _closing(*opened.pop(), line)
        else:
            styles = ";".join(filter(None, dict.fromkeys([style, *(added for _, added in opened)])))
            line.append(_leaf(token, styles))
    return line


def _literal_openings(tokens: list["Token"]) -> set[int]:
    """The indexes of the marks that are shown, with their partners, and not obeyed."""
    texts = ["", *(token.content for token in tokens), ""]
    literals, opened = set(), []
    for index, token in enumerate(tokens):
        in_context = (texts[index][-1:] or " ") + token.markup + (texts[index + 2][:1] or " ")
        if token.nesting > 0:
            opened.append(index)
            # An unpainted struck word would read as meant.
            if re.fullmatch(_NO_OPENING, in_context) or (token.markup == "~~" and not has_colour()):
                literals.add(index)
        elif token.nesting < 0:
            opening = opened.pop()
            if re.fullmatch(_NO_CLOSING, in_context):
                literals.add(opening)
    return literals


def _closing(token: "Token", style: str, before: Line) -> Line:
    if token.type != "link_open":
        return [] if style else [(token.markup, "")]
    # The address is spelt out, so that a link cannot lead elsewhere than it says.
    target = " ".join(map(str, token.attrs.values()))
    return [] if before and before[-1][0] == target else [(f" ({target})", DIM)]


def _leaf(token: "Token", style: str) -> Span:
    if token.type == "code_inline":
        return (token.content, f"{style};{CYAN}") if has_colour() else (f"`{token.content}`", "")
    # Most backslashes belong to a path, a pattern or a formula.
    keeps_backslash = token.type == "text_special" and token.content != "_"
    return token.markup if keeps_backslash else token.content, style
