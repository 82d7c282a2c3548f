"""A conversation in toolrun's own form, which every wire format is built from."""

from typing import Any, Literal, NamedTuple

JsonObject = dict[str, Any]

Status = Literal[
    "ok",
    "error",  # the handler ran and failed
    "invalid",  # not run: an unknown or forbidden tool, or bad arguments
    "denied",  # not run: the user refused it
    "held",  # not run: it or an earlier call needs approval, and nobody could be asked
    "skipped",  # not run: an earlier call was denied, or the reply was cut off
    "interrupted",  # stopped or lost while it may have been running
]


class Attachment(NamedTuple):
    """An image or a PDF. Text files travel as text."""

    name: str
    media_type: str
    data: str  # base64


class Call(NamedTuple):
    id: str
    name: str  # as the user writes it: `crm.find`
    arguments: str  # JSON text, perhaps broken; free text for a custom tool is `{"input": ...}`
    remote: bool = False  # the provider runs it, and only asks for approval


class Result(NamedTuple):
    call_id: str
    status: Status
    text: str
    attachments: tuple[Attachment, ...] = ()
    loaded: tuple[str, ...] = ()  # deferred tools that join the tool list because of this call
    output: str | None = None  # the part of `text` that a handler wrote, if one ran. It is not saved.

    @property
    def is_error(self) -> bool:
        return self.status != "ok"


class Opaque(NamedTuple):
    """What one provider wants back and no other understands: signatures, encrypted reasoning."""

    source: str  # the API, origin and model that it came from
    data: Any


class Message(NamedTuple):
    """A prompt, a reply, or all the results of one reply's calls."""

    role: Literal["user", "assistant", "tool"]
    text: str = ""
    attachments: tuple[Attachment, ...] = ()
    reasoning: str = ""
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    opaque: Opaque | None = None
    automatic: bool = False  # toolrun wrote this user message, so it is not a prompt to undo
    paused: bool = False  # the provider is in the middle of its own tools, and wants this reply back


class Usage(NamedTuple):
    """None is unknown, which is not zero. Input includes the cached tokens."""

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None
    cost: float | None = None

    def plus(self, other: "Usage") -> "Usage":
        sums: list[Any] = [b if a is None else a + (b or 0) for a, b in zip(self, other, strict=True)]
        return Usage(*sums)


class Citation(NamedTuple):
    title: str
    url: str
