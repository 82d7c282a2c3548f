"""An operation's body as a tool's arguments: one for each field, or one for all of it."""

import re
from typing import NamedTuple

from toolrun.core.messages import JsonObject
from toolrun.handlers.http.keys import MEDIA_TYPE, MEDIA_TYPES
from toolrun.handlers.http.settings import SAFE_METHODS, encoding_of
from toolrun.importer.openapi import keywords
from toolrun.importer.openapi.arguments import Argument, style_keys
from toolrun.importer.openapi.document import listed, mapping, text
from toolrun.importer.openapi.operations import Operation
from toolrun.importer.openapi.schemas import ApiSchemas
from toolrun.importer.openapi.words import joined, prose


class Body(NamedTuple):
    media_type: str
    arguments: list[Argument]
    others: JsonObject | bool = False  # what undeclared fields may hold


def read_body(operation: Operation, schemas: ApiSchemas) -> Body:
    if not (content := mapping(operation.body.get("content"))):
        return Body("", [])
    offered = min(content, key=_preference)
    media = mapping(content[offered])
    node, remarks, _ = schemas.composer.meant(media.get("schema"))
    merged = schemas.composer.merged(node)
    media_type = _concrete(offered, keywords.own_keywords(merged) == keywords.FILE)
    encoding = encoding_of(media_type)
    if not encoding and operation.method in SAFE_METHODS:  # generators give a GET an empty body of any type
        return Body("", [])
    if encoding in ("form", "multipart"):
        merged = _union_as_fields(merged, schemas)
    properties, required = schemas.fields(merged) if encoding else ({}, [])
    is_object = properties and "array" not in keywords.declared_types(merged) and not _has_variants(merged)
    may_be_absent = operation.body.get("required") is False and required and encoding == "json"
    if is_object and not may_be_absent:
        encodings = mapping(media.get("encoding")) if encoding != "json" else {}
        arguments = [
            Argument(
                "body", name, schema, name in required, _field_style(mapping(encodings.get(name)), encoding)
            )
            for name, schema in properties.items()
        ]
        return Body(media_type, arguments, schemas.other_fields(merged))
    if encoding and merged.get("additionalProperties") is False and not properties and "anyOf" not in merged:
        return Body(media_type, [])
    if encoding:
        schema = schemas.converted(media.get("schema"))
    else:
        is_text = re.search(r"^text/|xml|yaml|json|graphql|sql|jwt", media_type)
        is_file = keywords.own_keywords(merged) == keywords.FILE or not is_text
        schema = dict(keywords.FILE) if is_file else {"type": "string"}
    told = prose(operation.body.get("description")) or prose(remarks.get("description"))
    schema["description"] = (
        (told or "The request's body.") if encoding else joined(told, f"Sent as {media_type}.")
    )
    return Body(
        media_type, [Argument("whole_body", "body", schema, operation.body.get("required") is True, {})]
    )


def _preference(media_type: str) -> tuple[int, bool, bool]:
    rank = {"json": 0, "form": 1, "multipart": 2}.get(encoding_of(media_type), 3)
    return rank, "*" in media_type, media_type != MEDIA_TYPES["json"]


def _concrete(media_type: str, is_file: bool) -> str:
    if re.fullmatch(MEDIA_TYPE, media_type):
        return MEDIA_TYPES["multipart"] if encoding_of(media_type) == "multipart" else media_type
    is_json = not is_file and (media_type.startswith(("*", "application/*")) or "json" in media_type)
    return MEDIA_TYPES["json"] if is_json else "application/octet-stream"


def _has_variants(merged: JsonObject) -> bool:
    """Whether its union does more than say which fields go together, which the server will check."""
    return any(
        mapping(each).keys() - {"required", "type", "title", "description"}
        for each in merged.get("anyOf", ())
    )


def _union_as_fields(merged: JsonObject, schemas: ApiSchemas) -> JsonObject:
    """A form has only fields. Those of its variants are all offered, and none of them is required."""
    variants = [
        schemas.composer.merged(schemas.composer.meant(each).schema) for each in listed(merged.get("anyOf"))
    ]
    fields = {
        name: each for part in (*variants, merged) for name, each in mapping(part.get("properties")).items()
    }
    return (
        {key: value for key, value in merged.items() if key != "anyOf"} | {"properties": fields}
        if fields
        else merged
    )


def _field_style(given: JsonObject, encoding: str) -> JsonObject:
    if not given.keys() & {"style", "explode"}:
        return {"style": "json"} if encoding_of(text(given.get("contentType"))) == "json" else {}
    # With no style, an object in a multipart body would be sent as JSON.
    return style_keys("body", given) or ({"explode": True} if encoding == "multipart" else {})
