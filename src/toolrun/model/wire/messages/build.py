"""Messages requests."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from toolrun.core.features import Feature, Features
from toolrun.core.messages import Attachment, JsonObject, Result
from toolrun.model.wire.base import (
    Choice,
    Parameters,
    SentCall,
    ToolSpec,
    Wire,
    given,
    is_image,
    text_with_media,
)

_BLOCK_BINDING_BETA = "thinking-binding-controls-2026-08-01"
_SEARCH_TOOL = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}


class MessagesWire(Wire):
    history_key = "messages"
    native = frozenset({Feature.STRICT, Feature.TOOL_SEARCH, Feature.INPUT_EXAMPLES})
    optional_fields = frozenset(
        {
            Feature.CACHE_CONTROL,
            Feature.EAGER_INPUT_STREAMING,
            Feature.HUGE_MAX_TOKENS,
            Feature.LARGE_MAX_TOKENS,
        }
    )
    strict_dialect = "anthropic"
    key_headers = ("x-api-key", "authorization")

    def carries(self, builtin_type: str) -> bool:
        return bool(re.search(r"_\d{8}$|^mcp_toolset$|^tool_search_tool_", builtin_type))

    def headers(self, features: Features) -> dict[str, str]:
        beta = {"anthropic-beta": _BLOCK_BINDING_BETA} if Feature.BLOCK_BINDING in features else {}
        return {"anthropic-version": "2023-06-01"} | beta  # the newer version refuses `temperature`

    def parameters(self, parameters: Parameters, features: Features) -> JsonObject:
        output = parameters.output_schema and {"type": "json_schema", "schema": parameters.output_schema}
        return given(
            model=parameters.model,
            stream=parameters.stream,
            max_tokens=parameters.max_tokens or _token_limit(parameters.stream, features),
            system=parameters.system or None,
            temperature=parameters.temperature,
            thinking=_thinking(features),
            output_config=given(format=output, effort=parameters.reasoning_effort) or None,
            cache_control={"type": "ephemeral"} if Feature.CACHE_CONTROL in features else None,
            container=parameters.opaque and parameters.opaque.get("container"),
        )

    def tools(self, specs: Sequence[ToolSpec], stream: bool, features: Features) -> list[JsonObject]:
        # Without this, the server holds each value back until it is complete.
        eager = stream and Feature.EAGER_INPUT_STREAMING in features
        tools = [spec.builtin or _tool(spec, eager) for spec in specs]
        has_search = any(tool.get("type", "").startswith("tool_search_tool") for tool in tools)
        return [*tools, _SEARCH_TOOL] if any(spec.deferred for spec in specs) and not has_search else tools

    def choice(self, choice: Choice) -> JsonObject:
        chosen: JsonObject = {"type": "any" if choice.mode == "required" else choice.mode}
        if choice.tool:
            chosen = {"type": "tool", "name": choice.tool.name}
        if not choice.parallel and choice.mode != "none":
            chosen["disable_parallel_tool_use"] = True
        return {} if chosen == {"type": "auto"} else {"tool_choice": chosen}

    def system(self, text: str) -> list[JsonObject]:
        return []

    def user(self, text: str, attachments: Sequence[Attachment]) -> list[JsonObject]:
        return [{"role": "user", "content": _content(text, attachments)}]

    def assistant(
        self, text: str, calls: Sequence[SentCall], opaque: Any, features: Features
    ) -> list[JsonObject]:
        blocks = (
            opaque["content"]
            if opaque
            else [{"type": "text", "text": text}, *[{"type": "tool_use"}] * len(calls)]
        )
        content = list(_replay(blocks, iter(calls), features))
        return [{"role": "assistant", "content": content}] if content else []

    def results(self, answered: Sequence[tuple[SentCall, Result]]) -> list[JsonObject]:
        blocks = [
            given(
                type="tool_result",
                tool_use_id=call.id,
                content=_content(result.text, result.attachments),
                is_error=result.is_error or None,
            )
            for call, result in answered
        ]
        return [{"role": "user", "content": blocks}]


def _token_limit(stream: bool, features: Features) -> int:
    """This API has no request without one, and thinking counts against it."""
    if Feature.LARGE_MAX_TOKENS not in features:
        return 4_096
    # A connection that is silent for the whole of a longer reply is apt to be dropped.
    return 64_000 if stream and Feature.HUGE_MAX_TOKENS in features else 16_384


def _thinking(features: Features) -> JsonObject | None:
    if Feature.VISIBLE_THINKING not in features:
        return None
    binding = {"prefix_mismatch_behavior": "drop_block"} if Feature.BLOCK_BINDING in features else None
    return given(type="adaptive", display="summarized", block_binding=binding)


def _replay(blocks: list[JsonObject], calls: Iterator[SentCall], features: Features) -> Iterator[JsonObject]:
    for block in blocks:
        match block.get("type"):
            case "tool_use":
                call = next(calls)
                yield block | {"id": call.id, "name": call.name, "input": json.loads(call.arguments)}
            case "text" if not block["text"].strip():
                pass
            case "thinking" | "redacted_thinking" if Feature.REASONING not in features:
                pass
            case "tool_search_tool_result" if Feature.TOOL_SEARCH not in features:
                pass
            case "server_tool_use" if Feature.TOOL_SEARCH not in features and "tool_search" in str(
                block.get("name")
            ):
                pass
            case _:
                yield block


def _tool(spec: ToolSpec, eager: bool) -> JsonObject:
    return spec.heading() | given(
        input_schema=spec.parameters,
        input_examples=list(spec.examples) or None,
        strict=spec.strict or None,
        defer_loading=spec.deferred or None,
        eager_input_streaming=eager or None,
    )


def _content(text: str, attachments: Sequence[Attachment]) -> str | list[JsonObject]:
    return text_with_media(text, [*map(_media, attachments)])


def _media(attachment: Attachment) -> JsonObject:
    source = {"type": "base64", "media_type": attachment.media_type, "data": attachment.data}
    return {"type": "image" if is_image(attachment) else "document", "source": source}
