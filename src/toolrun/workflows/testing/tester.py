"""Running the `tests:` of tool files."""

import json
import random
import time
from collections.abc import Callable, Sequence
from itertools import groupby, product
from typing import NamedTuple

from toolrun.agent.options import RunOptions
from toolrun.agent.runner import Runner
from toolrun.agent.task import Task, agent_settings
from toolrun.core.attachments import compose
from toolrun.core.callees import names_any
from toolrun.core.errors import EndpointError, StaleRecording, UsageError, did_you_mean
from toolrun.core.messages import Call, Usage
from toolrun.core.tool import Tool, ToolTest
from toolrun.model.model import Model
from toolrun.runtime.runtime import Runtime
from toolrun.tools.executor import Executor
from toolrun.tools.toolbox import Toolbox
from toolrun.workflows.dry_run import dry_run
from toolrun.workflows.pool import work_through
from toolrun.workflows.testing.agent_run import run_agent
from toolrun.workflows.testing.expectations import choice_mismatch, result_mismatch, run_mismatch


class Case(NamedTuple):
    tool: Tool
    test: ToolTest

    @property
    def name(self) -> str:
        given = self.test.args if self.test.prompt is None else self.test.prompt
        if self.is_of_agent and not given:
            return self.tool.name
        return f"{self.tool.name} {json.dumps(given, ensure_ascii=False)}"

    @property
    def is_of_agent(self) -> bool:
        return agent_settings(self.tool) is not None

    @property
    def needs_model(self) -> bool:
        return self.is_of_agent or self.test.prompt is not None

    @property
    def location(self) -> str:
        return f"{self.tool.path}:{self.test.line}"


class ModelUnderTest(NamedTuple):
    """A model, and how many tools it is offered: all of them, if None."""

    label: str
    model: Model
    tool_count: int | None = None
    is_chosen: bool = False  # by the user, and so over the model in an agent's file


class Verdict:
    """All the runs of one test, with one model if it is a prompt test."""

    def __init__(self, case: Case, tested_model: ModelUnderTest | None = None) -> None:
        self.case, self.tested_model = case, tested_model
        self.runs = 0
        self.failures: list[tuple[str, str]] = []  # what was expected, and what happened
        self.usage = Usage()
        self.seconds = 0.0
        self.turns = 0

    @property
    def passes(self) -> int:
        return self.runs - len(self.failures)

    def passed(self, min_pass: float) -> bool:
        return self.passes / self.runs >= (min_pass if self.tested_model else 1) - 1e-9


class _Run(NamedTuple):
    verdict: Verdict
    mismatch: tuple[str, str] | None
    seconds: float
    usage: Usage = Usage()
    notices: Sequence[str] = ()
    turns: int = 1


class Tester:
    """The runner of tests. `progress` is told of each run as it ends: its verdict, usage and warnings."""

    def __init__(
        self,
        toolbox: Toolbox,
        runtime: Runtime,
        jobs: int,
        progress: Callable[[bool, Usage, Sequence[str]], None],
    ) -> None:
        self._toolbox, self._runtime, self._jobs, self._progress = toolbox, runtime, jobs, progress
        self._run = runtime.run
        self._reached: set[Model] = set()

    def run_handlers(self, cases: Sequence[Case]) -> list[Verdict]:
        """In the files' order. As in a reply, only neighbours that change nothing run together."""
        verdicts = [Verdict(case) for case in cases]
        for read_only, group in groupby(
            verdicts, lambda v: bool(v.case.tool.handler and v.case.tool.handler.read_only)
        ):
            neighbours = list(group)
            work_through(
                neighbours,
                self._run_handler,
                self._count,
                min(self._jobs if read_only else 1, len(neighbours)),
            )
        return verdicts

    def ask_models(
        self, cases: Sequence[Case], tested_models: Sequence[ModelUnderTest], repeat: int, options: RunOptions
    ) -> list[Verdict]:
        verdicts = [Verdict(case, tested_model) for case, tested_model in product(cases, tested_models)]
        runs = (verdict for verdict in verdicts for _ in range(repeat))
        work_through(
            runs,
            lambda verdict: (
                self._run_agent(verdict) if verdict.case.is_of_agent else self._ask(verdict, options)
            ),
            self._count,
            self._jobs,
        )
        return verdicts

    def _count(self, run: _Run) -> None:
        verdict = run.verdict
        verdict.runs, verdict.turns = verdict.runs + 1, verdict.turns + run.turns
        verdict.failures += [run.mismatch] if run.mismatch else []
        verdict.usage, verdict.seconds = verdict.usage.plus(run.usage), verdict.seconds + run.seconds
        self._progress(run.mismatch is None, run.usage, run.notices)

    def _run_handler(self, verdict: Verdict) -> _Run:
        (tool, test), began = verdict.case, time.monotonic()
        assert tool.handler
        handler = tool.handler._replace(
            cwd=test.cwd or tool.handler.cwd, env={**tool.handler.env, **test.env}
        )
        call = Call("test", tool.name, json.dumps(test.args))
        with self._run.child() as run:
            run.stand_in = None  # a recording is of the prompt tests
            result, _ = Executor(self._toolbox, run, uncut=True).execute(call, tool._replace(handler=handler))
        return _Run(
            verdict, result_mismatch(test.expect, result.text, result.is_error), time.monotonic() - began
        )

    def _ask(self, verdict: Verdict, options: RunOptions) -> _Run:
        (tool, test), tested_model, began = verdict.case, verdict.tested_model, time.monotonic()
        assert tested_model and test.prompt is not None
        outcome = dry_run(
            tested_model.model, self._offered(tool, tested_model.tool_count), test.prompt, options, self._run
        )
        self._require_endpoint(tested_model.model, outcome.failure)
        mismatch = choice_mismatch(test.expect, tool.name, outcome)
        return _Run(verdict, mismatch, time.monotonic() - began, outcome.usage, outcome.notices)

    def _run_agent(self, verdict: Verdict) -> _Run:
        (tool, test), tested_model, began = verdict.case, verdict.tested_model, time.monotonic()
        assert tested_model
        if stray := self._stray_name(test):
            return _Run(verdict, ("a test that names only loaded tools", stray), 0, turns=0)
        try:
            task = Task.checked(tool, test.args or {}, self._toolbox)
        except UsageError as error:
            return _Run(verdict, result_mismatch(test.expect, error.message, is_error=True), 0, turns=0)
        model = self._runtime.set_up(task, tested_model.model, keeps_model=tested_model.is_chosen)
        runner = self._runtime.assign(Runner(model, self._toolbox, RunOptions()), task)
        prompt = task.prompt(compose([test.prompt or ""]), unattended=True)
        assert prompt
        outcome = run_agent(runner, prompt, test, self._run)
        self._require_endpoint(model, (finished := outcome.finished).failure)
        mismatch = run_mismatch(test.expect, outcome)
        return _Run(
            verdict, mismatch, time.monotonic() - began, finished.usage, outcome.notices, finished.turn
        )

    def _stray_name(self, test: ToolTest) -> str | None:
        """A misspelt name would make a check that cannot fail, or let the real tool run."""
        tools = self._toolbox.loaded.values()
        for name in (*test.given, *test.expect.get("not_called", ())):
            if not any(names_any([name], tool) for tool in tools):
                return f'"{name}"{did_you_mean(name, self._toolbox.loaded)}'
        return None

    def _require_endpoint(self, model: Model, failure: BaseException | None) -> None:
        """An endpoint that has never answered, like a stale recording, says nothing about the tools."""
        if not isinstance(failure, EndpointError):
            self._reached.add(model)
        elif model not in self._reached or isinstance(failure, StaleRecording):
            raise failure

    def _offered(self, tested: Tool, count: int | None) -> Toolbox:
        """The tested tool among others. The draw is seeded, and a larger count adds to a smaller one's."""
        if count is None:
            return self._toolbox
        others = sorted(self._toolbox.allowed - {tested.name})
        random.Random(tested.name).shuffle(others)
        return self._toolbox.subset({tested.name, *others[: count - 1]})
