"""Running the work that is nested in a call: an agent's conversation, or a script's calls."""

import json
from collections.abc import Callable, Sequence

from toolrun.agent.history import History
from toolrun.agent.options import RunOptions
from toolrun.agent.runner import Runner
from toolrun.agent.scheduler import CallScheduler
from toolrun.agent.task import Task
from toolrun.core.errors import (
    ApprovalNeeded,
    HandlerFailed,
    ResourceError,
    SetupError,
    StaleRecording,
    Stopped,
    UsageError,
)
from toolrun.core.events import CallStarted, Finished, Listener
from toolrun.core.messages import Call, JsonObject, Message, Reason, Result
from toolrun.core.tool import Tool
from toolrun.model.model import Model
from toolrun.tools.executor import CheckedCall, Executor
from toolrun.tools.run_context import Limits, RunContext
from toolrun.tools.toolbox import Refused, Toolbox


class Delegator:
    """What `tools.run_context.Delegate` describes.

    `set_up` takes a task and its caller's model, if any, and gives its own. `options` are the command's,
    and `most_turns` is a limit that no agent's file can raise.
    """

    def __init__(
        self,
        set_up: Callable[[Task, Model | None], Model],
        options: RunOptions,
        most_turns: int | None,
    ) -> None:
        self._set_up, self._most_turns = set_up, most_turns
        self._base = options._replace(
            choice="auto", output_schema=None, fail_on_tool_error=False, reports_calls=False, system=""
        )

    def converse(
        self,
        agent: Tool,
        arguments: JsonObject,
        is_named: bool,
        toolbox: Toolbox,
        run: RunContext,
        listener: Listener,
    ) -> str:
        task = Task(agent, arguments)
        try:
            model = self._set_up(task, run.model)
        except UsageError as error:
            raise SetupError(f"the agent {agent.name} cannot run: {error.message}", error.hint) from None
        runner = Runner(model, task.toolbox(toolbox), self._options(task, is_named))
        runner.check_choice()
        finished = runner.run(
            task.prompt(unattended=True),
            run,
            lambda event: None if isinstance(event, Finished) else listener(event),
        )
        if finished.failure:
            raise _failure_of(finished, run, runner.options.limits)
        return (
            json.dumps(finished.answer, ensure_ascii=False)
            if runner.options.output_schema
            else str(finished.answer)
        )

    def call(
        self, calls: Sequence[Call], toolbox: Toolbox, run: RunContext, listener: Listener
    ) -> list[Result]:
        executor, history = Executor(toolbox, run, uncut=True, exact=True), History()
        history.add(Message("assistant", calls=tuple(calls)))
        with CallScheduler(
            0, _ScriptChecker(executor, run), executor, history, run, self._base.parallel
        ) as scheduler:
            for call in calls:
                listener(CallStarted(0, call.id, call.name))
            for event in scheduler.run(calls):
                listener(event)
        return [result for _, result in history.last_answered]

    def _options(self, task: Task, is_named: bool) -> RunOptions:
        options = task.options(self._base, is_named=is_named)
        windows = filter(None, [options.context_window, self._base.context_window])
        turns = min(options.max_turns, self._most_turns or options.max_turns)
        return options._replace(max_turns=turns, context_window=min(windows, default=None))


def _failure_of(finished: Finished, run: RunContext, limits: Limits) -> BaseException:
    """What ends the whole run goes on upwards. The rest is the call's own failure, for its caller to read."""
    failure = finished.failure
    run.cancel.check()
    if isinstance(failure, ApprovalNeeded | ResourceError | StaleRecording):
        return failure
    if isinstance(failure, UsageError):
        return SetupError(failure.message, failure.hint)
    if isinstance(failure, Stopped) and not limits.ended(failure):
        return failure
    run.check_budget()
    reason = Reason.TIMED_OUT if isinstance(failure, Stopped) else Reason.FAILED
    return HandlerFailed(finished.error or "", verb="gave no answer", reason=reason)


class _ScriptChecker:
    """For a script's calls, what `CallChecker` is for a model's."""

    def __init__(self, executor: Executor, run: RunContext) -> None:
        self._executor, self._run = executor, run
        self._model: Model | None = run.model

    def check(self, call: Call) -> CheckedCall | Result:
        replay = self._model.replay if self._model else None
        if replay and (recorded := replay.refusal(self._run.call_id, call.id)):
            return recorded
        try:
            return self._executor.check(call, self._executor.toolbox.tools.get(call.name))
        except Refused as refusal:
            return self._executor.refused(call, refusal)

    def may_start_early(self, name: str, text: str) -> bool:
        return False

    def completed(self, call: Call, result: Result) -> Result:
        result = result._replace(call_id=call.id)
        if result.status in ("denied", "skipped") and self._model and self._model.recorder:
            self._model.recorder.note_denial(self._run.call_id, result)
        return result
