"""One run of an agent's test: the whole loop, with stand-ins for the tools that would change something."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from toolrun.agent.runner import Runner
from toolrun.core.callees import patterns_of
from toolrun.core.errors import ExitCode, Stopped
from toolrun.core.events import CallResult, CallStarted, Event, Finished, Notice, Retry, TurnStarted
from toolrun.core.messages import RAN, Call, JsonObject, Message, Result
from toolrun.core.names import matches
from toolrun.core.tool import Tool, ToolTest
from toolrun.tools.run_context import RunContext


class AgentRun(NamedTuple):
    finished: Finished
    called: Sequence[str]  # in order, nested calls too, and whether or not they ran
    ran: Sequence[str]  # of those, the ones that passed their checks
    unprovided: str | None  # a tool with effects that was called, and has no stand-in
    notices: Sequence[str]


def run_agent(runner: Runner, prompt: Message, test: ToolTest, parent: RunContext) -> AgentRun:
    calls: list[CallStarted] = []
    starts: dict[str | None, int] = {}  # where each conversation's latest turn begins among the calls
    unprovided: list[str] = []
    notices: list[str] = []
    refused: set[str] = set()

    def listen(event: Event) -> None:
        match event:
            case CallStarted():
                calls.append(event)
            case CallResult() if event.status not in RAN:
                refused.add(event.id)
            case TurnStarted():
                starts[event.parent] = len(calls)
            case Retry():
                start = starts[event.parent]
                calls[start:] = [call for call in calls[start:] if call.parent != event.parent]
            case Notice():
                notices.append(event.text)

    def refuse(name: str) -> Result:
        unprovided.append(name)
        run.cancel.cancel(Stopped(f"{name} has no stand-in", ExitCode.FAULTS))
        return Result("", "error", "It has no stand-in.")

    def stand_in(thread: str, call: Call, tool: Tool) -> Callable[[JsonObject], Result] | None:
        keys = (
            [tool.name]
            if tool.name in test.given
            else [key for key in test.given if matches(tool.name, [key])]
        )
        if keys:
            text = test.given[keys[0]]
            return lambda _arguments: Result("", "ok", text if text.strip() else "success", output=text)
        if recorded := parent.stand_in and parent.stand_in(thread, call, tool):
            return recorded
        is_harmless = patterns_of(tool) is not None or (tool.handler and tool.handler.read_only)
        return None if is_harmless else lambda _arguments: refuse(tool.name)

    with parent.child() as run:
        run.stand_in = stand_in
        finished = runner.run(prompt, run, listen)
    if (
        isinstance(finished.failure, Stopped)
        and not unprovided
        and not runner.options.limits.ended(finished.failure)
    ):
        raise finished.failure
    ran = [call.name for call in calls if call.id not in refused]
    return AgentRun(finished, [call.name for call in calls], ran, next(iter(unprovided), None), notices)
