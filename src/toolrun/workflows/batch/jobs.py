"""A row's conversation: its model, tools, options and prompt, from the command's and its own."""

import json
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from toolrun.agent.context.kept import Kept
from toolrun.agent.history import History
from toolrun.agent.options import RunOptions
from toolrun.agent.runner import Runner
from toolrun.agent.task import Task
from toolrun.core.attachments import compose
from toolrun.core.errors import UsageError
from toolrun.core.events import Finished, Listener
from toolrun.core.messages import Attachment, Message
from toolrun.core.placeholders import fill, names_in
from toolrun.core.spelling import option
from toolrun.core.tool import Tool
from toolrun.model.model import Model
from toolrun.model.output_schema import OutputSchema
from toolrun.runtime.runtime import Runtime
from toolrun.tools.run_context import RunContext
from toolrun.tools.toolbox import Toolbox
from toolrun.workflows.batch.record import BadRow, key_of
from toolrun.workflows.batch.request import RowRequest
from toolrun.workflows.batch.rows import Row


class RowJob(NamedTuple):
    row: Row
    model: Model
    toolbox: Toolbox
    options: RunOptions
    prompt: Message

    def run(self, attached: Sequence[str | Attachment], parent: RunContext, listener: Listener) -> Finished:
        history = History(kept=Kept(may_spill=True))
        for message in self.row.request.earlier:
            history.add(message)
        prompt = compose([self.prompt.text, *self.prompt.attachments, *attached])
        return Runner(self.model, self.toolbox, self.options, history).run(prompt, parent, listener)


class RowJobs:
    """Makes each row's job. It does so for every row before anything is sent, so it must be quick."""

    def __init__(self, runtime: Runtime, runner: Runner) -> None:
        self._runtime, self._runner = runtime, runner
        self._for_all: Mapping[str, Any] = runtime.layers.get("arg", {})
        self._assigned: Runner | None = None  # the agent's, for a row with no binds of its own
        layers = runtime.layers
        self._has_own_model = bool(layers.is_chosen("profile") or layers.get("local"))

    def of(self, row: Row) -> RowJob:
        """Raises BadRow or UsageError."""
        toolbox, options, prompt = self._toolbox(row), self._runner.options, row.request.prompt
        if agent := self._runtime.agent:
            if name := min(row.arguments.keys() & self._for_all.keys(), default=None):
                raise BadRow(f'"{name}" is already given by {option("arg")}')
            task = self._task(agent, row, toolbox)
            toolbox, options = self._for_task(task, toolbox)
            prompt = task.prompt(prompt)
        if not prompt:
            raise BadRow("neither the row nor the agent has a prompt")
        return RowJob(row, self._model(row.request), toolbox, self._options(options, row.request), prompt)

    def check(self) -> None:
        """Once the rows have been read: raise UsageError for what would keep a request from being built."""
        if self._assigned:
            self._assigned.check()

    def _task(self, agent: Tool, row: Row, toolbox: Toolbox) -> Task:
        values = {**self._for_all, **row.arguments}
        try:
            return Task.checked(agent, values, toolbox)
        except UsageError:
            for name in agent.parameters.get("required", ()):
                if name not in values and (key := key_of(name, row.input)):
                    how = f'fill it, delete the row, or take "{name}" out of "required"'
                    raise BadRow(f'"{key}" is empty, and {agent.name} needs it; {how}') from None
            raise

    def _toolbox(self, row: Row) -> Toolbox:
        toolbox = self._runner.toolbox
        if not row.bind:
            return toolbox
        if name := min(row.bind.keys() & toolbox.bind.keys(), default=None):
            raise BadRow(f'"{name}" is already bound by {option("bind")}')
        toolbox = toolbox.narrowed(toolbox.only, row.bind)
        toolbox.require_parameters(row.bind)
        return toolbox

    def _for_task(self, task: Task, outer: Toolbox) -> tuple[Toolbox, RunOptions]:
        """Only the system prompt and the binds depend on the arguments, so the rest is made once."""
        self._assigned = self._assigned or self._runtime.assign(self._runner, task)
        toolbox, options, settings = self._assigned.toolbox, self._assigned.options, task.settings
        if options.system is not None:
            options = options._replace(system=fill(settings.system, task.arguments))
        if outer is not self._runner.toolbox or any(names_in(str(each)) for each in settings.bind.values()):
            toolbox = task.toolbox(outer)
        return toolbox, options

    def _model(self, request: RowRequest) -> Model:
        """As with an agent's file, a flag beats the row, and the row beats the configuration."""
        model, is_chosen = self._runner.model, self._runtime.layers.is_chosen
        changes = {name: value for name, value in request.settings.items() if not is_chosen(name)}
        if self._has_own_model:
            changes.pop("model", None)
        if request.extra_body:
            if request.api != model.settings.api and (
                name := min(request.extra_body.keys() - {"top_p"}, default=None)
            ):
                raise BadRow(f'the body\'s "{name}" can be sent only with {option("api", request.api)}')
            changes["extra_body"] = _Hashable(model.settings.extra_body, **request.extra_body)
        return model.variant(changes) if changes else model

    def _options(self, options: RunOptions, request: RowRequest) -> RunOptions:
        if request.system:
            shared = self._runner.model.settings.system if options.system is None else options.system
            options = options._replace(system=f"{shared}\n\n{request.system}" if shared else request.system)
        if request.output_schema is not None and not options.output_schema:
            options = options._replace(output_schema=_output_schema(json.dumps(request.output_schema)))
        return options


class _Hashable(dict[str, Any]):
    """A model keeps its variants by their settings."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(json.dumps(self, sort_keys=True))


@lru_cache(maxsize=64)
def _output_schema(text: str) -> OutputSchema:
    try:
        return OutputSchema.load(json.loads(text))
    except UsageError as error:
        raise BadRow(error.message.replace(option("output_schema"), "the body's schema", 1)) from None
