"""Text that is still arriving, for a parser that is written as if it were all there.

Each step is a generator that yields when it needs more text. None goes back, and none decides on less text
than it needs. So parsing is linear, and the same however the text was cut.
"""

import re
from collections.abc import Callable, Generator
from functools import cache, lru_cache
from typing import TypeVar

_T = TypeVar("_T")
Parsing = Generator[None, None, _T]
Out = Callable[[str], object]

_LONGEST_TOKEN = 64


class Mismatch(Exception):
    """The text is not what the format has at this place."""


def ignore(text: str) -> None:
    """An `Out` for text that nobody needs."""


class Source:
    """The unread part of a text."""

    def __init__(self) -> None:
        self.ended = False
        self.taken: list[str] = []  # all that was read since somebody emptied this
        self._text, self._at = "", 0

    def add(self, text: str) -> None:
        self._text, self._at = self._text[self._at :] + text, 0

    def peek(self) -> Parsing[str]:
        """The next character. It is empty at the end."""
        while self._at == len(self._text) and not self.ended:
            yield
        return self._text[self._at : self._at + 1]

    def character(self) -> Parsing[str]:
        if not (yield from self.peek()):
            raise Mismatch
        return self._advance(self._at + 1)

    def sees(self, *tokens: str) -> Parsing[str]:
        """The longest of these tokens that comes next, if any does."""
        while not self.ended and self._may_become(tokens):
            yield
        if not self._text.startswith(tokens, self._at):
            return ""
        return max((each for each in tokens if self._text.startswith(each, self._at)), key=len)

    def take(self, *tokens: str) -> Parsing[str]:
        token = yield from self.sees(*tokens)
        return self._advance(self._at + len(token))

    def require(self, *tokens: str) -> Parsing[str]:
        """One of these tokens, after any white space."""
        yield from self.spaces()
        if not (token := (yield from self.take(*tokens))):
            raise Mismatch
        return token

    def spaces(self) -> Parsing[str]:
        """Pass over white space, and peek."""
        yield from self.run(r"\s")
        return (yield from self.peek())

    def run(self, characters: str, out: Out | None = None) -> Parsing[str]:
        """As many characters of this class as there are. They go to `out` as they come, or are returned."""
        pieces: list[str] = []
        match, out = _run_of(characters).match, out or pieces.append
        while True:
            if found := match(self._text, self._at):
                out(self._advance(found.end()))
            if self._at < len(self._text) or self.ended:
                return "".join(pieces)
            yield

    def until(self, tokens: tuple[str, ...], out: Out) -> Parsing[str]:
        """Give `out` the text up to one of these tokens. Returns that, unread; or nothing, at the end."""
        others = f"[^{re.escape(''.join(sorted({token[0] for token in tokens})))}]"
        while True:
            yield from self.run(others, out)
            if not (yield from self.peek()):
                return ""
            is_near = self._text.startswith(tokens, self._at) or self._may_become(tokens)
            if is_near and (token := (yield from self.sees(*tokens))):
                return token
            out(self._advance(self._at + 1))

    def _may_become(self, tokens: tuple[str, ...]) -> bool:
        """Whether the text ends part of the way through one of these tokens."""
        if len(self._text) - self._at > _LONGEST_TOKEN:
            return False
        rest = self._text[self._at :]
        return rest in _beginnings(tokens)

    def _advance(self, to: int) -> str:
        if text := self._text[self._at : to]:
            self.taken.append(text)
        self._at = to
        return text


@cache
def _run_of(characters: str) -> re.Pattern[str]:
    return re.compile(f"{characters}+")


@lru_cache(maxsize=256)
def _beginnings(tokens: tuple[str, ...]) -> frozenset[str]:
    return frozenset(token[:end] for token in tokens for end in range(len(token)))
