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
from dataclasses import FrozenInstanceError, dataclass, field, fields
from time import time as _now
from typing import TYPE_CHECKING, Any, Literal, TypeVar, dataclass_transform

from toolrun.core.errors import Stopped, ToolrunError
from toolrun.core.messages import Citation, JsonObject, Reason, Slip, Status, Usage

_Class = TypeVar("_Class", bound=type)


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def _event(kind: _Class) -> _Class:
    """A dataclass that takes its methods from Event. Generating them would add 3 ms to every command."""
    dataclass(init=False, eq=False, repr=False)(kind)
    return kind


@_event
class Event:
    """The base of them all. An event cannot be changed."""

    turn: int  # from 1; 0 is before the first request
    parent: str | None = field(default=None, kw_only=True)  # the id of the call whose work this is part of
    time: float = field(default_factory=_now, kw_only=True, compare=False, repr=False)

    if not TYPE_CHECKING:  # a type checker derives these from the fields

        def __init__(self, *values, **named):
            own = self.__dict__
            own["time"] = _now()
            own.update(zip(self.__match_args__, values, strict=False), **named)

        def __setattr__(self, name, value=None):
            raise FrozenInstanceError(f"cannot change the field {name!r}")

        __delattr__ = __setattr__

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


@_event
class _Text(Event):
    """An event that only says something."""

    text: str


class TextDelta(_Text):
    """A piece of the reply."""


class ReasoningDelta(_Text):
    """A piece of the model's reasoning."""


class Steered(_Text):
    """A message that the user sent during the run joins the conversation, before this turn starts."""


class Notice(_Text):
    """A warning for the user."""


@_event
class CallEvent(Event):
    """An event of one call."""

    id: str
    name: str


@_event
class CallStarted(CallEvent):
    """The model begins a call."""

    freeform: bool = False  # its deltas are plain text, not JSON
    builtin: bool = False  # the provider runs it
    language: str = ""  # of the program in its argument `code`


@_event
class _CallText(CallEvent):
    """As `_Text`, for a call."""

    text: str


class CallDelta(_CallText):
    """A piece of a call's arguments."""


@_event
class CallReady(CallEvent):
    """The arguments are whole and have passed their checks."""

    arguments: JsonObject


class CallRunning(CallEvent):
    """The call has any approval that it needs, and its handler starts."""


class CallOutput(_CallText):
    """Something that the handler has printed."""


@_event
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


@_event
class TurnFinished(Event):
    """The reply and its calls are over."""

    usage: Usage
    citations: tuple[Citation, ...] = ()


@_event
class Retry(Event):
    """The request is sent again in `wait` seconds, and this turn's earlier events are void."""

    attempt: int
    wait: float
    reason: str
    resent: bool = True  # False if the same reply is only told again, as what it turned out to be


@_event
class ContextShrunk(Event):
    """The conversation was made smaller, to fit the window. The sizes are estimates, in tokens."""

    step: Literal["cleared", "summarised", "cut"]
    before: int
    after: int
    window: int


@_event
class Finished(Event):
    """The outcome of a prompt."""

    answer: Any  # text, or the parsed value with an output schema; None on failure
    exit_code: int
    error: str | None = None
    hint: str | None = None
    calls: tuple[CallResult, ...] = ()  # in the model's order
    usage: Usage = Usage()
    session: str | None = None
    fullness: tuple[int, int] | None = None  # the last request's tokens, and its window
    has_schema: bool = False  # so the answer is a JSON value, even if that is a string
    failure: ToolrunError | Stopped | None = field(default=None, compare=False, repr=False)


Listener = Callable[[Event], None]
