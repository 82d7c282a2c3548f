"""What a wire format has to provide, and what it is given to build a request from."""

import json
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol

from toolrun.core.features import Features
from toolrun.core.messages import Attachment, JsonObject, Result
from toolrun.core.tool import Grammar, Namespace

# For a server that wants reasoning with every reply. Some take an empty string for none.
BLANK_REASONING = " "


class ToolSpec(NamedTuple):
    """A tool as this endpoint is to see it. Whatever the endpoint lacks is already emulated."""

    name: str
    description: str
    parameters: JsonObject
    strict: bool = False
    deferred: bool = False
    namespace: Namespace | None = None
    custom: bool = False
    grammar: Grammar | None = None
    builtin: JsonObject | None = None
    examples: Sequence[JsonObject] = ()

    def heading(self) -> JsonObject:
        return {"name": self.name, "description": self.description}


class Choice(NamedTuple):
    mode: str = "auto"  # or "required" or "none"
    tool: ToolSpec | None = None  # the one that is required
    allowed: Sequence[ToolSpec] | None = None
    parallel: bool = True


class Parameters(NamedTuple):
    model: str
    system: str
    stream: bool
    max_tokens: int | None
    temperature: float | None
    reasoning_effort: str | None
    output_schema: JsonObject | None  # already in strict form
    cache_key: str
    opaque: Any  # of the latest reply


class SentCall(NamedTuple):
    """A call in the history, under the id and the name that this endpoint knows it by."""

    id: str
    name: str
    arguments: str  # always a JSON object
    namespace: str | None = None
    custom: bool = False
    remote: bool = False

    @property
    def free_text(self) -> str:
        return str(json.loads(self.arguments).get("input", ""))


class Wire(Protocol):
    history_key: str
    native: Features  # the `native` entries that the format can express
    optional_fields: Features  # the optional fields that toolrun sends until they are refused
    strict_dialect: Literal["openai", "anthropic"]
    key_headers: tuple[str, ...] = ("authorization",)  # that servers read a key from; the vendor's is first

    def carries(self, builtin_type: str) -> bool: ...

    def headers(self, features: Features) -> dict[str, str]:
        """Those that every request needs, beside the key."""
        return {}

    def parameters(self, parameters: Parameters, features: Features) -> JsonObject: ...

    def tools(self, specs: Sequence[ToolSpec], stream: bool, features: Features) -> list[JsonObject]: ...

    def choice(self, choice: Choice) -> JsonObject: ...

    def system(self, text: str) -> list[JsonObject]:
        """The system prompt as history, in a format that has no field for it."""

    def user(self, text: str, attachments: Sequence[Attachment]) -> list[JsonObject]: ...

    def assistant(
        self, text: str, calls: Sequence[SentCall], opaque: Any, features: Features
    ) -> list[JsonObject]:
        """`opaque` is what this format's reader kept, or None if the reply came from elsewhere."""

    def results(self, answered: Sequence[tuple[SentCall, Result]]) -> list[JsonObject]: ...


def given(**fields: Any) -> JsonObject:
    """The fields that have a value. Some model refuses each explicit null."""
    return {name: value for name, value in fields.items() if value is not None}


def text_with_media(text: str, media: list[JsonObject], text_type: str = "text") -> str | list[JsonObject]:
    """A plain string where that will do, since not every server takes a list of parts."""
    parts: list[JsonObject] = [{"type": text_type, "text": text}] if text else []
    return parts + media if media else text


def data_url(attachment: Attachment) -> str:
    return f"data:{attachment.media_type};base64,{attachment.data}"


def is_image(attachment: Attachment) -> bool:
    return attachment.media_type.startswith("image/")


def flagged_text(result: Result) -> str:
    """A result for a format that has no error flag."""
    return f"Error: {result.text}" if result.is_error else result.text
