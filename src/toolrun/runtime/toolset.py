"""From the settings to a toolbox: which files may load, what they are kept from, and which servers start."""

import os
import shlex

from toolrun.config.layers import Layers
from toolrun.config.settings import credential_variables
from toolrun.core.errors import UsageError
from toolrun.core.names import may_match_in, unflattened
from toolrun.core.secrets import Secrets
from toolrun.core.spelling import option
from toolrun.core.tool import Tool
from toolrun.handlers.dispatch import Handlers
from toolrun.runtime.frontend import Frontend
from toolrun.runtime.trust import TrustList, protected_paths
from toolrun.toolfile.load import load_files, load_tools
from toolrun.tools.toolbox import Toolbox

DEFAULT_TOOLS = "tools.d"


def tool_paths(layers: Layers) -> tuple[list[str], bool]:
    """Where the tools are, and whether somebody named that place."""
    if (named := layers.get("tools")) is not None:
        return [os.path.expanduser(path) for path in named], True
    return [DEFAULT_TOOLS] if os.path.isdir(DEFAULT_TOOLS) else [], False


def read_tools(layers: Layers, frontend: Frontend, *, for_model: bool) -> list[Tool]:
    """The tools that may be used. Where a model chooses the calls, a folder must be named or trusted."""
    paths, named = tool_paths(layers)
    if not paths or (named and layers.get("tools_named", True)):
        return load_tools(paths)
    (folder,), trusted = paths, TrustList()
    if for_model and folder not in trusted and load_files(paths).files:
        if (answer := frontend.ask_trust(folder)) is None:
            raise _untrusted(folder, "there is no terminal to ask on")
        if not answer:
            return []
        trusted.add(folder)
    tools = load_tools(paths)
    if folder not in trusted and (server := next((tool for tool in tools if tool.kind == "server"), None)):
        raise _untrusted(folder, f"{server.name} in {server.location} starts an MCP server")
    if tools:
        frontend.found_tools(folder, len(tools))
    return tools


def build_toolbox(
    layers: Layers, tools: list[Tool], handlers: Handlers, secrets: Secrets, needed: str | None = None
) -> Toolbox:
    """An MCP server is started only if it may have the `needed` tool, or one that is allowed."""
    only = layers.get("only")
    _withhold_credentials(tools, secrets)
    secrets.environ["TOOL_PROTECTED"] = "\n".join(protected_paths(_loaded_unasked(layers), tools))
    wanted = [unflattened(needed), needed] if needed else only
    tools = [
        tool for tool in tools if tool.kind != "server" or wanted is None or may_match_in(tool.name, wanted)
    ]
    toolbox = Toolbox(handlers.resolve(tools), handlers, secrets, only, layers.merged("bind"))
    # What a session restores may outlast the tools that it was for. A flag that matches nothing is a slip.
    toolbox.require_matches(option("only"), layers.flags.get("only", ()))
    toolbox.require_parameters(layers.flags.get("bind", ()))
    return toolbox


def _untrusted(folder: str, trouble: str) -> UsageError:
    command = f"toolrun trust {shlex.quote(folder)}" if os.path.isabs(folder) else "toolrun trust"
    return UsageError(
        f"{os.path.join(os.curdir, folder)} is not trusted, and {trouble}",
        f"read its files, then run `{command}` once or pass {option('tools', folder)}",
    )


def _loaded_unasked(layers: Layers) -> list[str]:
    """What this run loads, what one with another profile would, and what an outer toolrun protects."""
    sections = [*(layer.values for layer in layers.layers), *layers.config.profiles.values()]
    named = [os.path.expanduser(path) for section in sections for path in section.get("tools", ())]
    outer = layers.environ.get("TOOL_PROTECTED", "").splitlines()
    return list(filter(None, [*tool_paths(layers)[0], *named, layers.config.path, *outer]))


def _withhold_credentials(tools: list[Tool], secrets: Secrets) -> None:
    """What one tool signs in with is no business of the others."""
    for tool in tools:
        written = tool.definition or {}
        headers = tool.handler.settings.headers if tool.handler else written.get("headers") or {}
        if headers or written:
            for name in credential_variables(
                {**headers, "authorization": written.get("authorization") or ""}
            ):
                secrets.add(name, secrets.environ.get(name, ""))
