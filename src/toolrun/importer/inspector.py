"""Describes a Python file's functions. It runs as a handler, in the interpreter that will run them.

That interpreter may be old and have no toolrun, so this file uses only the standard library.
"""

from __future__ import annotations

import collections.abc
import contextlib
import dataclasses
import enum
import functools
import importlib.util
import inspect
import json
import os
import sys
import typing
from collections.abc import Iterator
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
# handlers/python/worker.py, which is running this file. It knows how a handler will be found and called.
worker: Any = sys.modules["__main__"]


class Unsupported(Exception):
    pass


def describe(path: str, only: str | None) -> dict[str, Any]:
    """The `functions` to import, the `unused` public names, and the `others` of those that may be tools."""
    module = load(path)
    members = vars(module)
    targets = named_targets(module, only) if only else []
    unused, others = [], []
    for name, value in [] if targets else list(members.items()):
        with contextlib.suppress(Exception):  # a proxy may raise at any touch
            if not name.startswith("_") and name != "main":
                if found := public_targets(module, name, value):
                    targets += found
                else:
                    unused.append(name)
                    others += [name] if might_be_tool(module, value) else []
    functions = [describe_target(module, target) for target in without_repeats(module, targets)]
    return {"functions": functions, "unused": unused, "others": others}


def named_targets(module: Any, path: str) -> list[str]:
    value = functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), module)
    if isinstance(value, type) and not worker.is_tool_class(value):
        return methods(path, value)
    return [path] if callable(value) or worker.held_function(value, path) else methods(path, type(value))


def public_targets(module: Any, name: str, value: Any) -> list[str]:
    function = worker.held_function(value, name) or value
    exported = vars(module).get("__all__")
    if not (name in exported if exported else getattr(function, "__module__", None) == module.__name__):
        return []
    if isinstance(value, type) and not worker.is_tool_class(value):
        return methods(name, value) if name == "Tools" else []  # as Open WebUI has them
    return [name] if isinstance(value, type) or (callable(function) and worker.code_of(function)) else []


def methods(path: str, kind: type) -> list[str]:
    names = dict.fromkeys(name for base in kind.__mro__ for name in vars(base) if not name.startswith("_"))
    members = {name: getattr(kind, name, None) for name in names}
    return [
        f"{path}.{name}"
        for name, value in members.items()
        if worker.is_own_code(worker.held_function(value, name) or value)
    ]


def might_be_tool(module: Any, value: Any) -> bool:
    if isinstance(value, type):
        return value.__module__ == module.__name__ and bool(methods("", value))
    return not inspect.ismodule(value) and bool(worker.tool_label(value))


def without_repeats(module: Any, targets: list[str]) -> list[str]:
    """A function or a class is not imported beside the tool that the file makes of it."""
    values = {target: vars(module).get(target) for target in targets}
    made = [
        (value, worker.held_function(value, target)) for target, value in values.items() if value is not None
    ]
    sources = {id(source) for tool, function in made if function for source in (function, type(tool))}
    return [target for target, value in values.items() if id(value) not in sources]


def load(path: str) -> Any:
    # The file's neighbours take the place of this file's, as they will when it runs as a handler.
    own = os.path.dirname(__file__)
    sys.path[:] = [*(each for each in sys.path if each != own), os.path.dirname(path)]
    sys.dont_write_bytecode = True
    spec: Any = importlib.util.spec_from_file_location("_imported", path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def describe_target(module: Any, target: str) -> dict[str, Any]:
    name = target.rpartition(".")[2]
    try:
        found = worker.look_up(module, target)
    except Exception as error:
        failure = f"its class cannot be made without arguments: {worker.headline(error)}"
        return {"name": name, "target": target, "failure": failure}
    try:
        function = worker.held_function(found, name)
        described = describe_function(function or found, found if function else None)
    except Exception as error:  # pydantic has errors of its own
        described = {"failure": str(error)}
    return {"name": name, "target": target, **described}


def describe_function(function: Any, tool: Any) -> dict[str, Any]:
    """`tool` is the framework's object around the function, if there is one."""
    schemas, declared = Schemas(), declared_parameters(tool)
    fields = list(fields_of(function, declared, schemas.notes))
    schema = schemas.of_fields(fields, getattr(inspect.unwrap(function), "__globals__", {}))
    for name in declared.keys() & schema["properties"].keys():
        if "$ref" not in repr([declared[name], schema["properties"][name]]):
            schema["properties"][name].update(declared[name])
        elif "description" in declared[name]:
            schema["properties"][name]["description"] = declared[name]["description"]
        if "default" in declared[name] and name in schema["required"]:
            schema["required"].remove(name)
            schema["properties"][name]["x-field"] = True
    schema["$defs"] = schemas.definitions
    doc = inspect.getdoc(function) if function.__doc__ or not tool else ""  # not a framework's base class's
    return {"doc": doc or "", "schema": schema, "notes": schemas.notes, **declared_facts(tool)}


def fields_of(function: Any, declared: dict[str, Any], notes: list[str]) -> Iterator[tuple[str, Any, Any]]:
    """The name, the hint and the default of each parameter that a model is to fill in."""
    parameters, stand_ins = inspect.signature(function).parameters, worker.stand_ins(function, ())
    for name, each in parameters.items():
        if name == "self" and not worker.takes_self(function):  # smolagents adds one to the signature
            continue
        if each.kind is each.POSITIONAL_ONLY and each.default is ABSENT:
            raise Unsupported(f'"{name}" is positional-only, and a handler gets keyword arguments')
        if each.kind is each.VAR_KEYWORD:
            extra = {key: schema for key, schema in declared.items() if key not in parameters}
            yield from ((key, Any, schema.get("default", ABSENT)) for key, schema in extra.items())
        elif each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL) or name in stand_ins:
            continue
        elif not worker.is_injected(function, name):
            yield (
                name,
                Any if each.annotation is ABSENT and name in declared else each.annotation,
                each.default,
            )
        elif each.default is ABSENT:
            raise Unsupported(f'it needs "{name}", which only its framework can supply')
        else:
            notes.append(f'"{name}" keeps its default: only its framework can supply it')


def declared_parameters(tool: Any) -> dict[str, Any]:
    """The schemas that the tool's author gave apart from the function, by parameter."""
    for holder in (tool, worker.tool_label(tool)):
        for model in (getattr(holder, name, None) for name in ("args_schema", "fn_schema")):
            with contextlib.suppress(Exception):  # there is none, or it has a type that JSON lacks
                schema: Any = model if isinstance(model, dict) else model.model_json_schema()  # type: ignore[union-attr]
                return dict(schema["properties"])
    inputs = getattr(tool, "inputs", None)  # smolagents has types of its own, such as "any"
    if not isinstance(inputs, dict):
        return {}
    return {
        name: {key: each[key] for key in each if key == "description" or each[key] in SCALARS.values()}
        for name, each in inputs.items()
    }


def declared_facts(tool: Any) -> dict[str, Any]:
    label = worker.tool_label(tool)
    facts = {"name": label.name, "description": str(label.description or "")} if label else {}
    settings = vars(tool) if hasattr(tool, "__dict__") else {}
    return {**facts, "settings": [name for name, value in settings.items() if value]}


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
