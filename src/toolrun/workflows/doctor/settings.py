"""The settings that are in effect, each with where it came from."""

import os
from collections.abc import Iterator

from toolrun.config.file import default_path
from toolrun.config.layers import Layers
from toolrun.config.settings import VENDORS, endpoint_of, vendor_of
from toolrun.core import urls
from toolrun.runtime.tool_paths import tool_paths

_PLAIN_SETTINGS = (
    "local",
    "tool_calls",
    "stream",
    "idle_timeout",
    "retries",
    "max_turns",
    "max_tokens",
    "temperature",
    "reasoning_effort",
    "save",
    "sandbox",
)


def settings_in_effect(layers: Layers) -> Iterator[tuple[str, object, str]]:
    """Each setting in effect, its value and where that came from."""

    def source(name: str, otherwise: str) -> str:
        layer = layers.find(name)
        return layer.source if layer else otherwise

    def variable(name: str, otherwise: str) -> str:
        return f"${name}" if os.environ.get(name) else otherwise

    yield (
        "config",
        layers.config.path or "none",
        source("config", variable("TOOLRUN_CONFIG", f"the default is {default_path()}")),
    )
    if layers.profile:
        named = "profile" in layers.flags
        yield (
            "profile",
            layers.profile,
            "the command line" if named else variable("TOOLRUN_PROFILE", "the file's default"),
        )
    if not layers.get("local"):
        url, api = endpoint_of(layers)
        vendor = next((v for v in VENDORS if url in (v.url, os.environ.get(v.url_variable))), None)
        yield (
            "base_url",
            urls.shown(url),
            source("base_url", variable(vendor.url_variable if vendor else "", "the default")),
        )
        yield "api", api, source("api", "the default for this URL")
        default_model = home.model if (home := vendor_of(url)) else "none"
        yield "model", layers.get("model", default_model), source("model", "the default for this URL")
        for name in ("native", "headers", "extra_body"):
            if layer := layers.find(name, url):
                yield name, ", ".join(layer.values[name]) or "none", layer.source  # names only
    yield "tools", ", ".join(tool_paths(layers)[0]) or "none", source("tools", "the default")
    for name in _PLAIN_SETTINGS:
        if layer := layers.find(name):
            yield name, layer.values[name], layer.source
