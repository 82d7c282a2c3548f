"""What the shell offers on Tab. Completing runs nothing, and a fault offers nothing."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import TYPE_CHECKING

import typer

from toolrun.core.errors import ToolrunError

if TYPE_CHECKING:
    from toolrun.core.tool import Tool


def _completer(words: Callable[[typer.Context], Iterable[str]]) -> Callable[[typer.Context, str], list[str]]:
    def complete(ctx: typer.Context, incomplete: str) -> list[str]:
        try:
            return [word for word in words(ctx) if word.startswith(incomplete)]
        except ToolrunError:
            return []

    return complete


@_completer
def tool_names(context: typer.Context) -> Iterable[str]:
    return [tool.name for tool in _tools(context)]


@_completer
def agent_names(context: typer.Context) -> Iterable[str]:
    return [tool.name for tool in _tools(context) if tool.handler and tool.handler.kind == "agent"]


def _tools(context: typer.Context) -> list["Tool"]:
    from toolrun.config.layers import Layers
    from toolrun.runtime.tool_paths import tool_paths
    from toolrun.toolfile.load import load_tools

    layers = Layers({name: context.params.get(name) or None for name in ("config", "profile", "tools")})
    return load_tools(tool_paths(layers)[0])


@_completer
def profile_names(context: typer.Context) -> Iterable[str]:
    from toolrun.config.layers import Layers

    return Layers({"config": context.params.get("config")}).config.profiles


@_completer
def session_ids(context: typer.Context) -> Iterable[str]:
    from toolrun.agent import session

    return [info.id for info in islice(session.saved(), 100)]
