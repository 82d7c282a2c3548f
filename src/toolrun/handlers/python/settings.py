"""What a `python:` handler names."""

import os
from collections.abc import Iterator
from functools import lru_cache

from toolrun.core.messages import JsonObject
from toolrun.core.tool import HandlerSpec, KindSettings


class PythonSettings(KindSettings):
    def __init__(self, values: JsonObject) -> None:
        self.interpreter: str = values.get("interpreter", "").strip()
        self.commands = [self.interpreter] if self.interpreter else []

    def code_files(self, spec: HandlerSpec) -> Iterator[str]:
        target = python_target(spec)
        if "file" in target:
            yield target["file"]
        elif "module" in target:
            package, module = target["module"].partition(".")[0], target["module"].replace(".", os.sep)
            # One of these can hide another, so those that do not exist count too.
            for folder in (spec.folder, spec.cwd or os.curdir):
                for name in (package, f"{package}.py", f"{module}.py", f"{module}/__init__.py"):
                    yield os.path.join(folder, name)


def python_target(spec: HandlerSpec) -> dict[str, str]:
    """The "function" that `python:` names, and the "file", "module" or "source" that it is in."""
    return _target(spec.source, spec.folder)


@lru_cache(maxsize=256)
def _target(source: str, folder: str) -> dict[str, str]:
    place, _, function = source.strip().rpartition(":")
    if "\n" not in place and all(part.isidentifier() for part in function.split(".")):
        if place.endswith(".py"):
            file = os.path.normpath(os.path.join(folder, os.path.expanduser(place)))
            return {"file": file, "function": function}
        if all(part.isidentifier() for part in place.split(".")):
            return {"module": place, "function": function}
    return {"source": source, "function": "run"}
