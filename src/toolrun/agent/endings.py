"""Replies that cannot be used: cut off, refused, empty, or without the call that was required."""

import re

from toolrun.agent.history import History
from toolrun.core.errors import ContextOverflow, EndpointError, Incomplete, ToolrunError
from toolrun.core.messages import Message, Reason, not_run
from toolrun.core.names import MODES
from toolrun.core.spelling import option
from toolrun.model.client import ModelClient
from toolrun.model.wire.reader import Reply

_MARKUP = r"<tool_call>\s*([{<]|[\w.-]+\s*<)|<function=|\[TOOL_CALLS\]|<\|tool_calls?_"


def reply_fault(reply: Reply, client: ModelClient) -> ToolrunError | None:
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
    if _is_unparsed_call(answer, client):
        return EndpointError(
            f"the server did not parse the model's tool call, and sent it as text: {answer[:200]}",
            "turn on its tool parser (--jinja for llama.cpp, --enable-auto-tool-choice for vLLM), "
            f"or use {option('tool_calls', 'text')}",
        )
    return None


def keep_unusable(reply: Reply, history: History) -> None:
    """What was cut off stays, so that the model can be asked to go on. A refusal would only breed more."""
    message = reply.message
    if reply.ending in ("token_limit", "context_limit") and (message.text or message.calls or reply.builtins):
        history.add(message, reply.usage)
        history.settle(not_run(Reason.CUT_SHORT, "the reply was cut off at the token limit."))
        if not message.calls:
            history.add(Message("user", "(That reply was cut off at the token limit.)", automatic=True))
    else:
        history.spend(reply.usage)


def missing_call(reply: Reply, choice: str) -> ToolrunError | None:
    called = {call.name for call in reply.message.calls} | set(reply.builtins)
    hint = "some endpoints ignore a tool choice; say in the prompt too that the tool is to be used"
    if choice == "required" and not called:
        return Incomplete("a tool call was required, but the model made none", hint)
    if choice not in MODES and choice not in called and not reply.builtins:
        return Incomplete(f"a call to {choice} was required, but the model did not make it", hint)
    return None


def _is_unparsed_call(answer: str, client: ModelClient) -> bool:
    """The text opens with a call's markup, from which no call to an offered tool could be read."""
    adapter = client.adapter
    if adapter.toolbox.tools and answer[0] in "<[" and re.match(_MARKUP, answer):
        return adapter.forced != "none" or not client.mends
    # A replay that reads no calls from text ends as the recorded run did.
    last = answer.rpartition("<tool_call>")[2] if answer.endswith("</tool_call>") and not client.mends else ""
    return any(
        adapter.tool_name("", name) for name in re.findall(r'(?:"name":\s*"|function=)([\w.-]+)', last)
    )
