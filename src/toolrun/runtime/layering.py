"""Where the options stand among the other sources of settings."""

from toolrun.config.layers import Layer, Layers
from toolrun.core.files import read_text
from toolrun.runtime.options import Options


def layers_for(options: Options, restored: Layer | None = None) -> Layers:
    """The options, over what a session has restored, the environment and the configuration file."""
    options.refuse_together("no_tools", "tools")
    options.refuse_together("system", "system_file")
    options.refuse_together("sandbox", "no_sandbox")
    flags = {
        "config": options.config,
        "profile": options.profile,
        "base_url": options.base_url,
        "model": options.model,
        "api": options.api,
        "tool_calls": options.tool_calls,
        "local": options.local,
        "stream": False if options.no_stream else None,
        "idle_timeout": options.idle_timeout,
        "temperature": options.temperature,
        "max_tokens": options.max_tokens,
        "agent": options.agent,
        "arg": options.arg or None,
        "system": read_text(options.system_file) if options.system_file else options.system,
        "tools": [] if options.no_tools else options.tools or None,
        "only": options.only or None,
        "bind": options.bind or None,
        "max_turns": options.max_turns,
        "max_cost": options.max_cost,
        "token_budget": options.token_budget,
        "context_window": options.context_window,
        "compact": False if options.no_compact else None,
        "sandbox": options.sandbox or None,
        "no_sandbox": options.no_sandbox or None,
        "save": options.save,
        "replay": options.replay,
    }
    layers = Layers(flags, restored)
    if not options.discover_tools:
        layers.layers.append(Layer("the default", {"tools": []}))
    return layers
