"""`toolrun list`: the loaded tools, and what they cost in every request."""

import shutil
import sys

import typer

from toolrun.cli.options import CliOptions, takes
from toolrun.cli.output import print_json, print_text, say
from toolrun.cli.show import SHAPING, open_adapter, wire_json
from toolrun.core.errors import UsageError
from toolrun.core.messages import JsonObject
from toolrun.core.tool import Tool
from toolrun.core.words import count
from toolrun.handlers.sandbox import allow_of
from toolrun.model.tool_adapter import ToolAdapter, estimate_tokens
from toolrun.ui.summary import shorten
from toolrun.ui.text import clean

app = typer.Typer(add_completion=False)
_FLAGS = ("read_only", "parallel", "confirm", "deferred")


@app.command("list")
@takes(SHAPING, "json")
def list_tools(options: CliOptions) -> None:
    """List the tools, each with an estimate of the tokens that its definition adds to a request."""
    adapter = open_adapter(options)
    toolbox = adapter.toolbox
    rows = [_row(adapter, tool, options) for tool in toolbox.tools.values() if tool.name in toolbox.allowed]
    up_front = sum(row["tokens"] for row in rows if not row["deferred"])
    if options.json:
        print_json({"tools": rows, "tokens": up_front})
    elif rows:
        deferred = sum(row["deferred"] for row in rows)
        tools = count(len(rows), "tool") + (f" ({deferred} deferred)" if deferred else "")
        print_text("\n".join([*_table(rows), f"{tools}, about {up_front:,} tokens in every request"]))
    else:
        say("there are no tools; `toolrun init` writes some, and -t names others")


def _row(adapter: ToolAdapter, tool: Tool, options: CliOptions) -> JsonObject:
    handler = tool.handler
    try:
        definition = wire_json(adapter, [tool], options)[0]
    except UsageError:  # this endpoint cannot take it, which is for a run or `show` to say
        definition = tool.definition or tool.parameters
    return {
        "name": tool.name,
        "type": tool.kind,
        "handler": handler and handler.kind,
        "description": tool.description,
        "tokens": estimate_tokens(definition),
        "read_only": bool(handler and handler.read_only),
        "parallel": bool(handler and handler.parallel),
        "confirm": bool(handler and handler.confirm),
        "allow": allow._asdict() if (allow := allow_of(tool)) else None,
        "deferred": tool.defer_loading,
        "path": tool.path,
    }


def _table(rows: list[JsonObject]) -> list[str]:
    cells = [("NAME", "RUNS", "TOKENS", "DESCRIPTION")] + [
        (
            row["name"],
            ", ".join([row["handler"] or "built-in", *(flag for flag in _FLAGS if row[flag])]),
            str(row["tokens"]),
            row["description"],
        )
        for row in rows
    ]
    names, runs = (max(len(line[column]) for line in cells) for column in (0, 1))
    room = max(20, shutil.get_terminal_size().columns - names - runs - 12) if sys.stdout.isatty() else 100
    lines = []
    for (name, how, tokens, text), allow in zip(cells, [None, *(row["allow"] for row in rows)], strict=True):
        lines.append(f"{name:{names}}  {how:{runs}}  {tokens:>6}  {shorten(text, room)}".rstrip())
        lines += [f"{'':{names}}  confined: {_rights(allow)}"] if allow else []
    return lines


def _rights(allow: JsonObject) -> str:
    parts = [f"writes {', '.join(allow['write']) or 'nothing'}"]
    parts += [f"also reads {', '.join(allow['read'])}"] if allow["read"] else []
    return " ".join(clean("; ".join([*parts, "network" if allow["network"] else "no network"])).split())
