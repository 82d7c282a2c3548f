"""A model, its tools and a conversation: what `once`, `chat`, `batch` and `test` all drive."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

from toolrun.errors import ContextOverflow, ExitCode, Stopped, ToolrunError, UsageError
from toolrun.events import CallResult, CallStarted, Event, Finished, Retry, TurnFinished, TurnStarted
from toolrun.history import OUTCOME_UNKNOWN, History
from toolrun.loop import run_loop
from toolrun.messages import Message, Usage
from toolrun.model import Dialogue, Model, Rules
from toolrun.tools.approval import Approvals
from toolrun.tools.offer import MODES
from toolrun.tools.schedule import Schedule, result_event
from toolrun.tools.toolbox import Toolbox

Listener = Callable[[Event], None]

_SUMMARY_REQUEST = (
    "Summarise this conversation, so that it can go on from the summary alone. Keep what the user asked for, "
    "what was found, decided and changed, exact names and values, and what is still to do.\n\n"
)
_SMALLEST_PART = 2000  # characters


class Agent:
    """Any attribute may be replaced between two runs."""

    def __init__(
        self, model: Model, toolbox: Toolbox, history: History, approvals: Approvals, rules: Rules
    ) -> None:
        self.model, self.toolbox, self.history = model, toolbox, history
        self.approvals, self.rules = approvals, rules
        self.failure: ToolrunError | Stopped | None = None  # what ended the last run early

    def check(self) -> None:
        """Raise UsageError now for what would keep a request from being built."""
        choice = self.rules.choice
        if choice == "required" and not self.toolbox.allowed:
            raise UsageError("a tool call is required, but there are no tools")
        if choice not in MODES:
            self.rules = self.rules._replace(choice=self.toolbox.named(choice).name)
            if self.rules.choice not in self.toolbox.allowed:
                raise UsageError(f"{choice} is the required tool, but it is not among the allowed ones")
        self.toolbox.require_variables()
        self.model.offer(self.toolbox, self.rules.choice).specs()

    def run(self, prompt: Message | None, listener: Listener) -> Finished:
        """Run a prompt to its end; with None, go on from where the history stops.

        A failure or a signal is not raised, but returned. The caller passes that last event on.
        """
        tally, answer, self.failure = _Tally(), None, None
        try:
            with closing(self._events(prompt)) as events:
                answer = tally.relay(events, listener)
        except (ToolrunError, Stopped) as failure:
            self.failure = failure
            for event in tally.settled_late(self.history):
                listener(event)
        calls = tuple(filter(None, tally.calls.values()))
        finished = Finished(tally.turn, answer, ExitCode.OK, calls=calls, usage=tally.usage)
        if self.failure:
            error = self.toolbox.secrets.mask(self.failure.message)
            return finished._replace(exit_code=self.failure.exit_code, error=error, hint=self.failure.hint)
        last_calls = {call.name: call for call in calls}
        if self.rules.fail_on_tool_error and (
            failed := [name for name, call in last_calls.items() if call.status != "ok"]
        ):
            return finished._replace(
                exit_code=ExitCode.FAULTS, error=f"the last call to {', '.join(failed)} failed"
            )
        return finished

    def compact(self, listener: Listener) -> Usage:
        """Replace the conversation by the model's summary of it. A prompt that is still open is kept."""
        history = self.history
        position = history.last_prompt() if history.unfinished else None
        open_prompt = [] if position is None else [history.messages[position]]
        earlier = (
            history.messages[:-1]
            if open_prompt and position == len(history.messages) - 1
            else history.messages
        )
        if not earlier:
            raise UsageError("there is nothing to summarise yet")
        summary, usage = self._summarise("\n\n".join(map(_transcribe, earlier)), listener)
        note = Message("user", f"A summary of our conversation so far:\n\n{summary}", automatic=True)
        history.compact([note, *open_prompt])
        return usage

    def _summarise(self, transcript: str, listener: Listener) -> tuple[str, Usage]:
        no_tools = Toolbox([], self.toolbox.handlers, self.toolbox.secrets)
        writer = Agent(self.model, no_tools, History(), Approvals(), Rules(max_turns=2))
        finished = writer.run(Message("user", _SUMMARY_REQUEST + transcript), listener)
        # The usual reason to compact is that the whole no longer fits.
        if isinstance(writer.failure, ContextOverflow) and (middle := len(transcript) // 2) > _SMALLEST_PART:
            first, second = (
                self._summarise(part, listener) for part in (transcript[:middle], transcript[middle:])
            )
            return f"{first[0]}\n\n{second[0]}", first[1].plus(second[1])
        if writer.failure:
            raise writer.failure
        return finished.answer, finished.usage

    def _events(self, prompt: Message | None) -> Generator[Event, None, Any]:
        self.check()
        self.history.settle("interrupted", OUTCOME_UNKNOWN)
        dialogue = Dialogue(self.model, self.toolbox, self.history, self.rules)
        choice = self.rules.choice if prompt or self.rules.choice == "none" else "auto"
        if prompt:
            self.history.add(prompt)
        else:
            self.history.reopen()
            with Schedule(0, dialogue, self.approvals, choice) as schedule:
                for call in (held := self.history.open_calls):
                    yield CallStarted(0, call.id, call.name)
                yield from schedule.run(held)
        return (yield from run_loop(dialogue, self.approvals, choice))


class _Tally:
    """What Finished reports, gathered from the events before it."""

    def __init__(self) -> None:
        self.turn = 0
        self.usage = Usage()
        self.calls: dict[str, CallResult | None] = {}  # in the model's order
        self._this_turn: list[str] = []

    def relay(self, events: Generator[Event, None, Any], listener: Listener) -> Any:
        noted = {CallStarted, CallResult, Retry, TurnStarted, TurnFinished}
        while True:
            try:
                event = next(events)
            except StopIteration as end:
                return end.value
            if type(event) in noted:
                self._note(event)
            listener(event)

    def settled_late(self, history: History) -> list[CallResult]:
        """The results that calls got as the run broke off, when no event could be sent."""
        last = history.messages[-2:]
        pairs = zip(last[0].calls, last[1].results, strict=False) if len(last) == 2 else ()
        late = [
            result_event(self.turn, call, result)
            for call, result in pairs
            if self.calls.get(call.id, call) is None
        ]
        self.calls.update((event.id, event) for event in late)
        return late

    def _note(self, event: Event) -> None:
        match event:
            case TurnStarted():
                self.turn, self._this_turn = event.turn, []
            case CallStarted():
                self.calls[event.id] = None
                self._this_turn.append(event.id)
            case CallResult():
                self.calls[event.id] = event
            case Retry():
                while self._this_turn:
                    self.calls.pop(self._this_turn.pop(), None)
            case TurnFinished():
                self.usage = self.usage.plus(event.usage)


def _transcribe(message: Message) -> str:
    lines = [f"{message.role}: {message.text}"] if message.text else []
    lines += [f"{message.role} attached {attachment.name}" for attachment in message.attachments]
    lines += [f"assistant called {call.name}: {call.arguments}" for call in message.calls]
    lines += [f"result ({result.status}): {result.text}" for result in message.results]
    return "\n".join(lines)
