"""Walking a value beside its schema, for what a validator does not do: unknown names, nulls and defaults."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from toolrun.core.messages import JsonObject
from toolrun.schema.check_time import tick
from toolrun.schema.validator import Validator, declared_for
from toolrun.schema.walk import Where, resolve, type_of, types_of

# All the schemas that hold for one value, once a branch of each union has been chosen.
Reading = list[JsonObject]

MAX_READINGS = 256  # unions multiply
_ON_OTHER_NAMES = ("additionalProperties", "unevaluatedProperties", "patternProperties", "propertyNames")


class Unknown(NamedTuple):
    where: Where
    known: list[str]


class Fitted(NamedTuple):
    value: Any
    unknown: list[Unknown]


class Fitter:
    """One pass over one value, which it never changes in place. `5.0` for an integer always becomes `5`."""

    def __init__(self, validator: Validator, *, drop_nulls: bool = False, defaults: bool = False) -> None:
        self._validator = validator
        self._drop_nulls = drop_nulls
        self._defaults = defaults
        self._filling: set[int] = set()  # a recursive schema's default must not fill itself for ever
        self._done: dict[tuple[int, ...], tuple[Any, Fitted]] = {}  # rival branches share their parts

    def fit(self, value: Any) -> Fitted:
        return self._fit([self._validator.root], value)

    def _fit(self, nodes: list[Any], value: Any) -> Fitted:
        tick()
        if not nodes or not isinstance(value, (dict, list, float)):
            return Fitted(value, [])
        readings = list(islice(self._readings(nodes, value, []), MAX_READINGS))
        if len(readings) == 1:
            return self._apply(readings[0], value)
        attempts = []
        for reading in readings:
            fitted = self._apply(reading, value)
            refused = not self._accepts(reading, fitted.value)
            if not refused and not fitted.unknown:
                return fitted
            attempts.append((refused, len(fitted.unknown), fitted))
        return min(attempts, key=lambda attempt: attempt[:2])[2]

    def _readings(self, pending: list[Any], value: Any, reading: Reading) -> Iterator[Reading]:
        pending, reading = list(pending), list(reading)
        while pending:
            tick()
            node = pending.pop(0)
            if isinstance(node, tuple):
                for chosen in self._choices(node, value):
                    yield from self._readings(chosen + pending, value, reading)
                return
            if isinstance(node, dict) and not any(node is each for each in reading):
                reading.append(node)
                pending += self._always(node) + self._conditional(node, value)
                pending += [tuple(node[union]) for union in ("anyOf", "oneOf") if union in node]
        yield reading

    def _choices(self, branches: tuple[Any, ...], value: Any) -> list[list[Any]]:
        fitting = [branch for branch in branches if self._validator.accepts(branch, value)]
        # With its nulls still in, a value may not yet fit the branch that was meant.
        singly = [[branch] for branch in (branches if self._drop_nulls or not fitting else fitting)]
        return [*singly, fitting] if len(fitting) > 1 else singly

    def _always(self, node: JsonObject) -> list[Any]:
        target = resolve(self._validator.root, node.get("$ref"))
        return [*(target[1:] if target else ()), *node.get("allOf", ())]

    def _conditional(self, node: JsonObject, value: Any) -> list[Any]:
        names = value if isinstance(value, dict) else ()
        found = [schema for name, schema in node.get("dependentSchemas", {}).items() if name in names]
        if "if" in node:
            holds = self._validator.accepts(node["if"], value)
            found += [node["if"], node.get("then")] if holds else [node.get("else")]
        return found

    def _accepts(self, nodes: list[Any], value: Any) -> bool:
        return all(self._validator.accepts(node, value) for node in nodes)

    def _apply(self, reading: Reading, value: Any) -> Fitted:
        if isinstance(value, float):
            return Fitted(
                int(value) if value.is_integer() and any(map(_wants_integer, reading)) else value, []
            )
        key = (id(value), *map(id, reading))
        if key not in self._done:
            fitted = self._object(reading, value) if isinstance(value, dict) else self._array(reading, value)
            self._done[key] = value, fitted
        return self._done[key][1]

    def _array(self, reading: Reading, value: list[Any]) -> Fitted:
        unknown: list[Unknown] = []
        items = [self._part(_for_item(reading, at), at, item, unknown) for at, item in enumerate(value)]
        return Fitted(items, unknown)

    def _object(self, reading: Reading, value: JsonObject) -> Fitted:
        listed = {name: None for node in reading for name in node.get("properties", ())}
        known = listed | {name: None for node in reading for name in node.get("required", ())}
        unknown: list[Unknown] = []
        if self._is_closed(reading):
            names = list(known)
            unknown = [Unknown((name,), names) for name in value if name not in known]
        result = {}
        for name, item in value.items():
            nodes = for_property(reading, name)
            if not (self._drop_nulls and item is None and name in listed and not self._accepts(nodes, None)):
                result[name] = self._part(nodes, name, item, unknown)
        if self._defaults:
            result = self._with_defaults(reading, result, [name for name in listed if name not in value])
        return Fitted(result, unknown)

    def _part(self, nodes: list[Any], step: str | int, value: Any, unknown: list[Unknown]) -> Any:
        fitted = self._fit(nodes, value)
        unknown += [Unknown((step, *each.where), each.known) for each in fitted.unknown]
        return fitted.value

    def _is_closed(self, reading: Reading) -> bool:
        if any(keyword in node for node in reading for keyword in _ON_OTHER_NAMES):
            return False
        # `properties: {}` means no arguments at the root. Deeper down, generators write it for any object.
        root = self._validator.root
        return any(node.get("properties") or (node is root and "properties" in node) for node in reading)

    def _with_defaults(self, reading: Reading, value: JsonObject, absent: list[str]) -> JsonObject:
        defaults = {name: each for name in absent for each in self._default(for_property(reading, name))}
        if not defaults or self._accepts(reading, value | defaults):
            return value | defaults
        for name, default in defaults.items():
            if self._accepts(reading, value | {name: default}):
                value = value | {name: default}
        return value

    def _default(self, nodes: list[Any]) -> list[Any]:
        """The default as a list of one, or of none, since null is a default too."""
        holders = [node for node in nodes if isinstance(node, dict)]
        for node in holders:  # grows as it goes
            tick()
            if "default" in node and id(node) not in self._filling:
                self._filling.add(id(node))
                fitted = self._fit(nodes, node["default"])
                self._filling.remove(id(node))
                return [] if fitted.unknown else [fitted.value]
            holders += [each for each in self._always(node) if isinstance(each, dict) and each not in holders]
        return []


def for_property(reading: Reading, name: str) -> list[Any]:
    return [
        schema
        for node in reading
        for schema in declared_for(node, name) or [node.get("additionalProperties")]
        if schema is not None
    ]


def _for_item(reading: Reading, index: int) -> list[Any]:
    schemas = (
        node["prefixItems"][index] if index < len(node.get("prefixItems", ())) else node.get("items")
        for node in reading
    )
    return [schema for schema in schemas if schema is not None]


def _wants_integer(node: JsonObject) -> bool:
    choices = [node["const"]] if "const" in node else node.get("enum", ())
    return "integer" in (types_of(node) or map(type_of, choices))
