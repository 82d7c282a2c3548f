"""Events as JSON, for `--events` and `--json`. These field names are a promise to scripts."""

import json

from toolrun.core import events
from toolrun.core.events import CallResult, Event, Finished, TurnFinished
from toolrun.core.messages import JsonObject

_TYPES: dict[type, str] = {
    events.TextDelta: "text_delta",
    events.ReasoningDelta: "reasoning_delta",
    events.CallStarted: "call_started",
    events.CallDelta: "call_delta",
    events.CallReady: "call_ready",
    events.CallOutput: "call_output",
    events.CallResult: "call_result",
    events.TurnFinished: "turn_finished",
    events.Retry: "retry",
    events.Finished: "finished",
}


def line(event: Event) -> str | None:
    """None for an event that scripts do not get."""
    name = _TYPES.get(type(event))
    return name and json.dumps({"type": name, "turn": event.turn, **_fields(event)})


def document(finished: Finished) -> JsonObject:
    return {
        "answer": finished.answer,
        "exit_code": int(finished.exit_code),
        "error": finished.error,
        "hint": finished.hint,
        "calls": [_fields(call) for call in finished.calls],
        "usage": finished.usage._asdict(),
        "session": finished.session,
    }


def _fields(event: Event) -> JsonObject:
    match event:
        case Finished():
            return document(event)
        case CallResult():
            return {**event._asdict(), "is_error": event.status != "ok", "seconds": round(event.seconds, 4)}
        case TurnFinished():
            return {"usage": event.usage._asdict(), "citations": [c._asdict() for c in event.citations]}
    return event._asdict()
