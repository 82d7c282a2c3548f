"""Importing a handler's module, and finding the function in it."""

from __future__ import annotations

import os
import sys

from toolrun.handlers.python.worker.frameworks import is_tool_class, takes_self
from toolrun.handlers.python.worker.state import (
    baseline,
    note_sources,
    snapshot,
    sources,
    stamp,
    watch_imports,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

served: Any = None  # the one module that this worker is for
instances: dict[type, Any] = {}  # of the classes whose methods are handlers


def add_import_folder(folder: str) -> None:
    """After the standard library, so that a tool called calendar.py or json.py breaks nothing."""
    if folder not in sys.path:
        installed = (index for index, path in enumerate(sys.path) if path.endswith("-packages"))
        sys.path.insert(next(installed, len(sys.path)), folder)


def load(request: dict[str, Any]) -> Any:
    global served
    if served is None:
        if name := request.get("module"):
            add_import_folder(os.getcwd())
            __import__(name)
            served = sys.modules[name]
        elif file := request.get("file"):
            sources[file] = stamp(file), None
            served = load_file(file)
        else:
            served = execute(request["source"], f"<{request['name']}>")
        baseline.update(snapshot())  # a module that reads a .env file does so only once
        note_sources()
        watch_imports()
    return look_up(served, request["function"])


def look_up(module: Any, path: str) -> Any:
    """What a dotted name stands for. A class is instantiated, once, if its code needs a `self`."""
    found = module
    for name in path.split("."):
        if isinstance(found, type) and takes_self(getattr(found, name)):
            found = instance_of(found)
        found = getattr(found, name)
    return instance_of(found) if is_tool_class(found) else found


def instance_of(kind: type) -> Any:
    if kind not in instances:
        instances[kind] = kind()
        baseline.update(snapshot())
    return instances[kind]


def load_file(path: str) -> Any:
    from importlib.machinery import PathFinder

    name = os.path.basename(path)[: -len(".py")]
    spec = None if "." in name or name in sys.builtin_module_names else PathFinder.find_spec(name)
    with open(path, "rb") as file:
        return execute(file.read(), path, name if spec and spec.origin == path else "")


def execute(source: str | bytes, file: str, name: str = "") -> Any:
    name = name or "_tool"
    module = sys.modules[name] = type(sys)(name)  # dataclasses and pickle look a module up by its name
    module.__file__ = file
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    return module
