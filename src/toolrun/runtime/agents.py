"""Finding the agent that a command is to run, and the settings that its file adds."""

import math
import os

from toolrun.agent.task import agent_settings
from toolrun.config.layers import Layer, Layers
from toolrun.core.errors import UsageError, did_you_mean
from toolrun.core.spelling import option
from toolrun.core.tool import Tool
from toolrun.runtime.tool_paths import agent_file, tool_paths
from toolrun.tools.run_context import BUDGETS

SAMPLING = ("temperature", "max_tokens", "reasoning_effort")


def find_agent(layers: Layers, tools: list[Tool]) -> Tool:
    wanted, file = layers.get("agent"), agent_file(layers)
    agents = {tool.name: tool for tool in tools if agent_settings(tool)}
    if file:
        found = [tool for tool in agents.values() if os.path.samefile(tool.path, file)]
        if len(found) == 1:
            return found[0]
        how = f"load it with {option('tools')}, and name one" if found else 'an agent has "type: agent"'
        raise UsageError(f"{wanted} holds {len(found) or 'no'} agents", how)
    if wanted not in agents:
        how = f"no agent is loaded; name its file, or its folder with {option('tools')}"
        hint = f"the agents: {', '.join(agents)}" if agents else how
        raise UsageError(f'there is no agent "{wanted}"{did_you_mean(wanted, agents)}', hint)
    return agents[wanted]


def with_agent(layers: Layers, agent: Tool) -> Layers:
    """The agent's model and its settings, under the flags and over the configuration."""
    settings = agent_settings(agent)
    assert settings
    # A profile that the user names brings its own model.
    names = (*SAMPLING, *(() if "profile" in layers.flags else ("profile", "model")))
    values = {name: settings.values[name] for name in names if name in settings.values}
    if settings.values.get("sandbox") or layers.get("sandbox"):  # here, so that MCP servers start confined
        values["sandbox"] = True
    # Its profile must not swap the tools among which it was found.
    values["tools"], values["tools_named"] = tool_paths(layers)
    # A session keeps this, since it is resumed with the agent's profile in the place of the user's.
    own = values["user_profile"] = layers.get("user_profile", layers.profile or "")
    usual = layers.config.defaults | layers.config.profiles.get(own, {})
    joined = Layers(layers.flags, layers.restored, layers.environ, Layer(agent.path, values))
    for name in usual.keys() & BUDGETS:  # its profile must not raise them
        values[name] = min(usual[name], joined.get(name, math.inf))
    return joined
