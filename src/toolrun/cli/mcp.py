"""`toolrun mcp serve`: the tool files as an MCP server."""

import sys

import typer

from toolrun.cli.frontend import UnattendedFrontend
from toolrun.cli.options import MODEL, TOOL_FILES, CliOptions, takes
from toolrun.cli.output import say
from toolrun.core.errors import UsageError
from toolrun.runtime.runtime import Runtime

app = typer.Typer(add_completion=False, no_args_is_help=True)


@app.callback()
def mcp() -> None:
    """Offer the tools to an MCP client."""


@app.command()
@takes(TOOL_FILES, MODEL, "approve", "yes")
def serve(options: CliOptions) -> None:
    """Serve the tools over stdio, through the same checks and handlers.

    A tool that has `confirm` is refused unless --approve or --yes covers it.
    """
    from toolrun.handlers.mcp.handler import require_sdk

    require_sdk()
    with Runtime(options, _ServerFrontend(quiet=False)) as runtime:
        toolbox = runtime.open_toolbox(for_model=True)
        if not toolbox.tools:
            raise UsageError(
                "there are no tools to serve", "name a folder by its absolute path, with --tools"
            )
        toolbox.require_variables()
        runtime.check_approvals(toolbox)
        if sys.stdin.isatty():
            say("waiting for an MCP client on stdin; this command belongs in a client's configuration")
        from toolrun.serve.mcp import serve_stdio

        serve_stdio(toolbox, runtime.run)


class _ServerFrontend(UnattendedFrontend):
    def ask_trust(self, folder: str) -> bool | None:
        return super().ask_trust(folder) if sys.stdin.isatty() else None  # any other terminal is the client's
