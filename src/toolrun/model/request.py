"""The bytes of each request. A message is encoded once, so a turn costs little more than a copy."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from toolrun.config.settings import Settings
from toolrun.core import urls
from toolrun.core.features import Feature
from toolrun.core.json_text import encoded, is_json
from toolrun.core.limits import MAX_INPUT_BYTES
from toolrun.core.messages import Call, JsonObject, Message, Result
from toolrun.core.names import flat_name, short_id
from toolrun.model.capacity import Size
from toolrun.model.history_view import HistoryView
from toolrun.model.omissions import Omissions
from toolrun.model.output_schema import OutputSchema
from toolrun.model.text_calls import writing
from toolrun.model.tool_adapter import ToolAdapter
from toolrun.model.wire.base import Parameters, SentCall, ToolSpec, Wire

# Some chat templates refuse a user message that comes straight after a result.
_BRIDGE = "(I was interrupted here.)"
_OTHER_FIELDS = 150  # bytes, about


class RequestBody:
    """The builder of one conversation's requests, for one shape of the tools."""

    def __init__(
        self,
        settings: Settings,
        adapter: ToolAdapter,
        history: HistoryView,
        output_schema: OutputSchema | None,
        omissions: Omissions | None = None,
    ) -> None:
        self._omissions = omissions or Omissions()
        self.adapter, self._history = adapter, history
        self.source = f"{settings.api} {urls.origin(settings.base_url)} {settings.model}"
        self.tools: list[JsonObject] = []  # as last sent
        self._files = Size()  # in `_encoded`
        self.settings, self._output_schema = settings, output_schema
        self._wire: Wire = adapter.wire
        self._tools_json = b""
        self._described: list[ToolSpec] = []  # the tools that go into the system prompt
        self._tools_loaded = -1
        self._fixed_bytes = 0  # of all but the history
        self._encoded = bytearray()  # the history's items, each after a comma
        self._revision = history.revision
        self._count = 0  # of the messages in `_encoded`
        self._calls: dict[str, SentCall] = {}  # of the latest reply, as is `_opaque`
        self._opaque: Any = None

    def measure(self) -> Size:
        """The size of the next request."""
        self._catch_up()
        text, file_bytes, file_tokens = self._files
        return Size(text + len(self._encoded) + self._fixed_bytes, file_bytes, file_tokens)

    def build(self, choice: str, parallel: bool) -> bytes:
        self._catch_up()
        system, schema = self.settings.system, None
        if self._described:
            system = f"{system}\n\n{self._tools_in_words(parallel)}".lstrip()
        if self._output_schema:
            has_tools = bool(self.tools or self._described)
            schema = self._output_schema.native_form(self._wire, self.adapter.usable, has_tools)
            system = f"{system}\n\n{self._output_schema.instruction}".lstrip()
        fields = self._wire.parameters(self._parameters(system, schema), self.adapter.features)
        if self.tools:
            fields |= self._wire.choice(self.adapter.wire_choice(choice, parallel, self._history.loaded))
        head = encoded(_merged(fields, self.settings.extra_body))[:-1]
        opening = b',"%s":[' % self._wire.history_key.encode()
        first = b",".join(map(encoded, self._wire.system(system) if system else ()))
        with memoryview(self._encoded) as items:
            return b"".join([head, self._tools_json, opening, first, items if first else items[1:], b"]}"])

    def is_own(self, message: Message) -> bool:
        """Whether this very model, at this endpoint, wrote the reply."""
        return bool(message.opaque and message.opaque.source == self.source)

    def _tools_in_words(self, parallel: bool) -> str:
        return writing.instructions(self._described, parallel) if self._described else ""

    def _parameters(self, system: str, output_schema: JsonObject | None) -> Parameters:
        settings, first = self.settings, self._history.messages[0]
        return Parameters(
            model=settings.model,
            system=system,
            stream=settings.stream,
            max_tokens=settings.max_tokens,
            temperature=settings.temperature,
            reasoning_effort=settings.reasoning_effort,
            output_schema=output_schema,
            # From the content, so that it outlasts a resume and is the same in a replay.
            cache_key=f"toolrun-{short_id(system[:2000] + first.text[:2000])}",
            opaque=self._opaque,
        )

    def _catch_up(self) -> None:
        if self._revision != self._history.revision:
            self._revision, self._tools_loaded = self._history.revision, -1
            self._forget_history()
        if self._tools_loaded != len(self._history.loaded):
            self._encode_tools()
        if self._count != len(self._history.messages):
            self._encode_history()

    def _encode_tools(self) -> None:
        self._tools_loaded = len(self._history.loaded)
        specs = self.adapter.specs(self._history.loaded)
        if self.adapter.in_text:  # only the provider can run its own tools, so those are still sent
            may_call = self.adapter.forced != "none"
            self._described = [spec for spec in specs if may_call and not spec.builtin]
            specs = [spec for spec in specs if spec.builtin]
        self.tools = self._wire.tools(specs, self.settings.stream, self.adapter.usable)
        self._tools_json = b',"tools":' + encoded(self.tools) if self.tools else b""
        instruction = self._output_schema.instruction if self._output_schema else ""
        system = self.settings.system + instruction + self._tools_in_words(parallel=True)
        self._fixed_bytes = len(encoded(system)) + len(self._tools_json) + _OTHER_FIELDS

    def _forget_history(self) -> None:
        self._encoded, self._count, self._files = bytearray(), 0, Size()
        self._calls, self._opaque = {}, None

    def _encode_history(self) -> None:
        messages = self._history.messages
        new_prompt = any(message.role == "user" for message in messages[self._count :])
        last = messages[self._count - 1]
        if self._count and new_prompt and (last.role != "assistant" or last.paused):
            # A prompt that interrupts changes how the messages before it are sent.
            self._forget_history()
        previous = messages[self._count - 1].role if self._count else None
        for role, group in groupby(_without_abandoned(messages[self._count :]), lambda message: message.role):
            run = [*map(self._omissions.applied_to, group)]
            if role == "user":
                items = self._user(run, after_results=previous == "tool")
            else:
                convert = self._assistant if role == "assistant" else self._results
                items = [item for message in run for item in convert(message)]
            self._encoded += b"".join(b"," + encoded(item) for item in items)
            previous = role
        self._count = len(messages)

    def _user(self, prompts: list[Message], after_results: bool) -> list[JsonObject]:
        """Prompts in a row go as one, because many chat templates insist that the roles alternate."""
        bridge = self._wire.assistant(_BRIDGE, (), None, self.adapter.features) if after_results else []
        text = "\n\n".join(filter(None, (part for prompt in prompts for part in _text_parts(prompt))))
        files = [file for prompt in prompts for file in prompt.attachments]
        self._files = self._files.with_files(files)
        return bridge + self._wire.user(text, files)

    def _assistant(self, message: Message) -> list[JsonObject]:
        own = self.is_own(message)
        self._opaque = message.opaque.data if message.opaque and own else None
        self._calls = {call.id: self._sent(call, own) for call in message.calls if own or not call.remote}
        if not (message.text or self._calls or self._opaque):
            return []
        features = self._omissions.features_for(message, self.adapter.features)
        if self._calls_go_as_text():
            text = writing.reply_text(message.text, list(self._calls.values()))
            return self._wire.assistant(text, (), None, features)
        return self._wire.assistant(message.text, list(self._calls.values()), self._opaque, features)

    def _results(self, message: Message) -> list[JsonObject]:
        answered = [
            (self._calls[result.call_id], self._sendable(result))
            for result in message.results
            if result.call_id in self._calls
        ]
        if self._calls_go_as_text():
            files = [file for _, result in answered for file in result.attachments]
            return self._wire.user(writing.results_text(answered), files)
        return self._wire.results(answered) if answered else []

    def _calls_go_as_text(self) -> bool:
        calls = self._calls.values()
        return self.adapter.in_text and bool(calls) and not any(call.remote for call in calls)

    def _sendable(self, result: Result) -> Result:
        if result.attachments and Feature.RESULT_FILES not in self.adapter.features:
            return result._replace(
                text=f"{result.text}\n(The files cannot be shown to this model.)", attachments=()
            )
        self._files = self._files.with_files(result.attachments)
        return result

    def _sent(self, call: Call, own: bool) -> SentCall:
        if call.remote:
            return SentCall(call.id, call.name, call.arguments, remote=True)
        keeps_id = Feature.SERVER_IDS in self.adapter.features and (
            own or re.fullmatch(r"[A-Za-z0-9_-]{1,40}", call.id)
        )
        call_id = call.id if keeps_id or re.fullmatch(r"[A-Za-z0-9]{9}", call.id) else short_id(call.id)
        # Servers parse the arguments in the history, and refuse the whole request for broken ones.
        sound = (
            call.arguments.lstrip().startswith("{")
            and len(call.arguments) <= MAX_INPUT_BYTES
            and is_json(call.arguments)
        )
        arguments = call.arguments if sound else "{}"
        if tool := self.adapter.find(call.name):
            namespace, name = self.adapter.address(tool)
            return SentCall(call_id, name, arguments, namespace, self.adapter.is_custom(tool))
        return SentCall(call_id, re.sub(r"[^A-Za-z0-9_-]", "_", flat_name(call.name)) or "unnamed", arguments)


def _text_parts(prompt: Message) -> list[str]:
    return [
        prompt.text,
        *(f"[{name} was attached, and is no longer shown.]" for name in prompt.cleared_files),
    ]


def _without_abandoned(messages: Sequence[Message]) -> list[Message]:
    """A prompt that cuts into the provider's own work ends it, so that work is not sent back to go on."""
    kept, interrupted = [], False
    for message in reversed(messages):
        waits = message.paused or any(call.remote for call in message.calls)
        kept.append(message._replace(opaque=None) if waits and interrupted else message)
        interrupted = message.role == "user" or (interrupted and (message.role == "tool" or message.paused))
    return kept[::-1]


def _merged(fields: JsonObject, extra: JsonObject) -> JsonObject:
    """The user's `extra_body` wins, at every depth. A null there takes a field out."""
    merged = dict(fields)
    for name, value in extra.items():
        if value is None:
            merged.pop(name, None)
        elif isinstance(value, dict) and isinstance(merged.get(name), dict):
            merged[name] = _merged(merged[name], value)
        else:
            merged[name] = value
    return merged
