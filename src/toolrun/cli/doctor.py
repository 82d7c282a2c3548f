"""`toolrun doctor`: the settings, the key, the endpoint, and what the model really does with tools."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress

import typer
import yaml

from toolrun.cli.options import ENDPOINT, Options, takes
from toolrun.cli.output import print_json, print_text, say
from toolrun.cli.setup import layers_for, tool_paths
from toolrun.cli.signals import time_limit
from toolrun.config.file import default_path
from toolrun.config.layers import Layers
from toolrun.config.settings import VENDORS, Credentials, Settings, endpoint_of
from toolrun.core import urls
from toolrun.core.errors import ExitCode, UsageError, did_you_mean
from toolrun.core.messages import JsonObject
from toolrun.core.secrets import Secrets
from toolrun.model.client import Model
from toolrun.model.reply import whole_body
from toolrun.model.transport.failures import Failure, from_response
from toolrun.model.wire.reader import mapping, objects, string
from toolrun.runtime.connector import Connector
from toolrun.runtime.trust import TrustList
from toolrun.toolfile.load import load_tools
from toolrun.ui.summary import count
from toolrun.workflows.doctor.probes import Check, Prober

app = typer.Typer(add_completion=False)
_PLAIN_SETTINGS = (
    "local",
    "stream",
    "idle_timeout",
    "retries",
    "max_turns",
    "max_tokens",
    "temperature",
    "reasoning_effort",
    "save",
)
_LISTED_MODELS = 8


@app.command()
@takes(ENDPOINT, "tools", "timeout", "json", "verbose")
def doctor(options: Options) -> None:
    """Check the configuration, the key and the endpoint, and find out what the model does with tools.

    It sends about five small requests with a harmless tool of its own, and runs none of yours.
    """
    layers, secrets = layers_for(options), Secrets(os.environ)

    def show(text: str) -> None:
        if not options.json:
            print_text(secrets.mask(text))

    settings = list(_settings(layers))
    show(
        "\n".join(
            [
                "Settings",
                *(f"  {name:16}{value}  ({source})" for name, value, source in settings),
                "",
                "Checks",
            ]
        )
    )
    checks: list[Check] = []
    with time_limit(options.timeout), ExitStack() as stack:
        examination = _Examination(layers, Connector(options, stack, secrets, say), secrets)
        for check in examination.checks():
            checks.append(check := check._replace(detail=secrets.mask(check.detail)))
            label = "FAULT" if check.outcome == "fault" else check.outcome
            show(
                f"  {label:7}{check.name:16}{check.detail}" + (f"\n{'':25}{check.hint}" if check.hint else "")
            )
    exit_code = ExitCode.FAULTS if any(check.outcome == "fault" for check in checks) else ExitCode.OK
    if options.json:
        found = {name: {"value": value, "source": source} for name, value, source in settings}
        print_json(
            {
                "settings": found,
                "checks": [check._asdict() for check in checks],
                "profile": examination.profile,
                "exit_code": exit_code,
            }
        )
    elif examination.profile:
        profiles = yaml.safe_dump(
            {"profiles": {layers.profile or "mine": examination.profile}}, sort_keys=False
        )
        show(f"\nA profile for {layers.config.path or default_path()}\n\n{profiles}")
    raise typer.Exit(exit_code)


def _settings(layers: Layers) -> Iterator[tuple[str, object, str]]:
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
        default_model = vendor.model if vendor and vendor.url == url else "none"
        yield "model", layers.get("model", default_model), source("model", "the default for this URL")
        for name in ("native", "headers", "extra_body"):
            if layer := layers.find(name, url):
                yield name, ", ".join(layer.values[name]) or "none", layer.source  # names only
    yield "tools", ", ".join(tool_paths(layers)[0]) or "none", source("tools", "the default")
    for name in _PLAIN_SETTINGS:
        if layer := layers.find(name):
            yield name, layer.values[name], layer.source


class _Examination:
    def __init__(self, layers: Layers, connector: Connector, secrets: Secrets) -> None:
        self.profile: JsonObject | None = None
        self._layers, self._connector, self._secrets = layers, connector, secrets

    def checks(self) -> Iterator[Check]:
        layers = self._layers
        yield self._tool_files()
        try:
            settings, credentials = self._connector.endpoint(layers)
        except UsageError as error:
            yield Check("settings", "fault", error.message, error.hint)
            return
        yield Check(
            "key", "ok", f"present, in {credentials.variable}" if credentials.key else "none is set or sent"
        )
        listing = list(self._listing(settings, credentials))
        yield from listing
        if not settings.model:
            yield Check("model", "fault", "none is named", "pass -m MODEL, or put `model` in a profile")
        elif all(check.outcome != "fault" for check in listing):
            yield from self._probes(settings, credentials)

    def _tool_files(self) -> Check:
        paths, named = tool_paths(self._layers)
        try:
            found = f"{count(len(load_tools(paths)), 'tool')} found"
        except UsageError as error:
            return Check(
                "tool files",
                "fault",
                error.message.partition("\n")[0],
                "`toolrun validate` lists every fault",
            )
        if paths and not named and paths[0] not in TrustList():
            return Check(
                "tool files", "note", f"{found}, in a folder that is not trusted", "see `toolrun trust`"
            )
        return Check("tool files", "ok", found)

    def _listing(self, settings: Settings, credentials: Credentials) -> Iterator[Check]:
        url = urls.request_url(settings.base_url, settings.api, "/models")
        url += "?limit=1000" if settings.api == "messages" and "?" not in url else ""
        began = time.monotonic()
        try:
            with self._connector.http(settings, credentials).exchange(url) as response:
                body = whole_body(response)
        except Failure as failure:
            yield Check("connection", "fault", f"GET {urls.shown(url)} {failure.what}", failure.hint)
            return
        yield Check("connection", "ok", f"answered in {(time.monotonic() - began) * 1000:.0f} ms")
        names: list[str] = []
        with suppress(ValueError):
            names = [string(entry.get("id")) for entry in objects(mapping(json.loads(body)).get("data"))]
        # Gateways may lack the route, or list other names than they take, so none of this is a fault.
        if not names:
            reason = (
                "holds no list" if response.status == 200 else from_response(response.status, {}, body).what
            )
            yield Check("models", "note", f"GET {urls.shown(url)} {reason}")
        elif settings.model in names:
            yield Check("models", "ok", f"{settings.model} is among the {len(names)} listed")
        else:
            listed = ", ".join(names[:_LISTED_MODELS]) + (
                f" and {len(names) - _LISTED_MODELS} more" if names[_LISTED_MODELS:] else ""
            )
            absent = (
                f"{settings.model} is not listed{did_you_mean(settings.model, names) or '.'} "
                if settings.model
                else ""
            )
            yield Check("models", "note", f"{absent}The endpoint lists {listed}")

    def _probes(self, settings: Settings, credentials: Credentials) -> Iterator[Check]:
        connected = self._connector.connect(self._layers)

        def connect(native: frozenset[str]) -> Model:
            return Model(
                settings._replace(native=native, retries=min(settings.retries, 1)),
                connected.transport,
                credentials.hint,
            )

        prober, works = Prober(connect, self._secrets, settings.native), True
        for check in prober.checks():
            works = works and check.outcome != "fault"
            yield check
        if works and not self._layers.get("local"):
            key = {"api_key_env": credentials.variable} if credentials.key else {}
            endpoint = {
                "base_url": urls.shown(settings.base_url),
                "model": settings.model,
                "api": settings.api,
            }
            self.profile = {**endpoint, **key, "native": sorted(prober.native & connected.wire.native)}
