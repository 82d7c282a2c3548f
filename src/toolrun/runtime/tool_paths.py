"""Where a command's tools are."""

import os

from toolrun.config.layers import Layers

DEFAULT_TOOLS = "tools.d"


def tool_paths(layers: Layers) -> tuple[list[str], bool]:
    """Where the tools are, and whether somebody named that place."""
    if (listed := layers.get("tools")) is None:
        paths, named = [DEFAULT_TOOLS] if os.path.isdir(DEFAULT_TOOLS) else [], False
    else:
        paths, named = [os.path.expanduser(path) for path in listed], layers.get("tools_named", True)
    if not (file := agent_file(layers)):
        return paths, named
    from toolrun.runtime.trust import TrustList

    return [
        *(path for path in paths if named or path in TrustList()),
        os.path.dirname(file) or os.curdir,
        file,
    ], True


def agent_file(layers: Layers) -> str | None:
    """The value of the option `agent`, if it is a path."""
    agent = layers.get("agent", "")
    return os.path.expanduser(agent) if "/" in agent or agent.lower().endswith((".yaml", ".yml")) else None
