"""`toolrun import`: write tool files from Python functions or JSON definitions."""

import shlex
from collections.abc import Iterable
from typing import Annotated

import typer

from toolrun.cli.options import CliOptions, takes
from toolrun.cli.output import print_json, print_text, say, warn
from toolrun.core.diagnostics import escaped
from toolrun.core.errors import ExitCode
from toolrun.importer import read_source
from toolrun.importer.folder import Outcome, ToolsFolder
from toolrun.toolfile.inventory import inventory
from toolrun.toolfile.load import load_files
from toolrun.ui.inventory import inventory_lines

app = typer.Typer(add_completion=False)

DEFAULT_FOLDER = "tools.d"
Folder = Annotated[str, typer.Option("-t", "--tools", metavar="FOLDER", help="The folder to write into.")]


@app.command("import")
@takes("json")
def import_(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="file.py, file.py:function, a JSON file, or - for stdin.")
    ],
    options: CliOptions,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Write a tool file for each Python function, JSON tool definition or MCP server in SOURCE.

    A Python file is run, as any import of it would. No file is overwritten.
    """
    outcomes = show_outcomes(ToolsFolder(folder).write(read_source(source, folder)), options.json)
    written = [outcome.path for outcome in outcomes if outcome.status == "written" and outcome.path]
    found = inventory(entry.tool for entry in load_files(written).entries)._replace(tools=[])
    if lines := inventory_lines(found):
        say("\n".join(["", "Before you use these files, check what the source chose:", *lines]))
    if written and not options.json:
        say(f"\nNext, `toolrun validate {shlex.quote(folder)}` shows what is left to write.")
    if any(outcome.status == "failed" for outcome in outcomes):
        raise typer.Exit(ExitCode.FAULTS)


def show_outcomes(pending: Iterable[Outcome], as_json: bool) -> list[Outcome]:
    outcomes = []
    for outcome in pending:
        outcomes.append(outcome)
        if not as_json:
            _show(outcome)
    if as_json:
        print_json({"files": [outcome._asdict() for outcome in outcomes]})
    return outcomes


def _show(outcome: Outcome) -> None:
    if outcome.status == "failed":
        say(escaped(f"error: {outcome.name} was not imported: {'; '.join(outcome.notes)}"))
        return
    written = outcome.status == "written"
    print_text(
        escaped(f"wrote {outcome.path}" if written else f"kept {outcome.path}, which is already there")
    )
    for note in outcome.notes:
        warn(escaped(f"{outcome.name}: {note}"))
