"""Runs Python handlers, one call at a time: `python worker.py FOLDER_TO_IMPORT_FROM`.

This file runs in the tool's interpreter, which may be as old as 3.8 and have nothing installed. It starts
for every run, so it imports only what the call at hand needs.

A request is a line of JSON on stdin. The answer's fields are "started", "loaded", any number of "text",
perhaps "files" or "returned_none", and last "failure" and "private". Neighbours may share a message. The
failure is a verb and a cause, or null if all went well. A worker whose source files have changed sends only
the last two.
The messages share stdout with what the handler prints, since a command such as `ssh` or `docker run` passes
on no other pipe. Each is JSON and a NUL, cut into lines that start with the request's "mark".
"""

from __future__ import annotations

import os
import sys

if __name__ == "__main__" and os.path.realpath(sys.path[0]) == os.path.dirname(os.path.realpath(__file__)):
    del sys.path[0]  # toolrun's own modules must not hide a handler's

import json
import signal
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

MOST_FRAMES = 3
PIECE = 1 << 15  # characters of the result in one message
FRAME = 4000 if sys.platform == "linux" else 480  # a pipe takes this much in one piece, whoever else writes
NOT_LOADED = ("", "could not be loaded")
RAISED = ("failed with an exception", "")

# Where an agent framework's tool keeps its code: in a method that a subclass writes, or in an attribute.
TOOL_METHODS = ("_run", "forward", "_arun")
TOOL_ATTRIBUTES = ("__wrapped__", "func", "function", "_real_fn", "fn", "coroutine")
# The annotations of parameters that a framework fills in itself.
INJECTED = r"RunContext(Wrapper)?|Tool(Context|Runtime)|RunnableConfig|\w+ForToolRun|Injected[A-Z]\w+"

STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep

served: Any = None  # the one module that this worker is for
event_loop: Any = None
baseline: dict[str, Any] = {}  # the `state` that each call starts with
private = False  # whether an import inside a function has changed the baseline, which is then that one's
sources: dict[
    str, tuple[Any, Any]
] = {}  # by path, the `stamp` and the bytecode file of the handler's modules
instances: dict[type, Any] = {}  # of the classes whose methods are handlers
looked_up: set[str] = set()  # the functions that have been asked for
seen: set[str] = set()  # the modules that have been looked at for `sources`


def main() -> None:
    # A handler may read, close or redirect any of the standard descriptors, so the protocol has its own.
    requests, stdout, stderr = os.fdopen(os.dup(0), "rb"), os.dup(1), os.dup(2)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    add_import_folder(sys.argv.pop())
    pid, folder, ending = os.getpid(), os.getcwd(), False
    seen.update(sys.modules)

    def send(**fields: Any) -> None:
        if os.getpid() != pid:  # the handler forked, and its child came back here
            os._exit(0)
        flush([*streams, sys.stdout, sys.stderr])
        message = json.dumps(fields).encode() + b"\0"
        for pipe in (stderr, stdout) if "loaded" in fields else (stdout,):
            os.set_blocking(pipe, True)  # a child, such as node, may have changed that
            for start in range(0, len(message), FRAME):
                os.write(pipe, mark + message[start : start + FRAME] + b"\n")

    def terminate(number: int, _frame: object) -> None:
        import gc
        import io

        signal.signal(number, signal.SIG_DFL)
        flush([each for each in gc.get_objects() if issubclass(type(each), io.IOBase)])
        if ending:  # stop waiting for a thread or an `atexit` function, and go on with the others
            raise SystemExit(1)
        os.kill(pid, number)

    def forget_terminate() -> None:  # a forked child would write the parent's buffers a second time
        if signal.getsignal(signal.SIGTERM) is terminate:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    signal.signal(signal.SIGTERM, terminate)
    os.register_at_fork(after_in_child=forget_terminate)
    for line in requests:
        request = json.loads(line)
        mark = request["mark"].encode()
        os.chdir(baseline.get("cwd", folder))  # another tool may have replaced the folder
        # New ones each time, because a handler may have closed or rewrapped the last.
        os.dup2(stdout, 1)
        os.dup2(stderr, 2)
        streams = [open(each, "w", 1, "utf-8", "backslashreplace", closefd=False) for each in (1, 2)]  # noqa: SIM115
        sys.stdout, sys.stderr = streams
        text, outcome = ("", {"failure": ("", "is out of date")}) if is_stale() else answer(request, send)
        last = max(len(text) - 1, 0) // PIECE * PIECE
        for start in range(0, last, PIECE):
            send(text=text[start : start + PIECE])
        send(text=text[last:], **outcome, private=private)
        if baseline:
            restore(baseline)
    ending = True


def flush(files: list[Any]) -> None:
    for file in files:
        with suppress(Exception):
            file.flush()


def state() -> dict[str, Any]:
    """What is undone after a call. A variable's name follows a "$"."""
    os.umask(umask := os.umask(0o077))
    found = {f"${name}": value for name, value in os.environ.items()}
    with suppress(OSError):  # the folder has been removed
        found["cwd"] = os.getcwd()
    return {**found, "umask": umask, "path": sys.path[:]}


def restore(wanted: dict[str, Any]) -> None:
    for key in differences(state(), wanted):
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
        before, machinery._find_and_load = state(), find_and_load
        try:
            return find_and_load(name, *arguments)
        finally:
            machinery._find_and_load = watched
            note_sources()
            for key in differences(before, after := state()):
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
    return path.startswith((__file__, "<frozen ", STANDARD_LIBRARY)) or "-packages" + os.sep in path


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


def add_import_folder(folder: str) -> None:
    """After the standard library, so that a tool called calendar.py or json.py breaks nothing."""
    if folder not in sys.path:
        installed = (index for index, path in enumerate(sys.path) if path.endswith("-packages"))
        sys.path.insert(next(installed, len(sys.path)), folder)


def answer(request: dict[str, Any], send: Callable[..., None]) -> tuple[str, dict[str, Any]]:
    """Make the call. Returns the text of its result or its error, and the fields that follow that."""
    if request["function"] not in looked_up:  # the first look may run code, and end the process
        looked_up.add(request["function"])
        send(started=True)
    failure = NOT_LOADED
    try:
        found = load(request)
        function = held_function(found, request["function"].rpartition(".")[2]) or found
        send(started=True, loaded=True)
        failure = "was not run", "its arguments do not fit the function's types"
        arguments = convert_fields(request["arguments"], innermost(function))
        failure = RAISED
        call = found if function is found or is_called_whole(found, arguments) else function
        value = finish(call(**{**stand_ins(function, arguments), **arguments}))
        if getattr(found, "response_format", None) == "content_and_artifact":
            value = value[0]  # the rest is not meant for a model
        failure = "", "ran, but its result cannot be written as JSON"
        paths = value if isinstance(value, (list, tuple)) else [value]
        if paths and all(is_a(type(path), "pathlib", "PurePath") for path in paths):
            return "", {"files": [os.path.abspath(path) for path in paths], "failure": None}
        return as_text(value), {"returned_none": value is None, "failure": None}
    except SystemExit as stop:
        text = "" if stop.code is None else f"sys.exit({stop.code!r})"
        failure = "failed", "it tried to exit"
    except BaseException as error:
        text = describe(error, with_frames=failure in (NOT_LOADED, RAISED))
    return text, {"started": True, "failure": failure}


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
        baseline.update(state())  # a module that reads a .env file does so only once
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
        baseline.update(state())
    return instances[kind]


def innermost(function: Any) -> Any:
    for _ in range(20):  # a proxy may have every attribute
        function = getattr(function, "__wrapped__", function)
    return function


def code_of(function: Any) -> Any:
    code = getattr(innermost(function), "__code__", None)
    return code if isinstance(code, type(main.__code__)) else None


def takes_self(function: Any) -> bool:
    return bool(code := code_of(function)) and code.co_varnames[: code.co_argcount][:1] == ("self",)


def is_own_code(function: Any) -> bool:
    return bool(code := code_of(function)) and not is_library(code.co_filename)


def is_tool_class(kind: Any) -> bool:
    return (
        isinstance(kind, type)
        and any(is_own_code(getattr(kind, name, None)) for name in TOOL_METHODS)
        and (hasattr(kind, "description") or "description" in getattr(kind, "model_fields", ()))
    )


def tool_label(value: Any) -> Any:
    """What holds the `name` and the `description`, if this is a framework's tool."""
    for holder in (value, getattr(value, "metadata", None)):
        if isinstance(getattr(holder, "name", None), str) and hasattr(holder, "description"):
            return holder
    return None


def held_function(value: Any, name: str) -> Any:
    """The function inside the object that a framework's decorator left in its place, if this is one.

    Any other callable is left whole, since its wrapper may be a cache or a guard.
    """
    if isinstance(value, (type, type(main))):
        return None
    if tool_label(value):
        for attribute in (*TOOL_METHODS, *TOOL_ATTRIBUTES):
            if is_own_code(function := getattr(value, attribute, None)):
                return function
    elif callable(value):
        return None
    level = [value]
    for _ in range(4):
        level = [part for each in level for part in parts_of(each)][:1000]
        for each in level:
            if isinstance(each, type(main)) and each.__name__ == name:
                return each
    return None


def is_called_whole(tool: Any, arguments: dict[str, Any]) -> bool:
    """Whether a tool's `__call__` does work that counts: the user's own, or setting up for `forward`."""
    import inspect

    with suppress(TypeError, ValueError):  # it is not called in this way
        inspect.signature(tool).bind(**arguments)
        return hasattr(tool, "forward") or is_own_code(type(tool).__call__)
    return False


def parts_of(value: Any) -> list[Any]:
    """An object's attributes, or the variables that a function has closed over."""
    with suppress(Exception):
        if isinstance(value, type(main)):
            return [cell.cell_contents for cell in value.__closure__ or ()]
        if not isinstance(value, (type, type(sys))):
            return list(vars(value).values())
    return []


def is_injected(function: Any, name: str) -> bool:
    """Whether a parameter is one that a framework fills in, and a model never does."""
    function = innermost(function)
    with suppress(AttributeError, KeyError, NameError):  # from 3.14 on, annotations are evaluated here
        if marks_injection(function.__annotations__[name], function.__globals__):
            return True
    return name[:2] == name[-2:] == "__"


def marks_injection(hint: Any, scope: dict[str, Any]) -> bool:
    import re

    if isinstance(hint, str):
        try:
            hint = eval(hint, scope)
        except Exception:  # a name that only type checkers see
            return bool(re.match(rf"(\w+\.)*({INJECTED}|Context)\b", hint))
    if hasattr(hint, "__metadata__") or is_union(hint):
        parts = (*hint.__args__, *getattr(hint, "__metadata__", ()))
        return any(marks_injection(part, scope) for part in parts if not isinstance(part, str))
    kind = getattr(hint, "__origin__", hint)
    kind = kind if isinstance(kind, type) else type(kind)
    file = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    return bool(re.fullmatch(INJECTED, kind.__name__)) or (kind.__name__ == "Context" and is_library(file))


def is_union(hint: Any) -> bool:
    origin = getattr(hint, "__origin__", hint)
    return str(origin) == "typing.Union" or type(hint).__name__ in ("UnionType", "Union")


def stand_ins(function: Any, given: Any) -> dict[str, Any]:
    """Values for the framework's own parameters, where the function can do without the real ones."""

    async def ignore(*_: Any, **__: Any) -> None:
        pass

    code = None if hasattr(function, "__wrapped__") else code_of(function)  # a wrapper may supply its own
    found: dict[str, Any] = {}
    for name in code.co_varnames[: code.co_argcount + code.co_kwonlyargcount] if code else ():
        if name == "__event_emitter__":  # Open WebUI's status line
            found[name] = ignore
        elif name not in given and is_injected(function, name) and not reads(code, name):
            found[name] = None
    return found


def reads(code: Any, name: str) -> bool:
    import dis

    uses = (each.argval for each in dis.get_instructions(code) if "FAST" in each.opname)
    return name in code.co_cellvars or any(name in (use if type(use) is tuple else (use,)) for use in uses)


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


def finish(value: Any) -> Any:
    """Await a coroutine, and run a generator to its end."""
    global event_loop
    if hasattr(type(value), "__await__"):
        import asyncio

        # One loop for all calls: a client that a module keeps is tied to the loop that first used it.
        event_loop = event_loop or asyncio.new_event_loop()
        asyncio.set_event_loop(event_loop)
        value = event_loop.run_until_complete(value)
    return list(value) if hasattr(type(value), "__next__") else value


def describe(error: BaseException, with_frames: bool) -> str:
    """The exception, what caused it, and the innermost places in the handler's own code."""
    import traceback

    causes = [error.__cause__] if error.__cause__ else []
    if type(error).__name__.endswith("ExceptionGroup"):
        causes += getattr(error, "exceptions", ())[:MOST_FRAMES]
    lines = [headline(error), *(f"  caused by {headline(cause)}" for cause in causes)]
    places = [
        f"  at {os.path.basename(frame.filename)}:{frame.lineno} in {frame.name}"
        for frame in reversed(traceback.extract_tb(error.__traceback__ if with_frames else None))
        if not is_library(frame.filename)
    ]
    return "\n".join(lines + list(dict.fromkeys(places))[:MOST_FRAMES])


def headline(error: BaseException) -> str:
    message = ""
    with suppress(Exception):  # a handler's own __str__ can fail too
        message = "\n".join([str(error), *getattr(error, "__notes__", ())]).strip()
    return type(error).__name__ + (message and f": {message}")


def is_a(kind: Any, module: str, name: str) -> bool:
    """`issubclass` without the import: if no handler has loaded the module, nothing can be of its class."""
    base = getattr(sys.modules.get(module), name, None)
    return base is not None and isinstance(kind, type) and issubclass(kind, base)


def as_text(value: Any) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, default=as_json)


def as_json(value: Any) -> Any:
    kind = type(value)
    if hasattr(kind, "model_dump"):
        return value.model_dump(mode="json")
    if hasattr(kind, "__dataclass_fields__"):
        return {field.name: getattr(value, field.name) for field in sys.modules["dataclasses"].fields(value)}
    if is_a(kind, "enum", "Enum"):
        return value.value
    if hasattr(kind, "isoformat"):
        return value.isoformat()
    if hasattr(kind, "tolist"):
        return value.tolist()
    if is_written_as_text(kind):
        return str(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    raise TypeError(f"a value of type {kind.__name__} is not JSON; return text, numbers, lists or dicts")


def is_written_as_text(kind: Any) -> bool:
    return is_a(kind, "pathlib", "PurePath") or is_a(kind, "uuid", "UUID") or is_a(kind, "decimal", "Decimal")


def convert_fields(values: dict[str, Any], owner: Any) -> dict[str, Any]:
    """Convert `values` by the annotations of a function, or of a class and its bases."""
    converted = dict(values)
    for each in reversed(getattr(owner, "__mro__", [owner])):
        module = sys.modules.get(getattr(each, "__module__", ""))
        scope = getattr(each, "__globals__", getattr(module, "__dict__", {}))
        try:
            hints = getattr(each, "__annotations__", {})
        except NameError:  # from 3.14 on, they are evaluated here
            continue
        converted.update(
            {name: convert(values[name], hints[name], scope) for name in values if name in hints}
        )
    return converted


def convert(value: Any, hint: Any, scope: dict[str, Any]) -> Any:
    """A JSON value as an instance of the annotated type. What is not understood stays as it is."""
    hint = evaluate(hint, scope)
    origin, parts = getattr(hint, "__origin__", hint), getattr(hint, "__args__", ())
    if value is None or hint is type(value):
        return value
    if is_union(hint):
        return convert_union(value, [evaluate(part, scope) for part in parts], scope)
    if hasattr(origin, "model_validate"):
        return origin.model_validate_json(json.dumps(value))  # a strict model takes a date only from JSON
    if is_a(origin, "enum", "Enum"):
        return origin(value)
    if isinstance(value, dict):
        return convert_object(value, origin, parts, scope)
    if isinstance(value, list):
        fixed = origin is tuple and len(parts) == len(value) and ... not in parts
        hints = parts if fixed else (parts[:1] or (None,)) * len(value)
        items = [convert(item, hints[index], scope) for index, item in enumerate(value)]
        return origin(items) if origin in (tuple, set, frozenset) else items
    if hasattr(origin, "fromisoformat"):
        return origin.fromisoformat(value.replace("Z", "+00:00"))
    return origin(str(value)) if is_written_as_text(origin) else value


def convert_object(value: dict[str, Any], origin: Any, parts: tuple[Any, ...], scope: dict[str, Any]) -> Any:
    if hasattr(origin, "__dataclass_fields__") or hasattr(origin, "__total__"):  # or a TypedDict
        return origin(**convert_fields(value, origin))
    if len(parts) != 2:
        return value
    key_type = evaluate(parts[0], scope)
    return {
        int(key) if key_type is int else convert(key, key_type, scope): convert(item, parts[1], scope)
        for key, item in value.items()
    }


def convert_union(value: Any, hints: list[Any], scope: dict[str, Any]) -> Any:
    """The first member that makes something of the value, unless one takes it as it is."""
    if type(value) in hints:
        return value
    errors = []
    for hint in hints:
        try:
            converted = convert(value, hint, scope)
        except (TypeError, ValueError, AttributeError, ArithmeticError) as error:
            errors.append(error)
        else:
            if converted is not value and (type(converted) is not list or repr(converted) != repr(value)):
                return converted
    if errors and len(errors) == len([hint for hint in hints if hint is not type(None)]):
        raise errors[0]
    return value


def evaluate(hint: Any, scope: dict[str, Any]) -> Any:
    """The type behind a quoted annotation, `Annotated`, `NotRequired` or a `type` alias."""
    hint = getattr(hint, "__forward_arg__", hint)
    if isinstance(hint, str):
        try:
            found = eval(hint, scope)
        except Exception:  # a name that only type checkers see, or syntax that is too new for this Python
            return None
        return None if found == hint else evaluate(found, scope)
    if hasattr(hint, "__metadata__") or str(getattr(hint, "__origin__", "")).endswith("Required"):
        return evaluate(hint.__args__[0], scope)
    return evaluate(hint.__value__, scope) if type(hint).__name__ == "TypeAliasType" else hint


if __name__ == "__main__":
    main()
