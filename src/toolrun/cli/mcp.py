"""`toolrun mcp serve`: the tool files as an MCP server."""

import sys
from contextlib import ExitStack

import typer

from toolrun.cli.options import TOOL_FILES, Options, takes
from toolrun.cli.output import say
from toolrun.cli.setup import approvals_for, ask_for_trust, open_toolbox
from toolrun.core.errors import UsageError

app = typer.Typer(add_completion=False, no_args_is_help=True)


@app.callback()
def mcp() -> None:
    """Offer the tools to an MCP client."""


@app.command()
@takes(TOOL_FILES, "approve", "yes")
def serve(options: Options) -> None:
    """Serve the tools over stdio, through the same checks and handlers.

    A tool that has `confirm` is refused unless --approve or --yes covers it.
    """
    from toolrun.handlers.mcp import require_sdk

    require_sdk()
    with ExitStack() as stack:
        # Under a client, any terminal is the client's.
        consent = ask_for_trust if sys.stdin.isatty() else lambda folder: None
        toolbox = open_toolbox(options, stack, consent=consent)
        if not toolbox.tools:
            raise UsageError(
                "there are no tools to serve", "name a folder by its absolute path, with --tools"
            )
        toolbox.require_variables()
        approvals = approvals_for(options, toolbox)
        if sys.stdin.isatty():
            say("waiting for an MCP client on stdin; this command belongs in a client's configuration")
        from toolrun.serve import mcp

        mcp.serve(toolbox, approvals)
