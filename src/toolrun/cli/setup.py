"""From the options to the tools: what every command that reads tool files starts with."""

import os
import shlex
from collections.abc import Callable
from contextlib import ExitStack

from toolrun.cli.options import Options
from toolrun.cli.output import say, warn
from toolrun.config.layers import Layer, Layers
from toolrun.config.settings import credential_variables, key_variables
from toolrun.core.diagnostics import escaped
from toolrun.core.errors import UsageError
from toolrun.core.names import may_match_in, unflattened
from toolrun.core.secrets import Secrets
from toolrun.core.tool import Tool
from toolrun.handlers.runner import Handlers
from toolrun.runtime.trust import TrustList, protected_paths
from toolrun.schema.assignments import split_assignments
from toolrun.toolfile.inventory import Inventory, inventory
from toolrun.toolfile.load import load_files, load_tools
from toolrun.tools.approval import Approvals, Ask
from toolrun.tools.toolbox import Toolbox
from toolrun.ui.summary import count

DEFAULT_TOOLS = "tools.d"

# Takes a folder that nobody named, and says whether to trust it. Gives None when there is nobody to ask.
Consent = Callable[[str], bool | None]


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


def open_toolbox(
    options: Options, stack: ExitStack, needed: str | None = None, consent: Consent | None = None
) -> Toolbox:
    """The tools for a command that asks no model. `stack` stops whatever they start."""
    layers = layers_for(options)
    secrets = Secrets(os.environ, key_variables(layers))
    handlers = stack.enter_context(Handlers(secrets, warn))
    return load_toolbox(layers, read_tools(layers, options.quiet, consent), handlers, secrets, needed)


def load_toolbox(
    layers: Layers, tools: list[Tool], handlers: Handlers, secrets: Secrets, needed: str | None = None
) -> Toolbox:
    """An MCP server is started only if it may have the `needed` tool, or one that --only allows."""
    only = layers.get("only")
    _withhold_credentials(tools, secrets)
    # What an outer toolrun protects stays protected.
    inherited = os.environ.get("TOOL_PROTECTED", "").splitlines()
    secrets.environ["TOOL_PROTECTED"] = "\n".join(
        protected_paths([*_loaded_unasked(layers), *inherited], tools)
    )
    wanted = [unflattened(needed), needed] if needed else only
    tools = [
        tool for tool in tools if tool.kind != "server" or wanted is None or may_match_in(tool.name, wanted)
    ]
    toolbox = Toolbox(handlers.resolve(tools, warn), handlers, secrets, only, layers.merged("bind"))
    # What a session restores may outlast the tools that it was for. A flag that matches nothing is a slip.
    toolbox.require_matches("--only", layers.flags.get("only", ()))
    toolbox.require_parameters(layers.flags.get("bind", ()))
    return toolbox


def folder_inventory(folder: str) -> Inventory:
    """Of as much as can be read."""
    return inventory(entry.tool for entry in load_files([folder]).entries if not entry.is_group)


def ask_for_trust(folder: str) -> bool | None:
    from toolrun.ui.approval import confirm
    from toolrun.ui.inventory import inventory_lines

    heading = f"{escaped(os.path.realpath(folder))} holds tools that a model could run as you."
    return confirm("Trust this folder?", [heading, *inventory_lines(folder_inventory(folder))])


def read_tools(layers: Layers, quiet: bool, consent: Consent | None) -> list[Tool]:
    """The tools that may be used. A command that lets a model choose the calls passes `consent`."""
    paths, named = tool_paths(layers)
    if not paths or (named and layers.get("tools_named", True)):
        return load_tools(paths)
    (folder,), trusted = paths, TrustList()
    if consent and folder not in trusted and load_files(paths).files:
        if (answer := consent(folder)) is None:
            shown = folder if os.path.isabs(folder) else os.path.join(os.curdir, folder)
            argument = shlex.quote(folder)
            command = "toolrun trust" + (f" {argument}" if os.path.isabs(folder) else "")
            raise UsageError(
                f"{shown} is not trusted, and there is no terminal to ask on",
                f"read its files, then run `{command}` once or pass -t {argument}; --no-tools ignores it",
            )
        if not answer:
            return []
        trusted.add(folder)
    tools = load_tools(paths)
    if folder not in trusted and (server := next((tool for tool in tools if tool.kind == "server"), None)):
        message = f"{server.location}: {server.name} starts an MCP server, and ./{folder} is not trusted"
        raise UsageError(message, f"read its files, then run `toolrun trust` once or pass -t {folder}")
    if tools and not quiet:
        say(f"using {count(len(tools), 'tool')} from {os.path.join(os.curdir, folder)}")
    return tools


def _loaded_unasked(layers: Layers) -> list[str]:
    """What this run loads, and what one with another profile would."""
    sections = [*(layer.values for layer in layers.layers), *layers.config.profiles.values()]
    named = [os.path.expanduser(path) for section in sections for path in section.get("tools", ())]
    return [*tool_paths(layers)[0], *named, *filter(None, [layers.config.path])]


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
