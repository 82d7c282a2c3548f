"""Chat Completions requests."""

from collections.abc import Sequence
from typing import Any

from toolrun.core.features import Feature, Features
from toolrun.core.messages import Attachment, JsonObject, Result
from toolrun.model.wire.base import (
    BLANK_REASONING,
    Choice,
    Parameters,
    SentCall,
    ToolSpec,
    Wire,
    data_url,
    flagged_text,
    given,
    is_image,
    text_with_media,
)


class ChatWire(Wire):
    history_key = "messages"
    native = frozenset({Feature.STRICT, Feature.CUSTOM_TOOLS, Feature.ALLOWED_TOOLS, Feature.CACHE_CONTROL})
    optional_fields = frozenset({Feature.STREAM_OPTIONS, Feature.NULL_CONTENT})
    strict_dialect = "openai"

    def carries(self, builtin_type: str) -> bool:
        return False

    def parameters(self, parameters: Parameters, features: Features) -> JsonObject:
        limit_name = "max_completion_tokens" if Feature.MAX_COMPLETION_TOKENS in features else "max_tokens"
        output = {"name": "answer", "schema": parameters.output_schema, "strict": True}
        return given(
            model=parameters.model,
            stream=parameters.stream,
            stream_options={"include_usage": True}
            if parameters.stream and Feature.STREAM_OPTIONS in features
            else None,
            temperature=parameters.temperature,
            reasoning_effort=parameters.reasoning_effort,
            response_format=parameters.output_schema and {"type": "json_schema", "json_schema": output},
            prompt_cache_key=parameters.cache_key if Feature.PROMPT_CACHE_KEY in features else None,
            cache_control={"type": "ephemeral"} if Feature.CACHE_CONTROL in features else None,
            **{limit_name: parameters.max_tokens},
        )

    def tools(self, specs: Sequence[ToolSpec], stream: bool, features: Features) -> list[JsonObject]:
        return [_tool(spec) for spec in specs]

    def choice(self, choice: Choice) -> JsonObject:
        chosen: Any = None if choice.mode == "auto" else choice.mode
        if choice.tool:
            chosen = _reference(choice.tool)
        elif choice.allowed and choice.mode != "none":
            allowed = {"mode": choice.mode, "tools": [_reference(spec) for spec in choice.allowed]}
            chosen = {"type": "allowed_tools", "allowed_tools": allowed}
        return given(tool_choice=chosen, parallel_tool_calls=None if choice.parallel else False)

    def system(self, text: str) -> list[JsonObject]:
        return [{"role": "system", "content": text}]

    def user(self, text: str, attachments: Sequence[Attachment]) -> list[JsonObject]:
        return [{"role": "user", "content": text_with_media(text, [*map(_media, attachments)])}]

    def assistant(
        self, text: str, calls: Sequence[SentCall], opaque: Any, features: Features
    ) -> list[JsonObject]:
        kept = opaque or {}
        no_text = None if calls and Feature.NULL_CONTENT in features else ""
        message = {"role": "assistant", "content": kept.get("content") or text or no_text}
        if Feature.REASONING in features:
            message |= kept.get("reasoning", {})
            if chunks := kept.get("thinking_chunks"):
                message["content"] = [*chunks, *([_text(text)] if text else [])]
        if Feature.FILLED_REASONING in features and not message.get("reasoning_content"):
            message["reasoning_content"] = message.get("reasoning") or BLANK_REASONING
        if calls:
            extras = kept.get("extra_content") or [None] * len(calls)
            message["tool_calls"] = [
                _call(call) | given(extra_content=extra) for call, extra in zip(calls, extras, strict=False)
            ]
        return [message]

    def results(self, answered: Sequence[tuple[SentCall, Result]]) -> list[JsonObject]:
        messages: list[JsonObject] = []
        media: list[JsonObject] = []
        for call, result in answered:
            text = flagged_text(result)
            if result.attachments:
                # Only a user message can hold media, and none may stand between the results.
                text += "\n(The files follow in the next message.)"
                media += [
                    _text(f"Files from call {call.id} to {call.name}:"),
                    *map(_media, result.attachments),
                ]
            messages.append({"role": "tool", "tool_call_id": call.id, "content": text})
        return [*messages, {"role": "user", "content": media}] if media else messages


def _tool(spec: ToolSpec) -> JsonObject:
    if spec.custom:
        grammar = spec.grammar and {"type": "grammar", "grammar": spec.grammar._asdict()}
        return {"type": "custom", "custom": spec.heading() | given(format=grammar)}
    function = spec.heading() | given(parameters=spec.parameters, strict=spec.strict or None)
    return {"type": "function", "function": function}


def _reference(spec: ToolSpec) -> JsonObject:
    kind = "custom" if spec.custom else "function"
    return {"type": kind, kind: {"name": spec.name}}


def _call(call: SentCall) -> JsonObject:
    if call.custom:
        return {"id": call.id, "type": "custom", "custom": {"name": call.name, "input": call.free_text}}
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def _text(text: str) -> JsonObject:
    return {"type": "text", "text": text}


def _media(attachment: Attachment) -> JsonObject:
    if is_image(attachment):
        return {"type": "image_url", "image_url": {"url": data_url(attachment)}}
    return {"type": "file", "file": {"filename": attachment.name, "file_data": data_url(attachment)}}
