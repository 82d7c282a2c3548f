"""A reply in the making, which the readers of the three formats share."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

from toolrun.core.events import CallDelta, CallResult, CallStarted, Event, ReasoningDelta, TextDelta
from toolrun.core.json_text import is_json, parsed_arguments
from toolrun.core.limits import MAX_INPUT_BYTES
from toolrun.core.messages import Call, Citation, JsonObject, Message, Opaque, Usage
from toolrun.model.wire.ids import CallIds
from toolrun.model.wire.lenient import join, json_text, mapping, string
from toolrun.model.wire.think_tags import ThinkTags

# "paused": the provider wants the conversation back as it is. "other": see `Reply.detail`.
Ending = Literal["done", "paused", "token_limit", "context_limit", "refused", "other"]

# Gateways pass each provider's word on in any format, so one table serves all three.
_ENDINGS: dict[Ending, str] = {
    "done": "stop tool_calls tool_call function_call end_turn tool_use stop_sequence completed complete "
    "eos eos_token end finished",
    "paused": "pause_turn compaction",
    "token_limit": "length max_tokens max_output_tokens",
    "context_limit": "model_context_window_exceeded model_length",
    "refused": "content_filter refusal safety",
}
_ENDING_BY_WORD = {word: ending for ending, words in _ENDINGS.items() for word in words.split()}
_PROOF_OF_REPEATING = 100  # pieces
_BACKLOG = 64  # deltas
# What a delta and a call count for beside their text, so that endless empty ones reach the limit too.
_PIECE_SIZE, _CALL_SIZE = 16, 1000


def ending_for(reason: str) -> Ending:
    return _ENDING_BY_WORD.get(reason.lower(), "other")


class Reply(NamedTuple):
    message: Message
    answer: str  # the text without commentary
    ending: Ending
    detail: str
    usage: Usage
    citations: tuple[Citation, ...]
    builtins: tuple[str, ...]  # the tools that the provider ran


class Context(NamedTuple):
    turn: int
    source: str
    ids: CallIds
    tool_name: Callable[[str, str], str | None]  # from a namespace and a name on the wire
    alternatives: bool = False  # the user asked for several replies, of which the first counts


class ServerError(Exception):
    """An error that arrived with status 200."""

    def __init__(self, payload: Any) -> None:
        self.payload = payload


class _Deltas(NamedTuple):
    """Pieces that came in a row, and what makes an event of a piece."""

    event: Callable[[str], Event]
    pieces: list[str]


class PartialCall:
    """A call that is still arriving."""

    def __init__(self, *, builtin: bool = False, remote: bool = False) -> None:
        self.server_id = self.server_name = self.namespace = ""
        self.id = self.name = ""  # toolrun's own, fixed when the call is announced
        self.delta: Callable[[str], Event] | None = None  # from then on
        self.custom, self.builtin, self.remote = False, builtin, remote
        self.pieces: list[str] = []
        self.size = 0
        self.cumulative = True  # each piece so far starts with the one before
        self.final: str | None = None  # the whole arguments, where the server repeats them

    def arguments(self) -> str:
        if self.custom:
            return json.dumps({"input": self.final or join(self.pieces)}, ensure_ascii=False)
        readings = (text for text in self._readings() if text and is_json(text))
        return next(readings, None) or self._said_whole() or join(self.pieces)

    def drop_repeated(self, piece: str) -> int:
        """Drop the last piece if this one holds it, and return its length.

        A server that resends everything so far would otherwise soon reach the size limit.
        """
        self.cumulative = not self.custom and (not self.pieces or piece.startswith(self.pieces[-1]))
        dropped = len(self.pieces.pop()) if self.cumulative and len(self.pieces) > _PROOF_OF_REPEATING else 0
        self.size -= dropped
        return dropped

    def is_whole(self) -> bool:
        return bool(self.pieces) and self.pieces[-1].rstrip().endswith("}") and is_json(join(self.pieces))

    def _said_whole(self) -> str:
        """Some servers repeat any arguments, broken ones too, as `{}`."""
        return self.final if self.final and self.final.strip() != "{}" else ""

    def _readings(self) -> Iterator[str]:
        """The ways in which servers spread one JSON text over pieces. None of them is a guess."""
        yield self._said_whole()
        pieces = self.pieces
        yield join(pieces)
        if len(pieces) < 2:
            return
        if all(map(str.startswith, pieces[1:], pieces)):
            yield pieces[-1]
        # The first or the last piece may be a placeholder, or all the others over again.
        for extra, rest in ((pieces[0], join(pieces[1:])), (pieces[-1], join(pieces[:-1]))):
            if is_json(extra) and is_json(rest) and json.loads(extra) in ({}, json.loads(rest)):
                yield rest


class Reader:
    """Turns payloads into events, which gather until the caller takes them."""

    def __init__(self, context: Context) -> None:
        self.news: list[Event | _Deltas] = []
        self.ending: Ending | None = None  # None until the server has said that the reply is whole
        self.closed = False  # nothing more will come
        self.detail = ""
        self.size = 0  # of its text, reasoning and calls so far, in characters
        self.usage = Usage()
        self.calls: list[PartialCall] = []
        self._context, self._turn = context, context.turn
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._answer_start = 0
        self._citations: dict[str, Citation] = {}
        self._builtins: list[str] = []
        self._tags = ThinkTags()
        self._text_delta = partial(TextDelta, self._turn)
        self._reasoning_delta = partial(ReasoningDelta, self._turn)

    def take_events(self) -> list[Event]:
        """Those since the last time. Deltas that have piled up become one, so that readers catch up."""
        events: list[Event] = []
        for each in self.news:
            if isinstance(each, Event):
                events.append(each)
            else:
                events += map(
                    each.event, ["".join(each.pieces)] if len(each.pieces) > _BACKLOG else each.pieces
                )
        self.news.clear()
        return events

    def read_event(self, payload: JsonObject) -> None:
        raise NotImplementedError

    def read_whole(self, payload: JsonObject) -> bool:
        """Read a reply that was not streamed. False if the payload is no reply."""
        raise NotImplementedError

    def opaque(self) -> Any:
        """What the next request has to carry of this reply, beyond its text and its calls."""
        raise NotImplementedError

    def opaque_beside_text(self) -> Any:
        """As much of `opaque` as still holds once calls have been taken out of the text."""
        return None

    def finish(self) -> Reply:
        assert self.ending
        self._add_split(*self._tags.flush())
        for draft in self.calls:
            self.announce(draft)
        calls = tuple(Call(call.id, call.name, call.arguments(), call.remote) for call in self.calls)
        text, kept = join(self._text), self.opaque()
        opaque = Opaque(self._context.source, kept)
        paused = self.ending == "paused" and not calls
        message = Message("assistant", text, (), join(self._reasoning), calls, opaque=opaque, paused=paused)
        answer = join(self._text[self._answer_start :]) or text
        citations = tuple(self._citations.values())
        return Reply(message, answer, self.ending, self.detail, self.usage, citations, tuple(self._builtins))

    def add_text(self, text: str) -> None:
        if self._tags.passed:
            self._add_split("", text)
        else:
            self._add_split(*self._tags.split(text))

    def _add_split(self, reasoning: str, text: str) -> None:
        if reasoning:
            self.add_reasoning(reasoning)
        if text:
            self.size += len(text) + _PIECE_SIZE
            self._text.append(text)
            self._add_delta(self._text_delta, text)

    def add_reasoning(self, text: str) -> None:
        if text:
            self.size += len(text) + _PIECE_SIZE
            self._reasoning.append(text)
            self._add_delta(self._reasoning_delta, text)

    def _add_delta(self, event: Callable[[str], Event], piece: str) -> None:
        if self.news and type(last := self.news[-1]) is _Deltas and last.event is event:
            last.pieces.append(piece)
        else:
            self.news.append(_Deltas(event, [piece]))

    def end_commentary(self) -> None:
        """The text so far was a remark on the way, and is no part of the answer."""
        if len(self._text) > self._answer_start:
            self._text.append("\n\n")
            self._answer_start = len(self._text)

    def cite(self, source: Any) -> None:
        if url := string(mapping(source).get("url")):
            self._citations.setdefault(url, Citation(string(source.get("title")), url))

    def update_usage(self, usage: Usage) -> None:
        """Counts are running totals: a later one replaces an earlier one."""
        counts: list[Any] = [old if new is None else new for old, new in zip(self.usage, usage, strict=True)]
        self.usage = Usage(*counts)

    def knows(self, draft: PartialCall) -> bool:
        return self._context.tool_name(draft.namespace, draft.server_name) is not None

    def rename(self, draft: PartialCall, server_name: str) -> None:
        draft.server_name = server_name
        written = f"{draft.namespace}.{server_name}" if draft.namespace else server_name
        local = not (draft.builtin or draft.remote)
        draft.name = (local and self._context.tool_name(draft.namespace, server_name)) or written
        draft.delta = partial(CallDelta, self._turn, draft.id, draft.name) if draft.id else None

    def announce(self, draft: PartialCall) -> None:
        if draft.id:
            return
        draft.id = draft.server_id if draft.remote else self._context.ids.claim(draft.server_id)
        self.rename(draft, draft.server_name)
        self.size += len(draft.name) + len(draft.server_id) + _CALL_SIZE
        if draft.builtin:
            self._builtins.append(draft.name)
            self.end_commentary()
        self.news.append(CallStarted(self._turn, draft.id, draft.name, draft.custom, draft.builtin))
        if draft.pieces:
            self.news.append(CallDelta(self._turn, draft.id, draft.name, "".join(draft.pieces)))

    def add_arguments(self, draft: PartialCall, piece: Any) -> None:
        if type(piece) is not str:
            piece = json_text(piece)
        self.size += len(piece) + _PIECE_SIZE
        # Past the limit the call will be refused, so the rest need not be kept.
        if piece and draft.size <= MAX_INPUT_BYTES:
            if draft.cumulative:
                self.size -= draft.drop_repeated(piece)
            draft.size += len(piece)
            draft.pieces.append(piece)
            if draft.delta:
                self._add_delta(draft.delta, piece)
            elif draft.server_name:
                self.announce(draft)

    def end_builtin(self, draft: PartialCall, result: str, failed: bool) -> None:
        self.announce(draft)
        arguments = parsed_arguments(draft.arguments())
        status: Literal["error", "ok"] = "error" if failed else "ok"
        self.news.append(CallResult(self._turn, draft.id, draft.name, arguments, status, result))
