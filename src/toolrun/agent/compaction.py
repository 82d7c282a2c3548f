"""Replacing a conversation by the model's summary of it."""

from toolrun.agent.options import RunOptions
from toolrun.agent.runner import Runner
from toolrun.core.errors import ContextOverflow, UsageError
from toolrun.core.events import Finished
from toolrun.core.messages import Message, Usage
from toolrun.tools.executor import Listener
from toolrun.tools.run import RunContext

_REQUEST = (
    "Summarise this conversation, so that it can go on from the summary alone. Keep what the user asked for, "
    "what was found, decided and changed, exact names and values, and what is still to do.\n\n"
)
_BEGUN = "I have begun on this, as the summary says. My calls so far:"
_SMALLEST_PART, _LISTED_ARGUMENTS = 2000, 200  # characters


def compact(runner: Runner, run: RunContext, listener: Listener) -> Usage:
    """A prompt that is still open is kept, after the summary."""
    history, messages = runner.history, runner.history.messages
    position = history.last_prompt() if history.unfinished else None
    earlier = messages[:-1] if position == len(messages) - 1 else messages
    if not earlier:
        raise UsageError("there is nothing to summarise yet")
    summary, usage = _summarise(runner, run, "\n\n".join(map(_transcribe, earlier)), listener)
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


def _summarise(runner: Runner, run: RunContext, transcript: str, listener: Listener) -> tuple[str, Usage]:
    writer = Runner(runner.model, runner.toolbox.subset(()), RunOptions(max_turns=2))
    request = Message("user", _REQUEST + transcript, automatic=True)
    finished = writer.run(
        request, run, lambda event: None if isinstance(event, Finished) else listener(event)
    )
    runner.history.spend(finished.usage)
    # The usual reason to compact is that the whole no longer fits.
    if isinstance(finished.failure, ContextOverflow) and (middle := len(transcript) // 2) > _SMALLEST_PART:
        first, first_usage = _summarise(runner, run, transcript[:middle], listener)
        second, second_usage = _summarise(runner, run, transcript[middle:], listener)
        return f"{first}\n\n{second}", finished.usage.plus(first_usage).plus(second_usage)
    if finished.failure:
        raise finished.failure
    return finished.answer, finished.usage


def _transcribe(message: Message) -> str:
    lines = [f"{message.role}: {message.text}"] if message.text else []
    lines += [f"{message.role} attached {attachment.name}" for attachment in message.attachments]
    lines += [f"assistant called {call.name}: {call.arguments}" for call in message.calls]
    lines += [f"result ({result.status}): {result.text}" for result in message.results]
    return "\n".join(lines)
