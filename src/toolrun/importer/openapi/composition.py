"""Reading `$ref` and `allOf`: which of the document's schemas a node means, and what its parts add up to."""

from typing import Any, NamedTuple

from toolrun.core.messages import JsonObject
from toolrun.importer.openapi.document import Document, Unusable, listed, mapping, text
from toolrun.schema.keywords import KEYWORDS

_REMARKS = (
    "description",
    "default",
    "deprecated",
    "readOnly",
    "example",
    "examples",
    "nullable",
    "x-nullable",
)
_STRUCTURE = {key for key in KEYWORDS if not key.startswith("$")} - {*_REMARKS, "title", "writeOnly", "allOf"}
UNIONS = ("oneOf", "anyOf")


class Meant(NamedTuple):
    schema: JsonObject  # the document's own mapping, whose identity stands for it
    remarks: JsonObject  # from it and from the wrappers around it, of which the outer ones win
    name: str  # from the last `$ref` on the way


class Composer:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._pairs: dict[tuple[int, int], JsonObject] = {}
        self._merged: dict[int, tuple[JsonObject, JsonObject]] = {}  # holds the key's object, to keep its id

    def meant(self, raw: Any) -> Meant:
        """Looks through wrappers that only point at one schema and remark on it."""
        node, name, seen = mapping(raw), "", set()
        remarks: JsonObject = {}
        while id(node) not in seen:
            seen.add(id(node))
            remarks = _remarks(node) | remarks
            inner = self._inner(node)
            telling = [each for each in inner if each.keys() & _STRUCTURE or each.keys() & {"$ref", "allOf"}]
            if not inner or telling[1:] or node.keys() & _STRUCTURE:
                break
            if reference := text(node.get("$ref")):
                name = reference.rstrip("#/").replace("#", "/").rpartition("/")[2]
            chosen = (telling or inner)[0]
            for each in reversed(inner):
                remarks = remarks if each is chosen else _remarks(each) | remarks
            node = chosen
        return Meant(node, remarks, name)

    def merged(self, node: JsonObject) -> JsonObject:
        """One mapping for the node and all its parts. Its union, if it has one, is under `anyOf`."""
        if not node.keys() & {"$ref", "allOf", *UNIONS}:
            return node
        if id(node) not in self._merged:
            parts = self._parts(node, {})
            merged = self._sum(parts)
            unions = [] if self._loops(node) else self._unions(parts)
            if unions:
                merged["anyOf"] = unions[0]
            if unions[1:]:  # the others' properties must not be refused
                merged["additionalProperties"] = True
            self._merged[id(node)] = node, merged
        return self._merged[id(node)][1]

    def _inner(self, node: JsonObject) -> list[JsonObject]:
        inner = [each for each in listed(node.get("allOf")) if isinstance(each, dict)]
        if isinstance(reference := node.get("$ref"), str):
            try:
                return [mapping(self._document.target(reference)), *inner]
            except Unusable as reason:
                return [self._pairs.setdefault((0, id(node)), {"unusable": str(reason)}), *inner]
        return inner

    def _parts(self, node: JsonObject, seen: dict[int, JsonObject]) -> list[JsonObject]:
        """The node last, after all that it builds on."""
        if id(node) in seen:
            return []
        seen[id(node)] = node
        return [*(part for each in self._inner(node) for part in self._parts(each, seen)), node]

    def _sum(self, parts: list[JsonObject]) -> JsonObject:
        merged: JsonObject = {}
        properties: JsonObject = {}
        for part in parts:
            merged |= part
            for name, schema in mapping(part.get("properties")).items():
                if (earlier := properties.get(name, schema)) is not schema:
                    schema = self._pairs.setdefault((id(earlier), id(schema)), {"allOf": [earlier, schema]})
                properties[name] = schema
        merged["required"] = [name for part in parts for name in listed(part.get("required"))]
        inherited = ("$ref", "allOf", *UNIONS, *(() if "discriminator" in parts[-1] else ("discriminator",)))
        own = {key: value for key, value in merged.items() if key not in inherited}
        return own | {"properties": properties} if properties else own

    def _unions(self, parts: list[JsonObject]) -> list[list[Any]]:
        """Less a parent's list of its children, when this is one of them."""
        own = set(map(id, parts))
        unions = [union for part in parts for key in UNIONS if (union := listed(part.get(key)))]
        return [union for union in unions if not any(id(self.meant(each).schema) in own for each in union)]

    def _loops(self, start: JsonObject) -> bool:
        """Whether its unions lead back to it, which no validator could follow."""
        pending, seen = [start], set()
        while pending:
            for union in self._unions(self._parts(pending.pop(), {}))[:1]:
                for branch in (self.meant(each).schema for each in union):
                    if branch is start:
                        return True
                    if id(branch) not in seen:
                        seen.add(id(branch))
                        pending.append(branch)
        return False


def _remarks(node: JsonObject) -> JsonObject:
    return {key: node[key] for key in _REMARKS if key in node}
