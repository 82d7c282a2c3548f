"""An operation's parameters as a tool's arguments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from toolrun.core.diagnostics import quoted
from toolrun.core.messages import JsonObject
from toolrun.handlers.http.keys import STYLES, TOKEN
from toolrun.handlers.http.settings import FRAMING_HEADERS, encoding_of
from toolrun.importer.openapi.document import Unusable, mapping, text
from toolrun.importer.openapi.operations import Operation
from toolrun.importer.openapi.schemas import ApiSchemas

PLACEHOLDER = r"\{([^{}]+)\}"
# OpenAPI says to ignore the first three. The last three would let a model turn a GET into anything.
_NOT_ARGUMENTS = (
    *("accept", "content-type", "authorization", "accept-encoding", *FRAMING_HEADERS),
    *("x-http-method-override", "x-http-method", "x-method-override"),
)


class Argument(NamedTuple):
    place: str
    name: str  # in the request
    schema: JsonObject
    is_required: bool
    style: JsonObject  # `style` and `explode`, where they are not the default
    is_placeholder: bool = False


def read_parameters(
    operation: Operation, route: str, schemas: ApiSchemas, access: JsonObject
) -> Iterator[Argument]:
    declared = {(text(each.get("in")), text(each.get("name"))): each for each in operation.parameters}
    path, _, query = route.partition("?")
    for name in dict.fromkeys(re.findall(PLACEHOLDER, route)):
        place = "path" if f"{{{name}}}" in path else "query"
        found = declared.pop((place, name), None) or declared.get(("path", name.strip("+*")), {})
        argument = _argument(place, name, found, schemas)._replace(is_placeholder=True)
        yield argument._replace(is_required=True) if place == "path" else argument._replace(style={})
    headers = access.get("headers", {})
    fixed = {
        "query": [*access.get("query", ()), *(pair.partition("=")[0] for pair in query.split("&"))],
        "header": [*_NOT_ARGUMENTS, *map(str.lower, headers)],
        "cookie": re.findall(r"([^ =]+)=", headers.get("Cookie", "")),
    }
    for (place, name), parameter in declared.items():
        if (
            place == "path"
            or not name
            or (name.lower() if place == "header" else name) in fixed.get(place, ())
        ):
            continue
        if place in fixed and (place == "query" or re.fullmatch(TOKEN, name)):
            yield _argument(place, name, parameter, schemas)
        elif parameter.get("required") is True:
            raise Unusable(f"its parameter {quoted(name)} cannot be sent in {quoted(place)}")


def _argument(place: str, name: str, parameter: JsonObject, schemas: ApiSchemas) -> Argument:
    media_type, media = next(iter(mapping(parameter.get("content")).items()), ("", parameter))
    remarks = {key: parameter[key] for key in ("description", "deprecated", "example") if parameter.get(key)}
    schema = schemas.converted({"allOf": [mapping(media).get("schema") or {"type": "string"}]} | remarks)
    style = {"style": "json"} if encoding_of(media_type) == "json" else style_keys(place, parameter)
    return Argument(place, name, schema, parameter.get("required") is True, style)


def style_keys(place: str, given: JsonObject) -> JsonObject:
    usual = STYLES[place][0]
    style = given["style"] if given.get("style") in STYLES[place] else usual
    keys: JsonObject = {} if style == usual else {"style": style}
    if given.get("explode") is (style != "form") and style != "deepObject":
        keys["explode"] = given["explode"]
    return keys
