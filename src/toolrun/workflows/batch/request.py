"""What a row asks of the model: a prompt, `messages`, or the body of a row in OpenAI's batch format."""

import binascii
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from toolrun.core import attachments
from toolrun.core.messages import Attachment, JsonObject, Message
from toolrun.workflows.batch.record import BadRow

_NOTHING: Mapping[str, Any] = MappingProxyType({})
_APIS = {"/chat/completions": "chat", "/responses": "responses"}
# The fields of a body that toolrun has a setting for: that setting, and its type.
_SETTINGS: dict[str, tuple[str, tuple[type, ...]]] = {
    "model": ("model", (str,)),
    "temperature": ("temperature", (int, float)),
    "max_tokens": ("max_tokens", (int,)),
    "max_completion_tokens": ("max_tokens", (int,)),
    "max_output_tokens": ("max_tokens", (int,)),
    "reasoning_effort": ("reasoning_effort", (str,)),
}
_NO_EFFECT_ON_ANSWER = ("stream", "stream_options", "store", "user", "metadata")
_TOOL_FIELDS = ("tools", "tool_choice", "functions", "function_call")


class RowRequest(NamedTuple):
    prompt: Message | None = None
    earlier: tuple[Message, ...] = ()
    system: str = ""
    # Only OpenAI's format has the rest.
    settings: Mapping[str, Any] = _NOTHING
    output_schema: JsonObject | None = None
    extra_body: Mapping[str, Any] = _NOTHING
    api: str = ""  # the one that `extra_body` is written for


def from_prompt(text: Any) -> RowRequest:
    if not (isinstance(text, str) and text.strip()):
        raise BadRow('"prompt" must be text, and not empty')
    return RowRequest(Message("user", text))


def from_messages(items: Any) -> RowRequest:
    if not (isinstance(items, list) and items and all(isinstance(item, dict) for item in items)):
        raise BadRow('"messages" must be a list such as [{"role": "user", "content": "..."}]')
    system, messages = [], []
    for number, item in enumerate(items, 1):
        role = item.get("role")
        if role not in ("system", "developer", "user", "assistant") or item.get("tool_calls"):
            raise BadRow(
                f"message {number} must have the role system, developer, user or assistant, and no tool calls"
            )
        content = item.get("content")
        message = attachments.compose(map(_part, content if isinstance(content, list) else [content]))
        if message and message.attachments and role != "user":
            raise BadRow(f"message {number} holds a file, which only a user's message can")
        if role in ("system", "developer"):
            system += [message.text] if message else []
        elif message:
            messages.append(message._replace(role=role))
        else:
            raise BadRow(f"message {number} is empty")
    if not messages or messages[-1].role != "user":
        raise BadRow("the last message must be the user's, for the model to answer")
    return RowRequest(messages[-1], tuple(messages[:-1]), "\n\n".join(system))


def from_openai(url: Any, body: JsonObject) -> RowRequest:
    url = url or ("/responses" if "input" in body else "/chat/completions")
    if not (api := next((api for path, api in _APIS.items() if str(url).endswith(path)), None)):
        raise BadRow(f'"url" must be /v1/chat/completions or /v1/responses, but is "{str(url)[:80]}"')
    rest = {name: value for name, value in body.items() if value is not None}
    _refuse_unkept(rest)
    items = rest.pop("messages" if api == "chat" else "input", None)
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items
    if isinstance(items, list) and "instructions" in rest:
        items = [{"role": "system", "content": rest.pop("instructions")}, *items]
    schema = _schema(rest.pop("response_format", None) or _take(rest, "text", "format"))
    if effort := _take(rest, "reasoning", "effort"):
        rest["reasoning_effort"] = effort
    settings = {}
    for name in rest.keys() & _SETTINGS.keys():
        setting, types = _SETTINGS[name]
        settings[setting] = value = rest.pop(name)
        if type(value) not in types:
            raise BadRow(f'the body\'s "{name}" must be {"text" if str in types else "a number"}')
    extra = {name: value for name, value in rest.items() if name not in (*_NO_EFFECT_ON_ANSWER, "n")}
    return from_messages(items)._replace(settings=settings, output_schema=schema, extra_body=extra, api=api)


def _refuse_unkept(body: JsonObject) -> None:
    if name := next(filter(body.get, _TOOL_FIELDS), None):
        raise BadRow(
            f'the body has "{name}", but a batch runs the loaded tools; `toolrun import` converts tools'
        )
    if body.get("n", 1) != 1 or body.get("logprobs"):
        raise BadRow('the body asks for "n" or "logprobs", but a result holds only one answer')


def _take(body: JsonObject, outer: str, inner: str) -> Any:
    """Remove a nested field, and the object around it if nothing else is there."""
    if not isinstance(body.get(outer), dict):
        return None
    rest = dict(body.pop(outer))
    value = rest.pop(inner, None)
    if rest:
        body[outer] = rest
    return value


def _schema(wanted: Any) -> JsonObject | None:
    match wanted:
        case None | {"type": "text"}:
            return None
        case {"type": "json_object"}:
            return {"type": "object", "additionalProperties": True}
        case {"json_schema": {"schema": dict() as schema}} | {"schema": dict() as schema}:
            return schema
    raise BadRow("the body's response format must be text, json_object, or json_schema with a schema")


def _part(part: Any) -> str | Attachment:
    match part:
        case (str() as text) | {"text": str() as text}:
            return text
        case {"image_url": {"url": str() as url}} | {"image_url": str() as url}:
            return _file("image", url)
        case {"file": {"file_data": str() as url} as file} | ({"file_data": str() as url} as file):
            return _file(str(file.get("filename") or "file"), url)
    raise BadRow('a message\'s "content" must be text, or a list of text, images and files')


def _file(name: str, url: str) -> str | Attachment:
    head, found, data = url.partition(";base64,")
    try:
        if found and head.startswith("data:"):
            return attachments.from_bytes(name, binascii.a2b_base64(data))
    except ValueError:
        pass
    raise BadRow("an image or a file must be a base64 data: URL, since toolrun fetches none")
