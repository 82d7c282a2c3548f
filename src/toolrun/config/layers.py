"""The sources of settings, from the strongest to the weakest."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from toolrun.config import file
from toolrun.core import urls
from toolrun.core.errors import UsageError, did_you_mean
from toolrun.core.messages import JsonObject
from toolrun.core.spelling import option
from toolrun.core.urls import PATHS

_FLAGS = "the command line"
_VARIABLES = {
    "base_url": "TOOLRUN_BASE_URL",
    "model": "TOOLRUN_MODEL",
    "api": "TOOLRUN_API",
    "tools": "TOOLRUN_TOOLS",
}


class Layer(NamedTuple):
    source: str  # in words, for `doctor` and for errors
    values: JsonObject
    home: str | None = None  # the base_url that its key, headers, extra_body and native are meant for


class Layers:
    """One run's settings: from its flags, a session, an agent's file, variables and the configuration."""

    def __init__(
        self,
        flags: JsonObject,
        restored: Layer | None = None,
        environ: Mapping[str, str] = os.environ,
        agent: Layer | None = None,
    ) -> None:
        self.environ, self.restored = environ, restored
        given = {name: value for name, value in flags.items() if value is not None}
        chosen = [Layer(_FLAGS, given), *filter(None, [restored, agent])]
        self.layers = chosen
        self.config = file.load(self.get("config") or environ.get("TOOLRUN_CONFIG"))
        named = self.get("profile")
        self.profile: str | None = (
            named or environ.get("TOOLRUN_PROFILE") or self.config.defaults.get("profile")
        )
        self.agent_profile: str | None = named if agent and self.find("profile") is agent else None
        if self.agent_profile and self.get("replay") and named not in self.config.profiles:
            self.profile = None  # the recording stands in for it
        profile, top = self._file_layers()
        variables = self._variables()
        self.layers = [*chosen, *([profile, *variables] if named else [*variables, profile]), top]

    @property
    def flags(self) -> JsonObject:
        return next(layer.values for layer in self.layers if layer.source == _FLAGS)

    def is_chosen(self, name: str) -> bool:
        """Whether the user gave this setting for this very conversation, and so over any agent's file."""
        return name in self.flags or bool(self.restored and name in self.restored.values)

    def override(self, source: str, values: JsonObject) -> None:
        self.layers.insert(0, Layer(source, values))

    def get(self, name: str, default: Any = None) -> Any:
        layer = self.find(name)
        return layer.values[name] if layer else default

    def merged(self, name: str) -> JsonObject:
        """A mapping that every layer adds to."""
        return {
            key: value for layer in self.layers[::-1] for key, value in layer.values.get(name, {}).items()
        }

    def find(self, name: str, base_url: str | None = None) -> Layer | None:
        """The strongest layer that has this setting and, with `base_url`, is not meant for another origin."""
        for layer in self.layers:
            elsewhere = base_url and layer.home and urls.origin(layer.home) != urls.origin(base_url)
            if name in layer.values and not elsewhere:
                return layer
        return None

    def _file_layers(self) -> tuple[Layer, Layer]:
        top, profiles = self.config.defaults, self.config.profiles
        if self.profile and self.profile not in profiles:
            where = f"in {self.config.path}" if self.config.path else "because there is no configuration file"
            hint = f"its profiles: {', '.join(profiles)}" if profiles else self.no_config_hint()
            raise UsageError(
                f'there is no profile "{self.profile}" {where}{did_you_mean(self.profile, profiles)}', hint
            )
        profile = profiles[self.profile] if self.profile else {}
        own, shared = profile.get("base_url"), top.get("base_url")
        return (
            Layer(f'profile "{self.profile}"', profile, own or shared),
            Layer(self.config.path or "", top, shared or own),
        )

    def _variables(self) -> list[Layer]:
        layers = []
        for name, variable in _VARIABLES.items():
            if text := self.environ.get(variable, "").strip():
                if name == "api" and text not in PATHS:
                    raise UsageError(f'{variable} is "{text}", but must be one of {", ".join(PATHS)}')
                value = list(filter(None, text.split(os.pathsep))) if name == "tools" else text
                layers.append(Layer(f"${variable}", {name: value}))
        return layers

    def no_config_hint(self, otherwise: str = "`toolrun init --config` writes one") -> str:
        if not self.config.path and os.path.isfile("config.yaml"):
            return f"./config.yaml is never read unasked; pass {option('config', 'config.yaml')} to use it"
        return otherwise
