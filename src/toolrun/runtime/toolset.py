"""From the settings to a toolbox: which files may load, what they are kept from, and which servers start."""

import os
import shlex
from collections.abc import Iterable

from toolrun.config.layers import Layers
from toolrun.config.settings import credential_variables
from toolrun.core.callees import names_any, reachable, unmatched
from toolrun.core.errors import UsageError, did_you_mean
from toolrun.core.names import unflattened
from toolrun.core.paths import is_inside
from toolrun.core.secrets import Secrets
from toolrun.core.spelling import option
from toolrun.core.tool import Tool
from toolrun.handlers.dispatch import Handlers
from toolrun.handlers.sandbox import allow_of, sandboxed, with_allow
from toolrun.runtime.frontend import Frontend
from toolrun.runtime.tool_paths import tool_paths
from toolrun.runtime.trust import TrustList, protected_paths
from toolrun.toolfile.load import load_files, load_tools
from toolrun.tools.toolbox import Toolbox


def read_tools(layers: Layers, frontend: Frontend, *, for_model: bool) -> list[Tool]:
    """The tools that may be used. Where a model chooses the calls, a folder must be named or trusted."""
    paths, named = tool_paths(layers)
    if not paths or named:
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
    """An MCP server is started only if the `needed` tool, or one that is allowed, can lead to it."""
    only = layers.get("only")
    _withhold_credentials(tools, secrets)
    secrets.environ["TOOL_PROTECTED"] = "\n".join(protected_paths(_loaded_unasked(layers), tools))
    tools = _under_sandbox_options(layers, tools, handlers)
    wanted = [unflattened(needed), needed] if needed else only
    used = reachable((tool for tool in tools if wanted is None or names_any(wanted, tool)), tools)
    unstarted = [tool for tool in tools if tool.kind == "server" and tool.name not in used]
    resolved = handlers.resolve([tool for tool in tools if tool.kind != "server" or tool.name in used])
    if not handlers.lacks_servers:
        _require_callees(used.values(), resolved + unstarted)
    toolbox = Toolbox(resolved, handlers, secrets, only, layers.merged("bind"))
    # What a session restores may outlast the tools that it was for. A flag that matches nothing is a slip.
    toolbox.require_matches(option("only"), layers.flags.get("only", ()))
    toolbox.require_parameters(layers.flags.get("bind", ()))
    return toolbox


def warn_of_protected_work(layers: Layers, toolbox: Toolbox, frontend: Frontend) -> None:
    """An agent's file at the top of a repository makes all of it a tool folder, and so protected."""
    here = (tool for tool in toolbox.reachable.values() if tool.handler and not tool.handler.cwd)
    if writer := next((tool for tool in here if (allow := allow_of(tool)) and "." in allow.write), None):
        for path in tool_paths(layers)[0]:
            if is_inside(os.getcwd(), os.path.realpath(path)):
                frontend.warn(
                    f"{writer.name} can change nothing here, because all of {os.path.abspath(path)} is a "
                    "tool folder; move the tool and agent files to a folder of their own, such as tools.d"
                )
                return


def _under_sandbox_options(layers: Layers, tools: list[Tool], handlers: Handlers) -> list[Tool]:
    if layers.config.path:
        handlers.hide(layers.config.path)
    if layers.get("no_sandbox"):
        handlers.may_confine = False
        return [with_allow(tool, None) for tool in tools]
    return [sandboxed(tool) for tool in tools] if layers.get("sandbox") else tools


def _require_callees(callers: Iterable[Tool], tools: list[Tool]) -> None:
    for caller in callers:
        for name in unmatched(caller, tools):
            advice = did_you_mean(name, [tool.name for tool in tools])
            message = f'{caller.location}: {caller.name} names "{name}", which matches no tool{advice}'
            raise UsageError(message, f"load the file that has it too, with {option('tools')}")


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
        headers = tool.handler.settings.labelled_values() if tool.handler else written.get("headers") or {}
        if headers or written:
            for name in credential_variables(
                {"authorization": written.get("authorization") or "", **headers}
            ):
                secrets.add(name, secrets.environ.get(name, ""))
