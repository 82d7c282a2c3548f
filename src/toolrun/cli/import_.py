"""`toolrun import`: write tool files from Python functions, JSON definitions or an OpenAPI document."""

import shlex
from collections.abc import Iterable
from typing import Annotated

import typer

from toolrun.cli.options import CliOptions, takes
from toolrun.cli.output import print_json, print_text, say, warn
from toolrun.core.diagnostics import escaped
from toolrun.core.errors import ExitCode
from toolrun.importer import read_source
from toolrun.importer.draft import ApiChoices
from toolrun.importer.folder import Outcome, ToolsFolder
from toolrun.toolfile.inventory import inventory
from toolrun.ui.inventory import inventory_lines

app = typer.Typer(add_completion=False)

DEFAULT_FOLDER = "tools.d"
Folder = Annotated[str, typer.Option("-t", "--tools", metavar="FOLDER", help="The folder to write into.")]


@app.command("import")
@takes("json")
def import_(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE", help="file.py, file.py:function, JSON, an OpenAPI document, or - for stdin."
        ),
    ],
    options: CliOptions,
    folder: Folder = DEFAULT_FOLDER,
    name: Annotated[
        str,
        typer.Option(
            "--name", metavar="NAME", help="OpenAPI: what to call the API. Default: from its title."
        ),
    ] = "",
    server: Annotated[
        str,
        typer.Option("--server", metavar="URL", help="OpenAPI: the base URL, in place of the document's."),
    ] = "",
    globs: Annotated[
        list[str] | None,
        typer.Option("--only", metavar="GLOB", help="OpenAPI: only these operations or tags. Repeatable."),
    ] = None,
) -> None:
    """Write tool files for the Python functions, JSON definitions, MCP servers or REST API in SOURCE.

    A Python file is run, as any import of it would. No file is overwritten, and no URL is fetched.
    """
    target = ToolsFolder(folder)
    drafts = read_source(source, folder, ApiChoices(name, server, globs or ()))
    outcomes = show_outcomes(target.write(drafts), options.json)
    if lines := inventory_lines(inventory(target.added)._replace(tools=[])):
        say("\n".join(["", "Before you use these files, check what the source chose:", *lines]))
    if target.added and not options.json:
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
