"""What a session says of its run: how it ended, what it cost, and what happened when."""

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from toolrun.agent import session
from toolrun.agent.session import SessionInfo
from toolrun.core import jsonlines
from toolrun.core.errors import ExitCode
from toolrun.core.json_text import parsed_arguments
from toolrun.core.messages import JsonObject, Usage


class Ending(NamedTuple):
    """Of a session's last prompt. `exit_code` is None while it runs, and if it was killed."""

    exit_code: int | None
    error: str | None
    usage: Usage  # of the whole session
    is_running: bool = False

    @property
    def failed(self) -> bool:
        return self.exit_code != 0 and not self.is_running


def ending(info: SessionInfo) -> Ending:
    """Raises UsageError or OSError for a file that cannot be read."""
    with session.reporting_damage(info):
        if (last := jsonlines.last(info.path)).get("type") == "end":
            return Ending(last["exit_code"], last.get("error"), Usage(**last["total"]))
        usage, end = Usage(), None
        for record in session.records(info):
            usage = usage.plus(Usage(**record.get("usage", {})))
            if record["type"] == "end":
                end = record
            elif record["type"] in ("message", "result"):
                end = None if "time" in record else _version_1_end(record)
    if end:
        return Ending(end["exit_code"], end.get("error"), usage)
    return Ending(None, None, usage, jsonlines.is_locked(info.path))


def _version_1_end(last: JsonObject) -> JsonObject | None:
    """It has no `end`, but shows when the last thing was an answer or a held call."""
    if last.get("status") == "held":
        return {"exit_code": ExitCode.APPROVAL}
    is_answer = last.get("role") == "assistant" and not last.keys() & {"calls", "paused"}
    return {"exit_code": ExitCode.OK} if is_answer else None


def timeline(info: SessionInfo) -> Iterator[JsonObject]:
    """Each prompt, call, context step and ending, with its `time`. A call stands where it ended."""
    started: dict[str, JsonObject] = {}
    for record in session.records(info):
        when = {"time": record.get("time")}
        match record["type"]:
            case "message" if record["role"] == "user" and not record.get("automatic"):
                yield {"type": "prompt", **when, "text": record.get("text", "")}
            case "message":
                started |= {call["id"]: call | when for call in record.get("calls", ())}
            case "nested_call":
                started[record["id"]] = record
            case "result" | "nested_result" if call := started.get(record["call_id"]):
                yield from _lost(started, f"{record['call_id']}/")
                yield _call(call, record)
                if record["status"] != "held" or "parent" in call:  # a nested one never runs later
                    del started[record["call_id"]]
            case "context":
                sizes = {name: record.get(name, 0) for name in ("before", "after", "window")}
                yield {"type": "context", **when, "step": record["kind"], **sizes}
            case "end":
                yield {"type": "end", **when, "exit_code": record["exit_code"], "error": record.get("error")}
    yield from _lost(started, "")


def _lost(started: dict[str, JsonObject], prefix: str) -> Iterator[JsonObject]:
    """Take out the nested calls that got no result, of those whose ids start so."""
    for call in [call for name, call in started.items() if name.startswith(prefix) and "parent" in call]:
        yield _call(started.pop(call["id"]), {"status": "interrupted", "time": call.get("time")})


def first_held(entries: list[JsonObject]) -> JsonObject | None:
    """Of a timeline that has ended, the call that its last reply waits for, or else a nested one."""
    before_end = entries[:-1] if entries and entries[-1]["type"] == "end" else entries
    last_run = list(takewhile(lambda entry: entry["type"] not in ("end", "prompt"), reversed(before_end)))
    held = [each for each in last_run[::-1] if each.get("status") == "held"]
    return min(held, key=lambda call: bool(call["parent"]), default=None)


def last_settings(info: SessionInfo) -> JsonObject:
    found = [each["settings"] for each in session.records(info) if each["type"] == "settings"]
    return found[-1] if found else {}


def _call(call: JsonObject, result: JsonObject) -> JsonObject:
    return {
        "type": "call",
        "time": result.get("time"),
        "id": call["id"],
        "parent": call.get("parent"),
        "name": call["name"],
        "arguments": parsed_arguments(call["arguments"]),
        "status": result["status"],
        "seconds": result.get("seconds", 0),
        "approved_by": result.get("approved_by"),
        "confined": result.get("confined", False),
    }
