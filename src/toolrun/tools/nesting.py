"""A handler's way back into the run, and the record of the calls that it makes.

A nested call's id is a path, `call_3/call_1`, so it is unique however many agents run side by side.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import count
from typing import NamedTuple

from toolrun.core.cancel import Cancel
from toolrun.core.errors import HandlerFailed, Stopped
from toolrun.core.events import CallEvent, CallOutput, Event, Listener
from toolrun.core.limits import MAX_AGENT_DEPTH
from toolrun.core.messages import Call, JsonObject, Reason, Result
from toolrun.core.spool import Spool
from toolrun.core.tool import Tool
from toolrun.tools.approval import Relay
from toolrun.tools.run_context import Delegate, RunContext
from toolrun.tools.toolbox import Toolbox

_RECORDED_OF_RESULT = 50_000  # characters


class OuterCall(NamedTuple):
    """The call that a handler is running, and the ways to reach whoever made it."""

    call: Call
    tool: Tool
    arguments: JsonObject
    approved_by: str | None
    turn: int
    listener: Listener
    cancel: Cancel
    relay: Relay


class CallerOfHandler:
    """What `handlers.job.Caller` describes. The events and calls of its work become children of its call."""

    def __init__(
        self, origin: OuterCall, toolbox: Toolbox, run: RunContext, new_spool: Callable[[], Spool | None]
    ) -> None:
        self._origin, self._toolbox, self._run, self.new_spool = origin, toolbox, run, new_spool
        self._numbers = count(1)

    def show(self, text: str) -> None:
        origin = self._origin
        origin.listener(CallOutput(origin.turn, origin.call.id, origin.call.name, text))

    def converse(self) -> str:
        call, tool, arguments, approved_by, *_ = self._origin
        by_user = approved_by is not None and not approved_by.startswith("rule ")
        is_named = by_user or self._run.approvals.names(call, arguments)
        with self._nested() as (delegate, run):
            return delegate.converse(tool, arguments, is_named, self._toolbox, run, self._emit)

    def callees(self) -> list[Tool]:
        return [tool for tool in self._inner.tools.values() if tool.name in self._inner.allowed]

    def call(self, calls: Sequence[tuple[str, JsonObject]]) -> list[Result]:
        numbered = [Call(str(next(self._numbers)), name, json.dumps(given)) for name, given in calls]
        with self._nested() as (delegate, run):
            return delegate.call(numbered, self._inner, run, self._emit)

    @cached_property
    def _inner(self) -> Toolbox:
        return self._toolbox.inside(self._origin.tool)

    @contextmanager
    def _nested(self) -> Iterator[tuple[Delegate, RunContext]]:
        origin, outer = self._origin, self._run
        assert outer.delegate
        if outer.depth >= MAX_AGENT_DEPTH:
            raise HandlerFailed(f"agents may be nested only {MAX_AGENT_DEPTH} deep", verb="was not run")
        with outer.child() as run, origin.cancel.calling(run.cancel.cancel):
            run.call_id, run.depth = nested_id(outer.call_id, origin.call.id), outer.depth + 1
            run.approvals = outer.approvals.nested(origin.relay)
            try:
                yield outer.delegate(), run
            except Stopped:
                if not run.cancel.cancelled:  # a signal, on the main thread
                    raise
                raise HandlerFailed("was cancelled", reason=Reason.INTERRUPTED) from None

    def _emit(self, event: Event) -> None:
        own = self._origin.call.id
        parent = nested_id(own, event.parent) if event.parent else own
        if isinstance(event, CallEvent):
            self._origin.listener(replace(event, parent=parent, id=nested_id(own, event.id)))
        else:
            self._origin.listener(replace(event, parent=parent))


def note_start(run: RunContext, call: Call, *, has_effects: bool) -> None:
    """Record a nested call before it runs, so that not even a crash can hide it."""
    if run.call_id and run.journal:
        fields = {"name": call.name, "arguments": call.arguments, "has_effects": has_effects}
        run.journal.note_nested(
            {"type": "nested_call", "id": nested_id(run.call_id, call.id), "parent": run.call_id, **fields}
        )


def note_end(run: RunContext, result: Result) -> None:
    if run.call_id and run.journal:
        run.journal.note_nested(
            {
                "type": "nested_result",
                "call_id": nested_id(run.call_id, result.call_id),
                "status": result.status,
                "text": result.text[:_RECORDED_OF_RESULT],
                "seconds": round(result.seconds, 3),
                "approved_by": result.approved_by,
                "confined": result.confined,
            }
        )


def note_refusal(run: RunContext, call: Call, result: Result) -> None:
    note_start(run, call, has_effects=False)
    note_end(run, result)


def nested_id(parent: str, call_id: str) -> str:
    """The id of a call inside the call `parent`, if there is one."""
    return f"{parent}/{call_id}" if parent else call_id
