"""A model, its tools and a conversation: what every command and the Python API drive."""

from collections.abc import Generator
from contextlib import closing
from dataclasses import replace
from itertools import chain
from typing import Any

from toolrun.agent.history import OUTCOME_UNKNOWN, History
from toolrun.agent.loop import Loop
from toolrun.agent.options import RunOptions
from toolrun.core.cancel import CANCELLED
from toolrun.core.errors import ExitCode, Stopped, ToolrunError, UsageError
from toolrun.core.events import CallResult, CallStarted, Event, Finished, Listener, Retry, TurnStarted
from toolrun.core.messages import Message, Status, Usage
from toolrun.core.names import MODES
from toolrun.model.model import Model
from toolrun.tools.executor import result_event
from toolrun.tools.run_context import RunContext
from toolrun.tools.toolbox import Toolbox

_TALLIED = {CallStarted, CallResult, Retry, TurnStarted}


class Runner:
    """The runner of one conversation's prompts. Any attribute may be replaced between two of them."""

    def __init__(
        self, model: Model, toolbox: Toolbox, options: RunOptions, history: History | None = None
    ) -> None:
        self.model, self.toolbox, self.options = model, toolbox, options
        self.history = history or History()

    def check(self) -> None:
        """Raise UsageError now for what would keep a request from being built."""
        self.check_choice()
        if not (self.model.replay and self.model.replay.has_results):
            self.toolbox.require_variables()
        self.model.adapter(self.toolbox, self.options.choice).specs()

    def check_choice(self) -> None:
        choice = self.options.choice
        if choice == "required" and not self.toolbox.allowed:
            raise UsageError("a tool call is required, but there are no tools")
        if choice not in MODES:
            self.options = self.options._replace(choice=self.toolbox.named(choice).name)
            if self.options.choice not in self.toolbox.allowed:
                raise UsageError(f"{choice} is the required tool, but it is not among the allowed ones")

    def change(
        self, *, model: Model | None = None, toolbox: Toolbox | None = None, options: RunOptions | None = None
    ) -> None:
        """Replace some parts. If `check` refuses the outcome, the old ones stay."""
        trial = Runner(model or self.model, toolbox or self.toolbox, options or self.options)
        trial.check()
        self.model, self.toolbox, self.options = trial.model, trial.toolbox, trial.options

    def run(self, prompt: Message | None, parent: RunContext, listener: Listener) -> Finished:
        """Give `listener` every event of `stream`, and return the last."""
        with closing(self.stream(prompt, parent)) as events:
            try:
                for event in events:
                    listener(event)
            except (ToolrunError, Stopped) as failure:  # a signal that came while the listener was at work
                for event in chain([events.throw(failure)], events):
                    listener(event)
        assert isinstance(event, Finished)
        return event

    def stream(self, prompt: Message | None, parent: RunContext) -> Generator[Event, None, None]:
        """Run a prompt to its end; with None, go on from where the history stops.

        A failure or a stop is not raised. It is in the last event, which is always Finished.
        """
        tally = _Tally(self.options.reports_calls)
        tally.earlier = {} if prompt else self.history.statuses_since_prompt()
        with parent.child(self.options.limits) as run:
            run.model, run.approvals = self.model, run.approvals.with_rules(self.options.rules)
            run.journal = run.journal if run.call_id else self.history
            try:
                with closing(self._events(prompt, run)) as events:
                    while True:
                        if type(event := next(events)) in _TALLIED:
                            tally.note(event)
                        yield event
            except StopIteration as end:
                finished = self._answered(tally, end.value)
            except (ToolrunError, Stopped) as failure:
                yield from tally.settled_late(self.history)
                error = self.toolbox.secrets.mask(failure.message)
                finished = Finished(tally.turn, None, failure.exit_code, error, failure.hint, failure=failure)
            except GeneratorExit:  # whoever took the events has gone
                self.history.end(CANCELLED.exit_code, CANCELLED.message)
                raise
        self.history.end(finished.exit_code, finished.error)
        yield replace(
            finished,
            calls=tally.calls,
            usage=run.usage,
            session=self.history.saved_as,
            fullness=self.history.fullness,
            has_schema=bool(self.options.output_schema),
        )

    def summarise(self, parent: RunContext, listener: Listener) -> Usage:
        """Replace the older part of the conversation by the model's summary. Raises ToolrunError."""
        with parent.child() as run:
            for event in Loop(self.model, self.toolbox, self.history, self.options, run).context.summarise():
                listener(event)
        return run.usage

    def _events(self, prompt: Message | None, run: RunContext) -> Generator[Event, None, Any]:
        if (current := self.toolbox.current()) is not self.toolbox:
            self.change(toolbox=current)
        history, choice = self.history, self.options.choice
        loop = Loop(self.model, self.toolbox, history, self.options, run)
        history.settle(OUTCOME_UNKNOWN)
        if prompt:
            history.add(prompt)
        elif choice != "none" and any(
            each.role == "assistant" for each in history.messages[history.last_prompt() :]
        ):
            choice = "auto"  # the request that it binds is over
        if history.held_calls:
            yield from loop.run_held_calls(choice)
        elif history.ends_with_remote_approval:
            # Sending the approval again could make the provider run the call again.
            history.add(Message("user", f"(About the approved call: {OUTCOME_UNKNOWN.text})", automatic=True))
        try:
            return (yield from loop.run(choice))
        finally:
            self.toolbox = loop.toolbox

    def _answered(self, tally: "_Tally", answer: Any) -> Finished:
        last_status = tally.earlier | {call.name: call.status for call in tally.calls} | tally.last_nested
        known = self.toolbox.loaded
        failed = ", ".join(name for name, status in last_status.items() if status != "ok" and name in known)
        if failed and self.options.fail_on_tool_error:
            return Finished(tally.turn, answer, ExitCode.FAULTS, f"the last call to {failed} failed")
        return Finished(tally.turn, answer, ExitCode.OK)


class _Tally:
    """What Finished reports, gathered from the events before it. Unless `in_full`, old calls are dropped."""

    def __init__(self, in_full: bool) -> None:
        self.turn, self._in_full = 0, in_full
        self._calls: dict[str, CallResult | None] = {}  # in the model's order
        self._this_turn: list[str] = []
        self.earlier: dict[str, Status] = {}  # by tool, from before the prompt was resumed
        self.last_nested: dict[str, Status] = {}  # by tool, if its latest call was an agent's or a script's

    @property
    def calls(self) -> tuple[CallResult, ...]:
        return tuple(filter(None, self._calls.values()))

    def note(self, event: Event) -> None:
        match event:
            case CallResult() if event.parent:
                self.last_nested[event.name] = event.status
            case _ if event.parent:
                pass
            case TurnStarted():
                self.turn, self._this_turn = event.turn, []
                if not self._in_full:
                    latest = {call.name: call for call in self.calls}
                    self._calls = {call.id: call for call in latest.values()}
            case CallStarted():
                self._calls[event.id] = None
                self._this_turn.append(event.id)
            case CallResult():
                self._calls[event.id] = event
                self.last_nested.pop(event.name, None)
            case Retry():
                while self._this_turn:
                    self._calls.pop(self._this_turn.pop(), None)

    def settled_late(self, history: History) -> list[CallResult]:
        """The results that calls got as the run broke off, when no event could be sent."""
        unreported = {call_id for call_id, event in self._calls.items() if event is None}
        late = [result_event(self.turn, *pair) for pair in history.last_answered if pair[0].id in unreported]
        self._calls.update((event.id, event) for event in late)
        return late
