"""jsonschema's validator, with ECMAScript patterns, formats, exact decimals and no way to fetch a `$ref`."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from referencing import Registry

from toolrun.core.messages import JsonObject
from toolrun.schema import patterns
from toolrun.schema.check_time import tick
from toolrun.schema.formats import FORMATS
from toolrun.schema.unevaluated import unevaluated_items, unevaluated_properties
from toolrun.schema.walk import transform, walk

Errors = Iterator[ValidationError]
MAX_ERRORS = 20

# A remembered error must stay as it is, and jsonschema extends the path of one that passes upwards.
_copy = ValidationError.create_from

# What each branch and reference made of each value in the check under way. Without it, a recursive schema
# takes time exponential in the depth of the value. An entry holds both, so that neither's id is reused.
_verdicts: ContextVar[dict[Hashable, tuple[Any, Any, list[ValidationError]]]] = ContextVar("verdicts")


@contextmanager
def one_check() -> Iterator[None]:
    """Remember verdicts until the outermost such block ends. No value may be changed within it."""
    token = _verdicts.set(_verdicts.get({}))
    try:
        yield
    finally:
        _verdicts.reset(token)


class Validator:
    """Judges values by one schema or by its parts, which must be taken from `root`."""

    def __init__(self, schema: JsonObject) -> None:
        self.root = transform(schema, as_2020_12)
        keywords = {keyword for _, node in walk(self.root) for keyword in node}
        self.has_defaults = "default" in keywords
        # What a reference makes of a value may depend on the way that led to it, and is then not remembered.
        self._validator = _validator_class("$dynamicAnchor" not in keywords)(self.root, registry=Registry())

    def errors(self, node: Any, value: Any, limit: int = MAX_ERRORS) -> list[ValidationError]:
        with one_check():
            return list(islice(self._validator.descend(value, node), limit))

    def accepts(self, node: Any, value: Any) -> bool:
        return not self.errors(node, value, limit=1)


def as_2020_12(node: JsonObject) -> JsonObject:
    """Older drafts' spellings, which MCP servers still send, in today's."""
    node.pop("$schema", None)  # jsonschema would switch to a validator without the keywords below
    if isinstance(node.get("items"), list):
        node["prefixItems"], node["items"] = node["items"], node.pop("additionalItems", True)
    for exclusive, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if isinstance(node.get(exclusive), bool) and node.pop(exclusive) and bound in node:
            node[exclusive] = node.pop(bound)
    dependencies = node.pop("dependencies") if isinstance(node.get("dependencies"), dict) else {}
    for keyword, are_names in (("dependentRequired", True), ("dependentSchemas", False)):
        if needs := {
            name: each for name, each in dependencies.items() if isinstance(each, list) == are_names
        }:
            node.setdefault(keyword, needs)
    # jsonschema does not say where a `false` failed.
    if isinstance(properties := node.get("properties"), dict):
        properties.update({name: {"not": {}} for name, each in properties.items() if each is False})
    return node


def _pattern(validator: Any, pattern: str, value: Any, node: JsonObject) -> Errors:
    if isinstance(value, str) and not patterns.matches(pattern, value):
        yield ValidationError("no match")


def _format(validator: Any, name: Any, value: Any, node: JsonObject) -> Errors:
    known = FORMATS.get(name) if isinstance(name, str) else None
    # A default such as "today" or "" is the author's own word, which the handler expects.
    if known and isinstance(value, str) and value != node.get("default") and not known.accepts(value):
        yield ValidationError("wrong format")


def _pattern_properties(validator: Any, by_pattern: JsonObject, value: Any, node: JsonObject) -> Errors:
    for name in value if isinstance(value, dict) else ():
        for pattern, schema in by_pattern.items():
            if patterns.matches(pattern, name):
                yield from validator.descend(value[name], schema, path=name)


def _additional_properties(validator: Any, schema: Any, value: Any, node: JsonObject) -> Errors:
    for name in value if isinstance(value, dict) else ():
        tick()
        if declared_for(node, name):
            continue
        if schema is False:
            yield ValidationError("unknown", path=[name])
        else:
            yield from validator.descend(value[name], schema, path=name)


def declared_for(node: JsonObject, name: str) -> list[Any]:
    """The schemas that `properties` and `patternProperties` have for this name."""
    found = [each for key, each in node.get("patternProperties", {}).items() if patterns.matches(key, name)]
    return [node["properties"][name], *found] if name in node.get("properties", ()) else found


def _required(validator: Any, names: list[str], value: Any, node: JsonObject) -> Errors:
    if isinstance(value, dict):
        yield from (ValidationError("missing", path=[name]) for name in names if name not in value)


def _multiple_of(validator: Any, step: float, value: Any, node: JsonObject) -> Errors:
    from fractions import Fraction

    # As floats, 19.99 is no multiple of 0.01.
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError("no multiple")


def _unique_items(validator: Any, unique: bool, value: Any, node: JsonObject) -> Errors:
    # jsonschema compares every pair of objects.
    if unique and isinstance(value, list) and len(set(map(_hashable, value))) < len(value):
        yield ValidationError("repeats")


def _hashable(value: Any) -> Hashable:
    tick()
    if isinstance(value, dict):
        return frozenset((name, _hashable(each)) for name, each in value.items())
    return tuple(map(_hashable, value)) if isinstance(value, list) else (isinstance(value, bool), value)


def _ref(validator: Any, reference: str, value: Any, node: JsonObject) -> Errors:
    verdicts, key = _verdicts.get(), ("$ref", id(node), id(value))
    if key not in verdicts:
        errors = Draft202012Validator.VALIDATORS["$ref"](validator, reference, value, node)
        verdicts[key] = node, value, list(islice(errors, MAX_ERRORS))
    yield from map(_copy, verdicts[key][2])


def _any_of(validator: Any, branches: list[Any], value: Any, node: JsonObject) -> Errors:
    for branch in branches:
        if not _branch_errors(validator, branch, value):
            return
    yield from _nearest(validator, branches, value)


def _one_of(validator: Any, branches: list[Any], value: Any, node: JsonObject) -> Errors:
    fitting = sum(not _branch_errors(validator, branch, value) for branch in branches)
    if fitting == 0:
        yield from _nearest(validator, branches, value)
    elif fitting > 1:
        yield ValidationError("several fit")


def _branch_errors(validator: Any, branch: Any, value: Any) -> list[ValidationError]:
    verdicts, key = _verdicts.get(), (id(branch), id(value))
    if key in verdicts:
        return verdicts[key][2]
    errors = list(islice(validator.descend(value, branch), MAX_ERRORS))
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if any(isinstance(part, dict | list) for part in parts):  # a flat value is cheap to judge again
        verdicts[key] = branch, value, errors
    return errors


def _nearest(validator: Any, branches: list[Any], value: Any) -> Errors:
    """The errors of the branch that was plainly meant, or else one error with each rival's first."""
    attempts = [_branch_errors(validator, branch, value) for branch in branches]
    least = min(map(_distance, attempts))
    rivals = [errors for errors in attempts if _distance(errors) == least]
    if len(rivals) == 1:
        yield from map(_copy, rivals[0])
    else:
        yield ValidationError("none fits", context=[_copy(each[0]) for each in rivals])


def _distance(errors: list[ValidationError]) -> tuple[bool, bool, bool]:
    """A wrong type rules a branch out most surely, then a wrong tag such as `kind`, then a missing name."""
    return (
        any(error.validator in ("type", "const", "enum") and not error.relative_path for error in errors),
        any(error.validator in ("const", "enum") and len(error.relative_path) == 1 for error in errors),
        any(error.validator == "required" and len(error.relative_path) == 1 for error in errors),
    )


def _keywords(node: Any) -> Any:
    """A schema's keywords, after one of our own that looks at the clock whenever it is applied."""
    return (("$tick", None), *node.items())


_KEYWORDS: dict[str, Any] = {
    **Draft202012Validator.VALIDATORS,
    "$tick": lambda *_: tick(),
    "format": _format,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "unevaluatedProperties": unevaluated_properties,
    "unevaluatedItems": unevaluated_items,
    "required": _required,
    "multipleOf": _multiple_of,
    "uniqueItems": _unique_items,
    "anyOf": _any_of,
    "oneOf": _one_of,
}


@cache
def _validator_class(remembers_references: bool) -> Any:
    keywords: Any = _KEYWORDS | {"$ref": _ref} if remembers_references else _KEYWORDS
    return validators.create(Draft202012Validator.META_SCHEMA, keywords, applicable_validators=_keywords)
