"""A document's operations, each with all that it inherits, and in OpenAPI 3's terms."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from toolrun.core.messages import JsonObject
from toolrun.handlers.http.keys import MEDIA_TYPES
from toolrun.handlers.http.settings import METHODS, encoding_of
from toolrun.importer.openapi.document import Document, Unusable, listed, mapping, text

_SWAGGER_STYLES = {"ssv": "spaceDelimited", "pipes": "pipeDelimited", "tsv": "tabDelimited"}


class Operation(NamedTuple):
    method: str
    path: str
    raw: JsonObject  # with the `servers` and `security` that apply to it
    parameters: list[JsonObject]
    body: JsonObject
    problem: str = ""  # that keeps it from being imported

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}".strip()

    @property
    def identifier(self) -> str:
        return text(self.raw.get("operationId"))

    @property
    def tags(self) -> list[str]:
        return list(filter(None, map(text, listed(self.raw.get("tags")))))


def read_operations(document: Document) -> Iterator[Operation]:
    """Raises Unusable if the paths themselves cannot be read."""
    for path, entry in document.resolved(document.root.get("paths")).items():
        if path.startswith("x-"):
            continue
        try:
            item = document.resolved(entry)
        except Unusable as reason:
            yield Operation("", path, {}, [], {}, str(reason))
            continue
        for method in (key for key in item if key.upper() in METHODS):
            try:
                yield _operation(document, method.upper(), path, item, document.resolved(item[method]))
            except Unusable as reason:
                yield Operation(method.upper(), path, mapping(item[method]), [], {}, str(reason))
        for method, raw in mapping(item.get("additionalOperations")).items():
            yield Operation(method, path, mapping(raw), [], {}, "toolrun does not send this method")


def _operation(document: Document, method: str, path: str, item: JsonObject, raw: JsonObject) -> Operation:
    root = document.root
    given = map(document.resolved, [*listed(item.get("parameters")), *listed(raw.get("parameters"))])
    parameters = list({(text(each.get("in")), text(each.get("name"))): each for each in given}.values())
    servers = raw.get("servers") or item.get("servers") or root.get("servers")
    raw = {"security": root.get("security"), "summary": item.get("summary")} | raw | {"servers": servers}
    if not document.is_swagger:
        return Operation(method, path, raw, parameters, document.resolved(raw.get("requestBody")))
    consumes = list(filter(None, map(text, listed(raw.get("consumes") or root.get("consumes")))))
    others = [_swagger_parameter(each) for each in parameters if each.get("in") not in ("body", "formData")]
    servers = _swagger_servers(root, listed(raw.get("schemes") or root.get("schemes")))
    return Operation(method, path, raw | {"servers": servers}, others, _swagger_body(parameters, consumes))


def _swagger_servers(root: JsonObject, schemes: list[Any]) -> list[JsonObject]:
    scheme = "http" if "http" in schemes and "https" not in schemes else "https"
    host, path = text(root.get("host")), text(root.get("basePath")).lstrip("/")
    return [{"url": f"{scheme}://{host}/{path}" if host else f"/{path}"}]


def _swagger_parameter(parameter: JsonObject) -> JsonObject:
    schema = parameter.get("schema") or {key: value for key, value in parameter.items() if key != "required"}
    return parameter | {"schema": schema} | _swagger_style(parameter)


def _swagger_style(parameter: JsonObject) -> JsonObject:
    collection = text(parameter.get("collectionFormat"))
    if parameter.get("type") != "array" or collection == "multi":
        return {}
    return {"explode": False} | (
        {"style": _SWAGGER_STYLES[collection]} if collection in _SWAGGER_STYLES else {}
    )


def _swagger_body(parameters: list[JsonObject], consumes: list[str]) -> JsonObject:
    if body := next((each for each in parameters if each.get("in") == "body"), None):
        media = {"schema": body.get("schema")}
        return body | {"content": dict.fromkeys(consumes or [MEDIA_TYPES["json"]], media)}
    fields = {text(each.get("name")): each for each in parameters if each.get("in") == "formData"}
    if not fields:
        return {}
    encodings = set(map(encoding_of, consumes))
    has_file = any(
        "file" in (each.get("type"), mapping(each.get("items")).get("type")) for each in fields.values()
    )
    is_multipart = has_file or ("multipart" in encodings and "form" not in encodings)
    media = {
        "schema": {"type": "object", "properties": fields},
        "encoding": {name: _swagger_style(each) for name, each in fields.items()},
    }
    return {"content": {MEDIA_TYPES["multipart" if is_multipart else "form"]: media}}
