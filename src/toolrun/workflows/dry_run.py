"""Asking a model what it would call, through the usual loop and checks, with no handler run."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from toolrun.agent.agent import Agent
from toolrun.agent.history import History
from toolrun.core.errors import EndpointError, Stopped, ToolrunError
from toolrun.core.events import CallDelta, CallResult, Event, Notice, TextDelta, TurnFinished
from toolrun.core.messages import JsonObject, Message, Usage
from toolrun.core.secrets import Secrets
from toolrun.core.tool import Tool
from toolrun.handlers.job import Output
from toolrun.handlers.runner import Handlers
from toolrun.model.client import Model, RunOptions
from toolrun.tools.approval import Approvals
from toolrun.tools.toolbox import Toolbox


class StubHandlers(Handlers):
    """Gives every call the same result."""

    def __init__(self, secrets: Secrets, result: str = "(not run)") -> None:
        super().__init__(secrets)
        self._result = result

    def require_variables(self, tools: Iterable[Tool]) -> None:
        pass

    def run(self, tool: Tool, arguments: JsonObject, **_: Any) -> Output:
        return Output(self._result)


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


class _Seen(ToolrunError):
    """The model has made its choice, which is all that was wanted."""


def dry_run(
    model: Model, toolbox: Toolbox, prompt: str, rules: RunOptions, *, to_the_end: bool = False
) -> DryRun:
    """Run up to the first reply that calls a tool, or `to_the_end`. The toolbox should have StubHandlers."""
    text: list[str] = []
    notices: list[str] = []
    deltas: Counter[str] = Counter()
    chosen: set[str] = set()
    search = model.offer(toolbox, rules.choice).search_tool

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
                raise _Seen("")

    agent = Agent(model, toolbox, History(), Approvals(["*"]), rules)
    finished = agent.run(Message("user", prompt), listen)
    if isinstance(agent.failure, Stopped):
        raise agent.failure
    failure = None if isinstance(agent.failure, _Seen) else agent.failure
    calls = [call for call in finished.calls if call.id in chosen]
    return DryRun(calls, "".join(text), finished.usage, failure, max(deltas.values(), default=0), notices)
