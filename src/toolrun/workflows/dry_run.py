"""Asking a model what it would call, through the usual loop and checks, with no handler run."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from toolrun.agent.options import RunOptions
from toolrun.agent.runner import Runner
from toolrun.core.errors import EndpointError, ExitCode, Stopped, ToolrunError
from toolrun.core.events import CallDelta, CallResult, Event, Notice, TextDelta, TurnFinished
from toolrun.core.messages import Message, Result, Usage
from toolrun.core.rules import Rule
from toolrun.model.model import Model
from toolrun.tools.approval import Approvals
from toolrun.tools.run_context import RunContext
from toolrun.tools.toolbox import Toolbox

_SEEN = Stopped("the model has made its choice, which is all that was wanted", ExitCode.OK)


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
    result: str = "(not run)",
) -> DryRun:
    """Run up to the first reply that calls a tool, or `to_the_end`. Every call gets `result`."""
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
        run.stand_in = lambda *_: lambda _arguments: Result("", "ok", result, output=result)
        finished = Runner(model, toolbox, options).run(Message("user", prompt), run, listen)
    failure = finished.failure
    if isinstance(failure, Stopped) and failure.message != _SEEN.message:
        raise failure
    failure = failure if isinstance(failure, ToolrunError) else None
    calls = [call for call in finished.calls if call.id in chosen]
    return DryRun(calls, "".join(text), finished.usage, failure, max(deltas.values(), default=0), notices)
