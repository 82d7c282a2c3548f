"""The checks of `doctor`, from the tool files to the model."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress

from toolrun.config.settings import Credentials, Settings
from toolrun.core import urls
from toolrun.core.errors import UsageError, did_you_mean
from toolrun.core.messages import JsonObject
from toolrun.core.words import count
from toolrun.model.model import Model
from toolrun.model.reply import whole_body
from toolrun.model.transport.failures import Failure, from_response
from toolrun.model.wire.lenient import mapping, objects, string
from toolrun.runtime.runtime import Runtime
from toolrun.runtime.tool_paths import tool_paths
from toolrun.runtime.trust import TrustList
from toolrun.toolfile.load import load_tools
from toolrun.workflows.doctor.probes import Check, Prober
from toolrun.workflows.doctor.sandbox import check_sandbox

_LISTED_MODELS = 8


class Examination:
    """One run of the checks. It leaves a `profile` to paste if the model works."""

    def __init__(self, runtime: Runtime) -> None:
        self.profile: JsonObject | None = None
        self._layers, self._connector, self._secrets = runtime.layers, runtime.connector, runtime.secrets
        self._cancel = runtime.run.cancel

    def checks(self) -> Iterator[Check]:
        layers = self._layers
        yield self._tool_files()
        yield check_sandbox()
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
            with self._connector.http(settings, credentials).exchange(url, self._cancel) as response:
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

        def connect(probed: Settings) -> Model:
            return Model(
                probed._replace(retries=min(settings.retries, 1)),
                connected.transport,
                credentials.hint,
            )

        prober, works = Prober(connect, self._secrets, settings), True
        for check in prober.checks():
            works = works and check.outcome != "fault"
            yield check
        if works and not self._layers.get("local"):
            key = {"api_key_env": credentials.variable} if credentials.key else {}
            key = {"api_key_command": credentials.command} if credentials.command else key
            endpoint = {
                "base_url": urls.shown(settings.base_url),
                "model": settings.model,
                "api": settings.api,
            }
            self.profile = {
                **endpoint,
                **key,
                "native": sorted(map(str, prober.native & connected.wire.native)),
                **({"tool_calls": "text"} if prober.needs_text else {}),
            }
