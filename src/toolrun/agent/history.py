"""The conversation so far. Every change is a record, so replaying a session's records rebuilds it."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

from toolrun.agent.context import marks
from toolrun.agent.context.kept import Kept
from toolrun.agent.context.marks import Past
from toolrun.agent.nested_calls import NestedCalls
from toolrun.agent.records import message_from, plain, result_from, saved_fields
from toolrun.core.messages import (
    Call,
    JsonObject,
    Message,
    Result,
    Status,
    Usage,
    interrupted,
)

if TYPE_CHECKING:
    from toolrun.agent.context.steps import Step, TakenOut

OUTCOME_UNKNOWN = interrupted(
    "Outcome unknown: the run was interrupted before this call's result was saved. "
    "It may have had effects, so check before you call it again."
)

_UNDOABLE_SUMMARIES = 10  # prompts; each keeps the messages before it in memory


class _State(NamedTuple):
    messages: list[Message]
    past: Past
    always_loaded: dict[str, None]


class History:
    """The messages of one conversation.

    A reply's results gather one by one, and become one message when the last has arrived.
    """

    def __init__(
        self,
        records: Iterable[JsonObject] = (),
        save: Callable[[JsonObject], None] | None = None,
        kept: Kept | None = None,
    ) -> None:
        self.messages: list[Message] = []
        self.revision = 0  # counts the changes that did more than add to the end
        self.saved_as: str | None = None  # the id of its session
        self.call_ids: set[str] = set()
        self.loaded: dict[str, None] = {}  # the tools that joined the list on the way, in that order
        self.usage = Usage()
        self.is_replay = False  # so what its replies once cost is not spent again
        self.kept = kept or Kept()
        self.proposed: list[Step] = []  # in force, but neither saved nor final
        self.windows: dict[str, int] = {}  # learnt, by source
        self.fullness: tuple[int, int] | None = None  # the latest request's tokens, and its window
        self._before_steps: list[_State] = []
        self._before_prompts: deque[tuple[Message, _State]] = deque(maxlen=_UNDOABLE_SUMMARIES)
        self._taken_out: list[list[TakenOut]] = []  # by each proposed step
        self._past, self._nested = Past(), NestedCalls()
        self._lock = threading.RLock()  # nested work is noted from its own threads
        self._always_loaded: dict[str, None] = {}  # by messages that steps have replaced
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

    @property
    def is_paused(self) -> bool:
        return bool(self.messages and self.messages[-1].paused)

    def last_prompt(self) -> int | None:
        """The position of the last message that opened a run."""
        positions = reversed(range(len(self.messages)))
        return next((at for at in positions if marks.is_prompt(self.messages[at])), None)

    def open_prompt(self) -> int | None:
        """The position of the prompt that has no answer yet."""
        return self.last_prompt() if self.unfinished else None

    def statuses_since_prompt(self) -> dict[str, Status]:
        """By tool, how its latest call since the last prompt ended."""
        return {
            call.name: result.status
            for reply, answer in pairwise(self.messages[self.last_prompt() :])
            for call, result in zip(reply.calls, answer.results, strict=False)
        }

    def with_result(self, result: Result) -> list[tuple[Call, Result]]:
        """The last reply's calls and results, if this is the only one that they lack."""
        if self._missing != 1:
            return []
        return [(call, self._results[call.id] or result) for call in self.messages[-1].calls]

    def add(self, message: Message, usage: Usage | None = None) -> None:
        self.confirm()
        self.settle(OUTCOME_UNKNOWN)
        if marks.is_prompt(message):
            self._before_prompts.append((message, _State([*self.messages], self._past, self._always_loaded)))
        self._append(message)
        usage = usage and self._counted(usage)
        if self._save:
            self._record("message", **plain(message), **({"usage": plain(usage)} if usage else {}))

    def spend(self, usage: Usage) -> None:
        """Count the tokens of a reply that does not join the conversation."""
        if (usage := self._counted(usage)) != Usage():
            self._record("usage", usage=plain(usage))

    def note_nested(self, record: JsonObject) -> None:
        with self._lock:
            self._nested.note(record)
            self._record(record["type"], **record)

    def answer(self, result: Result) -> Result:
        """Give an open call its result. Returns that as the model will see it."""
        if self._missing and self._results.get(result.call_id, result) is None:
            with self._lock:
                result = self._nested.told_in(result)
            self._results[result.call_id] = result
            self._missing -= 1
            if not self._missing:
                self._append(Message("tool", results=tuple(filter(None, self._results.values()))))
            if self._save:
                self._record("result", **saved_fields(result))
        return result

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

    def propose(self, step: "Step") -> None:
        """Take a step that can still be withdrawn."""
        from toolrun.agent.context import steps

        outcome = steps.apply(step, self.messages, self._past, self.open_prompt())
        self._before_steps.append(_State(self.messages, self._past, self._always_loaded))
        self.proposed.append(step)
        self._taken_out.append(outcome.taken_out)
        loaded = self.loaded | ({step.reader: None} if outcome.taken_out else {})
        self._restore(_State(outcome.messages, outcome.past, loaded))

    def withdraw(self, count: int | None = None) -> None:
        """Undo the latest proposed steps, or all of them."""
        if self.proposed:
            first = 0 if count is None else len(self.proposed) - count
            self._restore(self._before_steps[first])
            del self.proposed[first:], self._before_steps[first:], self._taken_out[first:]

    def confirm(self) -> None:
        """Make the proposed steps final. What they take out is kept first, so that a crash loses nothing."""
        while self.proposed:
            for key, text, files in self._taken_out[0]:
                if key in (marks.EARLIER_CALLS, marks.EARLIER_PROMPTS) or key not in self.kept:
                    self.kept.put(key, text)
                self.kept.put_files(key, files)
            del self._taken_out[0], self._before_steps[0]
            self._record("context", **plain(self.proposed.pop(0)))

    def learn_window(self, source: str, tokens: int) -> None:
        self.windows[source] = tokens
        self._record("window", source=source, tokens=tokens)

    def end(self, exit_code: int, error: str | None) -> None:
        """Note how a prompt ended."""
        if self.saved_as:
            failure = {"error": error} if error else {}
            self._record("end", exit_code=int(exit_code), **failure, total=plain(self.usage))

    def undo(self) -> Message | None:
        """Forget the last prompt and all that followed it. Returns that prompt."""
        position = self.last_prompt()
        if self._before_prompts and marks.is_in_summary(self.messages, position):
            prompt, before = self._before_prompts.pop()
            self._restore(before)
            self._record("undo")
            return prompt
        if position is None:
            return None
        prompt = self.messages[position]
        self._rewind(position)
        return prompt

    def _counted(self, usage: Usage) -> Usage:
        usage = usage._replace(cost=0.0) if self.is_replay and usage.cost else usage
        with self._lock:
            self.usage = self.usage.plus(usage)
        return usage

    def _rewind(self, keep: int) -> None:
        if self._before_prompts:
            self._before_prompts.pop()
        self._restart(self.messages[:keep])
        self._record("rewind", keep=keep)

    def _append(self, message: Message) -> None:
        self.messages.append(message)
        self._results = dict.fromkeys(call.id for call in message.calls)
        self._missing = len(self._results)
        self.call_ids.update(self._results)
        self.loaded.update(dict.fromkeys(name for result in message.results for name in result.loaded))

    def _restore(self, state: _State) -> None:
        self._past, self._always_loaded = state.past, state.always_loaded
        self._restart(state.messages)

    def _restart(self, messages: list[Message]) -> None:
        self.messages, self.loaded, self._missing = [], dict(self._always_loaded), 0
        self.revision += 1
        for message in messages:
            self._append(message)

    def _record(self, kind: str, /, **fields: Any) -> None:
        if self._save:
            with self._lock:
                self._save({"type": kind, **fields})

    def _replay(self, record: JsonObject) -> None:
        match record["type"]:
            case "message":
                self.add(message_from(record), Usage(**record["usage"]) if "usage" in record else None)
            case "result":
                self._nested.forget(record["call_id"])  # its text tells of them
                self.answer(result_from(record))
            case "nested_call" | "nested_result":
                self.note_nested(record)
            case "usage":
                self.spend(Usage(**record["usage"]))
            case "reopen":
                self.reopen()
            case "rewind":
                self._rewind(record["keep"])
            case "undo":
                self.undo()
            case "compact":  # only version 1 wrote it
                self._before_prompts.clear()
                self._restart([message_from(fields) for fields in record["messages"]])
            case "context":
                from toolrun.agent.context.steps import Step

                self.propose(Step(**{name: record[name] for name in record.keys() & Step._fields}))
                self.proposed, self._before_steps, self._taken_out = [], [], []  # all that was kept then
            case "window":
                self.learn_window(record["source"], int(record["tokens"]))
