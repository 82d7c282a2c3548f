"""Describes a Python file's functions. It runs as a handler, in the interpreter that will run them.

That interpreter may be old and have no toolrun, so this file uses only the standard library and the worker.
"""

from __future__ import annotations

import contextlib
import functools
import importlib.util
import inspect
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from toolrun.handlers.python.worker import frameworks
from toolrun.handlers.python.worker.failures import headline
from toolrun.handlers.python.worker.loading import look_up

if TYPE_CHECKING:
    from toolrun.importer.inspector_hints import ABSENT, SCALARS, Schemas, Unsupported
else:  # as any handler imports its neighbour
    from inspector_hints import ABSENT, SCALARS, Schemas, Unsupported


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
    if isinstance(value, type) and not frameworks.is_tool_class(value):
        return methods(path, value)
    return [path] if callable(value) or frameworks.held_function(value, path) else methods(path, type(value))


def public_targets(module: Any, name: str, value: Any) -> list[str]:
    function = frameworks.held_function(value, name) or value
    exported = vars(module).get("__all__")
    if not (name in exported if exported else getattr(function, "__module__", None) == module.__name__):
        return []
    if isinstance(value, type) and not frameworks.is_tool_class(value):
        return methods(name, value) if name == "Tools" else []  # as Open WebUI has them
    return [name] if isinstance(value, type) or (callable(function) and frameworks.code_of(function)) else []


def methods(path: str, kind: type) -> list[str]:
    names = dict.fromkeys(name for base in kind.__mro__ for name in vars(base) if not name.startswith("_"))
    members = {name: getattr(kind, name, None) for name in names}
    return [
        f"{path}.{name}"
        for name, value in members.items()
        if frameworks.is_own_code(frameworks.held_function(value, name) or value)
    ]


def might_be_tool(module: Any, value: Any) -> bool:
    if isinstance(value, type):
        return value.__module__ == module.__name__ and bool(methods("", value))
    return not inspect.ismodule(value) and bool(frameworks.tool_label(value))


def without_repeats(module: Any, targets: list[str]) -> list[str]:
    """A function or a class is not imported beside the tool that the file makes of it."""
    values = {target: vars(module).get(target) for target in targets}
    made = [
        (value, frameworks.held_function(value, target))
        for target, value in values.items()
        if value is not None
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
        found = look_up(module, target)
    except Exception as error:
        failure = f"its class cannot be made without arguments: {headline(error)}"
        return {"name": name, "target": target, "failure": failure}
    try:
        function = frameworks.held_function(found, name)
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
    parameters, stand_ins = inspect.signature(function).parameters, frameworks.stand_ins(function, ())
    for name, each in parameters.items():
        if name == "self" and not frameworks.takes_self(function):  # smolagents adds one to the signature
            continue
        if each.kind is each.POSITIONAL_ONLY and each.default is ABSENT:
            raise Unsupported(f'"{name}" is positional-only, and a handler gets keyword arguments')
        if each.kind is each.VAR_KEYWORD:
            extra = {key: schema for key, schema in declared.items() if key not in parameters}
            yield from ((key, Any, schema.get("default", ABSENT)) for key, schema in extra.items())
        elif each.kind in (each.POSITIONAL_ONLY, each.VAR_POSITIONAL) or name in stand_ins:
            continue
        elif not frameworks.is_injected(function, name):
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
    for holder in (tool, frameworks.tool_label(tool)):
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
    label = frameworks.tool_label(tool)
    facts = {"name": label.name, "description": str(label.description or "")} if label else {}
    settings = vars(tool) if hasattr(tool, "__dict__") else {}
    return {**facts, "settings": [name for name, value in settings.items() if value]}
