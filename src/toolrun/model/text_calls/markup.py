"""Reading one stretch of call markup, by the table of formats."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from toolrun.model.text_calls import formats, values
from toolrun.model.text_calls.formats import AnyOf, Braces, Pairs, Part, Step
from toolrun.model.text_calls.source import Mismatch, Parsing, Source, ignore

_FENCES = ("```json", "```tool_call", "```tool_code", "```")
_LAST_TOKENS = tuple({row[-1] for row in formats.ROWS if isinstance(row[-1], str)} - {"```"})


class Offer(NamedTuple):
    """What reading needs to know of the tools. Both take a name as the model wrote it."""

    has: Callable[[str], bool]
    takes_text: Callable[[str, str], bool]  # whether this parameter of it may be a string


class WrittenCall:
    """A call in a reply's text."""

    def __init__(self) -> None:
        self.name = ""
        self.pieces: list[str] = []  # of its arguments' JSON
        self.garbled = ""  # all of its markup, if that breaks off or breaks the format


class Markup:
    """Calls with nothing but white space between them. They gather in `calls` as they are read."""

    def __init__(self, source: Source, offer: Offer) -> None:
        self.calls: list[WrittenCall] = []
        self.is_bare = False  # it has no template's tokens, so it might be an answer
        self.is_closed = True  # no garbled call runs on to the end of the reply
        self._source, self._offer = source, offer
        self._open: WrittenCall | None = None  # the call that a mismatch would leave garbled

    def read(self) -> Parsing[None]:
        """Up to the first text that is no markup. Raises Mismatch if it stops at no call's end."""
        source = self._source
        while (yield from source.spaces()):
            if (yield from source.sees(*formats.FIRST_TOKENS)) == "":
                return
            start, known = len(source.taken), len(self.calls)
            try:
                yield from self._row()
            except Mismatch:
                if not (call := self._open):
                    del self.calls[known:]
                    raise
                closer = yield from source.until(_LAST_TOKENS, ignore)
                self.is_closed = bool(closer)
                yield from source.take("" if closer == formats.CALL_START else closer)
                call.garbled = "".join(source.taken[start:]).strip()
            self._open = None

    def read_bare(self) -> Parsing[None]:
        """Calls with no tokens around them, perhaps in a code fence. Raises Mismatch."""
        self.is_bare = True
        fence = yield from self._source.take(*_FENCES)
        if (yield from self._source.spaces()) not in ("{", "["):
            raise Mismatch
        yield from self._calls()
        if fence:
            yield from self._source.require("```")
        yield from self._source.spaces()

    def _row(self) -> Parsing[None]:
        """One format's steps. The rows that are still possible narrow with each step."""
        rows: Sequence[tuple[Step, ...]] = formats.ROWS
        while steps := [row[0] for row in rows if row]:
            step = yield from self._choose(steps, may_end=not all(rows))
            if step is None:
                return
            yield from self._take(step)
            rows = [row[1:] for row in rows if row and row[0] == step]

    def _choose(self, steps: list[Step], may_end: bool) -> Parsing[Step | None]:
        first = yield from self._source.spaces()
        if token := (yield from self._source.sees(*(step for step in steps if isinstance(step, str)))):
            return token
        is_word = first.isalnum() or first == "_"
        fits = {Part.ARGUMENTS: first == "{", Part.CALLS: first in ("{", "[")}
        if part := next((part for part in Part if part in steps and fits.get(part, is_word)), None):
            return part
        if may_end:
            return None
        if other := next((step for step in steps if isinstance(step, tuple)), None):
            return other
        raise Mismatch

    def _take(self, step: Step) -> Parsing[None]:
        source = self._source
        match step:
            case str():
                yield from source.take(step)
            case AnyOf():
                while (yield from source.spaces()) and (yield from source.take(*step.tokens)):
                    pass
            case Part.ID:
                yield from source.run(values.WORD)
            case Part.NAME:
                name = yield from source.run(values.WORD)
                self._begin().name = name
                if not self._offer.has(name):  # it may be a sentence's next word, until arguments follow
                    self._open = None
            case Part.CALLS | Part.PYTHON:
                yield from self._calls()
            case _:
                yield from self._arguments(step)

    def _arguments(self, step: Step) -> Parsing[None]:
        source, call = self._source, self.calls[-1]
        if isinstance(step, Pairs) and (yield from source.peek()) != "<":
            raise Mismatch
        self._open = call
        if isinstance(step, Pairs):
            yield from values.tagged_pairs(
                source, step, lambda key: self._offer.takes_text(call.name, key), call.pieces.append
            )
        elif isinstance(step, Braces):
            yield from values.literal(source, step.quote, call.pieces.append)
        else:
            yield from values.json_value(source, call.pieces.append)

    def _calls(self) -> Parsing[None]:
        source = self._source
        in_list = yield from source.take("[")
        while True:
            is_object = (yield from source.spaces()) == "{"
            yield from self._object(self._begin()) if is_object else self._python_call()
            if (yield from source.spaces()) in (",", ";"):
                yield from source.character()
            following = yield from source.spaces()
            if in_list and following == "]":
                yield from source.character()
                return
            if not (in_list or following == "{" or (not is_object and following.isalpha())):
                return

    def _python_call(self) -> Parsing[None]:
        name = yield from self._source.run(values.WORD)
        if not (name and (yield from self._source.take("("))):
            raise Mismatch
        self._name(call := self._begin(), name)
        yield from values.keyword_arguments(self._source, call.pieces.append)

    def _object(self, call: WrittenCall, is_inner: bool = False) -> Parsing[None]:
        """`{"name": ..., "arguments": ...}`, in either order, perhaps under "function" as OpenAI has it."""
        source = self._source
        yield from source.require("{")
        while True:
            key = yield from values.json_string(source)
            yield from source.require(":")
            if key == "function" and not is_inner and (yield from source.spaces()) == "{":
                yield from self._object(call, is_inner=True)
            elif key in formats.NAME_KEYS and not call.name:
                self._name(call, (yield from values.json_string(source)))
            elif key in formats.ARGUMENT_KEYS and not call.pieces:
                yield from values.json_value(source, call.pieces.append)
            elif key in formats.IDLE_KEYS:
                yield from values.json_value(source, ignore)
            else:
                raise Mismatch
            if (yield from source.require(",", "}")) == "}":
                break
        if not call.name or (self.is_bare and not call.pieces):
            raise Mismatch

    def _begin(self) -> WrittenCall:
        self.calls.append(call := WrittenCall())
        self._open = call
        return call

    def _name(self, call: WrittenCall, name: str) -> None:
        if self.is_bare and not self._offer.has(name):  # so that an answer in JSON streams on at once
            raise Mismatch
        call.name = name
