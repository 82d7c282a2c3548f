"""The one path of every call: check it, have it approved, run it.

A model's call, `toolrun call`, an MCP client's call, a handler test and one tool's call to another all
come through here. It knows no history and no endpoint.
"""

import json
import time
from collections.abc import Callable
from dataclasses import replace
from itertools import count
from typing import NamedTuple

from toolrun.core.cancel import Cancel
from toolrun.core.errors import ApprovalNeeded
from toolrun.core.events import CallOutput, CallReady, CallResult, CallRunning, CallStarted, Event
from toolrun.core.json_text import parsed_arguments
from toolrun.core.limits import MAX_INPUT_BYTES
from toolrun.core.messages import Call, JsonObject, Reason, Result, not_run
from toolrun.core.tool import Tool
from toolrun.tools.run import RunContext
from toolrun.tools.toolbox import Refused, Toolbox

Listener = Callable[[Event], None]


class CheckedCall(NamedTuple):
    """A call that has passed its checks, with the arguments that its handler gets."""

    call: Call
    tool: Tool
    arguments: JsonObject

    @property
    def read_only(self) -> bool:
        # With no handler, it is one of toolrun's own tools, or a provider's MCP tool.
        return self.tool.handler.read_only if self.tool.handler else not self.call.remote

    @property
    def lane(self) -> str | None:
        """Neighbours in the same lane may run together."""
        if self.read_only:
            return "read_only"
        return "parallel" if self.tool.handler and self.tool.handler.parallel else None


class Executor:
    """The maker of one run's calls. `execute` takes a call all the way; a scheduler uses the steps apart.

    With `uncut`, a result is not held to the tool's `max_output`. With `exact`, it keeps its redraws.
    """

    def __init__(
        self, toolbox: Toolbox, run: RunContext, *, uncut: bool = False, exact: bool = False
    ) -> None:
        self.toolbox, self._run = toolbox, run
        self._uncut, self._exact = uncut, exact

    def execute(
        self,
        call: Call,
        tool: Tool | None,
        listener: Listener = lambda event: None,
        cancel: Cancel | None = None,
        turn: int = 0,
    ) -> tuple[Result, CallResult]:
        """Check, approve and run. A refusal is a result too. With nobody to ask, raises ApprovalNeeded."""
        try:
            checked = self.check(call, tool)
            listener(CallReady(turn, call.id, call.name, checked.arguments))
            self.approve(checked)
        except Refused as refusal:
            result = self.refused(call, refusal)
            return result, result_event(turn, call, result)
        listener(CallRunning(turn, call.id, call.name))
        result = self.run(checked, turn, listener, cancel or self._run.cancel)
        return result, result_event(turn, call, result, checked.arguments)

    def check(self, call: Call, tool: Tool | None, strict_nulls: bool = False) -> CheckedCall:
        """Raises Refused."""
        if not tool or not (tool.handler or tool.function or call.remote):
            raise Refused(Reason.UNKNOWN_TOOL, "there is no such tool.")
        if not call.remote:
            return CheckedCall(call, tool, self.toolbox.check(tool, call.arguments, strict_nulls))
        self.toolbox.require_allowed(tool)
        arguments = parsed_arguments(call.arguments)
        return CheckedCall(call, tool, arguments if isinstance(arguments, dict) else {"arguments": arguments})

    def must_ask(self, checked: CheckedCall) -> bool:
        """Whether `approve` would have to ask somebody."""
        needs_approval = checked.call.remote or (checked.tool.handler and checked.tool.handler.confirm)
        return bool(needs_approval) and not self._run.approvals.granted(checked.call.name)

    def approve(self, checked: CheckedCall) -> None:
        """Raises Refused after a no, and ApprovalNeeded if there is nobody to ask."""
        if not self.must_ask(checked):
            return
        if not (answer := self._run.approvals.decide(checked.call.name, checked.arguments)):
            raise ApprovalNeeded(checked.call.name)
        if answer.verdict == "no":
            raise Refused(Reason.DENIED, f"the user denied it. {answer.reason}".strip())

    def run(self, checked: CheckedCall, turn: int, listener: Listener, cancel: Cancel) -> Result:
        """Run an approved call to its end, on this thread. `listener` gets its output as it comes."""
        call, tool, arguments = checked
        began = time.monotonic()
        if call.remote:  # the provider runs it when it gets this result
            result = Result("", "ok", "approved")
        elif tool.function:
            result = tool.function(arguments)
        else:
            if self._uncut and tool.handler:
                tool = tool._replace(handler=tool.handler._replace(max_output=MAX_INPUT_BYTES))
            caller = _Caller(self.toolbox, self._run, call, turn, listener, cancel)
            result = self.toolbox.handlers.run(
                tool, arguments, caller=caller, cancel=cancel, exact=self._exact
            )
        return result._replace(call_id=call.id, seconds=time.monotonic() - began)

    def refused(self, call: Call, refusal: Refused) -> Result:
        """The result that tells a caller why its call did not run."""
        mask = self.toolbox.secrets.mask
        result = not_run(refusal.reason, mask(str(refusal)), mask(call.name[:200]) or "The call")
        return result._replace(call_id=call.id)


class _Caller:
    """A handler's way back into the run: its events and calls become children of its own call."""

    def __init__(
        self, toolbox: Toolbox, run: RunContext, call: Call, turn: int, listener: Listener, cancel: Cancel
    ) -> None:
        self._toolbox, self._run, self._call = toolbox, run, call
        self._turn, self._listener, self._cancel = turn, listener, cancel
        self._numbers = count(1)

    def show(self, text: str) -> None:
        self._listener(CallOutput(self._turn, self._call.id, self._call.name, text))

    def emit(self, event: Event) -> None:
        self._listener(event if event.parent else replace(event, parent=self._call.id))

    def call(self, name: str, arguments: JsonObject) -> Result:
        call = Call(f"{self._call.id}.{next(self._numbers)}", name, json.dumps(arguments, ensure_ascii=False))
        self.emit(CallStarted(self._turn, call.id, name))
        result, event = Executor(self._toolbox, self._run, uncut=True).execute(
            call, self._toolbox.tools.get(name), self.emit, self._cancel, self._turn
        )
        self.emit(event)
        return result


def result_event(turn: int, call: Call, result: Result, arguments: JsonObject | None = None) -> CallResult:
    """`arguments` are those that the handler got, if the call ran to its end."""
    return CallResult(
        turn,
        call.id,
        call.name,
        parsed_arguments(call.arguments) if arguments is None else arguments,
        result.status,
        result.text,
        result.seconds,
        tuple(each.name for each in result.attachments),
        result.truncated,
        result.withheld,
        result.reason,
        "\n".join(filter(None, [result.cause, result.output])) if result.reason else "",
    )
