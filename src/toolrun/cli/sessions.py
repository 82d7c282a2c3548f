"""`toolrun sessions`: list, show and prune saved conversations."""

import os
import re
import time
from itertools import islice
from typing import Annotated, Literal

import typer

from toolrun.agent import session
from toolrun.agent.session import SessionInfo
from toolrun.cli.options import CliOptions, takes
from toolrun.cli.output import print_json, print_text, say, warn
from toolrun.core.errors import UsageError
from toolrun.core.messages import JsonObject
from toolrun.core.words import count
from toolrun.ui import conversation
from toolrun.ui.jsonl import usage_fields
from toolrun.ui.summary import shorten, tokens

app = typer.Typer(
    add_completion=False, no_args_is_help=True, help="List, show and prune saved conversations."
)

_LISTED = 20
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "": 86400, "w": 7 * 86400}


@app.command("list")
@takes("json")
def list_(
    options: CliOptions,
    limit: Annotated[
        int | None, typer.Option("-n", "--limit", metavar="N", min=1, help="How many (20; all with --json).")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="List them all.")] = False,
    here: Annotated[bool, typer.Option("--here", help="Only those started in this folder.")] = False,
) -> None:
    """List saved conversations, the most recently used first."""
    found = (info for info in session.saved() if not here or info.cwd == os.getcwd())
    listed = list(islice(found, limit or (None if everything or options.json else _LISTED)))
    if options.json:
        print_json({"sessions": [_described(info) for info in listed]})
    elif not listed:
        say(f"there are no saved sessions{' for this folder' * here} in {session.folder()}")
    else:
        print_text(_table(listed))
        if not limit and next(found, None):
            say("there are older ones: --all lists them")


@app.command()
@takes("json")
def show(
    options: CliOptions,
    session_id: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="An id or its start. Default: the latest session.")
    ] = None,
    style: Annotated[
        Literal["text", "markdown"], typer.Option("--format", metavar="FORMAT", help="text or markdown.")
    ] = "text",
    markdown: Annotated[bool, typer.Option("--markdown", help="The same as --format markdown.")] = False,
    everything: Annotated[bool, typer.Option("--all", help="Include what was undone or compacted.")] = False,
) -> None:
    """Print a conversation, with every call and result in full."""
    info = next(session.saved(), None) if session_id is None else session.find(session_id)
    if not info:
        raise UsageError(f"there are no saved sessions in {session.folder()}")
    history = session.read_history(info, with_forgotten=everything)
    if options.json:
        messages = [conversation.as_json(message) for message in history.messages]
        print_json(_described(info) | {"usage": usage_fields(history.usage), "messages": messages})
        return
    facts = ", ".join([info.command, shorten(info.model), _local_time(info.updated), shorten(info.cwd)])
    if markdown or style == "markdown":
        parts = [f"# Session {info.id}", facts, conversation.as_markdown(history.messages)]
    else:
        parts = [f"session {info.id}: {facts}", conversation.as_text(history.messages)]
    print_text("\n\n".join(filter(None, [*parts, tokens(history.usage)])))


@app.command()
@takes("json")
def prune(
    options: CliOptions,
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...", help="Delete just these.")] = None,
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Those unused for this long: 12h, 7d or 4w (30d).")
    ] = None,
    keep: Annotated[int | None, typer.Option(metavar="N", min=0, help="All but the latest N.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="All of them.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only list what would be deleted.")] = False,
    yes: Annotated[bool, typer.Option("-y", "--yes", help="Do not ask first.")] = False,
) -> None:
    """Delete old conversations, after asking. One that a running toolrun holds is always kept."""
    by_rule = older_than is not None or keep is not None
    if bool(ids) + everything + by_rule > 1:
        raise UsageError("choose the sessions in one way: by id, with --all, or with --older-than and --keep")
    if ids:
        chosen = list({info.id: info for info in map(session.find, ids)}.values())
    else:
        age = _seconds("30d" if not (by_rule or everything) else "0" if older_than is None else older_than)
        older = islice(session.saved(), keep, None)
        chosen = [info for info in older if not age or time.time() - info.updated >= age]
    deleting = bool(chosen) and not dry_run and (yes or _confirmed(chosen))
    deleted = [info.id for info in chosen if deleting and _delete(info)]
    if options.json:
        print_json({"selected": [info.id for info in chosen], "deleted": deleted})
    elif not chosen:
        print_text("no session matches, so there is nothing to delete")
    elif dry_run:
        print_text(f"{_table(chosen)}\nwould delete {count(len(chosen), 'session')}")
    else:
        print_text(f"deleted {count(len(deleted), 'session')}")


def _seconds(age: str) -> float:
    if not (match := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw]?)", age.strip().lower())):
        raise UsageError(f'--older-than "{age}" is not an age', "give a number and s, m, h, d or w, as in 7d")
    return float(match[1]) * _UNITS[match[2]]


def _confirmed(chosen: list[SessionInfo]) -> bool:
    from toolrun.ui.questions import confirm

    what = count(len(chosen), "session")
    say(_table(chosen[:_LISTED]) + (f"\n… and {len(chosen) - _LISTED:,} more" if chosen[_LISTED:] else ""))
    if (answer := confirm(f"Delete {what}?")) is None:
        raise UsageError(f"there is no terminal to confirm on, so {what} stayed", "pass --yes to delete")
    return answer


def _delete(info: SessionInfo) -> bool:
    try:
        # It may have been resumed while the question was open.
        if os.path.getmtime(info.path) == info.updated and session.delete(info):
            return True
        warn(f"kept {info.id}: it is in use")
    except FileNotFoundError:
        pass  # another prune was first
    return False


def _described(info: SessionInfo) -> JsonObject:
    times = {name: getattr(info, name) for name in ("created", "updated")}
    utc = {name: time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment)) for name, moment in times.items()}
    return info._asdict() | utc


def _local_time(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def _table(infos: list[SessionInfo]) -> str:
    rows = [["ID", "LAST USED", "FROM", "MODEL", "FOLDER", "FIRST PROMPT"]]
    for info in infos:
        texts = [shorten(text, 24) for text in (info.command, info.model, os.path.basename(info.cwd) or "/")]
        rows.append([info.id, _local_time(info.updated), *texts, shorten(info.title, 50)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
