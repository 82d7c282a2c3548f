"""Mending a model's calls, before the history, the checks, approval or a handler sees them.

A slip is mended only when the call is invalid as it was sent, and exactly one reading makes it valid.
"""

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import replace

from toolrun.core.events import CallDelta, CallStarted, Event, Notice
from toolrun.core.generators import Returning
from toolrun.core.messages import Call, Reason
from toolrun.core.spelling import option
from toolrun.core.tool import Tool
from toolrun.model.client import ModelClient
from toolrun.model.model import Model
from toolrun.model.tool_adapter import ToolAdapter
from toolrun.model.wire.reader import Reply
from toolrun.schema.parsing import may_have_slips
from toolrun.tools.toolbox import Refused


def mending(
    stream: Generator[Event, None, Reply], client: ModelClient, model: Model, turn: int
) -> Generator[Event, None, Reply]:
    """A reply's events with the tools' real names, and the reply with its calls mended."""
    if not client.mends:
        return (yield from stream)
    real_names: dict[str, str] = {}  # by call id
    with closing(stream):
        for event in (events := Returning(stream)):
            if (
                type(event) is CallStarted
                and not event.builtin
                and (tool := _misnamed_tool(event.name, client.adapter))
            ):
                real_names[event.id] = tool.name
            if real_names and isinstance(event, CallStarted | CallDelta) and event.id in real_names:
                event = replace(event, name=real_names[event.id])
            yield event
    yield from _report_unparsed(reply := events.value, client.adapter, model, turn)
    calls = tuple(_mended(call, client.adapter) for call in reply.message.calls)
    return reply._replace(message=reply.message._replace(calls=calls))


def _mended(call: Call, adapter: ToolAdapter) -> Call:
    if call.remote:
        return call
    if tool := _misnamed_tool(call.name, adapter):
        call = call._replace(name=tool.name, mended=(*call.mended, "name"))
    tool = adapter.find(call.name)
    if not tool or tool.strict or call.garbled:
        return call
    if not (
        may_have_slips(call.arguments) and _refusal(tool, call.arguments, adapter) is Reason.BAD_ARGUMENTS
    ):
        return call
    from toolrun.schema.mending import mend

    arguments, slips = mend(adapter.toolbox.parameters(tool), call.arguments)
    if not slips or _refusal(tool, arguments, adapter):
        return call
    return call._replace(arguments=arguments, mended=(*call.mended, *slips))


def _misnamed_tool(name: str, adapter: ToolAdapter) -> Tool | None:
    return None if adapter.find(name) else adapter.meant(name)


def _refusal(tool: Tool, arguments: str, adapter: ToolAdapter) -> Reason | None:
    try:
        adapter.toolbox.check(tool, arguments, adapter.sends_nulls(tool))
    except Refused as refusal:
        return refusal.reason
    return None


def _report_unparsed(reply: Reply, adapter: ToolAdapter, model: Model, turn: int) -> Iterator[Event]:
    slips = {slip for call in reply.message.calls for slip in call.mended}
    if slips and not (adapter.in_text or model.unparsed_reported):
        model.unparsed_reported = True
        doubt = " (bare JSON might be an answer, so it needs approval unless the tool is read_only)"
        doubt *= "bare_call" in slips
        yield Notice(
            turn,
            f"the server did not parse the model's tool call, so toolrun read it from the text{doubt}; "
            f"turn on the server's tool parser, or use {option('tool_calls', 'text')}",
        )
