"""Saved runs in brief: the table of sessions, and the timeline of one."""

import os
import time
from collections.abc import Iterable, Sequence

from toolrun.agent.audit import Ending
from toolrun.agent.session import SessionInfo
from toolrun.core.errors import ExitCode
from toolrun.core.events import ContextShrunk
from toolrun.core.messages import JsonObject, Usage
from toolrun.ui import summary
from toolrun.ui.summary import shorten

_OUTCOMES: dict[int, str] = {
    ExitCode.OK: "ok",
    ExitCode.FAULTS: "failed",
    ExitCode.USAGE: "usage error",
    ExitCode.ENDPOINT: "endpoint error",
    ExitCode.INCOMPLETE: "incomplete",
    ExitCode.APPROVAL: "needs approval",
}


def outcome(ending: Ending) -> str:
    if ending.exit_code is None:
        return "running" if ending.is_running else "unfinished"
    word = _OUTCOMES.get(ending.exit_code, "stopped")
    return f"{word} ({ending.exit_code})" if ending.exit_code else word


def table(sessions: Sequence[tuple[SessionInfo, Ending]]) -> str:
    rows = [["ID", "LAST USED", "OUTCOME", "COST", "FROM", "MODEL", "FOLDER", "FIRST PROMPT"]]
    for info, ending in sessions:
        texts = [shorten(text, 24) for text in (info.command, info.model, os.path.basename(info.cwd) or "/")]
        facts = [local_time(info.updated), outcome(ending), _cost(ending.usage)]
        rows.append([info.id, *facts, *texts, shorten(info.title, 50)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def timeline(entries: Iterable[JsonObject]) -> str:
    depths: dict[str | None, int] = {None: 0}
    entries = [entry for entry in entries if entry["time"]]
    for call in reversed([entry for entry in entries if entry["type"] == "call"]):  # a parent ends last
        depths[call["id"]] = depths.get(call["parent"], 1) + 1
    indents = ("  " * (depths.get(entry.get("id", ""), 1) - 1) for entry in entries)
    return "\n".join(
        f"{local_time(entry['time'], seconds=True)}  {indent}{_entry(entry)}"
        for entry, indent in zip(entries, indents, strict=True)
    )


def local_time(moment: float, *, seconds: bool = False) -> str:
    return time.strftime("%Y-%m-%d %H:%M" + ":%S" * seconds, time.localtime(moment))


def _cost(usage: Usage) -> str:
    if usage.cost is not None:
        return summary.dollars(usage.cost)
    tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0)
    return f"{tokens:,} tokens" if tokens else "-"


def _entry(entry: JsonObject) -> str:
    match entry["type"]:
        case "prompt":
            return f"prompt: {shorten(entry['text'], 80)}"
        case "context":
            return summary.shrunk(
                ContextShrunk(0, *(entry[key] for key in ("step", "before", "after", "window")))
            )
        case "end":
            ending = outcome(Ending(entry["exit_code"], None, Usage()))
            return f"ended: {ending}" + (f": {shorten(entry['error'], 400)}" if entry["error"] else "")
    facts = [
        summary.OUTCOMES.get(entry["status"], "ok"),
        entry["seconds"] and summary.duration(entry["seconds"]),
        entry["approved_by"] and f"approved by {shorten(entry['approved_by'])}",
        entry["confined"] and "confined",
        entry["status"] == "held" and f"id {shorten(entry['id'])}",
    ]
    return f"{summary.signature(entry['name'], entry['arguments'])}: {', '.join(filter(None, facts))}"
