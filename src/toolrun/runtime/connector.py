"""From the options to a model: over HTTP, from a local server, or out of a recording."""

import os
import threading
from collections.abc import Hashable
from contextlib import ExitStack, closing
from functools import partial
from typing import TYPE_CHECKING

from toolrun.config.layers import Layer, Layers
from toolrun.config.settings import Credentials, Settings, credentials_for, key_variables, prices_of, resolve
from toolrun.core import urls
from toolrun.core.cancel import Cancel
from toolrun.core.errors import UsageError
from toolrun.core.messages import JsonObject
from toolrun.core.secrets import Secrets
from toolrun.core.spelling import option
from toolrun.model.first_features import features_of
from toolrun.model.model import Model
from toolrun.model.transport import Transport
from toolrun.model.transport.authenticated import Authenticated, KeyHeaders
from toolrun.model.transport.http import Http
from toolrun.model.wire import load_wire
from toolrun.runtime.frontend import Frontend
from toolrun.runtime.options import Options

if TYPE_CHECKING:
    from toolrun.model.local.server import LocalServer
    from toolrun.model.recording.recorder import Recorder
    from toolrun.model.recording.replay import Replay
    from toolrun.model.transport.key_command import KeyCommand

# What a recording keeps, so that a replay builds the same requests on a machine with no configuration.
_RECORDED = (
    "api",
    "model",
    "tool_calls",
    "system",
    "extra_body",
    "stream",
    "max_tokens",
    "temperature",
    "reasoning_effort",
    "retries",
    "prices",
)
_LIMITS = ("sandbox", "max_turns", "max_cost", "token_budget", "context_window")
_FREE: dict[str, float] = {"input": 0, "output": 0}


class Connector:
    """The maker of one runtime's models. `stack` closes what they use."""

    def __init__(self, options: Options, stack: ExitStack, secrets: Secrets, frontend: Frontend) -> None:
        self.replay: Replay | None = None
        self._recorder: Recorder | None = None
        self._options, self._stack, self._secrets, self._frontend = options, stack, secrets, frontend
        self._local: dict[str, LocalServer] = {}
        self._connections: dict[Hashable, Http] = {}  # models at one endpoint share them
        self._key_commands: dict[str, KeyCommand] = {}
        self._lock = threading.Lock()  # a renewed key needs new connections, on any thread
        options.refuse_together("local", "base_url")
        options.refuse_together("record", "replay")
        for name in ("strict_replay", "replay_results"):
            if getattr(options, name) and not options.replay:
                raise UsageError(f"{option(name)} needs {option('replay', 'FILE')}")
        if options.record or options.replay:
            from toolrun.model.recording import recorder, replay

            if options.replay:
                warn = None if options.strict_replay else frontend.warn
                self.replay = replay.Replay(options.replay, secrets, warn, options.replay_results)
            elif options.record:
                self._recorder = stack.enter_context(closing(recorder.Recorder(options.record, secrets)))

    def connect(self, layers: Layers) -> Model:
        """Nothing is sent yet."""
        for name, value in key_variables(layers).items():
            self._secrets.add(name, value)
        if self.replay:
            _apply_recorded(
                self.replay.profiles.get(layers.agent_profile or "", self.replay.settings), layers
            )
            settings = resolve(layers)
            replayed = self._logged(self.replay, settings, {})
            return Model(
                settings,
                replayed,
                replay=self.replay,
                prices_of=partial(self._prices, layers, settings.base_url),
            )
        settings, credentials = self.endpoint(layers)
        if not settings.model:
            advice = f"pass {option('model', 'MODEL')}, set TOOLRUN_MODEL, or put `model` in a profile"
            hint = layers.no_config_hint(advice)
            raise UsageError(f"no model is named for {urls.shown(settings.base_url)}", hint)
        http = self.http(settings, credentials)
        transport: Transport = http
        if self._recorder:
            transport = self._recorder.wrap(http, _recorded(settings, layers), layers.agent_profile)
        return Model(
            settings,
            self._logged(transport, settings, http.headers),
            credentials.hint,
            recorder=self._recorder,
            prices_of=partial(self._prices, layers, settings.base_url),
        )

    def endpoint(self, layers: Layers) -> tuple[Settings, Credentials]:
        if model := layers.get("local"):
            server = self._local_server(model)
            name = self._options.model or server.model
            values = {"base_url": server.base_url, "model": name, "api": self._options.api or "chat"}
            layers.override(option("local"), values | {"native": [], "extra_body": {}, "prices": _FREE})
            return resolve(layers), Credentials(server.key, "LLAMA_API_KEY", {})
        settings = resolve(layers)
        credentials = credentials_for(layers, settings)
        if credentials.command:
            credentials = credentials._replace(key=self._first_key(credentials.command, layers))
        return settings, credentials

    def http(self, settings: Settings, credentials: Credentials) -> Authenticated:
        for name, value in credentials.secrets().items():
            self._secrets.add(name, value)
        for value in urls.secrets_in(settings.base_url):
            self._secrets.hide("base_url", value)
        headers = _headers(settings, credentials)
        return Authenticated(
            lambda key_headers: self._connect(settings, key_headers | headers),
            credentials.key,
            self._key_commands.get(credentials.command or ""),
            _ways_to_send(settings, credentials),
        )

    def _prices(self, layers: Layers, base_url: str, model: str) -> dict[str, float] | None:
        """Those of a model that an agent or a row names. A local server has one model, by whatever name."""
        prices = _FREE if layers.get("local") else prices_of(layers, base_url, model)
        if self._recorder and prices:
            self._recorder.note_prices(model, prices)
        return self.replay.prices.get(model, prices) if self.replay else prices

    def _connect(self, settings: Settings, headers: dict[str, str]) -> Http:
        key = (settings.url, tuple(headers.items()), settings.idle_timeout)
        with self._lock:
            if key not in self._connections:
                http = Http(settings.url, headers, settings.idle_timeout)
                self._connections[key] = self._stack.enter_context(closing(http))
            return self._connections[key]

    def _first_key(self, command: str, layers: Layers) -> str:
        """It is fetched before anything is shown or saved, so that it is masked from the start."""
        from toolrun.model.transport.key_command import KeyCommand

        # Not the current folder, where a stranger could have put a script of the same name.
        folder = os.path.dirname(layers.config.path or "/")
        source = self._key_commands.setdefault(command, KeyCommand(command, folder, self._secrets))
        source.renew(0, Cancel())
        return source.key

    def _local_server(self, model: str) -> "LocalServer":
        from toolrun.model.local.server import serve

        if model not in self._local:
            self._local[model] = self._stack.enter_context(serve(model, self._frontend))
        return self._local[model]

    def _logged(self, transport: Transport, settings: Settings, headers: dict[str, str]) -> Transport:
        if not self._options.verbose:
            return transport
        from toolrun.model.transport.verbose import Verbose

        return Verbose(
            transport,
            urls.shown(settings.url),
            headers,
            lambda text: self._frontend.show_traffic(self._secrets.mask(text)),
        )


def _headers(settings: Settings, credentials: Credentials) -> dict[str, str]:
    """The user's headers replace toolrun's, except that their betas are added to its own."""
    own = load_wire(settings.api).headers(features_of(settings))
    headers = own | {name.lower(): value for name, value in credentials.headers.items()}
    if (beta := own.get("anthropic-beta")) and beta not in headers["anthropic-beta"]:
        headers["anthropic-beta"] = ",".join(filter(None, [headers["anthropic-beta"], beta]))
    return headers


def _ways_to_send(settings: Settings, credentials: Credentials) -> list[KeyHeaders]:
    """Gateways differ in which header they read a key from, and some refuse two."""
    names = load_wire(settings.api).key_headers
    if credentials.is_bearer_token or not credentials.key or len(names) == 1:
        return [("authorization",)]
    alone: list[KeyHeaders] = [(name,) for name in names]
    if settings.vendor:
        return alone if credentials.command else alone[:1]  # a command may print a bearer token
    return [names, *alone]


def _apply_recorded(recorded: JsonObject, layers: Layers) -> None:
    """Only flags outrank it, and none can change the format of its replies."""
    # A system prompt that is configured today counts, so that a change to it shows as a difference.
    layers.layers.insert(
        1, Layer("the recording", {name: recorded[name] for name in recorded.keys() - {"system"}})
    )
    layers.layers.append(Layer("the recording", recorded))
    layers.override("the recording", {"api": recorded.get("api", "chat")})


def _recorded(settings: Settings, layers: Layers) -> JsonObject:
    values = {name: getattr(settings, name) for name in _RECORDED if getattr(settings, name) is not None}
    if layers.agent_profile:  # whose limits are the agent's own, and a `sandbox: false` takes nothing away
        profile = layers.config.profiles[layers.agent_profile]
        values |= {name: profile[name] for name in _LIMITS if profile.get(name)}
    return values | {"base_url": urls.shown(settings.base_url), "native": sorted(settings.native)}
