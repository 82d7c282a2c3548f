"""Reading and checking the configuration file."""

import os
import re
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from toolrun import yamlfile
from toolrun.core import urls
from toolrun.core.diagnostics import Diagnostic, FileFaults, in_order, quoted
from toolrun.core.errors import UsageError, did_you_mean
from toolrun.core.features import NATIVE
from toolrun.core.folders import config_folder
from toolrun.core.messages import JsonObject
from toolrun.core.secrets import looks_generated, looks_secret
from toolrun.core.urls import PATHS
from toolrun.yamlfile import Place
from toolrun.yamlfile.keys import (
    COUNT,
    DOLLARS,
    FLAG,
    MAPPING,
    NOT_NEGATIVE,
    SECONDS,
    TEXT,
    TEXT_BY_NAME,
    TEXT_LIST,
    Key,
    Keys,
    Kind,
    WrongKind,
    read_mapping,
)

# toolrun builds these from its own settings, the conversation and the tool files.
_OWN_FIELDS = ("model", "messages", "input", "tools", "stream")
_OTHER_NAMES = {
    "timeout": '"idle_timeout" limits silence from the endpoint, and --timeout a whole run',
    **dict.fromkeys(("url", "endpoint", "host", "api_base"), 'did you mean "base_url"?'),
    **dict.fromkeys(("profile", "profiles"), "it goes at the top level of the file"),
}
# Where a key is apt to be pasted. No diagnostic repeats their values.
_PRIVATE = ("base_url", "api_key_env", "api_key_command", "headers", "extra_body", "profiles")


class ConfigFile(NamedTuple):
    path: str | None = None
    defaults: JsonObject = {}  # noqa: RUF012
    profiles: dict[str, JsonObject] = {}  # noqa: RUF012


def default_path() -> str:
    return os.path.join(config_folder(), "config.yaml")


def load(named: str | None) -> ConfigFile:
    """The file that was named, else the user's own if there is one. Never one in the current folder."""
    path = os.path.expanduser(named) if named else default_path()
    if not os.path.lexists(path):
        if named:
            raise UsageError(f"there is no configuration file {named}", "`toolrun init --config` writes one")
        return ConfigFile()
    config, diagnostics = _read(path)
    if diagnostics:
        raise FileFaults(diagnostics)
    return config


def check_file(path: str) -> list[Diagnostic]:
    return _read(path)[1]


def _read(path: str) -> tuple[ConfigFile, list[Diagnostic]]:
    file = yamlfile.read(path)
    place, document = Place(file, 0), file.documents[0] if file.documents else {}
    if len(file.documents) > 1:
        Place(file, 1).refuse("a configuration file holds one document; remove the ---", "config")
    defaults = _section(document, _FILE_KEYS, place)
    profiles = {
        name: _section({} if section is None else section, _PROFILE_KEYS, place.at("profiles", name))
        for name, section in defaults.pop("profiles", {}).items()
    }
    if (chosen := defaults.get("profile")) and chosen not in profiles:
        place.at("profile").refuse(
            f'there is no profile "{chosen}"{did_you_mean(chosen, profiles)}', "config"
        )
    diagnostics = [
        found if _is_harmless(found.source) else found._replace(source="") for found in file.diagnostics
    ]
    return ConfigFile(os.path.abspath(path), defaults, profiles), in_order(diagnostics)


def _is_harmless(line: str) -> bool:
    """Whether a line is sure to hold no secret. Errors end up in logs and bug reports."""
    setting = re.fullmatch(r" *(\w+): +([^{#]*)", line)
    return bool(setting and setting[1] in _FILE_KEYS.keys() - _PRIVATE and not looks_generated(setting[2]))


def _section(section: Any, keys: dict[str, Key], place: Place) -> JsonObject:
    if not isinstance(section, dict):
        place.refuse('expected settings, one "name: value" a line', "config")
        return {}
    return read_mapping(section, keys, place, _unknown)


def _unknown(name: str, keys: Keys) -> str:
    if not re.fullmatch(r"[\w-]+", name) or looks_generated(name):
        return 'this is no setting; write "name: value", with a space after the colon'
    if looks_secret(name, "") and not re.search("(?i)^max|env$", name):  # unless it is max_token or key_env
        return "a key does not belong in this file; export it, and name the variable in api_key_env"
    advice = f"; {_OTHER_NAMES[name]}" if name in _OTHER_NAMES else did_you_mean(name, keys)
    return f"unknown key {quoted(name)}{advice}"


def _number(expected: str, accepts: Callable[[Any], bool]) -> Kind:
    def convert(value: Any, place: Place) -> Any:
        if type(value) not in (int, float) or not accepts(value):
            raise WrongKind
        return value

    return Kind(expected, {}, convert)


def _text(convert: Callable[[str, Place], Any]) -> Kind:
    return Kind("text", {}, lambda value, place: convert(TEXT.convert(value, place).strip(), place))


def _url(url: str, place: Place) -> str:
    if fault := urls.problem(url):
        place.refuse(f"base_url {fault}", "config")
    return url


def _one_of(choices: Collection[str], word: str, place: Place) -> str:
    if word not in choices:
        place.refuse(f'"{word}" is none of {", ".join(choices)}{did_you_mean(word, choices)}', "config")
    return word


def _variable_name(name: str, place: Place) -> str:
    is_name = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", name) and not looks_generated(name)
    if not is_name and name not in os.environ:
        place.refuse(
            "api_key_env takes a variable's bare name, such as GATEWAY_KEY, and not the key", "config"
        )
    return name


def _native(value: Any, place: Place) -> list[str]:
    return [
        _one_of(NATIVE, word, place.at(index)) for index, word in enumerate(TEXT_LIST.convert(value, place))
    ]


def _paths(value: Any, place: Place) -> list[str]:
    folder = os.path.dirname(os.path.abspath(place.file.path))
    return [
        os.path.normpath(os.path.join(folder, os.path.expanduser(path)))
        for path in TEXT_LIST.convert(value, place)
    ]


def _prices(value: Any, place: Place) -> JsonObject:
    price = Key(_number("a price per million tokens", lambda number: number >= 0), "")
    keys = dict.fromkeys(("input", "cached", "cache_write", "output"), price)
    prices = _section(MAPPING.convert(value, place), keys, place)
    if not value.keys() >= {"input", "output"}:
        place.refuse("prices needs both input and output", "config")
    return prices


def _extra_body(value: Any, place: Place) -> Any:
    for name in MAPPING.convert(value, place).keys() & _OWN_FIELDS:
        place.at(name).refuse(f'toolrun writes "{name}" itself, so extra_body cannot', "config", key=True)
    return value


_KINDS = {
    "base_url": _text(_url),
    "model": _text(lambda name, place: name),
    "api": _text(lambda word, place: _one_of(PATHS, word, place)),
    "api_key_env": _text(_variable_name),
    "api_key_command": TEXT,
    "native": Kind("a list of features", {}, _native),
    "tool_calls": _text(lambda word, place: _one_of(("native", "text"), word, place)),
    "prices": Kind("a mapping of prices", {}, _prices),
    "system": TEXT,
    "tools": Kind("a path or a list of paths", {}, _paths),
    "headers": TEXT_BY_NAME,
    "extra_body": Kind("a mapping", {}, _extra_body),
    "idle_timeout": SECONDS,
    "retries": _number("a whole number from 0 to 100", lambda number: number in range(101)),
    "max_turns": COUNT,
    "max_cost": DOLLARS,
    "token_budget": COUNT,
    "context_window": COUNT,
    "compact": FLAG,
    "max_tokens": COUNT,
    "temperature": NOT_NEGATIVE,
    "reasoning_effort": TEXT,
    "save": FLAG,
    "sandbox": FLAG,
    "profile": TEXT,
    "profiles": MAPPING,
}
_FILE_KEYS = {name: Key(kind, "", nullable=True, private=name in _PRIVATE) for name, kind in _KINDS.items()}
_PROFILE_KEYS = {name: key for name, key in _FILE_KEYS.items() if name not in ("profile", "profiles")}
