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
    result = result._replace(seconds=round(result.seconds, 3))
    return {name: value for name, value in plain(result).items() if name in _SAVED_OF_RESULT}


def message_from(record: JsonObject) -> Message:
    return Message(
        record["role"],
        record.get("text", ""),
        _attachments_from(record),
        record.get("reasoning", ""),
        tuple(Call(**fields) for fields in record.get("calls", ())),
        opaque=Opaque(**record["opaque"]) if "opaque" in record else None,
        automatic=record.get("automatic", False),
        paused=record.get("paused", False),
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

    def convert(item: Any) -> Any:
        if not isinstance(item, tuple):
            return item
        return plain(item) if hasattr(item, "_fields") else [*map(convert, item)]  # type: ignore[arg-type]

    defaults = value._field_defaults
    fields = zip(value._fields, value, strict=True)
    return {name: convert(item) for name, item in fields if name not in defaults or item != defaults[name]}
