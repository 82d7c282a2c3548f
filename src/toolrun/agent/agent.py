"""A model, its tools and a conversation: what `once`, `chat`, `batch` and `test` all drive."""

from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

from toolrun.agent.history import OUTCOME_UNKNOWN, History
from toolrun.agent.loop import run_loop
from toolrun.agent.scheduler import CallScheduler, result_event
from toolrun.core.errors import ExitCode, Stopped, ToolrunError, UsageError
from toolrun.core.events import CallResult, CallStarted, Event, Finished, Retry, TurnStarted
from toolrun.core.messages import Message
from toolrun.core.names import MODES
from toolrun.model.client import Model, ModelClient, RunOptions
from toolrun.tools.approval import Approvals
from toolrun.tools.toolbox import Toolbox

Listener = Callable[[Event], None]


class Agent:
    """Any attribute may be replaced between two runs."""

    def __init__(
        self, model: Model, toolbox: Toolbox, history: History, approvals: Approvals, rules: RunOptions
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

    def change(
        self, *, model: Model | None = None, toolbox: Toolbox | None = None, rules: RunOptions | None = None
    ) -> None:
        """Replace some parts. If `check` refuses the outcome, the old ones stay."""
        trial = Agent(
            model or self.model, toolbox or self.toolbox, self.history, self.approvals, rules or self.rules
        )
        trial.check()
        self.model, self.toolbox, self.rules = trial.model, trial.toolbox, trial.rules

    def run(self, prompt: Message | None, listener: Listener) -> Finished:
        """Run a prompt to its end; with None, go on from where the history stops.

        A failure or a signal is not raised, but returned. The caller passes that last event on.
        """
        dialogue = ModelClient(self.model, self.toolbox, self.history, self.rules)
        tally, answer, self.failure = _Tally(), None, None
        try:
            with closing(self._events(dialogue, prompt)) as events:
                answer = tally.relay(events, listener)
        except (ToolrunError, Stopped) as failure:
            self.failure = failure
            for event in tally.settled_late(self.history):
                listener(event)
        calls = tuple(filter(None, tally.calls.values()))
        finished = Finished(tally.turn, answer, ExitCode.OK, calls=calls, usage=dialogue.usage)
        if self.failure:
            error = self.toolbox.secrets.mask(self.failure.message)
            return finished._replace(exit_code=self.failure.exit_code, error=error, hint=self.failure.hint)
        last_status = {call.name: call.status for call in calls if call.name in self.toolbox.tools}
        failed = ", ".join(name for name, status in last_status.items() if status != "ok")
        if failed and self.rules.fail_on_tool_error:
            return finished._replace(exit_code=ExitCode.FAULTS, error=f"the last call to {failed} failed")
        return finished

    def _events(self, dialogue: ModelClient, prompt: Message | None) -> Generator[Event, None, Any]:
        history, choice = self.history, self.rules.choice
        history.settle("interrupted", OUTCOME_UNKNOWN)
        if prompt:
            history.add(prompt)
        elif choice != "none" and any(
            each.role == "assistant" for each in history.messages[history.last_prompt() :]
        ):
            choice = "auto"  # the request that it binds is over
        if history.held_calls:
            history.reopen()
            with CallScheduler(0, dialogue, self.approvals, choice) as schedule:
                for call in (held := history.open_calls):
                    yield CallStarted(0, call.id, call.name)
                yield from schedule.run(held)
        elif history.ends_with_remote_approval:
            # Sending the approval again could make the provider run the call again.
            history.add(Message("user", f"(About the approved call: {OUTCOME_UNKNOWN})", automatic=True))
        return (yield from run_loop(dialogue, self.approvals, choice))


class _Tally:
    """What Finished reports, gathered from the events before it."""

    def __init__(self) -> None:
        self.turn = 0
        self.calls: dict[str, CallResult | None] = {}  # in the model's order
        self._this_turn: list[str] = []

    def relay(self, events: Generator[Event, None, Any], listener: Listener) -> Any:
        noted = {CallStarted, CallResult, Retry, TurnStarted}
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
        unreported = {call_id for call_id, event in self.calls.items() if event is None}
        late = [result_event(self.turn, *pair) for pair in history.last_answered if pair[0].id in unreported]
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
