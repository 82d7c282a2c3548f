"""Asking a model what it would call, through the usual loop and checks, with no handler run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from toolrun.agent.options import RunOptions
from toolrun.agent.runner import Runner
from toolrun.core.errors import EndpointError, ExitCode, Stopped, ToolrunError
from toolrun.core.events import CallDelta, CallResult, Event, Notice, TextDelta, TurnFinished
from toolrun.core.messages import JsonObject, Message, Result, Usage
from toolrun.core.secrets import Secrets
from toolrun.core.tool import Tool
from toolrun.handlers.dispatch import Handlers
from toolrun.model.model import Model
from toolrun.tools.approval import Approvals
from toolrun.tools.rules import Rule
from toolrun.tools.run import RunContext
from toolrun.tools.toolbox import Toolbox

_SEEN = Stopped("the model has made its choice, which is all that was wanted", ExitCode.OK)


class StubHandlers(Handlers):
    """Handlers that run nothing, and give every call the same result."""

    def __init__(self, secrets: Secrets, result: str = "(not run)") -> None:
        super().__init__(secrets)
        self._result = result

    def require_variables(self, tools: Iterable[Tool]) -> None:
        pass

    def cannot_confine(self, tool: Tool) -> None:
        pass

    def run(self, tool: Tool, arguments: JsonObject, **_: Any) -> Result:
        return Result("", "ok", self._result, output=self._result)


class DryRun(NamedTuple):
    calls: Sequence[CallResult]  # without the searches for deferred tools
    text: str
    usage: Usage
    failure: ToolrunError | None
    most_deltas: int  # in one call's arguments
    notices: Sequence[str]

    @property
    def unreachable(self) -> bool:
        return isinstance(self.failure, EndpointError)


def dry_run(
    model: Model,
    toolbox: Toolbox,
    prompt: str,
    options: RunOptions,
    parent: RunContext,
    *,
    to_the_end: bool = False,
) -> DryRun:
    """Run up to the first reply that calls a tool, or `to_the_end`. The toolbox should have StubHandlers."""
    text: list[str] = []
    notices: list[str] = []
    deltas: Counter[str] = Counter()
    chosen: set[str] = set()
    search = model.adapter(toolbox, options.choice).search_tool

    def listen(event: Event) -> None:
        match event:
            case TextDelta():
                text.append(event.text)
            case Notice():
                notices.append(event.text)
            case CallDelta():
                deltas[event.id] += 1
            case CallResult() if not (search and event.name == search.name):
                chosen.add(event.id)
            case TurnFinished() if chosen and not to_the_end:
                run.cancel.cancel(_SEEN)

    with parent.child() as run:
        run.approvals = Approvals([Rule("*")])
        finished = Runner(model, toolbox, options).run(Message("user", prompt), run, listen)
    failure = finished.failure
    if isinstance(failure, Stopped) and failure.message != _SEEN.message:
        raise failure
    failure = failure if isinstance(failure, ToolrunError) else None
    calls = [call for call in finished.calls if call.id in chosen]
    return DryRun(calls, "".join(text), finished.usage, failure, max(deltas.values(), default=0), notices)
