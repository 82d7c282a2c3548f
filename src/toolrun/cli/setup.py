"""From the options to the tools: what every command that reads tool files starts with."""

import os
from contextlib import ExitStack

from toolrun.cli.options import Options
from toolrun.cli.output import say, warn
from toolrun.config.layers import Layer, Layers
from toolrun.config.settings import credential_variables, key_variables
from toolrun.errors import UsageError
from toolrun.handlers import Handlers
from toolrun.secrets import Secrets
from toolrun.tools.approval import Approvals, Ask, may_match_in
from toolrun.tools.assignments import split_assignments
from toolrun.tools.load import load_tools
from toolrun.tools.tool import Tool
from toolrun.tools.toolbox import Toolbox
from toolrun.ui.summary import count

DEFAULT_TOOLS = "tools.d"


def layers_for(options: Options, restored: Layer | None = None) -> Layers:
    if options.no_tools and options.tools:
        raise UsageError("--no-tools and --tools contradict each other")
    flags = {
        "config": options.config,
        "profile": options.profile,
        "base_url": options.base_url,
        "model": options.model,
        "api": options.api,
        "local": options.local,
        "stream": False if options.no_stream else None,
        "idle_timeout": options.idle_timeout,
        "system": options.system,
        "tools": [] if options.no_tools else options.tools or None,
        "only": options.only or None,
        "bind": split_assignments(options.bind) if options.bind else None,
        "max_turns": options.max_turns,
        "save": False if options.no_save else None,
    }
    return Layers(flags, restored)


def tool_paths(layers: Layers) -> tuple[list[str], bool]:
    """Where the tools are, and whether somebody named that place."""
    if (named := layers.get("tools")) is not None:
        return [os.path.expanduser(path) for path in named], True
    return [DEFAULT_TOOLS] if os.path.isdir(DEFAULT_TOOLS) else [], False


def open_toolbox(options: Options, stack: ExitStack, needed: str | None = None) -> Toolbox:
    """The tools for a command that asks no model. `stack` stops whatever they start."""
    layers = layers_for(options)
    secrets = Secrets(os.environ, key_variables(layers))
    return load_toolbox(layers, stack.enter_context(Handlers(secrets)), secrets, options.quiet, needed)


def load_toolbox(
    layers: Layers, handlers: Handlers, secrets: Secrets, quiet: bool, needed: str | None = None
) -> Toolbox:
    """An MCP server is started only if it may have the `needed` tool, or one that --only allows."""
    only = layers.get("only")
    tools = _load(layers, quiet)
    _withhold_credentials(tools, secrets)
    wanted = [needed.replace("__", ".", 1), needed] if needed else only
    tools = [
        tool for tool in tools if tool.kind != "server" or wanted is None or may_match_in(tool.name, wanted)
    ]
    toolbox = Toolbox(handlers.resolve(tools, warn), handlers, secrets, only, layers.merged("bind"))
    # What a session restores may outlast the tools that it was for. A flag that matches nothing is a slip.
    toolbox.require_matches("--only", layers.flags.get("only", ()))
    toolbox.require_parameters(layers.flags.get("bind", ()))
    return toolbox


def _load(layers: Layers, quiet: bool) -> list[Tool]:
    paths, named = tool_paths(layers)
    tools = load_tools(paths)
    if tools and not (named and layers.get("tools_named", True)):
        # The folder may have come with a cloned repository, so nothing in it runs before a call.
        if server := next((tool for tool in tools if tool.kind == "server"), None):
            message = (
                f"{server.location}: {server.name} starts an MCP server, and nobody named ./{DEFAULT_TOOLS}"
            )
            raise UsageError(message, f"if you trust these files, pass -t {DEFAULT_TOOLS}")
        if not quiet:
            say(f"using {count(len(tools), 'tool')} from {os.path.join(os.curdir, paths[0])}")
    return tools


def _withhold_credentials(tools: list[Tool], secrets: Secrets) -> None:
    """What one tool signs in with is no business of the others."""
    for tool in tools:
        written = tool.definition or {}
        headers = tool.handler.headers if tool.handler else written.get("headers") or {}
        if headers or written:
            for name in credential_variables(
                {**headers, "authorization": written.get("authorization") or ""}
            ):
                secrets.add(name, secrets.environ.get(name, ""))


def approvals_for(options: Options, toolbox: Toolbox, ask: Ask | None = None) -> Approvals:
    # What a provider's MCP server offers is unknown here, so any name under its label may match.
    labels = [
        tool.name for tool in toolbox.tools.values() if tool.definition and tool.definition["type"] == "mcp"
    ]
    patterns = [pattern for pattern in options.approve or () if pattern.partition(".")[0] not in labels]
    toolbox.require_matches("--approve", patterns)
    return Approvals(["*"] if options.yes else options.approve or (), ask)
