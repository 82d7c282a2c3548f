"""The settings that a session keeps, and how they meet the flags when it is resumed."""

import os

from toolrun.agent.runner import Runner
from toolrun.config.layers import Layer, Layers
from toolrun.config.settings import endpoint_of, vendor_of
from toolrun.core import urls
from toolrun.core.errors import UsageError
from toolrun.core.messages import JsonObject
from toolrun.core.spelling import option
from toolrun.core.tool import Tool
from toolrun.runtime.layering import layers_for
from toolrun.runtime.options import Options
from toolrun.runtime.tool_paths import tool_paths
from toolrun.tools.run_context import BUDGETS

_ENDPOINT = {"profile", "user_profile", "base_url", "api", "model", "local", "tool_calls"}
_OF_A_PROMPT = (
    *(*BUDGETS, "max_turns", "timeout", "context_window", "no_compact"),
    *("max_tokens", "temperature", "tool_choice", "no_parallel", "fail_on_tool_error"),
)


def settings_to_keep(layers: Layers, options: Options, runner: Runner, agent: Tool | None) -> JsonObject:
    """They hold no key: that is looked up again."""
    settings, toolbox = runner.model.settings, runner.toolbox
    paths, named = tool_paths(layers)
    local = layers.get("local")
    values = {
        "config": layers.config.path,
        "profile": layers.profile,
        "user_profile": layers.get("user_profile"),
        "base_url": None if local else urls.shown(settings.base_url),
        "local": os.path.abspath(local) if local and os.path.isfile(local) else local,
        "api": settings.api,
        "model": settings.model,
        "tool_calls": "text" if settings.tool_calls == "text" else None,
        "agent": agent and agent.name,
        "arg": layers.get("arg"),
        "system": settings.system if runner.options.system is None else None,
        "tools": [os.path.abspath(path) for path in paths] if paths or named else None,
        "tools_named": named if paths else None,
        "only": toolbox.only,
        "bind": layers.merged("bind") or None,
        "sandbox": layers.get("sandbox") or None,
        "prompt_options": _prompt_options(options) or None,
    }
    return {name: value for name, value in values.items() if value is not None}


def resumed_layers(kept: JsonObject, options: Options) -> Layers:
    """The flags, over those of a session's settings that still fit them."""
    values = {name: value for name, value in kept.items() if name not in _outdated(kept, options)}
    # A URL is kept without its password, which has to come from where it came before.
    partial_url = values.pop("base_url") if "***" in values.get("base_url", "") else None
    layers = layers_for(options, Layer("the session", values))
    if partial_url and not options.base_url and urls.shown(endpoint_of(layers)[0]) != partial_url:
        message = f"the session was held with {partial_url}, and the secret in that URL was not saved"
        raise UsageError(message, f"pass the whole URL with {option('base_url')}")
    return layers


def _prompt_options(options: Options) -> JsonObject:
    """These are not restored, but `sessions show` puts them in the command that finishes the prompt."""
    values = {name: getattr(options, name) for name in _OF_A_PROMPT}
    if isinstance(schema := options.output_schema, str) and os.path.isfile(schema):  # and no pipe
        values["output_schema"] = os.path.realpath(schema)
    return {name: value for name, value in values.items() if value is not None and value is not False}


def _outdated(kept: JsonObject, options: Options) -> set[str]:
    names: set[str] = set()
    if options.profile or options.local:
        names |= _ENDPOINT
    if options.config and kept and os.path.abspath(options.config) != kept.get("config"):
        other_file = layers_for(options).layers
        names |= _ENDPOINT if any(layer.home for layer in other_file) else {"profile"}
    if options.base_url:
        names.add("local")
        # A vendor's host has an API of its own, which says nothing about any other host.
        ends = (kept.get("base_url", ""), urls.checked(options.base_url, option("base_url")))
        names |= {"api"} if any(map(vendor_of, ends)) else set()
    if options.agent and os.path.splitext(os.path.basename(options.agent))[0] != kept.get("agent"):
        names |= {"arg", "system"}
    if options.tools:
        names.add("tools_named")
    if not os.path.exists(kept.get("config", "")) and "profile" not in kept.keys() - names:
        names.add("config")
    return names
