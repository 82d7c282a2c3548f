"""Sorting a reply's text, as it streams, into prose, reasoning and calls."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from toolrun.model.text_calls import formats
from toolrun.model.text_calls.markup import Markup, Offer
from toolrun.model.text_calls.quoting import Quoting
from toolrun.model.text_calls.source import Mismatch, Parsing, Source, ignore

_THINK, _END_THINK = "<think>", "</think>"
_ANALYSIS, _END_ANALYSIS = "<|channel|>analysis<|message|>", "<|end|>"
_FINAL = ("<|channel|>final<|message|>", "<|start|>assistant<|channel|>final<|message|>")


class Rules(NamedTuple):
    offer: Offer | None  # None if the reply can hold no call
    asked_for_text: bool = False  # the system prompt says to write calls as markup
    is_answer: Callable[[str], bool] | None = None  # whether this JSON is what the user asked for


class Scanner:
    """A reply's text so far. `text` and `reasoning` only grow, until a closing think tag moves the text."""

    def __init__(self, rules: Rules) -> None:
        self.text: list[str] = []
        self.reasoning: list[str] = []
        self.markup: Markup | None = None  # that is being read, or that was found to be calls
        self.may_be_reasoning = True  # the text so far
        self.is_whole = True  # the reply was not cut off
        self._rules, self._source, self._quoting = rules, Source(), Quoting()
        self._before_markup = 0  # pieces of the text
        self._parsing = self._read()

    def add(self, text: str) -> None:
        self._source.add(text)
        next(self._parsing, None)

    def end(self) -> None:
        self._source.ended = True
        next(self._parsing, None)

    def release(self) -> None:
        """End with no calls: what was read as markup is text."""
        self.end()
        if self.markup:
            self.markup, self.text[self._before_markup :] = None, self._source.taken

    def _read(self) -> Parsing[None]:
        source = self._source
        yield from self._start()
        tokens = (_THINK, _END_THINK, *(formats.MARKED_TOKENS if self._rules.offer else ()))
        while not self.markup and (token := (yield from source.until(tokens, self._show))):
            if self._quoting.in_code:
                self._show((yield from source.take(token)))
            elif token in (_THINK, _END_THINK):
                yield from self._think_tag(token)
            else:
                yield from self._markup(bare=False)
        if self.markup:
            yield from self._after_calls(self.markup)

    def _after_calls(self, markup: Markup) -> Parsing[None]:
        """Remarks and more calls. From an invented result on, nothing counts."""
        source, tokens = self._source, (formats.RESULT_START, *formats.MARKED_TOKENS)
        while (token := (yield from source.until(tokens, self._show))) not in (formats.RESULT_START, ""):
            if self._quoting.in_code:
                self._show((yield from source.take(token)))
            else:
                with suppress(Mismatch):
                    yield from markup.read()
        yield from source.run(r"[\s\S]", ignore)

    def _start(self) -> Parsing[None]:
        """What counts only as the first thing in a reply."""
        source = self._source
        spaces = yield from source.run(r"\s")
        if (yield from source.take(_ANALYSIS)):
            yield from source.take((yield from source.until((_END_ANALYSIS,), self.reasoning.append)))
            self.may_be_reasoning, spaces = False, ""
        if not (yield from source.take(*_FINAL)):
            self._show(spaces)
        if (first := (yield from source.peek())) in ("{", "[", "`"):
            self.may_be_reasoning = False
        if self._rules.offer and (yield from source.sees(*formats.FIRST_TOKENS)):
            yield from self._markup(bare=False)
        elif self._rules.offer and first in ("{", "[", "`"):
            yield from self._markup(bare=True)

    def _think_tag(self, tag: str) -> Parsing[None]:
        """A chat template may open the reasoning itself, so that the reply holds only the closing tag."""
        yield from self._source.take(tag)
        self.may_be_reasoning &= tag == _END_THINK
        if not self.may_be_reasoning or self._quoting.mentions((yield from self._source.peek())):
            self._show(tag)
            return
        self.reasoning += self.text
        self.text, self._quoting, self.may_be_reasoning = [], Quoting(), False
        yield from self._source.spaces()
        yield from self._start()

    def _markup(self, bare: bool) -> Parsing[None]:
        source, opens_reply = self._source, self._quoting.is_blank
        source.taken, self._before_markup = [], len(self.text)
        assert self._rules.offer
        self.markup = markup = Markup(source, self._rules.offer)
        try:
            yield from markup.read_bare() if bare else markup.read()
            if (yield from self._is_calls(markup, opens_reply)):
                return
        except Mismatch:
            pass
        self.markup = None
        self._show("".join(source.taken))

    def _is_calls(self, markup: Markup, opens_reply: bool) -> Parsing[bool]:
        source, (offer, asked_for_text, is_answer) = self._source, self._rules
        is_last = not (yield from source.peek())
        if not (offer and markup.calls):
            return False
        if markup.is_bare:
            return is_last and self.is_whole and not (is_answer and is_answer("".join(source.taken)))
        if asked_for_text and opens_reply:
            return any(call.name or "{" in call.garbled for call in markup.calls)
        # A model that nothing stops may go on to invent the result.
        is_last = is_last or (asked_for_text and bool((yield from source.sees(formats.RESULT_START))))
        named = (call.name for call in markup.calls if not call.garbled or markup.is_closed or call.pieces)
        return is_last and any(offer.has(name) or (asked_for_text and name) for name in named)

    def _show(self, text: str) -> None:
        if text:
            self.text.append(text)
            self._quoting.add(text)
