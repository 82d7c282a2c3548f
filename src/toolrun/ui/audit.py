"""Saved runs in brief: the table of sessions, and the timeline of one."""

import os
import shutil
import sys
import time
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

from toolrun.agent.audit import Ending
from toolrun.agent.session import SessionInfo
from toolrun.core.errors import ExitCode
from toolrun.core.messages import JsonObject, Usage
from toolrun.core.words import dollars
from toolrun.ui import summary
from toolrun.ui.summary import shorten
from toolrun.ui.table import aligned, cells

_OUTCOMES: dict[int, str] = {
    ExitCode.OK: "ok",
    ExitCode.FAULTS: "failed",
    ExitCode.USAGE: "usage error",
    ExitCode.ENDPOINT: "endpoint error",
    ExitCode.INCOMPLETE: "incomplete",
    ExitCode.APPROVAL: "needs approval",
}


class SavedRun(NamedTuple):
    info: SessionInfo
    ending: Ending
    agent: str | None  # the one that it began with


def outcome(ending: Ending) -> str:
    if ending.exit_code is None:
        return "running" if ending.is_running else "unfinished"
    word = _OUTCOMES.get(ending.exit_code, "stopped")
    return f"{word} ({ending.exit_code})" if ending.exit_code else word


def table(runs: Sequence[SavedRun]) -> str:
    """On a terminal that is too narrow for the whole rows, each prompt gets a line of its own."""
    rows = [["ID", "LAST USED", "OUTCOME", "COST", "FROM", "AGENT", "MODEL", "FOLDER", "FIRST PROMPT"]]
    for info, ending, agent in runs:
        names = info.command, agent or "-", info.model, os.path.basename(info.cwd) or "/"
        facts = local_time(info.updated), outcome(ending), _cost(ending.usage)
        rows.append([info.id, *facts, *(shorten(name, 24) for name in names), shorten(info.title, 50)])
    if not any(run.agent for run in runs):
        column = rows[0].index("AGENT")
        rows = [row[:column] + row[column + 1 :] for row in rows]
    lines, width = aligned(rows), shutil.get_terminal_size().columns
    if sys.stdout.isatty() and max(map(cells, lines)) > width:
        header, *starts = aligned([row[:-1] for row in rows])
        prompts = (f"  {shorten(run.info.title, max(width - 2, 10))}" for run in runs)
        lines = [header, *chain.from_iterable(zip(starts, prompts, strict=True))]
    return "\n".join(lines)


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
        return dollars(usage.cost)
    tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0)
    return f"{tokens:,} tokens" if tokens else "-"


def _entry(entry: JsonObject) -> str:
    match entry["type"]:
        case "prompt":
            return f"prompt: {shorten(entry['text'], 80)}"
        case "context":
            return summary.shrunk(entry["step"], entry["before"], entry["after"], entry["window"])
        case "end":
            ending = outcome(Ending(entry["exit_code"], None, Usage()))
            return f"ended: {ending}" + (f": {shorten(entry['error'], 400)}" if entry["error"] else "")
    facts = [
        summary.OUTCOMES.get(entry["status"], "ok"),
        entry["seconds"] and summary.duration(entry["seconds"]),
        entry["approved_by"] and f"approved by {shorten(entry['approved_by'])}",
        entry["confined"] and "confined",
        f"id {shorten(entry['id'])}" if entry["status"] == "held" and not entry["parent"] else None,
    ]
    return f"{summary.signature(entry['name'], entry['arguments'])}: {', '.join(filter(None, facts))}"
