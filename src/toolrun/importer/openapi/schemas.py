"""The document's schemas as a tool's parameters: self-contained, and of a size that a model can take."""

import json
from collections import Counter
from typing import Any, NamedTuple

from toolrun.core.messages import JsonObject
from toolrun.importer.openapi import keywords
from toolrun.importer.openapi.composition import Composer
from toolrun.importer.openapi.document import Document, listed, mapping, text
from toolrun.importer.openapi.words import numbered, parameter_name, prose
from toolrun.schema.walk import transform, types_of, walk

_BUDGET = 24_000  # characters of shared schemas in one tool; what lies deeper is left open
_SHORT = 160  # characters, up to which a schema is repeated and not named
_DEEPEST = 16  # levels of schemas written inside one another


class _Definition(NamedTuple):
    name: str
    schema: JsonObject
    size: int
    uses: list[int]  # other definitions, once for each use
    faults: list[str]


class ApiSchemas:
    """`converted` leaves `{"$ref": key}` for each shared schema, and `completed` settles those for a tool."""

    def __init__(self, document: Document) -> None:
        self.composer = Composer(document)
        self._shared: dict[int, tuple[str, JsonObject]] = {}
        self._definitions: dict[int, _Definition] = {}

    def converted(self, raw: Any, depth: int = 0) -> JsonObject:
        node, remarks, name = self.composer.meant(raw)
        if name or node.keys() & {"$ref", "allOf"} or depth > _DEEPEST:
            self._shared.setdefault(id(node), (name, node))
            schema: JsonObject = {"$ref": id(node)}
        else:
            schema = self._structure(node, depth)
        # The title of a constant in a union is its meaning.
        if told := keywords.description(remarks) or ("const" in node and prose(node.get("title"))):
            schema["description"] = told
        if schema.get("type") == "string" and "enum" not in schema and (shown := keywords.examples(remarks)):
            schema["examples"] = shown
        return keywords.or_null(schema) if keywords.is_nullable(remarks) else schema

    def fields(self, merged: JsonObject, depth: int = 0) -> tuple[JsonObject, list[str]]:
        """An object's properties and the required ones among them, less those that only a response has."""
        raw = mapping(merged.get("properties"))
        sent = {
            name: each
            for name, each in raw.items()
            if self.composer.meant(each).remarks.get("readOnly") is not True
        }
        required = [
            name for name in map(text, listed(merged.get("required"))) if name in sent or name not in raw
        ]
        required += [name for name, each in sent.items() if mapping(each).get("required") is True]
        properties = {name: self.converted(each, depth + 1) for name, each in sent.items()}
        if properties:
            properties |= {name: {} for name in required if name and name not in properties}
        return properties, list(dict.fromkeys(filter(None, required)))

    def _structure(self, node: JsonObject, depth: int) -> JsonObject:
        merged = self.composer.merged(node)
        schema = keywords.own_keywords(merged)
        if "unusable" in merged:
            schema["unusable"] = text(merged["unusable"])
        if "array" in types_of(schema):
            items = merged.get("items")
            tuple_items = listed(items) or listed(merged.get("prefixItems"))
            schema["items"] = self.converted({"anyOf": tuple_items} if tuple_items else items, depth + 1)
        if "object" in types_of(schema) or not types_of(schema):
            properties, required = self.fields(merged, depth)
            schema |= {
                key: value for key, value in (("properties", properties), ("required", required)) if value
            }
            if others := self.other_fields(merged, depth):
                schema["additionalProperties"] = others
        if "anyOf" in merged and "enum" not in schema:
            # Never `oneOf`: the branches of real documents overlap, which would refuse good calls.
            schema["anyOf"] = [self.converted(each, depth + 1) for each in merged["anyOf"]]
        return schema

    def other_fields(self, merged: JsonObject, depth: int = 0) -> JsonObject | bool:
        """What may stand beside an object's properties. toolrun allows nothing there unless it is told."""
        others = merged.get("additionalProperties")
        if isinstance(others, dict) and (schema := self.converted(others, depth + 1)):
            return schema
        has_children = "discriminator" in merged and "anyOf" not in merged
        is_open = others not in (None, False) or has_children or "patternProperties" in merged
        return is_open and bool(merged.get("properties"))

    def completed(self, parameters: JsonObject) -> tuple[JsonObject, list[str]]:
        """With each shared schema written in its place or under `$defs`. Also the faults that were met."""
        uses, faults = _uses_and_faults(parameters)
        counts, kept, room = Counter(uses), set(), _BUDGET
        for key in (pending := list(counts)):  # the nearest first
            definition = self._definition(key)
            if definition.size <= max(room, _SHORT) or key in uses:
                kept.add(key)
                room -= definition.size
                pending += [each for each in dict.fromkeys(definition.uses) if each not in counts]
                counts.update(definition.uses)
                faults += definition.faults
        writer = _Writer(self._definitions, kept, counts)
        return writer.whole(parameters), list(dict.fromkeys(faults))

    def _definition(self, key: int) -> _Definition:
        if key not in self._definitions:
            name, node = self._shared[key]
            schema = self._structure(node, 0)
            size = len(json.dumps(schema))
            self._definitions[key] = _Definition(name, schema, size, *_uses_and_faults(schema))
        return self._definitions[key]


def _uses_and_faults(schema: JsonObject) -> tuple[list[int], list[str]]:
    nodes = [node for _, node in walk(schema)]
    return [n["$ref"] for n in nodes if "$ref" in n], [n["unusable"] for n in nodes if "unusable" in n]


class _Writer:
    """Writes out one tool's parameters. A schema is named only if it is long and used more than once."""

    def __init__(self, definitions: dict[int, _Definition], kept: set[int], counts: Counter[int]) -> None:
        self._definitions, self._kept, self._counts = definitions, kept, counts
        self._names: dict[int, str] = {}
        self._taken: set[str] = set()
        self._pending: list[int] = []

    def whole(self, parameters: JsonObject) -> JsonObject:
        written = self._written(parameters, 0)
        named = {self._names[key]: self._written(self._definitions[key].schema, 0) for key in self._pending}
        return written | {"$defs": named} if named else written

    def _written(self, schema: JsonObject, depth: int) -> JsonObject:
        return transform(schema, lambda node: self._settled(node, depth))

    def _settled(self, node: JsonObject, depth: int) -> JsonObject:
        node.pop("unusable", None)
        if "$ref" not in node:
            return keywords.simplified(node)
        key = node.pop("$ref")
        name, schema, size, uses, _ = self._definitions[key]
        if key not in self._kept:
            return ({"type": "object"} if schema.get("type") == "object" else {}) | node
        if (size <= _SHORT and not uses) or (self._counts[key] == 1 and depth < 8):
            written = self._written(schema, depth + 1)
            told = "\n".join(filter(None, [node.get("description"), written.get("description")]))
            return written | node | ({"description": told} if told else {})
        if key not in self._names:
            plain = parameter_name(name.removesuffix(".yaml").removesuffix(".yml").removesuffix(".json"))
            self._names[key] = numbered(plain, self._taken)
            self._pending.append(key)
        return {"$ref": f"#/$defs/{self._names[key]}"} | node
