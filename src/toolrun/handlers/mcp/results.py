"""An MCP result as text and attachments."""

import json
from binascii import a2b_base64
from typing import Any

from toolrun.core import attachments
from toolrun.core.errors import HandlerFailed, UsageError
from toolrun.core.messages import Attachment, JsonObject
from toolrun.handlers.job import Job


def add_result(job: Job, result: JsonObject) -> None:
    blocks, structured = result.get("content", []), result.get("structuredContent")
    for block in blocks:
        job.add(_part(block))
    value = _unwrapped(structured, blocks)
    is_repeated = bool(blocks) and _repeats(value, blocks)
    if (is_repeated and not isinstance(value, str) and value != blocks) or not blocks:
        job.structured = value  # the text of a list, with a block for each item, does not show that it is one
    if structured is not None and not is_repeated:
        job.add(json.dumps(structured, ensure_ascii=False))
    if result.get("isError"):
        raise HandlerFailed(verb="failed")


def _unwrapped(structured: Any, blocks: list[JsonObject]) -> Any:
    """The plain value, if the server has only wrapped one in an object."""
    if isinstance(structured, dict) and len(structured) == 1:
        ((key, value),) = structured.items()
        # With no block to compare, only the name that the SDKs give a wrapper tells.
        return value if _repeats(value, blocks) and (blocks or key == "result") else structured
    return structured


def _repeats(value: Any, blocks: list[JsonObject]) -> bool:
    """Most servers send a result twice, and the model need not pay for both."""
    texts = [block["text"] for block in blocks if block["type"] == "text"]
    parsed = [_parsed(text) for text in texts]
    return value in (*texts, *parsed, texts, parsed, blocks)


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _part(block: JsonObject) -> Attachment | str:
    match block:
        case {"type": "text", "text": str(text)}:
            return text
        case {"type": "resource", "resource": {"uri": uri, "text": text}}:
            return f'<resource uri="{uri}">\n{text}\n</resource>'
        case {"type": "resource", "resource": {"uri": uri, "blob": data}}:
            return _binary(str(uri), data, block["resource"].get("mimeType"))
        case {"type": "resource_link", "uri": uri, "name": name}:
            return f"[resource {name}: {uri}] {block.get('description', '')}".rstrip()
        case {"type": "image", "data": data, "mimeType": media_type}:
            return _binary(f"image.{media_type.rpartition('/')[2]}", data, media_type)
    return _left_out(block["type"], block.get("mimeType"))


def _binary(name: str, data: str, media_type: str | None) -> Attachment | str:
    try:
        return attachments.from_bytes(name, a2b_base64(data))
    except (UsageError, ValueError):
        return _left_out(name, media_type)


def _left_out(name: str, media_type: str | None) -> str:
    return f"[left out: {name} ({media_type or 'unknown type'}), which cannot be sent to a model]"
