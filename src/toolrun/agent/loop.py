"""The loop: ask the model, run its calls, and repeat until it answers."""

import re
from collections.abc import Generator
from typing import Any

from toolrun.agent.scheduler import CallScheduler
from toolrun.core.errors import ContextOverflow, EndpointError, Incomplete, ToolrunError, TurnLimit
from toolrun.core.events import Event, TurnFinished, TurnStarted
from toolrun.core.messages import Message
from toolrun.core.names import MODES
from toolrun.model.client import ModelClient
from toolrun.model.output_schema import InvalidAnswer
from toolrun.model.tool_adapter import ToolAdapter
from toolrun.model.wire.reader import Reply
from toolrun.tools.approval import Approvals

_MARKUP = r"<tool_call>\s*([{<]|[\w.-]+\s*<)|<function=|\[TOOL_CALLS\]|<\|tool_calls?_"


def run_loop(dialogue: ModelClient, approvals: Approvals, choice: str) -> Generator[Event, None, Any]:
    """Returns the answer. `choice` is for the first request; after it, only "none" still holds."""
    history, rules = dialogue.history, dialogue.rules
    corrected = False
    for turn in range(1, rules.max_turns + 1):
        yield TurnStarted(turn)
        with CallScheduler(turn, dialogue, approvals, choice) as schedule:
            reply = yield from schedule.watch(dialogue.ask(turn, choice))
            calls = reply.message.calls
            if fault := _fault(reply, dialogue):
                schedule.stop()
                _keep_unusable(reply, dialogue)
            else:
                history.add(reply.message, reply.usage)
                yield from schedule.run(calls)
        yield TurnFinished(turn, reply.usage, reply.citations)
        if fault := fault or _missing_call(reply, choice):
            raise fault
        choice = "none" if choice == "none" else "auto"
        if calls or reply.ending == "paused":
            continue
        try:
            return rules.output_schema.parse(reply.answer) if rules.output_schema else reply.answer
        except InvalidAnswer as mismatch:
            request = f"That answer does not match the schema: {mismatch}. Give only the corrected JSON."
            history.add(Message("user", request, automatic=True))
            if corrected:
                raise Incomplete(f"the answer does not match the output schema: {mismatch}") from None
            corrected = True
    raise TurnLimit(
        f"the turn limit of {rules.max_turns} was reached with no final answer", "raise --max-turns"
    )


def _fault(reply: Reply, dialogue: ModelClient) -> ToolrunError | None:
    """Why nothing in this reply may be run or taken as the answer."""
    match reply.ending:
        case "token_limit":
            return Incomplete("the reply was cut off at the token limit", "raise max_tokens in the profile")
        case "context_limit":
            return ContextOverflow("the reply was cut off, because the model's context is full")
        case "refused":
            return Incomplete(f"the model refused to answer: {reply.detail}")
        case "other":
            return Incomplete(f"the reply ended early, with the reason {reply.detail}")
    if reply.message.calls or reply.ending == "paused":
        return None
    if not (answer := reply.answer.strip()):
        return Incomplete("the model's reply is empty")
    if _is_unparsed_call(answer, dialogue.offer):
        return EndpointError(
            f"the server did not parse the model's tool call, and sent it as text: {answer[:200]}",
            "turn on its tool parser: --jinja for llama.cpp, --enable-auto-tool-choice for vLLM",
        )
    return None


def _is_unparsed_call(answer: str, offer: ToolAdapter) -> bool:
    """The whole text is a call's markup, or it ends with one that names a tool of this run."""
    if offer.toolbox.tools and answer[0] in "<[" and re.match(_MARKUP, answer):
        return True
    last = answer.rpartition("<tool_call>")[2] if answer.endswith("</tool_call>") else ""
    return any(offer.tool_name("", name) for name in re.findall(r'(?:"name":\s*"|function=)([\w.-]+)', last))


def _keep_unusable(reply: Reply, dialogue: ModelClient) -> None:
    """What was cut off stays, so that the model can be asked to go on. A refusal would only breed more."""
    message, history = reply.message, dialogue.history
    if reply.ending in ("token_limit", "context_limit") and (message.text or message.calls or reply.builtins):
        history.add(message, reply.usage)
        history.settle("skipped", "The call was not run: the reply was cut off at the token limit.")
        if not message.calls:
            history.add(Message("user", "(That reply was cut off at the token limit.)", automatic=True))
    else:
        history.spend(reply.usage)


def _missing_call(reply: Reply, choice: str) -> ToolrunError | None:
    called = {call.name for call in reply.message.calls} | set(reply.builtins)
    hint = "some endpoints ignore a tool choice; say in the prompt too that the tool is to be used"
    if choice == "required" and not called:
        return Incomplete("a tool call was required, but the model made none", hint)
    if choice not in MODES and choice not in called and not reply.builtins:
        return Incomplete(f"a call to {choice} was required, but the model did not make it", hint)
    return None
