"""Responses replies."""

from collections import Counter
from typing import Any

from toolrun.core.messages import JsonObject, Usage
from toolrun.model.wire.framing import DONE
from toolrun.model.wire.lenient import count, join, json_text, key, mapping, objects, string
from toolrun.model.wire.reader import Context, PartialCall, Reader, ServerError, ending_for
from toolrun.model.wire.responses.items import CALL_TYPES, text_of
from toolrun.model.wire.usage import completed

# The items that wait for an answer from toolrun.
# A delta's event, and the type of the item that it belongs to.
_DELTAS = {
    "response.function_call_arguments.delta": "function_call",
    "response.custom_tool_call_input.delta": "custom_tool_call",
    "response.mcp_call_arguments.delta": "mcp_call",
    "response.output_text.delta": "message",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.reasoning_text.delta": "reasoning",
}
_ARGUMENTS_DONE = {
    "response.function_call_arguments.done": "function_call",
    "response.custom_tool_call_input.done": "custom_tool_call",
}
_TERMINAL = ("response.completed", "response.incomplete", "response.failed", "response.done")


class _Slot:
    """One output item, as far as it has arrived."""

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self.item: JsonObject = {"type": kind}
        self.done = False
        self.streamed: list[str] = []
        self.call: PartialCall | None = None


class ResponsesReader(Reader):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._slots: list[_Slot] = []
        self._by_id: dict[str, _Slot] = {}
        self._by_index: dict[str, _Slot] = {}
        self._latest: dict[str, _Slot] = {}
        self._refusal = ""

    def read_event(self, payload: JsonObject) -> None:
        event = string(payload.get("type"))
        if kind := _DELTAS.get(event):
            self._read_delta(self._slot_for(payload, kind), payload.get("delta"))
        elif event in ("response.output_item.added", "response.output_item.done"):
            self._read_item_event(payload, done=event.endswith("done"))
        elif kind := _ARGUMENTS_DONE.get(event):
            self._read_arguments(self._slot_for(payload, kind), payload)
        elif event == "response.refusal.delta":
            self._refusal += string(payload.get("delta"))
        elif event == "response.reasoning_summary_part.added" and payload.get("summary_index"):
            self.add_reasoning("\n\n")
        elif event in _TERMINAL:
            status = event.removeprefix("response.").replace("done", "completed")
            response = mapping(payload.get("response"))
            # Some servers copy the response from the first event, status and all.
            stale = response.get("status") == "in_progress"
            self._read_response(response | {"status": status} if stale else response, status)
        elif event in ("error", "response.error") or payload.get("error"):
            raise ServerError(payload)
        elif payload is DONE:
            if self._slots and all(slot.done for slot in self._slots):
                self._read_response({}, "completed")
            self.closed = True

    def read_whole(self, payload: JsonObject) -> bool:
        self._read_response(payload, "completed")
        return "output" in payload

    def opaque(self) -> Any:
        # The arguments are kept with the calls.
        return [
            {name: value for name, value in slot.item.items() if name not in ("arguments", "input")}
            if slot.kind in ("function_call", "custom_tool_call")
            else slot.item
            for slot in self._slots
        ]

    def _read_item_event(self, payload: JsonObject, done: bool) -> None:
        item, index = mapping(payload.get("item")), key(payload.get("output_index"))
        kind = string(item.get("type"))
        if not kind:
            return
        slot = self._known(item, kind, self._by_index.get(index) if index else self._latest.get(kind))
        if slot and index and self._by_index.get(index, slot) is not slot:
            slot = self._by_index[index] if done else None
        elif slot and index and index not in self._by_index and (slot.done or not done):
            slot = None  # a second call under the same id
        elif slot is None:
            slot = self._by_index.get(index) if index else self._latest.get(kind)
            # An open item may close under another id, and deltas may have come before their item.
            slot = slot if slot and not slot.done and (done or len(slot.item) == 1) else None
        if slot is None or slot.kind != kind:
            slot = self._add_slot(kind)
        if index:
            self._by_index[index] = slot
        self._read_item(slot, item, done)

    def _known(self, item: JsonObject, kind: str, likely: _Slot | None) -> _Slot | None:
        """The slot that has this item's id. Ids may repeat, so the likely one is tried first."""
        identity = key(item.get("call_id")) or key(item.get("id"))
        if likely and identity and identity in (likely.item.get("call_id"), likely.item.get("id")):
            return likely
        slot = self._by_id.get(identity)
        return slot if slot and slot.kind == kind else None

    def _slot_for(self, payload: JsonObject, kind: str) -> _Slot:
        """The item that an event is about. Servers leave out the index or the id, or repeat either."""
        item_id, index = payload.get("item_id"), key(payload.get("output_index"))
        indexed = self._by_index.get(index)
        if indexed and indexed.kind == kind and indexed.item.get("id") == item_id:
            return indexed
        candidates = (self._by_id.get(key(item_id)), indexed, self._latest.get(kind))
        slot = next((slot for slot in candidates if slot and slot.kind == kind), None)
        if slot is None:  # the item itself comes later, or never
            slot = self._add_slot(kind)
            if index:
                self._by_index[index] = slot
        return slot

    def _add_slot(self, kind: str) -> _Slot:
        slot = self._latest[kind] = _Slot(kind)
        if kind in CALL_TYPES:
            self.calls.append(call := PartialCall(remote=kind == "mcp_approval_request"))
            slot.call, call.custom = call, kind == "custom_tool_call"
        elif kind.endswith("_call"):
            slot.call = PartialCall(builtin=True)
        self._slots.append(slot)
        return slot

    def _read_delta(self, slot: _Slot, delta: Any) -> None:
        if slot.call:
            self.add_arguments(slot.call, delta)
        elif text := string(delta):
            slot.streamed.append(text)
            (self.add_text if slot.kind == "message" else self.add_reasoning)(text)

    def _read_item(self, slot: _Slot, item: JsonObject, done: bool) -> None:
        closing = done and not slot.done
        slot.done = slot.done or done
        # Encrypted reasoning is whole only in a finished item.
        slot.item |= {
            name: value
            for name, value in item.items()
            if (value or name not in slot.item) and (done or name != "encrypted_content")
        }
        if done and slot.item.get("status") == "in_progress":
            slot.item["status"] = "completed"
        for identity in filter(None, (key(item.get("id")), key(item.get("call_id")))):
            self._by_id[identity] = slot
        if slot.call:
            self._read_call(slot, slot.call, item, done)
            if closing and slot.call.builtin:
                outcome = item.get("error") or item.get("output") or item.get("outputs") or item.get("status")
                self.end_builtin(
                    slot.call, json_text(outcome), bool(item.get("error")) or outcome == "failed"
                )
        elif done and slot.kind in ("message", "reasoning"):
            self._close_text(slot, closing)

    def _read_call(self, slot: _Slot, call: PartialCall, item: JsonObject, done: bool) -> None:
        known = slot.item
        if not call.id:
            call.server_id = key(known.get("call_id")) or key(known.get("id"))
        call.namespace = string(known.get("namespace")) or string(known.get("server_label"))
        self.rename(
            call, string(known.get("name")) or (slot.kind.removesuffix("_call") if call.builtin else "")
        )
        if call.server_name:
            self.announce(call)
        if done:
            self._read_arguments(slot, item)
        elif not call.pieces:
            self.add_arguments(call, item.get("input" if call.custom else "arguments") or None)

    def _read_arguments(self, slot: _Slot, source: JsonObject) -> None:
        assert slot.call
        whole = source.get("input" if slot.call.custom else "arguments")
        if slot.call.builtin and not whole:
            whole = source.get("action") or {
                name: source[name] for name in ("code", "queries") if name in source
            }
        if text := json_text(whole):
            if not slot.call.pieces:
                self.add_arguments(slot.call, text)
            slot.call.final = text

    def _close_text(self, slot: _Slot, closing: bool) -> None:
        streamed, whole = join(slot.streamed), text_of(slot.item)
        if whole.startswith(streamed):
            self._read_delta(slot, whole.removeprefix(streamed))
        if slot.kind == "message":
            if streamed and not whole:
                slot.item["content"] = [{"type": "output_text", "text": streamed, "annotations": []}]
            for part in objects(slot.item.get("content")):
                self._refusal = string(part.get("refusal")) or self._refusal
                for annotation in objects(part.get("annotations")):
                    self.cite(annotation)
            if closing and slot.item.get("phase") == "commentary":
                self.end_commentary()

    def _read_response(self, response: JsonObject, default_status: str) -> None:
        status = string(response.get("status")) if default_status == "completed" else default_status
        if response.get("error") or status in ("failed", "cancelled"):
            raise ServerError(response if response.get("error") else {"error": f"the response {status}"})
        self._read_output(objects(response.get("output")))
        for slot in self._slots:
            if not slot.done:
                self._read_item(slot, {}, done=True)
        self._read_usage(response.get("usage"))
        self.closed = True
        self.detail = (
            string(mapping(response.get("incomplete_details")).get("reason")) or status or "completed"
        )
        self.ending = ending_for(self.detail)
        if self._refusal:
            self.ending, self.detail = "refused", self._refusal
        elif self.ending == "done":
            phases = [slot.item.get("phase") for slot in self._slots if slot.kind == "message"]
            if any(
                slot.item.get("status") == "incomplete" for slot in self._slots if slot.kind in CALL_TYPES
            ):
                self.ending = "token_limit"
            elif phases and all(phase == "commentary" for phase in phases):
                self.ending = "paused"

    def _read_output(self, items: list[JsonObject]) -> None:
        """The final list, whose ids some gateways make anew: then the nth of a type is the nth streamed."""
        streamed: dict[str, list[_Slot]] = {}
        for slot in self._slots:
            streamed.setdefault(slot.kind, []).append(slot)
        seen: Counter[str] = Counter()
        for item in items:
            if kind := string(item.get("type")):
                nth = next(iter(streamed.get(kind, [])[seen[kind] : seen[kind] + 1]), None)
                seen[kind] += 1
                known = self._known(item, kind, nth) if nth else None
                self._read_item(known or nth or self._add_slot(kind), item, done=True)

    def _read_usage(self, usage: Any) -> None:
        counts = Usage(
            input_tokens=count(usage, "input_tokens"),
            output_tokens=count(usage, "output_tokens"),
            cached_tokens=count(usage, "input_tokens_details", "cached_tokens"),
            cache_write_tokens=count(usage, "input_tokens_details", "cache_write_tokens"),
            reasoning_tokens=count(usage, "output_tokens_details", "reasoning_tokens"),
        )
        self.usage = completed(counts, usage)


READER = ResponsesReader
