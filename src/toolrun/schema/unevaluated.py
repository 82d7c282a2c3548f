"""`unevaluatedProperties` and `unevaluatedItems`.

jsonschema's own search names with `re`, and take time quadratic in the size of the value.
"""

from collections.abc import Iterator
from typing import Any

from jsonschema import ValidationError

from toolrun.core.messages import JsonObject
from toolrun.schema import patterns
from toolrun.schema.check_time import tick


def unevaluated_properties(
    validator: Any, schema: Any, value: Any, node: JsonObject
) -> Iterator[ValidationError]:
    if not isinstance(value, dict):
        return
    left = set(value)
    for scope, part in _applied(validator, node, value, set()):
        left -= part.get("properties", {}).keys()
        for pattern in part.get("patternProperties", ()):
            left = {name for name in left if not patterns.matches(pattern, name)}
        for keyword in part.keys() & {"additionalProperties", "unevaluatedProperties"}:
            left = {name for name in left if not _accepts(scope, part[keyword], value[name])}
    if left:
        yield ValidationError("unevaluated")


def unevaluated_items(validator: Any, schema: Any, value: Any, node: JsonObject) -> Iterator[ValidationError]:
    if not isinstance(value, list):
        return
    left = list(range(len(value)))
    for scope, part in _applied(validator, node, value, set()):
        if "items" in part:
            return
        left = [at for at in left if at >= len(part.get("prefixItems", ()))]
        for keyword in part.keys() & {"contains", "unevaluatedItems"}:
            left = [at for at in left if not _accepts(scope, part[keyword], value[at])]
    if left:
        yield ValidationError("unevaluated")


def _applied(validator: Any, node: Any, value: Any, seen: set[int]) -> Iterator[tuple[Any, JsonObject]]:
    """This schema and those that hold for the same value through it, each with a validator in its scope."""
    if not isinstance(node, dict) or id(node) in seen:
        return
    seen.add(id(node))
    yield validator, node
    for keyword in node.keys() & {"$ref", "$dynamicRef"}:
        target = validator._resolver.lookup(node[keyword])  # jsonschema has no public way to follow one
        scope = validator.evolve(schema=target.contents, _resolver=target.resolver)
        yield from _applied(scope, target.contents, value, seen)
    branches = (each for keyword in ("allOf", "anyOf", "oneOf") for each in node.get(keyword, ()))
    parts = [each for each in branches if _accepts(validator, each, value)]
    if isinstance(value, dict):
        parts += [each for name, each in node.get("dependentSchemas", {}).items() if name in value]
    if "if" in node:
        holds = _accepts(validator, node["if"], value)
        parts += [node["if"], node.get("then")] if holds else [node.get("else")]
    for part in parts:
        yield from _applied(validator, part, value, seen)


def _accepts(validator: Any, node: Any, value: Any) -> bool:
    tick()
    return node is not False and next(validator.descend(value, node), None) is None
