"""Searching with a regular expression, within the time of a check.

`regex` reads every pattern and is quick with nearly all. Where it starts to backtrack, llguidance, which
never does, takes over if it can.
"""

from contextlib import suppress
from functools import cached_property
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic

import regex

from toolrun.core.limits import MAX_CHECK_SECONDS
from toolrun.schema.check_time import TooSlow, seconds_left, spend, tick
from toolrun.schema.matching.ecmascript import Translation

_MAX_SIZE = 50_000  # compiling has no time limit; this much takes up to half a second
_FIRST_TRY = 0.01  # seconds
_PER_CHARACTER = 1e-6  # seconds that llguidance would need
_LONG_TEXT = 100_000


class Matcher:
    """One pattern. Safe to share between threads."""

    def __init__(self, pattern: str, translation: Translation) -> None:
        self._name = f"the pattern {pattern[:300]}"
        self._translation = translation

    def search(self, text: str) -> bool:
        """Whether the pattern is found in the text. Raises TooSlow."""
        found = self._backtrack(text, _FIRST_TRY + len(text) * _PER_CHARACTER)
        if found is None:
            found = self._parse(text)
        if found is None and not self._compiled:
            raise TooSlow(f"{self._name} is too large to check, with its repeats written out")
        # `regex` counts the time of all threads, so it may give up early.
        while found is None:
            tick(self._name)
            found = self._backtrack(text, MAX_CHECK_SECONDS)
        return found

    @cached_property
    def _compiled(self) -> "regex.Pattern[str] | None":
        source, size, _ = self._translation
        try:
            return regex.compile(source, regex.VERSION0, cache_pattern=False) if size <= _MAX_SIZE else None
        except RecursionError:
            return None

    def _backtrack(self, text: str, seconds: float) -> bool | None:
        """None if there is no verdict in that time."""
        tick(self._name)
        if not (compiled := self._compiled):
            return None
        seconds = max(0, min(seconds, seconds_left()))
        if len(text) < _LONG_TEXT:
            return _search(compiled, text, seconds)
        # `regex` may scan the text 256 times between two looks at its clock, so it is not waited for.
        verdict: SimpleQueue[bool | None] = SimpleQueue()
        began = monotonic()
        Thread(target=lambda: verdict.put(_search(compiled, text, seconds)), daemon=True).start()
        try:
            return verdict.get(timeout=seconds)
        except Empty:
            return None
        finally:
            spend(monotonic() - began)

    def _parse(self, text: str) -> bool | None:
        """None if the pattern is beyond llguidance."""
        if (regular := self._translation.regular) is None:
            return None
        from llguidance import LLMatcher

        from toolrun.schema.matching.byte_parser import feed, parser_for

        parser, data = parser_for(LLMatcher.grammar_from_regex(regular)), text.encode(errors="replace")
        found = feed(parser, data, self._name) == len(data) and parser.is_accepting()
        return None if parser.is_error() else found


def _search(compiled: "regex.Pattern[str]", text: str, seconds: float) -> bool | None:
    with suppress(TimeoutError, MemoryError):
        return compiled.search(text, timeout=seconds, concurrent=True) is not None
    return None
