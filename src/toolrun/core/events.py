"""What happens during a run. The views, scripts and the Python API all read these and nothing else.

One turn is a request, its reply and that reply's calls:

    TurnStarted
    (TextDelta | ReasoningDelta | CallStarted | CallDelta)*     Retry voids these and starts again
    (CallReady, CallRunning, CallOutput*)?, CallResult          for each call; calls may overlap
    TurnFinished

A call that starts early has its CallReady and CallRunning among the deltas. Notice and ContextShrunk
may come at any point, and Finished is always last.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from time import time as _now
from typing import Any, Literal

from toolrun.core.errors import Stopped, ToolrunError
from toolrun.core.messages import Citation, JsonObject, Reason, Slip, Status, Usage


@dataclass(frozen=True, eq=False, repr=False)
class Event:
    """The base of them all. Comparing and printing are written here, which spares each class's import."""

    turn: int  # from 1; 0 is before the first request
    parent: str | None = field(default=None, kw_only=True)  # the id of the call whose work this is part of
    time: float = field(default_factory=_now, kw_only=True, compare=False, repr=False)

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._values() == other._values()

    def __hash__(self) -> int:
        return hash(tuple(self._values().values()))

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value!r}" for name, value in self._values().items())
        return f"{type(self).__name__}({values})"

    def _values(self) -> JsonObject:
        return {each.name: getattr(self, each.name) for each in fields(self) if each.compare}


class TurnStarted(Event):
    """A request is about to be sent."""


@dataclass(frozen=True, eq=False, repr=False, init=False)
class _Text(Event):
    """Every delta makes one, and a frozen dataclass's own `__init__` would take twice as long."""

    text: str

    def __init__(self, turn: int, text: str, *, parent: str | None = None, time: float | None = None) -> None:
        own = self.__dict__
        own["turn"], own["text"] = turn, text
        own["parent"], own["time"] = parent, _now() if time is None else time


class TextDelta(_Text):
    """A piece of the reply."""


class ReasoningDelta(_Text):
    """A piece of the model's reasoning."""


class Steered(_Text):
    """A message that the user sent during the run joins the conversation, before this turn starts."""


class Notice(_Text):
    """A warning for the user."""


@dataclass(frozen=True, eq=False, repr=False)
class CallEvent(Event):
    """An event of one call."""

    id: str
    name: str


@dataclass(frozen=True, eq=False, repr=False)
class CallStarted(CallEvent):
    """The model begins a call."""

    freeform: bool = False  # its deltas are plain text, not JSON
    builtin: bool = False  # the provider runs it
    language: str = ""  # of the program in its argument `code`


@dataclass(frozen=True, eq=False, repr=False, init=False)
class _CallText(CallEvent):
    """As `_Text`, for a call."""

    text: str

    def __init__(
        self,
        turn: int,
        id: str,
        name: str,
        text: str,
        *,
        parent: str | None = None,
        time: float | None = None,
    ) -> None:
        own = self.__dict__
        own["turn"], own["id"], own["name"], own["text"] = turn, id, name, text
        own["parent"], own["time"] = parent, _now() if time is None else time


class CallDelta(_CallText):
    """A piece of a call's arguments."""


@dataclass(frozen=True, eq=False, repr=False)
class CallReady(CallEvent):
    """The arguments are whole and have passed their checks."""

    arguments: JsonObject


class CallRunning(CallEvent):
    """The call has any approval that it needs, and its handler starts."""


class CallOutput(_CallText):
    """Something that the handler has printed."""


@dataclass(frozen=True, eq=False, repr=False)
class CallResult(CallEvent):
    """A call is over."""

    arguments: Any  # the raw text when it is not JSON
    status: Status
    result: str  # what the model gets
    seconds: float = 0.0
    files: tuple[str, ...] = ()
    truncated: bool = False  # the result was cut to `max_output`
    withheld: tuple[str, ...] = ()  # secret variables that a failed handler may have missed
    reason: Reason | None = None  # why it did not succeed, if toolrun ran or refused it
    detail: str = ""  # of a failure: its cause and the handler's output, for a person
    approved_by: str | None = None
    confined: bool = False
    mended: tuple[Slip, ...] = ()  # the slips in the model's call that toolrun put right


@dataclass(frozen=True, eq=False, repr=False)
class TurnFinished(Event):
    """The reply and its calls are over."""

    usage: Usage
    citations: tuple[Citation, ...] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Retry(Event):
    """The request is sent again in `wait` seconds, and this turn's earlier events are void."""

    attempt: int
    wait: float
    reason: str
    resent: bool = True  # False if the same reply is only told again, as what it turned out to be


@dataclass(frozen=True, eq=False, repr=False)
class ContextShrunk(Event):
    """The conversation was made smaller, to fit the window. The sizes are estimates, in tokens."""

    step: Literal["cleared", "summarised", "cut"]
    before: int
    after: int
    window: int


@dataclass(frozen=True, eq=False, repr=False)
class Finished(Event):
    """The outcome of a prompt."""

    answer: Any  # text, or the parsed value with an output schema; None on failure
    exit_code: int
    error: str | None = None
    hint: str | None = None
    calls: tuple[CallResult, ...] = ()  # in the model's order
    usage: Usage = Usage()  # noqa: RUF009 (it is immutable)
    session: str | None = None
    fullness: tuple[int, int] | None = None  # the last request's tokens, and its window
    has_schema: bool = False  # so the answer is a JSON value, even if that is a string
    failure: ToolrunError | Stopped | None = field(default=None, compare=False, repr=False)


Listener = Callable[[Event], None]
