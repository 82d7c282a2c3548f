"""`toolrun sessions`: list, show and prune saved conversations."""

import os
import re
import shlex
import time
from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from functools import reduce
from itertools import islice, takewhile
from typing import Annotated, Literal

import typer

from toolrun.agent import audit, session
from toolrun.agent.audit import Ending
from toolrun.agent.session import SessionInfo
from toolrun.cli.options import CliOptions, takes
from toolrun.cli.output import print_json, print_text, say, warn
from toolrun.core.errors import ExitCode, UsageError
from toolrun.core.messages import JsonObject, Usage
from toolrun.core.spelling import option
from toolrun.core.words import count
from toolrun.ui import audit as audit_text
from toolrun.ui import conversation
from toolrun.ui.audit import SavedRun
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
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Only those used since then: 12h, 7d or 2027-01-31.")
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only those that ended with no answer.")] = False,
) -> None:
    """List saved conversations with their outcome and cost, the most recently used first."""
    start = 0 if since is None else _moment(since)
    recent = takewhile(lambda info: info.updated >= start, session.saved())
    runs = (_saved_run(info) for info in recent if not here or info.cwd == os.getcwd())
    found = (run for run in runs if run.ending.failed or not failed)
    listed = list(islice(found, limit or (None if everything or options.json or since else _LISTED)))
    total = reduce(Usage.plus, (run.ending.usage for run in listed), Usage())
    if options.json:
        print_json({"sessions": [_described(run) for run in listed], "usage": total._asdict()})
    elif not listed:
        which = "such" if since or failed else "saved"
        say(f"there are no {which} sessions{' for this folder' * here} in {session.folder()}")
    else:
        print_text(f"{audit_text.table(listed)}\n{_totals([run.ending for run in listed], total)}")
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
    with session.reporting_damage(info):
        entries = list(audit.timeline(info))
    run = SavedRun(info, audit.ending(info), _first_agent(info))
    if options.json:
        messages = [conversation.as_json(message) for message in history.messages]
        timeline = [entry | {"time": _utc(entry["time"])} for entry in entries]
        print_json(_described(run) | {"messages": messages, "timeline": timeline})
        return
    when = audit_text.local_time(info.updated)
    command = f"{info.command} --agent {shorten(run.agent)}" if run.agent else info.command
    facts = ", ".join([command, shorten(info.model), when, shorten(info.cwd)])
    happened = audit_text.timeline(entries)
    if markdown or style == "markdown":
        parts = [f"# Session {info.id}", facts, conversation.as_markdown(history.messages, happened)]
    else:
        parts = [f"session {info.id}: {facts}", conversation.as_text(history.messages, happened)]
    print_text("\n\n".join(filter(None, [*parts, tokens(history.usage)])))
    if advice := _what_next(info, run.ending, entries):
        say(advice)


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


def _what_next(info: SessionInfo, ending: Ending, entries: list[JsonObject]) -> str | None:
    """The command that finishes a run which was killed, or which waits for approval."""
    approval: list[str] = []
    if ending.exit_code is None and not ending.is_running:
        has_endings = any(entry["time"] for entry in entries)  # version 1 notes neither
        lead = f"this run is unfinished{', because toolrun was killed' * has_endings}; to go on"
    elif ending.exit_code == ExitCode.APPROVAL and (held := audit.first_held(entries)):
        lead, approval = _approving(held)
    else:
        return None
    command = ["chat"] if info.command == "chat" and not approval else ["once", "-n"]
    settings = audit.last_settings(info)
    # Only an agent that is named again has its `approve` rules.
    given = {"agent": settings.get("agent"), **settings.get("prompt_options", {})}
    flags = [
        word
        for name, value in given.items()
        if value is not None
        for word in [option(name), *([] if value is True else [str(value)])]
    ]
    resume = shlex.join(["toolrun", *command, "--resume", info.id, *flags, *approval])
    return f"{lead}:\n  cd {shlex.quote(info.cwd)} && {resume}"


def _approving(held: JsonObject) -> tuple[str, list[str]]:
    """The words before the command, and its options, for a call that is held."""
    from toolrun.core.rules import exact_rule, short_values

    if not held["parent"]:
        return f"to run the held call to {shorten(held['name'])}", ["--approve-call", held["id"]]
    rule = exact_rule(held["name"], short_values(held["arguments"]))
    return f"to go on, and allow the call to {shorten(held['name'])} if it comes again", [
        "--approve",
        str(rule),
    ]


def _saved_run(info: SessionInfo) -> SavedRun:
    try:
        return SavedRun(info, audit.ending(info), _first_agent(info))
    except (UsageError, OSError) as error:  # it must still be listed, and it did not end well
        return SavedRun(info, Ending(None, str(error), Usage()), None)


def _first_agent(info: SessionInfo) -> str | None:
    """From the settings, which follow the header. A listing has no time to read whole files."""
    with suppress(UsageError):  # for `show` to report
        match list(islice(session.records(info), 2)):
            case [_, {"settings": {"agent": str(name)}}]:
                return name
    return None


def _table(infos: Iterable[SessionInfo]) -> str:
    return audit_text.table([_saved_run(info) for info in infos])


def _totals(endings: list[Ending], total: Usage) -> str:
    failed = sum(ending.failed for ending in endings)
    unpriced = sum(each.usage.cost is None and each.usage.input_tokens is not None for each in endings)
    note = (
        f" (and {count(unpriced, 'session')} of unknown cost)" if unpriced and total.cost is not None else ""
    )
    return (
        "; ".join(filter(None, [f"{count(len(endings), 'session')}, {failed} failed", tokens(total)])) + note
    )


def _age(text: str) -> float | None:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw]?)", text.strip().lower())
    return float(match[1]) * _UNITS[match[2]] if match else None


def _seconds(text: str) -> float:
    if (age := _age(text)) is None:
        raise UsageError(
            f'--older-than "{text}" is not an age', "give a number and s, m, h, d or w, as in 7d"
        )
    return age


def _moment(text: str) -> float:
    with suppress(ValueError, OverflowError):
        return datetime.fromisoformat(text.strip()).timestamp()
    if (age := _age(text)) is None:
        hint = "give an age such as 12h or 7d, or a date such as 2027-01-31"
        raise UsageError(f'--since "{text}" is neither an age nor a date', hint)
    return time.time() - age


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


def _described(run: SavedRun) -> JsonObject:
    info, ending, agent = run
    return info._asdict() | {
        "agent": agent,
        "created": _utc(info.created),
        "updated": _utc(info.updated),
        "exit_code": ending.exit_code,
        "error": ending.error,
        "running": ending.is_running,
        "usage": ending.usage._asdict(),
    }


def _utc(moment: float | None) -> str | None:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(moment)) if moment else None
