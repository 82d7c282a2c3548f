"""The three ways to make a conversation smaller. Each is a pure function of the messages.

A session holds the steps and not their outcome, so a step must always leave the same number of messages.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from toolrun.agent.context.marks import EARLIER_CALLS, EARLIER_PROMPTS, GO_ON, Past, is_prompt, pointer
from toolrun.core.json_text import encoded_length, parsed_arguments
from toolrun.core.messages import Attachment, Call, Message, Result

_WORTH_CLEARING, _WORTH_CUTTING = 400, 120  # characters
_KEPT_OF_FAILURE = 160  # a forgotten failure would be tried again


class Step(NamedTuple):
    kind: Literal["cleared", "summarised", "cut"]
    keep: int = 0  # so many messages at the end stay as they are
    room: int = 0  # characters: for the latest results, or for the prompts and calls beside a summary
    summary: str = ""
    effects: Sequence[str] = ()  # a line for each summarised call that had some
    reader: str = "read_result"  # the name under which the model has that tool
    before: int = 0  # tokens, as are the rest
    after: int = 0
    window: int = 0


class TakenOut(NamedTuple):
    key: str
    text: str
    files: tuple[Attachment, ...] = ()


class Rewritten(NamedTuple):
    messages: list[Message]
    past: Past
    taken_out: list[TakenOut]


def apply(step: Step, messages: Sequence[Message], past: Past, prompt_at: int | None) -> Rewritten:
    """`prompt_at` is the position of the prompt that is still being worked on, which no step touches."""
    taken: list[TakenOut] = []
    head, tail = messages[: len(messages) - step.keep], messages[len(messages) - step.keep :]
    if step.kind == "cut":
        at = before_steering(messages)
        return Rewritten([*messages[:at], _cut(messages[at], step, taken), *messages[at + 1 :]], past, taken)
    protected = open_positions(head, prompt_at)
    if step.kind == "cleared":
        head = [each if at in protected else _cleared(each, step, taken) for at, each in enumerate(head)]
        return Rewritten([*head, *tail], past, taken)
    said = (each for at, each in enumerate(head) if at not in protected)
    prompts = [each.text for each in said if is_prompt(each) or each.steering]
    past = Past((*past.prompts, *prompts), (*past.effects, *step.effects))
    taken += (TakenOut(each.call_id, each.text, each.attachments) for said in head for each in said.results)
    note = Message("user", "\n\n".join(_note(step, past, taken)), automatic=True)
    begun = [*(head[at] for at in protected), Message("user", GO_ON, automatic=True)] if protected else []
    return Rewritten([note, *begun, *tail], past, taken)


def open_positions(messages: Sequence[Message], prompt_at: int | None) -> list[int]:
    """Those of the open prompt and of the messages that have steered it."""
    since = () if prompt_at is None else range(prompt_at, len(messages))
    return [at for at in since if at == prompt_at or messages[at].steering]


def before_steering(messages: Sequence[Message]) -> int:
    """The position of the last message, not counting those that steer."""
    return next((at for at in reversed(range(len(messages))) if not messages[at].steering), 0)


def _cleared(message: Message, step: Step, taken: list[TakenOut]) -> Message:
    names = (*message.cleared_files, *(file.name for file in message.attachments))
    calls = tuple(_cleared_call(call, step, taken) for call in message.calls)
    results = tuple(_cleared_result(result, step, taken) for result in message.results)
    return message._replace(attachments=(), cleared_files=names, reasoning="", calls=calls, results=results)


def _cleared_result(result: Result, step: Step, taken: list[TakenOut]) -> Result:
    if len(result.text) <= _WORTH_CLEARING and not result.attachments:
        return result
    taken.append(TakenOut(result.call_id, result.text, result.attachments))
    start = f"{result.text[:_KEPT_OF_FAILURE]}…\n" if result.is_error else ""
    stub = f"{start}[Cleared: {pointer(step.reader, result.call_id)} has it.]"
    return result._replace(text=stub, attachments=(), output=None)


def _cleared_call(call: Call, step: Step, taken: list[TakenOut]) -> Call:
    if len(call.arguments) <= _WORTH_CLEARING or call.remote:
        return call
    key = f"{call.id}:arguments"
    stub = f"[Cleared: {pointer(step.reader, key)} has it.]"

    def shortened(value: Any) -> Any:
        return stub if encoded_length(value) > _WORTH_CLEARING else value

    given = parsed_arguments(call.arguments)
    arguments = {name: shortened(value) for name, value in given.items()} if isinstance(given, dict) else {}
    if arguments == given:
        return call
    taken.append(TakenOut(key, call.arguments))
    return call._replace(arguments=json.dumps(arguments, ensure_ascii=False))


def _cut(message: Message, step: Step, taken: list[TakenOut]) -> Message:
    """The results share the room. What a short one does not need goes to the longer ones."""
    room, results = step.room, {}
    for done, result in enumerate(sorted(message.results, key=lambda result: len(result.text))):
        share = room // (len(message.results) - done)
        if len(result.text) > max(share, _WORTH_CUTTING) or (result.attachments and not step.room):
            taken.append(TakenOut(result.call_id, result.text, result.attachments))
            start, end = result.text[: share * 2 // 3], result.text[len(result.text) - share // 3 :]
            stub = f"[Cut to fit: {pointer(step.reader, result.call_id)} has all of it.]"
            text = "\n".join(filter(None, [start, stub, end]))
            result = result._replace(text=text, attachments=result.attachments if step.room else ())
        results[result.call_id] = result
        room = max(room - len(result.text), 0)
    return message._replace(results=tuple(results[result.call_id] for result in message.results))


def _note(step: Step, past: Past, taken: list[TakenOut]) -> Iterator[str]:
    yield f"A summary of our conversation so far:\n\n{step.summary}"
    effects = _latest(past.effects, step.room // 3)
    prompts = _latest(
        [f"<prompt>\n{text}\n</prompt>" for text in past.prompts], step.room - len("".join(effects))
    )
    lists = (
        ("The user's earlier prompts, word for word", EARLIER_PROMPTS, past.prompts, prompts),
        ("The calls that had effects, which must not be repeated", EARLIER_CALLS, past.effects, effects),
    )
    for title, key, everything, shown in lists:
        if left_out := len(everything) - len(shown):
            taken.append(TakenOut(key, "\n".join(everything)))
        older = f" ({left_out:,} older ones are in {pointer(step.reader, key)})" if left_out else ""
        yield from ["\n".join([f"{title}{older}:", *shown])] if everything else []


def _latest(texts: Sequence[str], room: int) -> list[str]:
    """As many of the last texts as fit."""
    fitting = []
    for text in reversed(texts):
        if (room := room - encoded_length(text)) < 0:
            break
        fitting.append(text)
    return fitting[::-1]
