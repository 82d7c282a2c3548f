"""The one path of every call: check it, have it approved, run it.

A model's call, `toolrun call`, an MCP client's call, a handler test and one tool's call to another all
come through here. It knows no history and no endpoint.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

from toolrun.core.cancel import Cancel
from toolrun.core.errors import ApprovalNeeded
from toolrun.core.events import CallReady, CallResult, CallRunning, Listener
from toolrun.core.json_text import parsed_arguments
from toolrun.core.limits import MAX_INPUT_BYTES
from toolrun.core.messages import Call, JsonObject, Reason, Result, not_run
from toolrun.core.rules import exact_rule, short_values
from toolrun.core.spelling import option
from toolrun.core.spool import Spool
from toolrun.core.tool import HandlerSpec, Tool
from toolrun.handlers.sandbox import allow_of
from toolrun.tools.approval import Answer, Question, Relay
from toolrun.tools.nesting import CallerOfHandler, OuterCall, note_end, note_refusal, note_start
from toolrun.tools.run_context import RunContext
from toolrun.tools.toolbox import Refused, Toolbox


class CheckedCall(NamedTuple):
    """A call that has passed its checks, with the arguments that its handler gets."""

    call: Call
    tool: Tool
    arguments: JsonObject
    approved_by: str | None = None

    @property
    def needs_approval(self) -> bool:
        if "bare_call" in self.call.mended and self.handler and not self.read_only:
            return True
        return self.call.remote or bool(self.handler and self.handler.confirm)

    @property
    def handler(self) -> HandlerSpec | None:
        """The one that will really run."""
        return None if self.tool.function else self.tool.handler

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
    `new_spool` gives a place for the whole of an output that is cut.
    """

    def __init__(
        self,
        toolbox: Toolbox,
        run: RunContext,
        *,
        uncut: bool = False,
        exact: bool = False,
        new_spool: Callable[[], Spool | None] = lambda: None,
    ) -> None:
        self._new_spool = new_spool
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
            checked = self.approve(checked)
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
            checked = CheckedCall(call, tool, self.toolbox.check(tool, call.arguments, strict_nulls))
            if tool.handler and self._run.stand_in:
                return checked._replace(
                    tool=tool._replace(function=self._run.stand_in(self._run.call_id, call, tool))
                )
            return checked
        self.toolbox.require_allowed(tool)
        arguments = parsed_arguments(call.arguments)
        return CheckedCall(call, tool, arguments if isinstance(arguments, dict) else {"arguments": arguments})

    def must_ask(self, checked: CheckedCall) -> bool:
        """Whether `approve` would have to ask somebody."""
        approvals = self._run.approvals
        if self._obstacle(checked) and checked.call.name not in approvals.unconfined:
            return True
        return checked.needs_approval and not approvals.granted_by(checked.call, checked.arguments)

    def approve(self, checked: CheckedCall) -> CheckedCall:
        """The call as it may run. Raises Refused after a no, and ApprovalNeeded if there is nobody to ask."""
        if checked.read_only and not self.must_ask(checked):
            return self._approved(checked)
        self._run.inbox.require_empty()
        checked = self._approved(checked)
        self._run.inbox.require_empty()  # a question takes time
        return checked

    def _approved(self, checked: CheckedCall) -> CheckedCall:
        if obstacle := self._obstacle(checked):
            checked = self._unconfine(checked, obstacle)
        if not checked.needs_approval:
            return checked
        call, name = checked.call, checked.call.name
        question = Question(name, checked.arguments, lambda: self._preview(checked))
        if not (answer := self._run.approvals.decide(call, question)):
            raise self._held(checked)
        _require_yes(answer)
        return checked._replace(approved_by=answer.by)

    def run(
        self,
        checked: CheckedCall,
        turn: int,
        listener: Listener,
        cancel: Cancel,
        relay: Relay = lambda ask: ask(),
    ) -> Result:
        """Run an approved call to its end, on this thread. `listener` gets its output, and nested events."""
        call, tool, arguments = checked.call, checked.tool, checked.arguments
        began = time.monotonic()
        note_start(self._run, call, has_effects=not checked.read_only)
        if call.remote:  # the provider runs it when it gets this result
            result = Result("", "ok", "approved")
        elif tool.function:
            result = tool.function(arguments)
        else:
            if self._uncut and tool.handler:
                tool = tool._replace(handler=tool.handler._replace(max_output=MAX_INPUT_BYTES))
            origin = OuterCall(call, tool, arguments, checked.approved_by, turn, listener, cancel, relay)
            caller = CallerOfHandler(origin, self.toolbox, self._run, self._new_spool)
            result = self.toolbox.handlers.run(
                tool, arguments, caller=caller, cancel=cancel, exact=self._exact
            )
        result = result._replace(
            call_id=call.id,
            seconds=time.monotonic() - began,
            approved_by=checked.approved_by,
            confined=bool(checked.handler and allow_of(tool)),
        )
        note_end(self._run, result)
        return result

    def refused(self, call: Call, refusal: Refused) -> Result:
        """The result that tells a caller why its call did not run."""
        mask = self.toolbox.secrets.mask
        if refusal.reason is Reason.STEERED and self._run.call_id:  # it will never get to read the message
            refusal = Refused(refusal.reason, f"{refusal} Stop here, and report what has been done.")
        result = not_run(refusal.reason, mask(str(refusal)), mask(call.name[:200]) or "The call")
        note_refusal(self._run, call, result := result._replace(call_id=call.id))
        return result

    def _obstacle(self, checked: CheckedCall) -> str | None:
        return self.toolbox.handlers.cannot_confine(checked.tool) if checked.handler else None

    def _held(self, checked: CheckedCall) -> ApprovalNeeded:
        call, name = checked.call, checked.call.name
        message = f"{name} needs approval, and there is no terminal to ask on"
        if not self._run.call_id:
            return ApprovalNeeded(name, message, f"allow it with {option('approve', name)}", call.id)
        # What it is nested in never starts again, so only a rule can allow the like of it.
        self.refused(call, Refused(Reason.NOBODY_TO_ASK, "nobody could be asked to approve it."))
        rule = self.toolbox.secrets.mask(str(exact_rule(name, short_values(checked.arguments))))
        wider = f", or every call with {option('approve', name)}" if rule != name else ""
        return ApprovalNeeded(name, message, f"allow it with {option('approve', rule)}{wider}")

    def _unconfine(self, checked: CheckedCall, obstacle: str) -> CheckedCall:
        name, handler = checked.call.name, checked.tool.handler
        assert handler
        question = Question(name, checked.arguments, no_sandbox=obstacle)
        if not (answer := self._run.approvals.decide_unconfined(question)):
            message = f"{name} cannot be confined ({obstacle}), and there is no terminal to ask on"
            raise ApprovalNeeded(name, message, f"run it unconfined with {option('no_sandbox')}")
        _require_yes(answer)
        return checked._replace(tool=checked.tool._replace(handler=handler._replace(allow=None)))

    def _preview(self, checked: CheckedCall) -> str:
        """What the call would do, whole and exact. Raises Refused if the preview fails."""
        if not (checked.tool.handler and checked.tool.handler.preview):
            return ""
        handler = checked.tool.handler.for_preview()._replace(max_output=MAX_INPUT_BYTES)
        tool = checked.tool._replace(handler=handler)
        result = self.toolbox.handlers.run(tool, checked.arguments, cancel=self._run.cancel, exact=True)
        self._run.cancel.check()
        if result.is_error:
            report = result.text.removeprefix(f"{tool.name} ")[: checked.tool.handler.max_output]
            raise Refused(Reason.FAILED, f"its preview {report}")
        return result.output or ""


def _require_yes(answer: Answer) -> None:
    if answer.verdict == "no":
        raise Refused(Reason.DENIED, f"the user denied it. {answer.reason}".strip())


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
        result.approved_by,
        result.confined,
        call.mended,
    )
