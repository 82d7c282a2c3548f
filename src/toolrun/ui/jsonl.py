"""Events as JSON, for `--events` and `--json`. Every name here is a promise to scripts."""

import json

from toolrun.core import events
from toolrun.core.events import CallResult, Event, Finished
from toolrun.core.messages import JsonObject


def line(event: Event) -> str | None:
    """None for an event that scripts do not get."""
    kind, fields = _described(event)
    if event.parent:
        fields["parent"] = event.parent
    return json.dumps({"type": kind, "turn": event.turn, **fields}) if kind else None


def document(finished: Finished) -> JsonObject:
    return {
        "answer": finished.answer,
        "exit_code": int(finished.exit_code),
        "error": finished.error,
        "hint": finished.hint,
        "calls": [_call(call) for call in finished.calls],
        "usage": finished.usage._asdict(),
        "session": finished.session,
    }


def _described(event: Event) -> tuple[str, JsonObject]:
    match event:
        case events.CallDelta():
            return "call_delta", {"id": event.id, "name": event.name, "text": event.text}
        case events.TextDelta():
            return "text_delta", {"text": event.text}
        case events.ReasoningDelta():
            return "reasoning_delta", {"text": event.text}
        case events.CallStarted():
            kind = {"freeform": event.freeform, "builtin": event.builtin}
            return "call_started", {"id": event.id, "name": event.name, **kind}
        case events.CallReady():
            return "call_ready", {"id": event.id, "name": event.name, "arguments": event.arguments}
        case events.CallOutput():
            return "call_output", {"id": event.id, "name": event.name, "text": event.text}
        case events.CallResult():
            return "call_result", _call(event)
        case events.TurnFinished():
            citations = [{"title": each.title, "url": each.url} for each in event.citations]
            return "turn_finished", {"usage": event.usage._asdict(), "citations": citations}
        case events.Retry():
            fields = {"attempt": event.attempt, "wait": event.wait, "reason": event.reason}
            return "retry", fields | ({} if event.resent else {"resent": False})
        case events.ContextShrunk():
            sizes = {"before": event.before, "after": event.after, "window": event.window}
            return "context_shrunk", {"step": event.step, **sizes}
        case events.Finished():
            return "finished", document(event)
    return "", {}


def _call(call: CallResult) -> JsonObject:
    return {
        "turn": call.turn,
        "id": call.id,
        "name": call.name,
        "arguments": call.arguments,
        "status": call.status,
        "result": call.result,
        "seconds": round(call.seconds, 4),
        "files": call.files,
        "truncated": call.truncated,
        "withheld": call.withheld,
        "approved_by": call.approved_by,
        "confined": call.confined,
        "mended": call.mended,
        "is_error": call.status != "ok",
    }
