"""Chat Completions replies."""

from typing import Any

from toolrun.core.messages import JsonObject, Usage
from toolrun.model.wire.chat.choices import as_one
from toolrun.model.wire.chat.thinking import signed_blocks, text_of
from toolrun.model.wire.framing import DONE
from toolrun.model.wire.lenient import count, join, json_text, key, mapping, objects, string
from toolrun.model.wire.reader import Context, PartialCall, Reader, ServerError, ending_for
from toolrun.model.wire.usage import completed


class ChatReader(Reader):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._by_index: dict[str, PartialCall] = {}
        self._by_id: dict[str, PartialCall] = {}
        self._extra_content: dict[PartialCall, Any] = {}
        self._content: list[str] = []
        self._refusal: list[str] = []
        self._reasoning_fields: dict[str, list[str]] = {}
        self._reasoning_details: dict[tuple[str, str], list[JsonObject]] = {}
        self._thinking_blocks: list[JsonObject] = []  # LiteLLM's, in a field of their own
        self._thinking_chunks: list[JsonObject] = []  # Mistral's, in the content

    def read_event(self, payload: JsonObject) -> None:
        choices = payload.get("choices")
        if payload.get("error") or (not choices and "error" in (payload.get("type"), payload.get("object"))):
            raise ServerError(payload)
        if payload is DONE:
            self._end("stop")
            self.closed = True
        if usage := payload.get("usage"):
            self._read_usage(usage)
        choices = objects(choices)
        if self._context.alternatives:
            choices = [choice for choice in choices if not choice.get("index")][:1]
        for choice in choices if len(choices) < 2 else [as_one(choices)]:
            if (delta := choice.get("delta")) and type(delta) is dict:
                self._read_delta(delta)
            elif "message" in choice:
                self._read_message(mapping(choice["message"]))
            if reason := choice.get("finish_reason"):
                if reason == "error":
                    raise ServerError(choice)
                self._end(reason)

    def read_whole(self, payload: JsonObject) -> bool:
        self.read_event(payload)
        self.read_event(DONE)
        return bool(objects(payload.get("choices")))

    def opaque(self) -> Any:
        reasoning: JsonObject = {name: join(pieces) for name, pieces in self._reasoning_fields.items()}
        if self._reasoning_details:
            reasoning["reasoning_details"] = [_merge(parts) for parts in self._reasoning_details.values()]
        if blocks := signed_blocks(self._thinking_blocks):
            reasoning["thinking_blocks"] = blocks
        kept = {
            "thinking_chunks": signed_blocks(self._thinking_chunks),
            "reasoning": reasoning,
            "content": self._tags.found and join(self._content),
            "extra_content": self._extra_content and [self._extra_content.get(call) for call in self.calls],
        }
        return {name: value for name, value in kept.items() if value}

    def opaque_beside_text(self) -> Any:
        return {name: value for name, value in self.opaque().items() if name != "content"}

    def _end(self, reason: Any) -> None:
        if self._refusal:
            self.ending, self.detail = "refused", join(self._refusal)
        elif string(reason) and self.ending in (None, "done"):
            self.ending, self.detail = ending_for(reason), reason

    def _read_message(self, message: JsonObject) -> None:
        """A whole message. In a stream, it may repeat what the deltas have said."""
        if not self.calls:
            calls = [call | {"index": at} for at, call in enumerate(objects(message.get("tool_calls")))]
            self._read_delta(({} if self._content else message) | {"tool_calls": calls})

    def _read_delta(self, delta: JsonObject) -> None:
        fragments = delta.get("tool_calls")
        if len(delta) > 1 or not fragments:
            self._read_reasoning(delta)
            self._read_content(delta)
            if (
                not fragments
                and (old_style := mapping(delta.get("function_call")))
                and any(old_style.values())
            ):
                fragments = [{"index": 0, "function": old_style}]
        if fragments:
            for fragment in objects(fragments):
                self._read_fragment(fragment)

    def _read_reasoning(self, delta: JsonObject) -> None:
        shown = ""  # servers that send several of these fields put the same words in each
        for name in ("reasoning_content", "reasoning"):
            if type(text := delta.get(name)) is str:
                self._reasoning_fields.setdefault(name, []).append(text)
                shown = shown or text
        for detail in objects(delta.get("reasoning_details")):
            identity = key(detail.get("index"))
            if detail.get("data"):  # encrypted entries come whole, and may share an index
                identity += f" {len(self._reasoning_details)}"
            self._reasoning_details.setdefault((string(detail.get("type")), identity), []).append(detail)
            shown = shown or string(detail.get("text")) or string(detail.get("summary"))
        if blocks := objects(delta.get("thinking_blocks")):
            self._thinking_blocks += blocks
            if not self._reasoning_fields:
                shown = shown or "".join(text_of(block.get("thinking")) for block in blocks)
        self.add_reasoning(shown)

    def _read_content(self, delta: JsonObject) -> None:
        text = delta.get("content")
        if type(text) is not str:
            parts = objects(text)
            self._thinking_chunks += [part for part in parts if part.get("type") == "thinking"]
            self.add_reasoning("".join(text_of(part.get("thinking")) for part in parts))
            text = text_of(parts)
        if text:
            self._content.append(text)
            self.add_text(text)
        if refusal := string(delta.get("refusal")):
            self._refusal.append(refusal)
        for annotation in objects(delta.get("annotations")):
            self.cite(annotation.get("url_citation"))

    def _read_fragment(self, fragment: JsonObject) -> None:
        custom = fragment.get("custom")
        body = mapping(custom or fragment.get("function") or fragment)
        index, call_id, name = key(fragment.get("index")), fragment.get("id"), body.get("name")
        piece, extra = body.get("input" if custom else "arguments"), fragment.get("extra_content")
        call = self._by_index.get(index)
        if call is None or call_id or name:
            if not (piece or call_id or name or extra):
                return
            call_id, name = key(call_id), string(name)
            call = self._call_for(index, call_id, name, piece)
            self._identify(call, call_id, name, bool(custom))
        if extra:
            self._extra_content[call] = extra
        self.add_arguments(call, piece)

    def _identify(self, call: PartialCall, call_id: str, name: str, custom: bool) -> None:
        if call_id and not call.server_id:
            call.server_id, self._by_id[call_id] = call_id, call
        if not call.id:
            call.custom = call.custom or custom
            if name != call.server_name:
                call.server_name += name
            # Until then the id may still be to come, or the rest of the name.
            if call.server_id and self.knows(call):
                self.announce(call)
        elif name and name != call.server_name:
            self.rename(call, call.server_name + name)

    def _call_for(self, index: str, call_id: str, name: str, piece: Any) -> PartialCall:
        """The call that a fragment continues, or a new one. Servers disagree on what marks a new call."""
        latest = self.calls[-1] if self.calls else None
        call = self._by_index.get(index) if index else latest
        if call is None:
            # The call's first fragment may have had no index.
            if latest and not (name or call_id) and latest not in self._by_index.values():
                call = self._by_index[index] = latest
        elif call_id and call_id != call.server_id:
            if (known := self._by_id.get(call_id)) and not (name and known.is_whole()):
                call = known
            elif name and call.server_name and (call.server_id or call.is_whole()):
                call = None
        elif name and call.server_name and not call_id and (not index or _follows(call, name, piece)):
            call = None
        if call is None:
            self.calls.append(call := PartialCall())
            if self.ending == "done":  # some servers give a reason after each call
                self.ending = None
            if index:
                self._by_index[index] = call
        return call

    def _read_usage(self, usage: Any) -> None:
        counts = Usage(
            input_tokens=count(usage, "prompt_tokens"),
            output_tokens=count(usage, "completion_tokens"),
            cached_tokens=count(usage, "prompt_tokens_details", "cached_tokens"),
            cache_write_tokens=count(usage, "prompt_tokens_details", "cache_write_tokens"),
            reasoning_tokens=count(usage, "completion_tokens_details", "reasoning_tokens"),
        )
        self.update_usage(completed(counts, usage))


def _follows(call: PartialCall, name: str, piece: Any) -> bool:
    """Whether a named fragment is the next call of a server that sends no ids and one index for all."""
    if call.server_id or not call.is_whole():
        return False
    return name != call.server_name or (bool(piece) and call.arguments() not in ("{}", json_text(piece)))


def _merge(parts: list[JsonObject]) -> JsonObject:
    """One reasoning entry from its fragments: the words joined, and the last of anything else."""
    merged = parts[0] | {name: value for part in parts for name, value in part.items() if value}
    for name in merged.keys() & {"text", "summary"}:
        merged[name] = join([string(part.get(name)) for part in parts])
    return merged


READER = ChatReader
