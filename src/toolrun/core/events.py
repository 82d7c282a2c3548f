"""What happens during a run. The view, `--events` and `--json` all read these and nothing else.

One turn is a request, its reply and that reply's calls:

    TurnStarted
    (TextDelta | ReasoningDelta | CallStarted | CallDelta)*     Retry voids these and starts again
    (CallReady, CallRunning, CallOutput*)?, CallResult          for each call; calls may overlap
    TurnFinished

A call that starts early has its CallReady and CallRunning among the deltas. Notice may come at any
point, and Finished is always last.
"""

from typing import Any, NamedTuple

from toolrun.core.messages import Citation, JsonObject, Status, Usage


class TurnStarted(NamedTuple):
    turn: int


class TextDelta(NamedTuple):
    turn: int
    text: str


class ReasoningDelta(NamedTuple):
    turn: int
    text: str


class CallStarted(NamedTuple):
    turn: int
    id: str
    name: str
    freeform: bool = False  # its deltas are plain text, not JSON
    builtin: bool = False  # the provider runs it


class CallDelta(NamedTuple):
    turn: int
    id: str
    name: str
    text: str


class CallReady(NamedTuple):
    """The arguments are whole and have passed their checks."""

    turn: int
    id: str
    name: str
    arguments: JsonObject


class CallRunning(NamedTuple):
    turn: int
    id: str
    name: str


class CallOutput(NamedTuple):
    turn: int
    id: str
    name: str
    text: str


class CallResult(NamedTuple):
    turn: int
    id: str
    name: str
    arguments: Any  # the raw text when it is not JSON
    status: Status
    result: str
    seconds: float = 0.0
    files: tuple[str, ...] = ()
    truncated: bool = False  # the result was cut to `max_output`
    withheld: tuple[str, ...] = ()  # secret variables that a failed handler did not get


class TurnFinished(NamedTuple):
    turn: int
    usage: Usage
    citations: tuple[Citation, ...] = ()


class Retry(NamedTuple):
    turn: int
    attempt: int
    wait: float
    reason: str


class Notice(NamedTuple):
    """A warning for the user."""

    turn: int
    text: str


class Finished(NamedTuple):
    turn: int
    answer: Any  # text, or the parsed value with an output schema; None on failure
    exit_code: int
    error: str | None = None
    hint: str | None = None
    calls: tuple[CallResult, ...] = ()  # in the model's order
    usage: Usage = Usage()
    session: str | None = None


Event = (
    TurnStarted
    | TextDelta
    | ReasoningDelta
    | CallStarted
    | CallDelta
    | CallReady
    | CallRunning
    | CallOutput
    | CallResult
    | TurnFinished
    | Retry
    | Notice
    | Finished
)
