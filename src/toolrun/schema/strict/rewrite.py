"""Rewriting a schema into a provider's strict form.

The rewrite may allow more than the original, since arguments are checked against that afterwards: a
constraint that the provider refuses moves into the description. It never allows less, except that
objects are closed. Where it would have to, it raises NotStrict.
"""

import json
import re
from collections.abc import Iterable
from typing import Any, Literal

from toolrun.core.messages import JsonObject
from toolrun.schema.strict import dialects
from toolrun.schema.strict.merge import merge
from toolrun.schema.walk import Where, dotted, reachable, resolve, type_of, types_of

_TYPES = ("string", "number", "integer", "boolean", "null", "array", "object")
_UNIONS = ("anyOf", "oneOf")
_CONDITIONALS = ("if", "then", "else", "dependentSchemas", "dependencies")
_SHAPING = {"$ref", "allOf", "type", "enum", "const", "properties", "required", "items", *_UNIONS}
_MAX_NODES = 50_000  # inlining can multiply a small schema


class NotStrict(Exception):
    """`reason` completes "it cannot be strict, because ...", and `where` is the place in the schema."""

    def __init__(self, reason: str, where: Where = ()) -> None:
        super().__init__(reason)
        self.reason = reason
        self.where = where

    @property
    def reason_and_place(self) -> str:
        return f"{self.reason} (at {dotted(('parameters', *self.where))})"


def rewrite(schema: JsonObject, dialect: Literal["openai", "anthropic"]) -> JsonObject:
    """The strict form of a tool's parameters. The original is left as it is."""
    try:
        strict = _Rewriter(schema, dialect).run()
        excess = dialects.openai_excess(strict) if dialect == "openai" else None
    except RecursionError:
        raise NotStrict("its references go round in a circle, or it is nested too deep") from None
    except (TypeError, AttributeError, ValueError, LookupError):
        raise NotStrict("it is not a valid JSON Schema") from None
    if excess:
        raise NotStrict(excess)
    return strict


class _Rewriter:
    def __init__(self, root: JsonObject, dialect: str) -> None:
        self._root = root
        self._openai = dialect == "openai"
        self._keeps = dialects.openai_keeps if self._openai else dialects.anthropic_keeps
        self._names: dict[Where, str] = {}
        self._definitions: JsonObject = {}
        self._recursive: dict[int, bool] = {}
        self._nodes = 0

    def run(self) -> JsonObject:
        strict = self._convert({"type": "object", **self._root}, ())
        if strict.get("type") != "object":
            raise NotStrict("its root is not one plain object")
        return strict | {"$defs": self._definitions} if self._definitions else strict

    def _convert(self, node: Any, where: Where) -> JsonObject:
        self._nodes += 1
        if self._nodes > _MAX_NODES:
            raise NotStrict("it is too large once its references are written out")
        if isinstance(node, dict) and len(node.get("allOf", ())) == 1 and node.keys() & _SHAPING == {"allOf"}:
            node = merge(_without(node, "allOf"), node["allOf"][0])
        if isinstance(node, dict) and node.keys() & _SHAPING == {"$ref"}:
            place, target = self._target(node, where)
            if len(node) == 1:
                return self._reference(place, target)
            if self._is_recursive(target):  # it cannot be inlined, and `$ref` must stand alone
                return self._finish({"anyOf": [self._reference(place, target)]}, node)
        node = self._flatten(node, where)
        conditionals = {key: node[key] for key in _CONDITIONALS if key in node}
        if self._adds_properties(conditionals, node):
            raise NotStrict("some properties are declared only under a condition", where)
        for keyword in _UNIONS:
            only_narrows = "properties" in node or "items" in node
            if keyword in node and (
                not only_narrows or self._adds_properties({keyword: node[keyword]}, node)
            ):
                return self._union(node, keyword, where)
        return self._typed(node, where)

    def _target(self, node: JsonObject, where: Where) -> tuple[Where, Any]:
        found = resolve(self._root, node["$ref"])
        if found is None:
            raise NotStrict(f"$ref {json.dumps(node['$ref'])} points at nothing in the schema", where)
        if not self._openai and self._is_recursive(found[1]):
            raise NotStrict("it is recursive", where)
        return found

    def _is_recursive(self, target: Any) -> bool:
        if id(target) not in self._recursive:
            used = reachable(self._root, target) if isinstance(target, dict) else ()
            self._recursive[id(target)] = any(node is target for node in used)
        return self._recursive[id(target)]

    def _reference(self, place: Where, target: Any) -> JsonObject:
        """A reference to the root, or to a definition at the top level, which is made on first use."""
        if place and place not in self._names:
            name = re.sub(r"[^A-Za-z0-9_-]", "_", str(place[-1])) or "_"
            while name in self._definitions:
                name += "_"
            self._names[place], self._definitions[name] = name, {}
            self._definitions[name] = self._convert(self._flatten(target, place), place)
        return {"$ref": f"#/$defs/{self._names[place]}" if place else "#"}

    def _flatten(self, node: Any, where: Where) -> JsonObject:
        """One schema that says what this one, its `$ref` and its `allOf` say together."""
        if node is False:
            raise NotStrict("it has a schema that allows no value", where)
        if node is True:
            return {}
        parts = list(node.get("allOf", ()))
        if "$ref" in node:
            parts.insert(0, self._target(node, where)[1])
        flat = _without(node, "$ref", "allOf")
        for part in parts:
            part = self._flatten(part, where)
            conditionals = {
                key: part[key] for key in (*_CONDITIONALS, *_UNIONS) if key in part and key in flat
            }
            if self._adds_properties(conditionals, flat):  # the merge keeps only the first of each
                raise NotStrict("some properties are declared only under a condition", where)
            flat = merge(flat, part)
        return flat

    def _adds_properties(self, extra: JsonObject, node: JsonObject) -> bool:
        def names(schema: JsonObject) -> set[str]:
            nodes = (schema, *reachable(self._root, schema))
            return {
                name for each in nodes for name in (*each.get("properties", ()), *each.get("required", ()))
            }

        return bool(extra) and not names(extra) <= names(_without(node, *_CONDITIONALS, *_UNIONS))

    def _union(self, node: JsonObject, keyword: str, where: Where) -> JsonObject:
        """Neither provider takes a union beside other keywords, so each branch gets a copy of those."""
        notes = ("description", "title", "default", "examples")
        shared = {key: node[key] for key in node if key in _SHAPING or key in dialects.CONSTRAINTS}
        shared = _without(shared, keyword, *notes)
        branches = [
            self._convert({"allOf": [shared, branch]} if shared else branch, (*where, keyword, at))
            for at, branch in enumerate(node[keyword])
        ]
        if not branches:
            raise NotStrict("it has a schema that allows no value", where)
        return self._finish({"anyOf": branches}, {key: node[key] for key in notes if key in node})

    def _typed(self, node: JsonObject, where: Where) -> JsonObject:
        choices = [node["const"]] if "const" in node else node.get("enum")
        types = types_of(node) or _implied_types(node, choices)
        if not types or not set(types) <= set(_TYPES):
            raise NotStrict("a value has no type", where)
        if choices is None:
            strict: JsonObject = {"type": types[0] if len(types) == 1 else types}
            if "object" in types:
                strict |= self._object(node, where)
            if "array" in types:
                strict |= self._array(node, where)
            return self._finish(strict, node)
        # One branch a type: Anthropic refuses an enum under a list of types.
        by_type = {name: [each for each in choices if _has_type(each, name)] for name in types}
        branches = [self._choice(node, name, members, where) for name, members in by_type.items() if members]
        if not branches:
            raise NotStrict("no value fits both a type and its choices", where)
        if len(branches) == 1:
            return branches[0]
        return self._finish(
            {"anyOf": [_without(each, "description", "title", "default") for each in branches]}, node
        )

    def _choice(self, node: JsonObject, name: str, members: list[Any], where: Where) -> JsonObject:
        plain = self._typed(_without(node, "enum", "const") | {"type": name}, where)
        return plain if name == "null" else self._finish(plain, {"enum": members})

    def _object(self, node: JsonObject, where: Where) -> JsonObject:
        properties, required = node.get("properties", {}), set(node.get("required", ()))
        others = node.get("additionalProperties", node.get("unevaluatedProperties"))
        unsaid = others is None and ("propertyNames" in node or (where and not properties))
        if unsaid or others not in (None, False) or node.get("patternProperties"):
            raise NotStrict("an object takes names that are not listed", where)
        if undeclared := required - properties.keys():
            raise NotStrict(f'"{min(undeclared)}" is required but is not a property', (*where, "required"))
        strict = {
            name: self._property(schema, name in required, (*where, "properties", name))
            for name, schema in properties.items()
            if schema is not False
        }
        names = [name for name in strict if self._openai or name in required]
        return {"properties": strict, "required": names, "additionalProperties": False}

    def _property(self, node: Any, required: bool, where: Where) -> JsonObject:
        strict = self._convert(node, where)
        if required or not self._openai:
            return strict
        if self._allows_null(node, where):
            if self._flatten(node, where).get("default", ...) is None:
                return strict  # null and absent already come to the same
            raise NotStrict(
                "an optional value allows null, so leaving it out could not be told from null", where
            )
        outer = {key: strict.pop(key) for key in ("title", "description") if key in strict}
        return outer | {
            "anyOf": [*(strict["anyOf"] if strict.keys() == {"anyOf"} else [strict]), {"type": "null"}]
        }

    def _allows_null(self, node: Any, where: Where) -> bool:
        flat = self._flatten(node, where)
        return (
            "null" in (types_of(flat) or ["null"])
            and None in flat.get("enum", [None])
            and flat.get("const") is None
            and all(
                any(self._allows_null(each, where) for each in flat[key]) for key in _UNIONS if key in flat
            )
        )

    def _array(self, node: JsonObject, where: Where) -> JsonObject:
        if "prefixItems" in node or isinstance(node.get("items"), list):
            raise NotStrict("an array gives each position its own schema", where)
        if "items" not in node:
            raise NotStrict("an array does not say what it holds", where)
        return {"items": self._convert(node["items"], (*where, "items"))}

    def _finish(self, strict: JsonObject, node: JsonObject) -> JsonObject:
        """Add the node's words and constraints: as keywords if the provider takes them, else as words."""
        strict = strict | {
            key: node[key] for key in ("title", "description") if isinstance(node.get(key), str)
        }
        moved: JsonObject = {}
        for key, value in node.items():
            if key == "enum" and "anyOf" in strict:
                continue
            if key in dialects.CONSTRAINTS and key not in strict:
                (strict if self._keeps(key, value) else moved)[key] = value
            elif key in _UNIONS:
                moved[key] = value
        if moved.get("default", ...) is None:
            del moved["default"]
        if moved:
            note = ", ".join(
                f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in moved.items()
            )
            strict["description"] = f"{strict.get('description', '').rstrip()} ({note})".lstrip()
        return strict


def _implied_types(node: JsonObject, choices: Iterable[Any] | None) -> list[str]:
    if choices is None:
        return ["object"] if "properties" in node else ["array"] if "items" in node else []
    types = list(dict.fromkeys(map(type_of, choices)))
    return [name for name in types if name != "integer" or "number" not in types]


def _has_type(value: Any, name: str) -> bool:
    return type_of(value) == name or (type_of(value), name) == ("integer", "number")


def _without(node: JsonObject, *keys: str) -> JsonObject:
    return {key: value for key, value in node.items() if key not in keys}
