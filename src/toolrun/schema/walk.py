"""Walking a JSON Schema by position.

A property may be called `type` or `items`, and the values of `default` and `enum` are data, so only
its place says whether a mapping is a schema. Whatever has the wrong shape for its place is passed over.
"""

from collections.abc import Callable, Collection, Iterator
from typing import Any
from urllib.parse import unquote

from toolrun.core.messages import JsonObject

Where = tuple[str | int, ...]

# Keywords whose value is a mapping of schemas, and those whose value is a schema or a list of them.
NAMED_SCHEMAS = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
)
PLAIN_SCHEMAS = frozenset(
    {"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "contentSchema"}
    | {"items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"}
    | {"additionalProperties", "unevaluatedProperties", "propertyNames"}
)
_TYPE_NAMES = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
# Schema keywords that some servers refuse, and without which a model can still fill the arguments in.
UNPORTABLE_KEYWORDS = (
    *("additionalProperties", "patternProperties", "propertyNames", "unevaluatedProperties", "const"),
    *("exclusiveMinimum", "exclusiveMaximum", "multipleOf", "uniqueItems", "dependentRequired"),
    *("examples", "deprecated", "readOnly", "writeOnly", "$comment"),
)


def children(node: JsonObject) -> Iterator[tuple[Where, JsonObject]]:
    """The schemas directly inside this one, each with the steps to it. `true` and `false` are left out."""
    for keyword, value in node.items():
        if keyword in NAMED_SCHEMAS and isinstance(value, dict):
            yield from (((keyword, name), each) for name, each in value.items() if isinstance(each, dict))
        elif keyword in PLAIN_SCHEMAS and isinstance(value, list):
            yield from (((keyword, at), each) for at, each in enumerate(value) if isinstance(each, dict))
        elif keyword in PLAIN_SCHEMAS and isinstance(value, dict):
            yield (keyword,), value


def walk(schema: JsonObject, where: Where = ()) -> Iterator[tuple[Where, JsonObject]]:
    """This schema and every one inside it, parents first. No `$ref` is followed."""
    yield where, schema
    for steps, child in children(schema):
        yield from walk(child, where + steps)


def transform(schema: JsonObject, change: Callable[[JsonObject], JsonObject]) -> JsonObject:
    """A copy in which every schema has been through `change`, which may edit the mapping that it gets."""
    node: Any = {
        key: value.copy() if isinstance(value, dict | list) else value for key, value in schema.items()
    }
    for (keyword, *rest), child in children(schema):
        holder, key = (node[str(keyword)], rest[0]) if rest else (node, keyword)
        holder[key] = transform(child, change)
    return change(node)


def without_keywords(schema: JsonObject, keywords: Collection[str]) -> JsonObject:
    """A copy for a server that refuses these keywords. A `const` lives on as an `enum` of one."""

    def strip(node: JsonObject) -> JsonObject:
        if "const" in node and "const" in keywords:
            node["enum"] = [node["const"]]
            node.setdefault("type", type_of(node["const"]))
        return {key: value for key, value in node.items() if key not in keywords}

    return transform(schema, strip)


def resolve(root: JsonObject, reference: Any) -> tuple[Where, Any] | None:
    """The place and the schema that a `$ref` means, or None if that is not inside `root`."""
    if not isinstance(reference, str):
        return None
    base, _, fragment = reference.partition("#")
    start = _find(root, "$id", base) if base else ((), root)
    if start is None or not fragment:
        return start
    if not fragment.startswith("/"):
        return _find(root, "$anchor", fragment)
    where, target = start
    for escaped in unquote(fragment).split("/")[1:]:
        step = escaped.replace("~1", "/").replace("~0", "~")
        if isinstance(target, dict) and step in target:
            where, target = (*where, step), target[step]
        elif isinstance(target, list) and step in map(str, range(len(target))):
            where, target = (*where, int(step)), target[int(step)]
        else:
            return None
    return (where, target) if isinstance(target, dict | bool) else None


def _find(root: JsonObject, keyword: str, value: str) -> tuple[Where, Any] | None:
    return next((found for found in walk(root) if found[1].get(keyword) == value), None)


def reachable(root: JsonObject, start: JsonObject) -> Iterator[JsonObject]:
    """Every schema that `start` uses, through `$ref` too, once each. It is among them if it is recursive."""
    seen: set[int] = set()
    pending = [start]
    while pending:
        node = pending.pop()
        used = [child for steps, child in children(node) if steps[0] not in ("$defs", "definitions")]
        if target := resolve(root, node.get("$ref")):
            used.append(target[1])
        for child in used:
            if isinstance(child, dict) and id(child) not in seen:
                seen.add(id(child))
                pending.append(child)
                yield child


def types_of(node: JsonObject) -> list[str]:
    """The names under `type`, which may be one, several or none."""
    declared = node.get("type", [])
    if isinstance(declared, str):
        return [declared]
    return [name for name in declared if isinstance(name, str)] if isinstance(declared, list) else []


def type_of(value: Any) -> str:
    """The narrowest JSON Schema type of a value."""
    if isinstance(value, float) and value.is_integer():
        return "integer"
    return _TYPE_NAMES.get(type(value), "null")


def dotted(where: Where) -> str:
    """A place as people write it: `rows[2].name`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in where).removeprefix(".")


def top_level_names(schema: JsonObject) -> set[str]:
    """The parameters, with any that a combinator or a reference at the root may add."""
    indirect = schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas"}
    nodes = [node for _, node in walk(schema)] if indirect else [schema]
    return {name for node in nodes if isinstance(node.get("properties"), dict) for name in node["properties"]}
