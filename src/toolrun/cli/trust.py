"""`toolrun trust`: the tool folders that may be used without being named."""

import os
from typing import Annotated

import typer

from toolrun.cli.options import CliOptions, takes
from toolrun.cli.output import print_json, print_text, say
from toolrun.core.diagnostics import escaped
from toolrun.core.errors import UsageError
from toolrun.runtime.tool_paths import DEFAULT_TOOLS
from toolrun.runtime.trust import TrustList
from toolrun.toolfile.inventory import folder_inventory
from toolrun.ui.inventory import inventory_lines

app = typer.Typer(add_completion=False)


@app.command()
@takes("json")
def trust(
    options: CliOptions,
    path: Annotated[
        str | None, typer.Argument(metavar="[PATH]", help="A tool folder, or a project (./tools.d).")
    ] = None,
    listing: Annotated[bool, typer.Option("--list", help="Print the trusted folders.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Stop trusting the folder.")] = False,
) -> None:
    """Trust a tools.d folder, so that runs beside it use it without -t.

    Its handlers run as you and can ask for your secrets, so read them first.
    """
    trusted = TrustList()
    if listing:
        if revoke or path is not None:
            raise UsageError("--list takes neither a path nor --revoke")
        lines = [escaped(folder) for folder in sorted(trusted)]
    elif revoke:
        if not trusted.remove(folder := _folder(path, trusted)):
            raise UsageError(f"{folder} is not trusted", "`toolrun trust --list` shows those that are")
        lines = [escaped(f"no longer trusting {folder}")]
    else:
        if not os.path.isdir(folder := _folder(path, trusted)):
            raise UsageError(f"there is no folder {folder}", "name one, or start one with `toolrun init`")
        lines = [escaped(f"trusting {folder}"), *inventory_lines(folder_inventory(folder))]
        trusted.add(folder)
    if options.json:
        print_json({"trusted": sorted(trusted)})
    elif lines:
        print_text("\n".join(lines))
    else:
        say("no folder is trusted")


def _folder(path: str | None, trusted: TrustList) -> str:
    """The real path of the tool folder. A project's folder stands for its tools.d."""
    if path == "":
        raise UsageError("the path is empty")
    path = os.path.expanduser(path or DEFAULT_TOOLS)
    inner = os.path.join(path, DEFAULT_TOOLS)
    is_project = os.path.basename(os.path.abspath(path)) != DEFAULT_TOOLS and (
        os.path.isdir(inner) or inner in trusted
    )
    return os.path.realpath(inner if is_project else path)
