"""Type hints as JSON Schema. Like inspector.py, which it is part of, it uses only the standard library."""

from __future__ import annotations

import collections.abc
import dataclasses
import enum
import inspect
import json
import sys
import typing
from typing import Any

SCALARS = {str: "string", int: "integer", float: "number", bool: "boolean", type(None): "null"}
FORMATS = {
    "datetime.datetime": "date-time",
    "datetime.date": "date",
    "datetime.time": "time",
    "uuid.UUID": "uuid",
}
# The attributes by which pydantic's Field and annotated_types state a constraint.
CONSTRAINTS = {
    "ge": "minimum",
    "gt": "exclusiveMinimum",
    "le": "maximum",
    "lt": "exclusiveMaximum",
    "min_length": "minLength",
    "max_length": "maxLength",
    "multiple_of": "multipleOf",
    "pattern": "pattern",
    "description": "description",
}
ABSENT = inspect.Parameter.empty


class Unsupported(Exception):
    """Why a function, or one of its parameters, cannot be a tool's."""


class Schemas:
    """The schemas of one function's types. Every class becomes a definition, so that it may be recursive."""

    def __init__(self) -> None:
        self.definitions: dict[str, Any] = {}
        self.notes: list[str] = []
        self.names: dict[type, str] = {}

    def of_fields(self, fields: list[tuple[str, Any, Any]], scope: dict[str, Any]) -> dict[str, Any]:
        properties, required = {}, []
        for name, hint, default in fields:
            try:
                properties[name] = self.of(self.guess(name, default) if hint is ABSENT else hint, scope)
            except Unsupported as error:
                if default is ABSENT:
                    raise Unsupported(f'"{name}" {error}') from None
                self.notes.append(f'"{name}" is left out: it {error}')
                continue
            if type(default).__name__ == "FieldInfo":  # pydantic's `count: int = Field(5, ge=1)`
                constrain(properties[name], [default]).update(
                    {"x-field": True, **as_default(default.default)}
                )
            elif default is ABSENT:
                required.append(name)
            else:
                properties[name].update(as_default(default))
        return {"type": "object", "properties": properties, "required": required}

    def guess(self, name: str, default: Any) -> Any:
        if default is not ABSENT and default is not None:
            return type(default)
        self.notes.append(f'"{name}" has no type hint, and is taken for a string')
        return str

    def of(self, hint: Any, scope: dict[str, Any]) -> dict[str, Any]:
        hint = evaluate(hint, scope)
        origin, parts = typing.get_origin(hint) or hint, typing.get_args(hint)
        if hasattr(hint, "__metadata__"):
            return constrain(self.of(parts[0], scope), parts[1:])
        if str(origin).endswith("Required"):
            return self.of(parts[0], scope)
        if origin is typing.Union or type(hint).__name__ == "UnionType":
            return {"anyOf": [self.of(part, scope) for part in parts]}
        if str(origin).endswith(".Literal"):
            return choices(parts)
        if hint is Any or hint is object:
            return {}
        if not isinstance(origin, type):
            raise Unsupported(f"has the type {hint}, which JSON cannot carry")
        return self.of_class(origin, parts, scope)

    def of_class(self, kind: Any, parts: tuple[Any, ...], scope: dict[str, Any]) -> dict[str, Any]:
        name = f"{kind.__module__}.{kind.__name__}"
        if kind in SCALARS:
            return {"type": SCALARS[kind]}
        if issubclass(kind, enum.Enum):
            return choices(tuple(kind))
        if name in FORMATS:
            return {"type": "string", "format": FORMATS[name]}
        if name == "decimal.Decimal":
            return {"type": "number"}
        if name.startswith("pathlib."):
            return {"type": "string"}
        if hasattr(kind, "model_json_schema") or dataclasses.is_dataclass(kind) or hasattr(kind, "__total__"):
            return self.reference(kind)
        if kind in (dict, collections.abc.Mapping, collections.abc.MutableMapping):
            values = self.of(parts[1], scope) if parts else {}
            return {"type": "object", "additionalProperties": values or True}
        if kind in (list, tuple, set, frozenset) or (
            issubclass(list, kind) and issubclass(kind, typing.Iterable)
        ):
            return self.of_array(kind, parts, scope)
        raise Unsupported(f"has the type {kind.__name__}, which JSON cannot carry")

    def of_array(self, kind: type, parts: tuple[Any, ...], scope: dict[str, Any]) -> dict[str, Any]:
        items = [self.of(part, scope) for part in parts if part is not ...] or [{}]
        schema: dict[str, Any] = {"type": "array", "items": items[0]}
        if any(item != items[0] for item in items):
            schema.update(prefixItems=items, items={})
        if kind is tuple and parts and ... not in parts:
            schema.update(minItems=len(parts), maxItems=len(parts))
        if kind in (set, frozenset):
            schema["uniqueItems"] = True
        return schema

    def reference(self, kind: Any) -> dict[str, Any]:
        if kind not in self.names:
            name = kind.__name__
            while name in self.names.values() or name in self.definitions:
                name += "_"
            self.names[kind] = name
            try:
                self.definitions[name] = self.of_model(kind, name)
            except Unsupported as error:
                del self.names[kind]
                raise Unsupported(f"is a {kind.__name__}, whose {error}") from None
        return {"$ref": f"#/$defs/{self.names[kind]}"}

    def of_model(self, kind: Any, name: str) -> dict[str, Any]:
        if hasattr(kind, "model_json_schema"):
            # Under this model's name, since two models may each hold a different "Item".
            schema: dict[str, Any] = kind.model_json_schema(ref_template=f"#/$defs/{name}.{{model}}")
            self.definitions.update({f"{name}.{key}": each for key, each in schema.pop("$defs", {}).items()})
            return schema
        if dataclasses.is_dataclass(kind):
            fields = [
                (each.name, each.type, default_of(each)) for each in dataclasses.fields(kind) if each.init
            ]
        else:
            fields = [
                (key, hint, ABSENT if is_required(kind, key) else None)
                for key, hint in kind.__annotations__.items()
            ]
        scope = {key: value for base in kind.__mro__[::-1] for key, value in globals_of(base).items()}
        schema = self.of_fields(fields, scope)
        doc = inspect.cleandoc(kind.__doc__ or "")
        return schema if not doc or doc.startswith(f"{kind.__name__}(") else {"description": doc, **schema}


def globals_of(kind: type) -> dict[str, Any]:
    return getattr(sys.modules.get(kind.__module__), "__dict__", {})


def is_required(kind: Any, key: str) -> bool:
    """A TypedDict does not see `NotRequired` in a postponed annotation."""
    written = getattr(kind.__annotations__[key], "__forward_arg__", "").split("[")[0]
    return (
        not written.endswith("NotRequired") if written.endswith("Required") else key in kind.__required_keys__
    )


def default_of(field: Any) -> Any:
    if field.default is not dataclasses.MISSING:
        return field.default
    return ABSENT if field.default_factory is dataclasses.MISSING else None


def evaluate(hint: Any, scope: dict[str, Any]) -> Any:
    """The type behind a quoted annotation, a NewType or a `type` alias."""
    hint = getattr(hint, "__forward_arg__", hint)
    if isinstance(hint, str):
        try:
            return evaluate(eval(hint, scope), scope)
        except Exception as error:
            raise Unsupported(f"has the type {hint}, which cannot be resolved: {error}") from None
    if type(hint).__name__ == "TypeAliasType":
        return evaluate(hint.__value__, scope)
    return type(None) if hint is None else getattr(hint, "__supertype__", hint)


def choices(members: tuple[Any, ...]) -> dict[str, Any]:
    values = [each.value if isinstance(each, enum.Enum) else each for each in members]
    if not all(type(value) in SCALARS for value in values):
        raise Unsupported("has choices that JSON cannot carry")
    types = list(dict.fromkeys(SCALARS[type(value)] for value in values))
    return {"type": types[0] if len(types) == 1 else types, "enum": values}


def constrain(schema: dict[str, Any], metadata: Any) -> dict[str, Any]:
    for each in metadata:
        if isinstance(each, str):
            schema["description"] = each
            continue
        constrain(schema, getattr(each, "metadata", ()))
        is_array = any(form.get("type") == "array" for form in schema.get("anyOf", [schema]))
        for attribute, keyword in CONSTRAINTS.items():
            if isinstance(value := getattr(each, attribute, None), (str, int, float)):
                schema[keyword.replace("Length", "Items") if is_array else keyword] = value
    return schema


def as_default(value: Any) -> dict[str, Any]:
    """`{"default": ...}`, or nothing if JSON cannot say it. Python then supplies the default itself."""
    try:
        return {
            "default": json.loads(json.dumps(value, allow_nan=False, default=lambda member: member._value_))
        }
    except (AttributeError, TypeError, ValueError):
        return {}
