"""What a recording keeps of a request, and how two of those differ.

It holds what the user controls and nothing that toolrun words, so that a recording outlasts an upgrade.
"""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from hashlib import sha256
from itertools import takewhile
from typing import Any, NamedTuple

from toolrun.core.messages import Attachment, JsonObject, Message, Result
from toolrun.model.transport import Inputs
from toolrun.schema.walk import dotted


class Snapshot(NamedTuple):
    """JSON values, with secrets masked."""

    setup: JsonObject  # model, system, output_schema, tool_choice and tools
    prompts: list[JsonObject]  # all those of the conversation: text, and perhaps files
    results: list[JsonObject]  # those since the last reply: id, status, and perhaps output, text and files


def snapshot(inputs: Inputs, mask: Callable[[str], str]) -> Snapshot:
    setup = inputs._asdict()
    messages: Sequence[Message] = setup.pop("messages")
    prompts = [
        {
            "text": mask(message.text),
            **_files(message.attachments),
            **({"steering": True} if message.steering else {}),
        }
        for message in messages
        if message.role == "user" and not message.automatic
    ]
    latest = takewhile(lambda message: message.role != "assistant", reversed(messages))
    results = [_result(result) for message in latest for result in message.results]
    return Snapshot(json.loads(mask(json.dumps(setup))), prompts, results)


@lru_cache(maxsize=32)
def digest(data: str) -> str:
    """What stands for an image or a PDF."""
    return sha256(data.encode()).hexdigest()[:16]


def prompt_difference(recorded: Snapshot, sent: Snapshot) -> str | None:
    return next(differences(_as_prompts(recorded), _as_prompts(sent), ("prompts",)), None)


def _as_prompts(snapshot: Snapshot) -> list[JsonObject]:
    """A line that steered may be given again as a prompt."""
    return [{name: each[name] for name in each if name != "steering"} for each in snapshot.prompts]


def awaited_steering(recorded: Snapshot, sent: Snapshot) -> str | None:
    """The next line that steered the recorded run, if `sent` has all those before it."""
    known, rest = recorded.prompts[: len(sent.prompts)], recorded.prompts[len(sent.prompts) :]
    fits = not prompt_difference(recorded._replace(prompts=known), sent)
    return str(rest[0]["text"]) if fits and rest and rest[0].get("steering") else None


def other_differences(recorded: Snapshot, sent: Snapshot) -> Iterator[str]:
    yield from differences(recorded.setup, sent.setup, ())
    if [each["id"] for each in recorded.results] != [each["id"] for each in sent.results]:
        yield "results: they answer other calls"
        return
    for was, now in zip(recorded.results, sent.results, strict=True):
        # Only a handler that ran has an output, and a session does not keep it apart.
        for name in ("status", "files", *(["output"] if "output" in was.keys() & now.keys() else [])):
            yield from differences(was.get(name), now.get(name), (f"the {name} of call {now['id']}",))


def differences(recorded: Any, sent: Any, where: tuple[str | int, ...]) -> Iterator[str]:
    if recorded == sent:
        return
    if isinstance(recorded, list) and isinstance(sent, list):
        recorded, sent = dict(enumerate(recorded)), dict(enumerate(sent))
    if isinstance(recorded, dict) and isinstance(sent, dict):
        for name in recorded | sent:
            yield from differences(recorded.get(name, _ABSENT), sent.get(name, _ABSENT), (*where, name))
        return
    was, now = (
        "absent" if value is _ABSENT else json.dumps(value, ensure_ascii=False) for value in (recorded, sent)
    )
    start = max(0, len(os.path.commonprefix([was, now])) - 20)  # noqa: RUF071
    yield f"{dotted(where)}: it was {_excerpt(was, start)}, and is now {_excerpt(now, start)}"


_ABSENT = object()


def _result(result: Result) -> JsonObject:
    words = {"text": result.text} if result.output is None else {"output": result.output}
    return {"id": result.call_id, "status": result.status, **words, **_files(result.attachments)}


def _files(attachments: Sequence[Attachment]) -> JsonObject:
    return {"files": [digest(each.data) for each in attachments]} if attachments else {}


def _excerpt(text: str, start: int) -> str:
    return ("…" if start else "") + text[start : start + 80] + ("…" if len(text) > start + 80 else "")
