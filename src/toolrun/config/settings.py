"""The endpoint and the model that a run uses, and which key may go there."""

import re
from collections.abc import Mapping
from itertools import chain
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from toolrun.config.layers import Layers
from toolrun.core import urls
from toolrun.core.errors import UsageError
from toolrun.core.features import NATIVE, Feature, Features
from toolrun.core.messages import JsonObject, Usage
from toolrun.core.secrets import expand, looks_secret
from toolrun.core.spelling import option

_BEARER_VARIABLE = "ANTHROPIC_AUTH_TOKEN"


class Vendor(NamedTuple):
    url: str
    api: str
    model: str
    key_variables: tuple[str, ...]  # the first that is set counts
    url_variable: str
    header_variables: Mapping[str, str]  # by the header that each fills
    native: tuple[Feature, ...]
    optional_fields: tuple[Feature, ...]  # those that only this host is known to take


OPENAI = Vendor(
    url="https://api.openai.com/v1",
    api="responses",
    model="gpt-5.6",
    key_variables=("OPENAI_API_KEY",),
    url_variable="OPENAI_BASE_URL",
    header_variables={"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"},
    native=(
        Feature.STRICT,
        Feature.NAMESPACES,
        Feature.TOOL_SEARCH,
        Feature.CUSTOM_TOOLS,
        Feature.ALLOWED_TOOLS,
    ),
    optional_fields=(
        Feature.PROMPT_CACHE_KEY,
        Feature.MAX_COMPLETION_TOKENS,
        Feature.OUTPUT_SCHEMA_WITH_TOOLS,
        Feature.VISIBLE_THINKING,
    ),
)
ANTHROPIC = Vendor(
    url="https://api.anthropic.com",
    api="messages",
    model="claude-sonnet-5-6",
    key_variables=("ANTHROPIC_API_KEY", _BEARER_VARIABLE),
    url_variable="ANTHROPIC_BASE_URL",
    header_variables={},
    native=(Feature.TOOL_SEARCH, Feature.INPUT_EXAMPLES),
    optional_fields=(Feature.OUTPUT_SCHEMA_WITH_TOOLS, Feature.VISIBLE_THINKING, Feature.BLOCK_BINDING),
)
VENDORS = (OPENAI, ANTHROPIC)


class Settings(NamedTuple):
    base_url: str
    api: str
    model: str  # empty if none is named
    vendor: Vendor | None
    native: Features
    tool_calls: str  # "native" or "text"
    extra_body: JsonObject
    prices: dict[str, float] | None
    system: str
    stream: bool
    idle_timeout: float
    retries: int
    max_tokens: int | None
    temperature: float | None
    reasoning_effort: str | None

    @property
    def url(self) -> str:
        return urls.request_url(self.base_url, self.api)

    def priced(self, usage: Usage) -> Usage:
        """The profile's prices replace a cost that the server reported."""
        if not self.prices or usage.input_tokens is None or usage.output_tokens is None:
            return usage
        cached, written = usage.cached_tokens or 0, usage.cache_write_tokens or 0
        tokens = {
            "input": max(0, usage.input_tokens - cached - written),
            "cached": cached,
            "cache_write": written,
            "output": usage.output_tokens,
        }
        cost = sum(count * self.prices.get(kind, self.prices["input"]) for kind, count in tokens.items())
        return usage._replace(cost=cost / 1e6)


class Credentials(NamedTuple):
    key: str | None
    variable: str  # where the key is, or would be
    headers: dict[str, str]
    command: str | None = None  # prints the key

    @property
    def is_bearer_token(self) -> bool:
        return self.variable == _BEARER_VARIABLE

    @property
    def hint(self) -> str:
        """For when the endpoint refuses them."""
        if self.command:
            return "check the key that api_key_command prints"
        if self.key:
            return f"check the key in {self.variable}"
        return (
            f"no key was sent; export {self.variable}, or name another variable in the profile's api_key_env"
        )

    def secrets(self) -> dict[str, str]:
        """By name, the values that must never be shown, saved or given to a handler."""
        found = {
            name: value.split()[-1]
            for name, value in self.headers.items()
            if value and looks_secret(name, value)
        }
        return found | ({self.variable: self.key} if self.key else {})


def vendor_of(url: str) -> Vendor | None:
    """The vendor whose host this is, or one of whose regional hosts, such as eu.api.openai.com."""
    scheme, _, host = urls.origin(url).partition("://")
    homes = (vendor for vendor in VENDORS if f".{host}".endswith(f".{urlsplit(vendor.url).hostname}:443"))
    return next(homes, None) if scheme == "https" else None


def resolve(layers: Layers) -> Settings:
    base_url, api = endpoint_of(layers)
    vendor = vendor_of(base_url)
    model = layers.get("model") or (vendor.model if vendor else "")

    def for_this_origin(name: str, default: Any) -> Any:
        layer = layers.find(name, base_url)
        return layer.values[name] if layer else default

    native = for_this_origin("native", vendor.native if vendor else ())
    return Settings(
        base_url=base_url,
        api=api,
        model=model,
        vendor=vendor,
        native=frozenset(feature for feature in NATIVE if feature in native),
        tool_calls=for_this_origin("tool_calls", "native"),
        extra_body=for_this_origin("extra_body", {}),
        prices=prices_of(layers, base_url, model),
        system=layers.get("system", ""),
        stream=layers.get("stream", True),
        idle_timeout=layers.get("idle_timeout", 600),
        retries=int(layers.get("retries", 3)),
        max_tokens=int(layers.get("max_tokens", 0)) or None,
        temperature=layers.get("temperature"),
        reasoning_effort=layers.get("reasoning_effort") or None,
    )


def prices_of(layers: Layers, base_url: str, model: str) -> dict[str, float] | None:
    """Prices beside a model's name are for that model alone, in whichever profile of this endpoint."""
    in_effect = [each.values for each in layers.layers if each.values.get("model", model) == model]
    elsewhere = (
        profile
        for profile in layers.config.profiles.values()
        if profile.get("model") == model
        and urls.origin((layers.config.defaults | profile).get("base_url", base_url)) == urls.origin(base_url)
    )
    return next((values["prices"] for values in chain(in_effect, elsewhere) if "prices" in values), None)


def endpoint_of(layers: Layers) -> tuple[str, str]:
    """The base URL and the API."""
    api, environ = layers.get("api"), layers.environ
    if layer := layers.find("base_url"):
        url = urls.checked(layer.values["base_url"], f"base_url from {layer.source}")
        # A pasted final path says more about the API than a weaker source does.
        if not any("api" in each.values for each in layers.layers[: layers.layers.index(layer) + 1]):
            api = urls.api_in(url) or api
    else:
        default = _default_vendor(layers)
        url = urls.checked(environ.get(default.url_variable) or default.url, f"${default.url_variable}")
        api = api or (default is ANTHROPIC and default.api)
    vendor = vendor_of(url)
    if vendor and not (parts := urlsplit(url)).path.strip("/"):
        url = parts._replace(path=urlsplit(vendor.url).path).geturl()
    return url, api or urls.api_in(url) or (vendor.api if vendor else "chat")


def _default_vendor(layers: Layers) -> Vendor:
    if api := layers.get("api"):
        return ANTHROPIC if api == ANTHROPIC.api else OPENAI
    is_set = layers.environ.get
    has_openai_key = any(map(is_set, OPENAI.key_variables))
    only_its_key = any(map(is_set, ANTHROPIC.key_variables)) and not has_openai_key
    # Whoever points OPENAI_BASE_URL at a local server does not mean a stray key to overrule it.
    if is_set(OPENAI.url_variable) and not is_set(ANTHROPIC.url_variable):
        return OPENAI
    only_its_url = is_set(ANTHROPIC.url_variable) and not (is_set(OPENAI.url_variable) or has_openai_key)
    return ANTHROPIC if only_its_key or only_its_url else OPENAI


def credentials_for(layers: Layers, settings: Settings) -> Credentials:
    headers = _headers(layers, settings)
    if command := _key_command(layers, settings.base_url):
        return Credentials(None, "api_key_command", headers, command)
    variable, named_by = _key_variable(layers, settings)
    key = layers.environ.get(variable, "").strip() or None
    if key and not re.fullmatch(r"[ -~]+", key):
        raise UsageError(
            f"{variable} holds a line break or a character that no key has", "copy the key again"
        )
    if not key and named_by:
        raise UsageError(f"{variable} is not set, and {named_by} takes its key from it", f"export {variable}")
    if (
        not key
        and settings.vendor
        and not {"authorization", "x-api-key"} & {name.lower() for name in headers}
    ):
        other = f"name another endpoint with {option('base_url')} and {option('model')}"
        advice = f"export {variable}; or {other}; or try `toolrun demo`"
        raise UsageError(
            f"no API key for {settings.base_url}: {variable} is not set", layers.no_config_hint(advice)
        )
    return Credentials(key, variable, headers)


def key_variables(layers: Layers) -> dict[str, str]:
    """Every profile's key. One that is not in use is no less secret."""
    sections = [layers.config.defaults, *layers.config.profiles.values()]
    names = {section["api_key_env"] for section in sections if "api_key_env" in section}
    names.update(name for section in sections for name in credential_variables(section.get("headers", {})))
    return {name: layers.environ[name] for name in sorted(names) if layers.environ.get(name)}


def credential_variables(headers: Mapping[str, str]) -> list[str]:
    """The variables that these headers take a credential from, whatever the variables are called."""
    templates = [
        template
        for name, template in headers.items()
        if looks_secret(name, template) or template.lower().startswith(("bearer ", "basic ", "token "))
    ]
    return re.findall(r"\$\{(\w+)", " ".join(templates))


def _key_command(layers: Layers, base_url: str) -> str | None:
    """`api_key_command`, unless a stronger source has `api_key_env`."""
    layer, rival = layers.find("api_key_command", base_url), layers.find("api_key_env", base_url)
    if layer and layer is rival:
        raise UsageError(f"{layer.source} has both api_key_env and api_key_command", "keep one of them")
    if not layer or (rival and layers.layers.index(rival) < layers.layers.index(layer)):
        return None
    return str(layer.values["api_key_command"])


def _is_home(vendor: Vendor, layers: Layers, settings: Settings) -> bool:
    """Whether this vendor's variables are meant for the endpoint."""
    other = layers.environ.get(vendor.url_variable, "").strip()
    return settings.vendor is vendor or bool(
        other and not urls.problem(other) and urls.origin(other) == urls.origin(settings.base_url)
    )


def _key_variable(layers: Layers, settings: Settings) -> tuple[str, str | None]:
    """The variable to take the key from, and the source that names it, if one does."""
    environ = layers.environ
    homes = [vendor for vendor in VENDORS if _is_home(vendor, layers, settings)]
    if layer := layers.find("api_key_env", settings.base_url):
        name = layer.values["api_key_env"]
        # A vendor's key leaves its home only if the file names the URL that it is for.
        if layer.home or all(vendor in homes for vendor in VENDORS if name in vendor.key_variables):
            return name, layer.source
    if environ.get("TOOLRUN_API_KEY", "").strip():
        return "TOOLRUN_API_KEY", None
    names = [
        name for home in homes[:: -1 if settings.api == "messages" else 1] for name in home.key_variables
    ]
    return next(filter(environ.get, names), names[0] if names else "TOOLRUN_API_KEY"), None


def _headers(layers: Layers, settings: Settings) -> dict[str, str]:
    templates = [
        (name, f"${{{variable}}}", variable)
        for vendor in VENDORS
        for name, variable in vendor.header_variables.items()
        if layers.environ.get(variable, "").strip() and _is_home(vendor, layers, settings)
    ]
    if layer := layers.find("headers", settings.base_url):
        templates += [(name, template, layer.source) for name, template in layer.values["headers"].items()]
    headers = {}
    for name, template, source in templates:
        where = f"the header {name} in {source}"
        headers[name] = value = expand(template, layers.environ, where).strip()
        if not (re.fullmatch(r"[\w!#$%&'*+.^`|~-]+", name, re.ASCII) and re.fullmatch(r"[ -~\t]*", value)):
            raise UsageError(
                f"{where} holds a line break or another character that HTTP does not allow there"
            )
    return headers
