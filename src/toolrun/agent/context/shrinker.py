"""Choosing the steps that make a conversation fit a window.

A step changes the start of every later request, which a prompt cache must then take in again. So steps
are rare and large: one is taken only near the limit, and it frees most of the window.
"""

from collections.abc import Generator, Iterator, Sequence
from itertools import accumulate, pairwise

from toolrun.agent.context.marks import is_prompt
from toolrun.agent.context.steps import Step, before_steering, open_positions
from toolrun.agent.context.summary import Summariser
from toolrun.agent.history import History
from toolrun.core.errors import BudgetSpent, EndpointError, Incomplete, ToolrunError
from toolrun.core.events import Event
from toolrun.core.json_text import encoded_length
from toolrun.core.messages import RAN, Message
from toolrun.model.capacity import FULL, MOST_FILE_BYTES, Capacity, Size
from toolrun.model.client import ModelClient

# Shares of the window.
_STILL_TOO_FULL = 0.6  # after clearing
_WORTH_A_STEP = 0.15
_RECENT = 0.15  # results that a clearing leaves
_AFTER_CUT = 0.7
_SUMMARY_NOTE = 0.35  # of which the summary has a third, and earlier prompts and calls the rest
_SUMMARY_REQUEST = 0.7

_SMALLEST_NOTE = 400  # characters
_LISTED_ARGUMENTS = 200


class Shrinker:
    """The planner of one conversation's steps. It proposes them to the history, and confirms none."""

    def __init__(self, client: ModelClient, capacity: Capacity, history: History, writer: Summariser) -> None:
        self._client, self._capacity, self._history, self._writer = client, capacity, history, writer

    def shrink(
        self, window: int, turn: int, thread: str, *, may_summarise: bool = True
    ) -> Generator[Event, None, ToolrunError | None]:
        """Propose all the steps that are called for. Returns what kept a summary from being made."""
        whole, failure = self._history.messages, None
        self.clear(window)
        if (may_summarise or self._tokens() > window) and self._needs_summary(window):
            try:
                yield from self.summarise(whole, window, turn, f"{thread}#summary")
            except BudgetSpent:
                raise
            except (EndpointError, Incomplete) as error:
                failure = type(error)(f"the conversation needs a summary, which failed: {error}", error.hint)
        if not failure or self._tokens() > window:
            self._cut(window)
        return failure

    def clear(self, window: int) -> None:
        """Turn old results, files and long arguments into stubs, if that gains enough."""
        messages, files = self._history.messages, self._client.measure().file_bytes
        sizes = accumulate(map(self._weight, reversed(messages)))
        recent = 0 if files > MOST_FILE_BYTES else sum(size <= _RECENT * window for size in sizes)
        step = self._propose(Step("cleared", max(recent, _latest_turn(messages))), window)
        gain = step.before - step.after
        is_urgent = step.before > window or self._client.measure().file_bytes < files - MOST_FILE_BYTES / 2
        if gain <= 0 or (gain < _WORTH_A_STEP * window and not is_urgent):
            self._history.withdraw(1)

    def _needs_summary(self, window: int) -> bool:
        head, rest = self._split(window)
        fresh = sum(self._weight(each) for at, each in enumerate(head) if at or not each.automatic)
        is_worth_it = self._tokens() > _STILL_TOO_FULL * window and fresh > _WORTH_A_STEP * window
        is_needed = fresh and rest + sum(map(self._weight, head)) > FULL * window
        return bool(is_worth_it or is_needed) and self._note_room(window, rest) >= _SMALLEST_NOTE

    def summarise(
        self, source: Sequence[Message], window: int, turn: int, thread: str
    ) -> Generator[Event, None, None]:
        """`source` is the conversation before any clearing. Raises ToolrunError."""
        room = max(self._note_room(window, self._split(window)[1]), _SMALLEST_NOTE)
        request_room = self._characters(_SUMMARY_REQUEST * window)
        told = source[:-1] if is_prompt(source[-1]) else source
        summary = yield from self._writer.summarise(told, turn, thread, request_room, room // 3)
        keep = self._tail_length(window)
        effects = list(self._effects(self._history.messages[: len(self._history.messages) - keep]))
        left = room - encoded_length(summary)
        self._propose(Step("summarised", keep, max(left, 0), summary, effects), window)

    def _cut(self, window: int) -> None:
        """Shorten the latest turn, if it is that which does not fit."""
        messages = self._history.messages
        last = messages[at := before_steering(messages)]
        if self._tokens() <= FULL * window or not last.results:
            return
        if self._tokens() - self._weight(last) > FULL * window:  # perhaps by its calls' arguments
            step = self._propose(Step("cleared", len(messages) - at), window)
            if step.before - step.after < _WORTH_A_STEP * window:
                self._history.withdraw(1)
            elif step.after <= FULL * window:
                return
        rest = self._tokens() - self._weight(last)
        room = self._characters(max(_AFTER_CUT * window - rest, (FULL * window - rest) / 2, 0))
        for tried in (room, room // 2, room // 6, 0):  # a character can take six bytes
            step = self._propose(Step("cut", room=tried), window)
            if step.after < step.before and step.after <= (FULL if tried else 1) * window:
                return
            self._history.withdraw(1)

    def _propose(self, step: Step, window: int) -> Step:
        step = step._replace(reader=self._client.adapter.reader.name, before=self._tokens(), window=window)
        self._history.propose(step)
        self._history.proposed[-1] = step = step._replace(after=self._tokens())
        return step

    def _split(self, window: int) -> tuple[list[Message], int]:
        """The messages that a summary would replace, and the tokens that neither it nor a cut would free."""
        messages, prompt_at = self._history.messages, self._history.open_prompt()
        older = messages[: len(messages) - self._tail_length(window)]
        protected, last = open_positions(older, prompt_at), messages[before_steering(messages)]
        head = [each for at, each in enumerate(older) if at not in protected]
        cuttable = self._weight(last) if last.results else 0
        return head, max(self._tokens() - sum(map(self._weight, head)) - cuttable, 0)

    def _tail_length(self, window: int) -> int:
        """How many messages outlast a summary: the latest turn, unless that is an old and long one."""
        messages, prompt_at = self._history.messages, self._history.open_prompt()
        latest = _latest_turn(messages)
        since_prompt = 0 if prompt_at is None else len(messages) - prompt_at
        over = messages[len(messages) - latest : len(messages) - since_prompt]
        return since_prompt if sum(map(self._weight, over)) > _RECENT * window else latest

    def _note_room(self, window: int, rest: int) -> int:
        return self._characters(min(_SUMMARY_NOTE * window, (FULL * window - rest) / 2))

    def _effects(self, messages: Sequence[Message]) -> Iterator[str]:
        for reply, answers in pairwise(messages):
            for call, result in zip(reply.calls, answers.results, strict=False):
                tool = self._client.adapter.find(call.name)
                is_harmless = tool and (tool.handler.read_only if tool.handler else True)
                if result.status in RAN and not is_harmless:
                    arguments = call.arguments[:_LISTED_ARGUMENTS]
                    yield f"- {call.name} {arguments}: {result.status} (id {call.id})"

    def _tokens(self) -> int:
        return self._capacity.tokens(self._client.measure())

    def _characters(self, tokens: float) -> int:
        return int(tokens * self._capacity.bytes_per_token)

    def _weight(self, message: Message) -> int:
        """A message's tokens, near enough."""
        parts = [message.text, message.opaque and message.opaque.data, *message.calls]
        parts += [(result.call_id, result.text) for result in message.results]
        files = [*message.attachments, *(file for result in message.results for file in result.attachments)]
        return self._capacity.tokens(Size().with_files(files)._replace(text=encoded_length(parts) + 60))


def _latest_turn(messages: Sequence[Message]) -> int:
    """How many messages there are from the start of the last reply on."""
    start = next((at for at in reversed(range(len(messages))) if messages[at].role == "assistant"), 0)
    while start and messages[start - 1].paused:
        start -= 1
    return len(messages) - start
