"""The keys of an `http:` handler. Each is checked where it is written, which may be in the namespace."""

import re
from typing import Any, NamedTuple

from toolrun.core import urls
from toolrun.core.diagnostics import quoted
from toolrun.core.errors import did_you_mean
from toolrun.yamlfile import Place
from toolrun.yamlfile.keys import FLAG, TEXT, TEXT_BY_NAME, Key, Keys, Kind, WrongKind, one_of, read_mapping

TOKEN = r"[A-Za-z0-9!#$%&'*+.^_`|~-]+"  # the name of a header or a cookie
MEDIA_TYPE = r"[A-Za-z0-9!#&^_.+-]+/[A-Za-z0-9!#&^_.+-]+(?: ?;[ -~]*)?"
MEDIA_TYPES = {
    "json": "application/json",
    "form": "application/x-www-form-urlencoded",
    "multipart": "multipart/form-data",
}
_FORM_STYLES = ("form", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject", "json")
# Where an argument can go, and in which styles. The first is the default.
STYLES = {
    "path": ("simple", "label", "matrix", "json"),
    "query": _FORM_STYLES,
    "header": ("simple", "json"),
    "cookie": ("form", "json"),
    "body": _FORM_STYLES,
    "whole_body": (),
}


class Sending(NamedTuple):
    """How one argument is sent. What is empty or None has its default."""

    place: str = ""
    name: str = ""
    style: str = ""
    explode: bool | None = None
    file: bool = False


_PLACE = one_of(*STYLES)
_SENDING: Keys = {
    "in": Key(_PLACE, "Where it goes. body is one field of the body."),
    "name": Key(TEXT, "Its name in the request. Default: the parameter's."),
    "style": Key(one_of("simple", "label", "matrix", *_FORM_STYLES), "How it is written, as in OpenAPI."),
    "explode": Key(FLAG, "Whether each item of an array or an object stands by itself."),
    "file": Key(FLAG, "It is the path of a file to upload, or a list of those."),
}


def _send(value: Any, place: Place) -> dict[str, Sending]:
    if not isinstance(value, dict):
        raise WrongKind
    return {name: _sending(entry, place.at(name)) for name, entry in value.items()}


def _sending(entry: Any, place: Place) -> Sending:
    values = read_mapping(entry if isinstance(entry, dict) else {"in": entry}, _SENDING, place, _unknown)
    return Sending(values.pop("in", ""), **values)


def _unknown(name: str, keys: Keys) -> str:
    return f"unknown key {quoted(name)}{did_you_mean(name, keys)}"


def _base_url(value: Any, place: Place) -> str:
    url: str = TEXT.convert(value, place).strip()
    if "{" in re.sub(r"\$\{[^}]*\}", "", url):
        place.refuse("no argument is filled into a base URL; for a variable, write ${NAME}", "bad-value")
    elif "${" not in url and (problem := urls.problem(url)):
        place.refuse(f'"base_url" {problem}', "bad-value")
    return url


def _headers(value: Any, place: Place) -> dict[str, str]:
    headers: dict[str, str] = TEXT_BY_NAME.convert(value, place)
    for name in headers:
        if " " not in name and "=" not in name and not re.fullmatch(TOKEN, name):  # those have been reported
            place.at(name).refuse(f"{quoted(name)} cannot be the name of a header", "bad-value", key=True)
    return headers


def _body(value: Any, place: Place) -> str:
    if not isinstance(value, str) or not (value in MEDIA_TYPES or re.fullmatch(MEDIA_TYPE, value)):
        raise WrongKind
    return MEDIA_TYPES.get(value, value)


_SENDING_SCHEMA = {
    "type": "object",
    "properties": {name: {"description": key.help, **key.kind.schema} for name, key in _SENDING.items()},
    "additionalProperties": False,
}
_SEND = Kind(
    "a mapping of parameters to their places",
    {"type": "object", "additionalProperties": {"anyOf": [_PLACE.schema, _SENDING_SCHEMA]}},
    _send,
)
_BODY = Kind("json, form, multipart or a media type", {"type": "string", "examples": [*MEDIA_TYPES]}, _body)
KEYS: Keys = {
    "http": Key(TEXT, "A method, and a URL or a path under base_url: GET /tickets/{id}."),
    "base_url": Key(TEXT._replace(convert=_base_url), "What the path in `http` is added to."),
    "headers": Key(
        TEXT_BY_NAME._replace(convert=_headers), "Headers for `http`, or for an MCP server's URL."
    ),
    "query": Key(TEXT_BY_NAME, "Query parameters that every request has, such as a key."),
    "basic_auth": Key(TEXT, "USER:PASSWORD, for HTTP basic authentication.", private=True),
    "send": Key(_SEND, "Where an argument goes in the request, and under what name."),
    "body": Key(_BODY, "How the body is written. Default: json, or multipart if it has a file."),
    "select": Key(TEXT, "A JMESPath expression that picks the result out of a JSON response."),
}
