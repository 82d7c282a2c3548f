"""Messages and results as a session's records hold them."""

from typing import Any, NamedTuple

from toolrun.core.messages import Attachment, Call, JsonObject, Message, Opaque, Result

_SAVED_OF_RESULT = (
    "call_id",
    "status",
    "text",
    "attachments",
    "loaded",
    "seconds",
    "approved_by",
    "confined",
)


def saved_fields(result: Result) -> JsonObject:
    kept = Result(**{name: getattr(result, name) for name in _SAVED_OF_RESULT})
    return plain(kept._replace(seconds=round(result.seconds, 3)))


def message_from(record: JsonObject) -> Message:
    return Message(
        record["role"],
        record.get("text", ""),
        _attachments_from(record),
        record.get("reasoning", ""),
        tuple(
            Call(**fields | {"mended": tuple(fields.get("mended", ()))}) for fields in record.get("calls", ())
        ),
        opaque=Opaque(**record["opaque"]) if "opaque" in record else None,
        automatic=record.get("automatic", False),
        paused=record.get("paused", False),
        steering=record.get("steering", False),
    )


def result_from(record: JsonObject) -> Result:
    fields = {name: record[name] for name in record.keys() & _SAVED_OF_RESULT}
    return Result(**fields)._replace(
        attachments=_attachments_from(record), loaded=tuple(record.get("loaded", ()))
    )


def _attachments_from(record: JsonObject) -> tuple[Attachment, ...]:
    return tuple(Attachment(**fields) for fields in record.get("attachments", ()))


def plain(value: NamedTuple) -> JsonObject:
    """The fields that differ from their defaults, as JSON values."""
    defaults = value._field_defaults
    fields = zip(value._fields, value, strict=True)
    return {name: _converted(item) for name, item in fields if name not in defaults or item != defaults[name]}


def _converted(item: Any) -> Any:
    if not isinstance(item, tuple):
        return item
    return plain(item) if hasattr(item, "_fields") else [*map(_converted, item)]  # type: ignore[arg-type]
