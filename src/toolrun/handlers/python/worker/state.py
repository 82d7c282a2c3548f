"""What a worker keeps from call to call: the state that each starts with, and the files that it loaded."""

from __future__ import annotations

import os
import sys
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The worker's own files are no handler's either.
LIBRARIES = (os.path.dirname(__file__) + os.sep, "<frozen ", os.path.dirname(os.__file__) + os.sep)

baseline: dict[str, Any] = {}  # the `snapshot` that each call starts with
private = False  # whether an import inside a function has changed the baseline, which is then that one's
sources: dict[str, tuple[Any, Any]] = {}  # by path, each handler module's `stamp` and bytecode file
seen: set[str] = set()  # the modules that have been looked at for `sources`


def snapshot() -> dict[str, Any]:
    """What is undone after a call. A variable's name follows a "$"."""
    os.umask(umask := os.umask(0o077))
    found = {f"${name}": value for name, value in os.environ.items()}
    with suppress(OSError):  # the folder has been removed
        found["cwd"] = os.getcwd()
    return {**found, "umask": umask, "path": sys.path[:]}


def is_private() -> bool:
    return private


def restore(wanted: dict[str, Any]) -> None:
    for key in differences(snapshot(), wanted):
        if key == "cwd":
            os.chdir(wanted[key])
        elif key == "umask":
            os.umask(wanted[key])
        elif key == "path":
            sys.path[:] = wanted[key]
        elif key in wanted:
            os.environ[key[1:]] = wanted[key]
        else:
            del os.environ[key[1:]]


def differences(one: dict[str, Any], other: dict[str, Any]) -> list[str]:
    return [] if one == other else [key for key in {*one, *other} if one.get(key) != other.get(key)]


def watch_imports() -> None:
    """Keep what an import inside a function sets up: it happens once, so it could never be redone."""
    machinery: Any = sys.modules["_frozen_importlib"]
    find_and_load = machinery._find_and_load  # both `import` and `import_module` come through here

    def watched(name: str, *arguments: Any) -> Any:
        global private
        if name in sys.modules:
            return find_and_load(name, *arguments)
        before, machinery._find_and_load = snapshot(), find_and_load
        try:
            return find_and_load(name, *arguments)
        finally:
            machinery._find_and_load = watched
            note_sources()
            for key in differences(before, after := snapshot()):
                private = True
                if key in after:
                    baseline[key] = after[key]
                else:
                    baseline.pop(key, None)

    machinery._find_and_load = watched


def note_sources() -> None:
    for name in set(sys.modules) - seen:
        seen.add(name)
        with suppress(AttributeError, KeyError, TypeError):
            fields = object.__getattribute__(sys.modules[name], "__dict__")  # a lazy module stays asleep
            if not is_library(path := os.path.abspath(fields["__file__"])):
                sources.setdefault(path, (stamp(path), getattr(fields.get("__spec__"), "cached", None)))


def is_library(path: str) -> bool:
    return path.startswith(LIBRARIES) or "-packages" + os.sep in path


def stamp(path: str) -> object:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_mtime_ns, status.st_size, status.st_ino
    return None


def is_stale() -> bool:
    changed = [bytecode for path, (loaded, bytecode) in sources.items() if stamp(path) != loaded]
    for bytecode in filter(None, changed):
        with suppress(OSError):  # Python would trust it after an edit of the same length in the same second
            os.remove(bytecode)
    return bool(changed)
