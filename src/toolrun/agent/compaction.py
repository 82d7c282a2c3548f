"""Replacing a conversation by the model's summary of it."""

from toolrun.agent.agent import Agent, Listener
from toolrun.agent.history import History
from toolrun.core.errors import ContextOverflow, UsageError
from toolrun.core.messages import Message, Usage
from toolrun.model.client import RunOptions
from toolrun.tools.approval import Approvals

_REQUEST = (
    "Summarise this conversation, so that it can go on from the summary alone. Keep what the user asked for, "
    "what was found, decided and changed, exact names and values, and what is still to do.\n\n"
)
_BEGUN = "I have begun on this, as the summary says. My calls so far:"
_SMALLEST_PART, _LISTED_ARGUMENTS = 2000, 200  # characters


def compact(agent: Agent, listener: Listener) -> Usage:
    """A prompt that is still open is kept, after the summary."""
    history, messages = agent.history, agent.history.messages
    position = history.last_prompt() if history.unfinished else None
    earlier = messages[:-1] if position == len(messages) - 1 else messages
    if not earlier:
        raise UsageError("there is nothing to summarise yet")
    summary, usage = _summarise(agent, "\n\n".join(map(_transcribe, earlier)), listener)
    note = Message("user", f"A summary of our conversation so far:\n\n{summary}", automatic=True)
    kept = [] if position is None else [messages[position], *_progress(messages[position + 1 :])]
    history.compact([note, *kept])
    return usage


def _progress(messages: list[Message]) -> list[Message]:
    """What has been done for the open prompt. Without it the prompt would look new, and be done again."""
    outcomes = {result.call_id: result.status for message in messages for result in message.results}
    calls = [
        f"- {call.name} {call.arguments[:_LISTED_ARGUMENTS]}: {outcomes.get(call.id, 'interrupted')}"
        for message in messages
        for call in message.calls
    ]
    if not any(message.role == "assistant" for message in messages):
        return []
    earlier = [message.text for message in messages if message.text.startswith(_BEGUN)]
    made = Message("assistant", "\n".join([*(earlier or [_BEGUN]), *calls]))
    return [
        made,
        Message("user", "Go on from there. Do not repeat a call that has been made.", automatic=True),
    ]


def _summarise(agent: Agent, transcript: str, listener: Listener) -> tuple[str, Usage]:
    writer = Agent(agent.model, agent.toolbox.subset(()), History(), Approvals(), RunOptions(max_turns=2))
    finished = writer.run(Message("user", _REQUEST + transcript, automatic=True), listener)
    agent.history.spend(finished.usage)
    # The usual reason to compact is that the whole no longer fits.
    if isinstance(writer.failure, ContextOverflow) and (middle := len(transcript) // 2) > _SMALLEST_PART:
        first, first_usage = _summarise(agent, transcript[:middle], listener)
        second, second_usage = _summarise(agent, transcript[middle:], listener)
        return f"{first}\n\n{second}", finished.usage.plus(first_usage).plus(second_usage)
    if writer.failure:
        raise writer.failure
    return finished.answer, finished.usage


def _transcribe(message: Message) -> str:
    lines = [f"{message.role}: {message.text}"] if message.text else []
    lines += [f"{message.role} attached {attachment.name}" for attachment in message.attachments]
    lines += [f"assistant called {call.name}: {call.arguments}" for call in message.calls]
    lines += [f"result ({result.status}): {result.text}" for result in message.results]
    return "\n".join(lines)
