"""Messages replies."""

import json
from typing import Any

from toolrun.core.json_text import is_json
from toolrun.core.messages import JsonObject, Usage
from toolrun.model.wire.lenient import count, join, json_text, key, mapping, objects, string
from toolrun.model.wire.reader import Context, PartialCall, Reader, ServerError, ending_for
from toolrun.model.wire.usage import completed

# A delta's field, and the type of the block that it belongs to.
_DELTAS = {
    "partial_json": "tool_use",
    "text": "text",
    "citation": "text",
    "thinking": "thinking",
    "signature": "thinking",
}


class _Block:
    def __init__(self, kind: str, start: JsonObject) -> None:
        self.kind = kind  # "tool_use" also for the calls that the provider runs
        self.fields = dict(start)
        self.pieces: list[str] = []
        self.call: PartialCall | None = None
        self.stopped = False

    def whole(self) -> JsonObject:
        if self.kind in ("text", "thinking"):
            return self.fields | {self.kind: join(self.pieces)}
        if self.call and self.call.builtin:
            arguments = self.call.arguments()
            return self.fields | {"input": json.loads(arguments) if is_json(arguments) else {}}
        # A local call's arguments are kept with the call.
        return self.fields | {"input": {}} if self.call else self.fields


class MessagesReader(Reader):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._blocks: list[_Block] = []
        self._by_index: dict[str, _Block] = {}
        self._server_calls: dict[str, PartialCall] = {}
        self._counts: JsonObject = {}
        self._container: str | None = None

    def read_event(self, payload: JsonObject) -> None:
        match payload.get("type"):
            case "content_block_delta":
                self._read_delta(key(payload.get("index")), mapping(payload.get("delta")))
            case "content_block_start":
                self._start(key(payload.get("index")), mapping(payload.get("content_block")))
            case "content_block_stop" if self._blocks:
                self._by_index.get(key(payload.get("index")), self._blocks[-1]).stopped = True
            case "message_start":
                self._read_message(mapping(payload.get("message")) | {"stop_reason": None})
            case "message_delta":
                self._read_message(mapping(payload.get("delta")) | {"usage": payload.get("usage")})
            case "message_stop":
                self.ending, self.closed = self.ending or "done", True
            case "[DONE]":
                if self._blocks and all(block.stopped for block in self._blocks):
                    self.ending = self.ending or "done"
                self.closed = True
            case kind if kind == "error" or payload.get("error"):
                raise ServerError(payload)

    def read_whole(self, payload: JsonObject) -> bool:
        if payload.get("type") == "error" or payload.get("error"):
            raise ServerError(payload)
        self._read_message(payload)
        self.ending = self.ending or "done"
        return "content" in payload

    def opaque(self) -> Any:
        # A server's call that was cut off will never get its result, and must not go back without one.
        lost = () if self.ending in ("done", "paused") else self._server_calls.values()
        blocks = (block for block in self._blocks if block.call not in lost)
        return {"content": [block.whole() for block in blocks], "container": self._container}

    def _read_message(self, message: JsonObject) -> None:
        content = message.get("content")
        for block in [{"type": "text", "text": content}] if string(content) else objects(content):
            self._start("", block)
        self._container = string(mapping(message.get("container")).get("id")) or self._container
        if reason := string(message.get("stop_reason")):
            self.ending = ending_for(reason)
            self.detail = string(mapping(message.get("stop_details")).get("explanation")) or reason
        self._read_usage(mapping(message.get("usage")))

    def _start(self, index: str, start: JsonObject) -> _Block | None:
        kind = string(start.get("type"))
        repeated = self._by_index.get(index)
        if not kind:
            return None
        if repeated and repeated.call and start.get("id") and start["id"] == repeated.fields.get("id"):
            name = string(start.get("name"))
            if repeated.call.server_name in ("", name):
                self.rename(repeated.call, name)
                self.add_arguments(repeated.call, start.get("input") or None)
                return repeated
        block = _Block("tool_use" if kind.endswith("tool_use") else kind, start)
        self._blocks.append(block)
        if index:
            self._by_index[index] = block
        if block.kind == "tool_use":
            block.call = self._start_call(start, builtin=kind != "tool_use")
        elif kind in ("text", "thinking"):
            self._add_words(block, start.get(kind))
            for citation in objects(start.get("citations")):
                self.cite(citation)
        elif call := self._server_calls.pop(key(start.get("tool_use_id")), None):
            content = start.get("content")
            failed = bool(start.get("is_error")) or string(mapping(content).get("type")).endswith("error")
            self.end_builtin(call, _summary(content), failed)
        return block

    def _start_call(self, start: JsonObject, builtin: bool) -> PartialCall:
        call = PartialCall(builtin=builtin)
        call.server_id, call.server_name = key(start.get("id")), string(start.get("name"))
        call.namespace = string(start.get("server_name"))
        if builtin:
            self._server_calls[call.server_id] = call
        else:
            self.calls.append(call)
        self.announce(call)
        self.add_arguments(call, start.get("input") or None)
        return call

    def _read_delta(self, index: str, delta: JsonObject) -> None:
        kind = None
        for field in delta:
            if field in _DELTAS and delta[field]:
                kind = _DELTAS[field]
        block = self._by_index.get(index)
        if kind and (block is None or block.kind != kind or block.stopped):
            latest = self._blocks[-1] if self._blocks else None
            if latest and latest.kind == kind and not (block and block.kind == kind and latest.stopped):
                block = latest
            elif block is None or block.kind != kind:
                block = self._start(index, {"type": kind})
        if not (kind and block):
            if block and block.kind not in _DELTAS.values() and delta.get("type") == f"{block.kind}_delta":
                block.fields |= {name: value for name, value in delta.items() if value and name != "type"}
            return
        if block.call:
            self.add_arguments(block.call, delta.get("partial_json"))
        elif signature := string(delta.get("signature")):
            block.fields["signature"] = signature
        elif citation := mapping(delta.get("citation")):
            block.fields["citations"] = [*objects(block.fields.get("citations")), citation]
            self.cite(citation)
        else:
            self._add_words(block, delta.get(kind))

    def _add_words(self, block: _Block, words: Any) -> None:
        if text := string(words):
            block.pieces.append(text)
            (self.add_text if block.kind == "text" else self.add_reasoning)(text)

    def _read_usage(self, usage: JsonObject) -> None:
        # Counts are running totals, and a later event may hold only some of them.
        counts = self._counts = self._counts | {
            name: value for name, value in usage.items() if value is not None
        }
        fresh = count(counts, "input_tokens")
        cached, written = (
            count(counts, "cache_read_input_tokens"),
            count(counts, "cache_creation_input_tokens"),
        )
        own = Usage(
            input_tokens=None if fresh is None else fresh + (cached or 0) + (written or 0),
            output_tokens=count(counts, "output_tokens"),
            cached_tokens=cached,
            cache_write_tokens=written,
            reasoning_tokens=count(counts, "output_tokens_details", "thinking_tokens"),
        )
        self.usage = completed(own, counts)


def _summary(content: Any) -> str:
    """The readable part of a server tool's result, most of which is encrypted."""
    fields = ("error_code", "stdout", "text", "url")
    lines = [next(filter(None, (string(part.get(name)) for name in fields)), "") for part in objects(content)]
    return "\n".join(filter(None, lines)) or json_text(content)[:2000]


READER = MessagesReader
