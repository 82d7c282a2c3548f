"""An operation as a tool's parameters, and the handler keys that send them."""

import re
from typing import NamedTuple

from toolrun.core.diagnostics import quoted
from toolrun.core.messages import JsonObject
from toolrun.handlers.http.keys import MEDIA_TYPES
from toolrun.handlers.http.settings import BODILESS_METHODS, SAFE_METHODS, encoding_of
from toolrun.importer.openapi import keywords
from toolrun.importer.openapi.access import literal
from toolrun.importer.openapi.arguments import PLACEHOLDER, Argument, read_parameters
from toolrun.importer.openapi.bodies import Body, read_body
from toolrun.importer.openapi.document import Unusable, mapping, text
from toolrun.importer.openapi.operations import Operation
from toolrun.importer.openapi.schemas import ApiSchemas
from toolrun.importer.openapi.words import joined, numbered, parameter_name
from toolrun.schema.walk import types_of

_FILE_HELP = "The path of a file to upload, in the working folder."


class ToolRequest(NamedTuple):
    parameters: JsonObject
    handler: JsonObject
    notes: list[str]


def request_of(operation: Operation, schemas: ApiSchemas, access: JsonObject) -> ToolRequest:
    """Raises Unusable."""
    route = "/" + re.sub(r"#.*", "", _with_plain_placeholders(operation), flags=re.DOTALL).removeprefix("/")
    body = read_body(operation, schemas)
    taken: set[str] = set()
    named = {
        numbered(_free_name(each, taken), taken): each
        for each in (*read_parameters(operation, route, schemas, access), *body.arguments)
    }
    parameters: JsonObject = {
        "type": "object",
        "properties": {name: each.schema for name, each in named.items()},
    }
    if required := [name for name, each in named.items() if each.is_required]:
        parameters["required"] = required
    if body.others and operation.method not in BODILESS_METHODS:
        parameters["additionalProperties"] = body.others
    parameters, faults = schemas.completed(parameters)
    encoding, send = encoding_of(body.media_type), {}
    for name, argument in named.items():
        schema = parameters["properties"][name]
        if encoding != "json" or argument.place not in ("body", "whole_body"):
            schema = keywords.without_null(schema)
        is_file = (argument.place, encoding) in (("body", "multipart"), ("whole_body", "")) and _is_file(
            schema
        )
        if is_file and operation.method in SAFE_METHODS:
            raise Unusable(f"a {operation.method} runs unasked, so it cannot upload a file")
        parameters["properties"][name] = _as_path(schema) if is_file else schema
        if how := _sending(name, argument, operation.method, schema, is_file):
            send[name] = how["in"] if how.keys() == {"in"} else how
    handler = {"http": f"{operation.method} {_target(route, named)}", "body": _body_key(body), "send": send}
    notes = [f"{fault}, so any value is taken there" for fault in faults]
    return ToolRequest(parameters, {key: value for key, value in handler.items() if value}, notes)


def _with_plain_placeholders(operation: Operation) -> str:
    """Generators leave a web framework's own forms in a path: `/:id`, `{id:[0-9]+}` and `<int:id>`."""
    path = operation.path
    for name in (text(each.get("name")) for each in operation.parameters if each.get("in") == "path"):
        if name and f"{{{name}}}" not in path:
            word = re.escape(name)
            forms = rf"(?<=/):{word}\b|\{{{word} ?:(?:[^{{}}]|\{{[^{{}}]*\}})*\}}|<(?:\w+:)?{word}>"
            path = f"{{{name}}}".join(re.split(forms, path))
    return path


def _free_name(argument: Argument, taken: set[str]) -> str:
    name = parameter_name(argument.name)
    return f"{argument.place.removeprefix('whole_')}_{name}" if name in taken else name


def _is_file(schema: JsonObject) -> bool:
    inner = [schema, mapping(schema.get("items")), *schema.get("anyOf", ())]
    return any(each.get("format") == "binary" for each in inner)


def _as_path(schema: JsonObject) -> JsonObject:
    told = {"description": joined(schema.get("description", ""), _FILE_HELP)}
    return (
        {"type": "array", "items": {"type": "string"}} | told
        if "items" in schema
        else {"type": "string"} | told
    )


def _sending(name: str, argument: Argument, method: str, schema: JsonObject, is_file: bool) -> JsonObject:
    """Only what the handler would not do by itself."""
    is_in_url = argument.is_placeholder
    how: JsonObject = {}
    if not is_in_url and argument.place != ("query" if method in BODILESS_METHODS else "body"):
        how["in"] = argument.place
    is_name_sent = argument.style.get("style") == "matrix" if is_in_url else argument.place != "whole_body"
    if is_name_sent and name != argument.name:
        if not argument.name or "\0" in argument.name:
            raise Unusable(f"{quoted(argument.name)} cannot be the name of an argument")
        how["name"] = argument.name
    if is_file:
        return how | {"file": True}
    is_single = types_of(schema) and {"array", "object"}.isdisjoint(types_of(schema))
    is_noticeable = not is_single or argument.style.get("style") in ("label", "matrix", "json")
    return how | argument.style if is_noticeable else how


def _target(route: str, named: dict[str, Argument]) -> str:
    names = {each.name: name for name, each in named.items() if each.is_placeholder}
    parts = re.split(PLACEHOLDER, route)
    return "".join(f"{{{names[part]}}}" if number % 2 else literal(part) for number, part in enumerate(parts))


def _body_key(body: Body) -> str:
    short = next((name for name, known in MEDIA_TYPES.items() if known == body.media_type), body.media_type)
    return "" if short == "json" and body.arguments else short
