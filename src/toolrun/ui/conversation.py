"""A conversation written out in full: as text, as Markdown or as JSON."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from toolrun.core.json_text import is_json
from toolrun.core.messages import Attachment, Call, JsonObject, Message, Result
from toolrun.ui.summary import OUTCOMES


class _Section(NamedTuple):
    title: str
    body: str
    language: str | None = None  # for a code fence; None is prose


def as_text(messages: Iterable[Message], timeline: str = "") -> str:
    sections = _sections(messages, timeline)
    return "\n\n".join(f"{each.title}:\n{textwrap.indent(each.body, '  ')}".rstrip() for each in sections)


def as_markdown(messages: Iterable[Message], timeline: str = "") -> str:
    return "\n\n".join(map(_markdown, _sections(messages, timeline)))


def as_json(message: Message) -> JsonObject:
    """Without a provider's opaque parts, and with attachments by name."""
    calls = [{"id": call.id, "name": call.name, "arguments": _arguments(call)} for call in message.calls]
    results = [
        {"id": each.call_id, "status": each.status, "result": each.text, "files": _names(each.attachments)}
        for each in message.results
    ]
    fields = {"text": message.text, "reasoning": message.reasoning, "files": _names(message.attachments)}
    return {"role": message.role, **fields, "calls": calls, "results": results}


def _sections(messages: Iterable[Message], timeline: str) -> Iterator[_Section]:
    calls: dict[str, Call] = {}
    for message in messages:
        if message.reasoning:
            yield _Section("Reasoning", message.reasoning.strip())
        if body := _with_files(message.text, message.attachments):
            yield _Section("toolrun" if message.automatic else message.role.capitalize(), body)
        calls.update((call.id, call) for call in message.calls)
        for result in message.results:
            yield from _call_sections(calls[result.call_id], result)
    if timeline:
        yield _Section("Timeline", timeline, "")


def _call_sections(call: Call, result: Result) -> Iterator[_Section]:
    arguments = _arguments(call)
    text = arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False, indent=2)
    yield _Section(f"Call to {' '.join(call.name.split())}", text, "json")
    outcome = f" ({OUTCOMES.get(result.status, result.status)})" if result.is_error else ""
    yield _Section(f"Result{outcome}", _with_files(result.text, result.attachments), "")


def _markdown(section: _Section) -> str:
    if section.language is None:
        return f"## {section.title}\n\n{section.body}"
    # Longer than any run of backticks inside, which could otherwise end the block.
    fence = max(re.findall("``+", section.body), key=len, default="``") + "`"
    title = re.sub(r"[^\w .()-]", lambda mark: f"&#{ord(mark[0])};", section.title)
    return f"### {title}\n\n{fence}{section.language}\n{section.body}\n{fence}"


def _arguments(call: Call) -> Any:
    return json.loads(call.arguments) if is_json(call.arguments) else call.arguments


def _names(files: Iterable[Attachment]) -> list[str]:
    return [file.name for file in files]


def _with_files(text: str, files: Iterable[Attachment]) -> str:
    return "\n".join([text.rstrip(), *(f"[attached: {name}]" for name in _names(files))]).strip("\n")
