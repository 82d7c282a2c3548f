"""The loop: ask the model, run its calls, and repeat until it answers."""

from collections.abc import Generator, Iterator
from typing import Any

from toolrun.agent.calls import CallChecker
from toolrun.agent.context.keeper import DEFAULT_WINDOW, ContextKeeper
from toolrun.agent.context.reading import read_result
from toolrun.agent.endings import keep_unusable, missing_call, reply_fault
from toolrun.agent.history import History
from toolrun.agent.mending import mending
from toolrun.agent.options import RunOptions
from toolrun.agent.repeats import Repeats
from toolrun.agent.scheduler import CallScheduler
from toolrun.core.errors import BudgetSpent, Incomplete, TurnLimit
from toolrun.core.events import CallStarted, Event, Steered, TurnFinished, TurnStarted
from toolrun.core.messages import JsonObject, Message, Result
from toolrun.core.spelling import option
from toolrun.model.client import ModelClient
from toolrun.model.model import Model
from toolrun.model.output_schema import InvalidAnswer
from toolrun.model.wire.reader import Reply
from toolrun.tools.executor import Executor
from toolrun.tools.run_context import RunContext
from toolrun.tools.toolbox import Toolbox

_LONGEST_EXCERPT = 30_000  # characters


class Loop:
    """The turns of one prompt."""

    def __init__(
        self, model: Model, toolbox: Toolbox, history: History, options: RunOptions, run: RunContext
    ) -> None:
        self._history, self._options, self._run = history, options, run
        self._model, self._repeats = model, Repeats()
        self._use(toolbox)

    def _use(self, toolbox: Toolbox) -> None:
        self.toolbox, options = toolbox, self._options
        self._executor = Executor(toolbox, self._run, new_spool=self._history.kept.new_spool)
        self._client = ModelClient(
            self._model,
            toolbox,
            self._history,
            self._run,
            system=options.system,
            choice=options.choice,
            parallel=options.parallel,
            output_schema=options.output_schema,
        )
        self.context = ContextKeeper(self._model, self._client, self._history, options, self._run)

    def run(self, choice: str) -> Generator[Event, None, Any]:
        """Returns the answer. `choice` is for the first request; after it, only "none" still holds."""
        try:
            return (yield from self._turns(choice))
        except (TurnLimit, BudgetSpent) as limit:
            if loop := self._repeats.loop:
                limit.hint = f"{loop}; if it is polling, {limit.hint}"
            raise

    def _turns(self, choice: str) -> Generator[Event, None, Any]:
        schema, corrected = self._options.output_schema, False
        for turn in range(1, self._options.max_turns + 1):
            if turn > 1 and (current := self.toolbox.current()) is not self.toolbox:
                self._use(current)
            reply = yield from self._turn(turn, choice)
            choice = "none" if choice == "none" else "auto"
            if reply.message.calls or reply.ending == "paused":
                continue
            try:
                return schema.parse(reply.answer) if schema else reply.answer
            except InvalidAnswer as mismatch:
                request = f"That answer does not match the schema: {mismatch}. Give only the corrected JSON."
                self._history.add(Message("user", request, automatic=True))
                if corrected:
                    raise Incomplete(f"the answer does not match the output schema: {mismatch}") from None
                corrected = True
        message = f"the turn limit of {self._options.max_turns} was reached with no final answer"
        raise TurnLimit(message, f"raise {option('max_turns')}")

    def run_held_calls(self, choice: str) -> Iterator[Event]:
        """Run the last reply's calls that waited for approval."""
        self._history.reopen()
        with self._scheduler(0, choice) as scheduler:
            for call in (held := self._history.open_calls):
                yield CallStarted(0, call.id, call.name)
            try:
                yield from scheduler.run(held)
            finally:
                self._run.approvals.call_ids.clear()

    def _turn(self, turn: int, choice: str) -> Generator[Event, None, Reply]:
        # A provider that is in the middle of its own tools must get its turn back as it is.
        history = self._history
        if not (self._run.call_id or history.ends_with_remote_approval or history.is_paused):
            yield from (Steered(turn, message.text) for message in self._run.inbox.deliver(history.add))
        yield TurnStarted(turn)
        with self._scheduler(turn, choice) as scheduler:
            asking = mending(self.context.ask(turn, choice), self._client, self._model, turn)
            reply = yield from scheduler.watch(asking)
            if fault := reply_fault(reply, self._client):
                scheduler.stop()
                keep_unusable(reply, self._history)
            elif fault := self._run.unmeasured_budget():
                self._history.add(reply.message, reply.usage)  # its calls are not run
            else:
                self._history.add(reply.message, reply.usage)
                yield from scheduler.run(reply.message.calls)
        yield TurnFinished(turn, reply.usage, reply.citations)
        if fault := fault or missing_call(reply, choice):
            raise fault
        return reply

    def _scheduler(self, turn: int, choice: str) -> CallScheduler:
        checker = CallChecker(
            self._executor, self._client, self._history, choice, self._read_result, self._repeats
        )
        return CallScheduler(turn, checker, self._executor, self._history, self._run, self._options.parallel)

    def _read_result(self, arguments: JsonObject) -> Result:
        _, window = self._history.fullness or (0, DEFAULT_WINDOW)
        room = min(window, _LONGEST_EXCERPT)  # in characters, so a quarter of the window
        return read_result(self._history, room, arguments)
