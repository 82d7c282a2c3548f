"""The conversation so far. Every change is a record, so replaying a session's records rebuilds it."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from toolrun.core.messages import (
    Attachment,
    Call,
    JsonObject,
    Message,
    Opaque,
    Result,
    Usage,
    interrupted,
)

OUTCOME_UNKNOWN = interrupted(
    "Outcome unknown: the run was interrupted before this call's result was saved. "
    "It may have had effects, so check before you call it again."
)


class History:
    """The messages of one conversation.

    A reply's results gather one by one, and become one message when the last has arrived.
    """

    def __init__(
        self, records: Iterable[JsonObject] = (), save: Callable[[JsonObject], None] | None = None
    ) -> None:
        self.messages: list[Message] = []
        self.revision = 0  # counts the changes that did more than add to the end
        self.saved_as: str | None = None  # the id of its session
        self.call_ids: set[str] = set()
        self.loaded: dict[str, None] = {}  # deferred tools, in the order they were found
        self.usage = Usage()
        self._results: dict[str, Result | None] = {}  # for the calls of the last message
        self._missing = 0
        self._save: Callable[[JsonObject], None] | None = None
        for record in records:
            self._replay(record)
        self._save = save

    @property
    def open_calls(self) -> list[Call]:
        calls = self.messages[-1].calls if self._missing else ()
        return [call for call in calls if self._results[call.id] is None]

    @property
    def unfinished(self) -> bool:
        """Whether the model still owes a reply."""
        last = self.messages[-1] if self.messages else None
        return bool(
            last
            and (last.role != "assistant" or last.calls or last.paused)
            and self.last_prompt() is not None
        )

    @property
    def last_answered(self) -> list[tuple[Call, Result]]:
        """The calls and their results, if the conversation ends with those."""
        results = self.messages[-1].results if self.messages else ()
        return list(zip(self.messages[-2].calls, results, strict=True)) if results else []

    @property
    def held_calls(self) -> list[Call]:
        """The last reply's calls that only wait for approval."""
        return [call for call, result in self.last_answered if result.status == "held"]

    @property
    def ends_with_remote_approval(self) -> bool:
        """Whether the next request makes the provider run a call."""
        return any(call.remote and not result.is_error for call, result in self.last_answered)

    def last_prompt(self) -> int | None:
        """The position of the last message that the user wrote."""
        positions = reversed(range(len(self.messages)))
        return next(
            (at for at in positions if self.messages[at].role == "user" and not self.messages[at].automatic),
            None,
        )

    def add(self, message: Message, usage: Usage | None = None) -> None:
        self.settle(OUTCOME_UNKNOWN)
        self._append(message)
        self.usage = self.usage.plus(usage or Usage())
        if self._save:
            self._save({"type": "message", **_plain(message), **({"usage": _plain(usage)} if usage else {})})

    def spend(self, usage: Usage) -> None:
        """Count the tokens of a reply that does not join the conversation."""
        self.usage = self.usage.plus(usage)
        if usage != Usage():
            self._record("usage", usage=_plain(usage))

    def answer(self, result: Result) -> None:
        if self._missing and self._results.get(result.call_id, result) is None:
            self._results[result.call_id] = result
            self._missing -= 1
            if not self._missing:
                self._append(Message("tool", results=tuple(filter(None, self._results.values()))))
            if self._save:
                kept = Result(result.call_id, result.status, result.text, result.attachments, result.loaded)
                self._save({"type": "result", **_plain(kept)})

    def settle(self, result: Result) -> None:
        """Give every open call this result."""
        for call in self.open_calls:
            self.answer(result._replace(call_id=call.id))

    def reopen(self) -> None:
        """Take back the results of the held calls, so that they can run."""
        if held := len(self.held_calls):
            self._record("reopen")  # first, so that they stay held if it cannot be saved
            self.revision += 1
            results = self.messages.pop().results
            self._results = {
                result.call_id: None if result.status == "held" else result for result in results
            }
            self._missing = held

    def rewind(self, keep: int) -> None:
        """Forget all but the first messages."""
        self._restart(self.messages[:keep])
        self._record("rewind", keep=keep)

    def compact(self, messages: list[Message]) -> None:
        """Replace the conversation by a summary."""
        self._restart(messages)
        self._record("compact", messages=[_plain(message) for message in messages])

    def undo(self) -> Message | None:
        """Forget the last prompt and all that followed it. Returns that prompt."""
        if (position := self.last_prompt()) is None:
            return None
        prompt = self.messages[position]
        self.rewind(position)
        return prompt

    def _append(self, message: Message) -> None:
        self.messages.append(message)
        self._results = dict.fromkeys(call.id for call in message.calls)
        self._missing = len(self._results)
        self.call_ids.update(self._results)
        self.loaded.update(dict.fromkeys(name for result in message.results for name in result.loaded))

    def _restart(self, messages: list[Message]) -> None:
        self.messages, self.loaded, self._missing = [], {}, 0
        self.revision += 1
        for message in messages:
            self._append(message)

    def _record(self, kind: str, **fields: Any) -> None:
        if self._save:
            self._save({"type": kind, **fields})

    def _replay(self, record: JsonObject) -> None:
        match record["type"]:
            case "message":
                self.add(message_from(record), Usage(**record["usage"]) if "usage" in record else None)
            case "result":
                self.answer(result_from(record))
            case "usage":
                self.spend(Usage(**record["usage"]))
            case "reopen":
                self.reopen()
            case "rewind":
                self.rewind(record["keep"])
            case "compact":
                self.compact([message_from(fields) for fields in record["messages"]])


def message_from(record: JsonObject) -> Message:
    return Message(
        record["role"],
        record.get("text", ""),
        _attachments_from(record),
        record.get("reasoning", ""),
        tuple(Call(**fields) for fields in record.get("calls", ())),
        opaque=Opaque(**record["opaque"]) if "opaque" in record else None,
        automatic=record.get("automatic", False),
        paused=record.get("paused", False),
    )


def result_from(record: JsonObject) -> Result:
    loaded = tuple(record.get("loaded", ()))
    return Result(record["call_id"], record["status"], record["text"], _attachments_from(record), loaded)


def _attachments_from(record: JsonObject) -> tuple[Attachment, ...]:
    return tuple(Attachment(**fields) for fields in record.get("attachments", ()))


def _plain(value: NamedTuple) -> JsonObject:
    """The fields that differ from their defaults, as JSON values."""

    def convert(item: Any) -> Any:
        if not isinstance(item, tuple):
            return item
        return _plain(item) if hasattr(item, "_fields") else [*map(convert, item)]  # type: ignore[arg-type]

    defaults = value._field_defaults
    fields = zip(value._fields, value, strict=True)
    return {name: convert(item) for name, item in fields if name not in defaults or item != defaults[name]}
