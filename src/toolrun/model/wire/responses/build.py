"""Responses requests."""

import re
from collections.abc import Iterator, Sequence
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
from toolrun.model.wire.lenient import objects
from toolrun.model.wire.responses.items import CALL_TYPES, text_of


class ResponsesWire(Wire):
    history_key = "input"
    native = frozenset(
        {Feature.STRICT, Feature.NAMESPACES, Feature.TOOL_SEARCH, Feature.CUSTOM_TOOLS, Feature.ALLOWED_TOOLS}
    )
    optional_fields = frozenset({Feature.INCLUDE, Feature.STORE})
    strict_dialect = "openai"

    def carries(self, builtin_type: str) -> bool:
        return not re.search(r"_\d{8}$|^mcp_toolset$", builtin_type)  # Anthropic's

    def parameters(self, parameters: Parameters, features: Features) -> JsonObject:
        output = {"type": "json_schema", "name": "answer", "schema": parameters.output_schema, "strict": True}
        summary = "auto" if Feature.VISIBLE_THINKING in features else None
        return given(
            model=parameters.model,
            stream=parameters.stream,
            store=False if Feature.STORE in features else None,
            include=["reasoning.encrypted_content"] if Feature.INCLUDE in features else None,
            instructions=parameters.system or None,
            max_output_tokens=parameters.max_tokens,
            temperature=parameters.temperature,
            reasoning=given(effort=parameters.reasoning_effort, summary=summary) or None,
            text=parameters.output_schema and {"format": output},
            prompt_cache_key=parameters.cache_key if Feature.PROMPT_CACHE_KEY in features else None,
        )

    def tools(self, specs: Sequence[ToolSpec], stream: bool, features: Features) -> list[JsonObject]:
        tools: list[JsonObject] = []
        members: dict[str, list[JsonObject]] = {}
        for spec in specs:
            if spec.namespace and spec.namespace.name not in members:
                members[spec.namespace.name] = []
                name, description = spec.namespace.name, spec.namespace.description
                # Azure refuses an empty description.
                heading = {"type": "namespace", "name": name, "description": description or name}
                tools.append(heading | {"tools": members[name]})
            (members[spec.namespace.name] if spec.namespace else tools).append(_tool(spec, features))
        if any(spec.deferred for spec in specs) and not any(tool["type"] == "tool_search" for tool in tools):
            tools.append({"type": "tool_search"})
        return tools

    def choice(self, choice: Choice) -> JsonObject:
        chosen: Any = None if choice.mode == "auto" else choice.mode
        if choice.tool:
            chosen = _reference(choice.tool)
        elif choice.allowed and choice.mode != "none":
            chosen = {
                "type": "allowed_tools",
                "mode": choice.mode,
                "tools": [*map(_reference, choice.allowed)],
            }
        return given(tool_choice=chosen, parallel_tool_calls=None if choice.parallel else False)

    def system(self, text: str) -> list[JsonObject]:
        return []

    def user(self, text: str, attachments: Sequence[Attachment]) -> list[JsonObject]:
        return [{"role": "user", "content": _content(text, attachments)}]

    def assistant(
        self, text: str, calls: Sequence[SentCall], opaque: Any, features: Features
    ) -> list[JsonObject]:
        if opaque:
            items = list(_replay(opaque, iter(calls), features))
        else:
            said = [{"type": "message", "role": "assistant", "content": text}] if text else []
            items = [*said, *(_call(call, {}) for call in calls)]
        if Feature.FILLED_REASONING in features and not any(each["type"] == "reasoning" for each in items):
            blank = {"type": "reasoning_text", "text": BLANK_REASONING}
            return [{"type": "reasoning", "summary": [], "content": [blank]}, *items]
        return items

    def results(self, answered: Sequence[tuple[SentCall, Result]]) -> list[JsonObject]:
        return [_result(call, result) for call, result in answered]


def _replay(items: list[JsonObject], calls: Iterator[SentCall], features: Features) -> Iterator[JsonObject]:
    # The id of an item ties it to the reasoning before it, which the server then tries to look up.
    orphaned = False
    for item in items:
        kind = item.get("type")
        item = {name: value for name, value in item.items() if name != "created_by"}
        if kind == "reasoning":
            is_whole = item.get("encrypted_content") or objects(item.get("content"))  # not only a summary
            orphaned = not (is_whole and Feature.REASONING in features)
            if not orphaned:
                yield given(**item | {"status": None, "summary": item.get("summary") or []})
        elif kind == "message" and (orphaned or not item.get("id")):
            if text := text_of(item):
                yield given(type="message", role="assistant", content=text, phase=item.get("phase"))
        elif kind in CALL_TYPES:
            call = next(calls)
            yield item if call.remote else _call(call, item | {"id": None} if orphaned else item)
        else:
            yield item


def _call(call: SentCall, received: JsonObject) -> JsonObject:
    if call.custom:
        fields = {"type": "custom_tool_call", "input": call.free_text}
    else:
        fields = {"type": "function_call", "arguments": call.arguments}
    if received.get("type") != fields["type"]:
        received = {}
    # A deferred function comes with a namespace of its own name, and has to go back with it.
    namespace = call.namespace or (call.name if received.get("namespace") == call.name else None)
    return given(**received | fields | {"call_id": call.id, "name": call.name, "namespace": namespace})


def _result(call: SentCall, result: Result) -> JsonObject:
    if call.remote:
        approval = {"approval_request_id": call.id, "approve": not result.is_error}
        return {"type": "mcp_approval_response", **approval} | given(
            reason=result.text if result.is_error else None
        )
    kind = "custom_tool_call_output" if call.custom else "function_call_output"
    return {"type": kind, "call_id": call.id, "output": _content(flagged_text(result), result.attachments)}


def _tool(spec: ToolSpec, features: Features) -> JsonObject:
    if spec.builtin:
        return spec.builtin
    if spec.custom:
        fields = given(format=spec.grammar and {"type": "grammar", **spec.grammar._asdict()})
    else:
        # With no `strict` at all, this API tries to make the schema strict by itself.
        fields = given(
            parameters=spec.parameters, strict=spec.strict if Feature.STRICT_FLAG in features else None
        )
    return _reference(spec) | spec.heading() | fields | given(defer_loading=spec.deferred or None)


def _reference(spec: ToolSpec) -> JsonObject:
    if spec.builtin:
        return given(type=spec.builtin["type"], server_label=spec.builtin.get("server_label"))
    name = f"{spec.namespace.name}.{spec.name}" if spec.namespace else spec.name
    return {"type": "custom" if spec.custom else "function", "name": name}


def _content(text: str, attachments: Sequence[Attachment]) -> str | list[JsonObject]:
    return text_with_media(text, [*map(_media, attachments)], "input_text")


def _media(attachment: Attachment) -> JsonObject:
    if is_image(attachment):
        return {"type": "input_image", "image_url": data_url(attachment), "detail": "auto"}
    return {"type": "input_file", "filename": attachment.name, "file_data": data_url(attachment)}
