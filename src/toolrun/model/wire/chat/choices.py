"""A reply that a gateway has spread over several choices."""

from toolrun.core.messages import JsonObject
from toolrun.model.wire.lenient import mapping, objects, string
from toolrun.model.wire.reader import ending_for


def as_one(choices: list[JsonObject]) -> JsonObject:
    """The first text, with the calls of all. A call that an earlier choice has made already is made once."""
    field = "delta" if any(choice.get("delta") for choice in choices) else "message"
    parts = [mapping(choice.get(field)) for choice in choices]
    calls: list[JsonObject] = []
    for part in parts:
        earlier = [call.get("function") or call.get("custom") for call in calls]
        calls += [
            call
            for call in objects(part.get("tool_calls"))
            if (call.get("function") or call.get("custom") or call) not in earlier
        ]
    merged = {name: value for part in reversed(parts) for name, value in part.items() if value}
    reasons = [reason for choice in choices if (reason := string(choice.get("finish_reason")))]
    # If any part was cut off, the reply was.
    worst = min(reasons, key=lambda reason: ending_for(reason) == "done", default=None)
    return {field: merged | {"tool_calls": calls}, "finish_reason": worst}
