"""A conversation in toolrun's own form, which every wire format is built from."""

from enum import StrEnum, auto
from typing import Any, Literal, NamedTuple

from toolrun.core.spool import Spool

JsonObject = dict[str, Any]

Status = Literal[
    "ok",
    "error",  # the handler ran and failed
    "invalid",  # not run: an unknown or forbidden tool, or bad arguments
    "denied",  # not run: the user refused it
    "held",  # not run: it or an earlier call needs approval, and nobody could be asked
    "skipped",  # not run: an earlier call was denied, the user wrote first, or the reply was cut off
    "interrupted",  # stopped or lost while it may have been running
]
RAN = ("ok", "error", "interrupted")  # the statuses of a call that was started

# What toolrun has put right in a model's call.
Slip = Literal[
    "markup",  # the server left it in the text
    "bare_call",  # the same, with no markup around it, so it might have been meant as an answer
    "name",
    "line_break",  # or a tab, unescaped in a string
    "encoded_twice",
    "quoted_value",
    "null",
]


class Reason(StrEnum):
    """Why a call did not succeed."""

    FAILED = auto()
    TIMED_OUT = auto()
    UNKNOWN_TOOL = auto()
    NOT_ALLOWED = auto()
    BAD_ARGUMENTS = auto()
    BROKEN_TOOL = auto()  # no other arguments would help: the fault is in the tool's file
    DENIED = auto()
    NOBODY_TO_ASK = auto()
    AFTER_DENIAL = auto()
    STEERED = auto()  # a message from the user waits for the model
    CUT_SHORT = auto()  # its reply or its run was
    INTERRUPTED = auto()

    @property
    def status(self) -> Status:
        return _STATUSES.get(self, "invalid")


_STATUSES: dict[Reason, Status] = {
    Reason.FAILED: "error",
    Reason.TIMED_OUT: "error",
    Reason.DENIED: "denied",
    Reason.NOBODY_TO_ASK: "held",
    Reason.AFTER_DENIAL: "skipped",
    Reason.STEERED: "skipped",
    Reason.CUT_SHORT: "skipped",
    Reason.INTERRUPTED: "interrupted",
}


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
    mended: tuple[Slip, ...] = ()
    garbled: bool = False  # `arguments` is markup that could not be read


class Result(NamedTuple):
    """How a call ended."""

    call_id: str
    status: Status
    text: str  # for the model: masked, cut and never empty
    attachments: tuple[Attachment, ...] = ()
    loaded: tuple[str, ...] = ()  # deferred tools that join the tool list because of this call
    seconds: float = 0.0
    approved_by: str | None = None  # if it needed approval: "user", "rule NAME"...
    confined: bool = False  # it ran in the sandbox
    # A session does not keep the rest.
    output: str | None = None  # the part of `text` that a handler wrote, if one ran
    structured: str | None = None  # for a script: the JSON that an MCP server sent beside its text
    reason: Reason | None = None
    cause: str = ""  # of a failure, without the words that only repeat the status
    truncated: bool = False  # the output was cut to `max_output`
    whole: Spool | None = None  # the output before it was cut
    withheld: tuple[str, ...] = ()  # secret variables that a failed handler may have missed

    @property
    def is_error(self) -> bool:
        return self.status != "ok"


def not_run(reason: Reason, cause: str, subject: str = "The call") -> Result:
    """The result of a call that never reached its handler, as yet without the call's id."""
    return Result("", reason.status, f"{subject} was not run: {cause}", reason=reason, cause=cause)


def interrupted(text: str) -> Result:
    """The result of a call that may have had effects, as yet without the call's id."""
    return Result("", "interrupted", text, reason=Reason.INTERRUPTED, cause=text)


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
    cleared_files: tuple[str, ...] = ()  # the names of attachments that were taken out to save room
    steering: bool = False  # the user sent it during a run, so it belongs to the prompt before it


class Usage(NamedTuple):
    """None is unknown, which is not zero. Input includes the cached tokens. Scripts get these names."""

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
