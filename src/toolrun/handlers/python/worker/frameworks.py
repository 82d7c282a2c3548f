"""Tools that were written for an agent framework: where their code is, and what the framework would pass."""

from __future__ import annotations

import sys
from contextlib import suppress

from toolrun.handlers.python.worker.state import is_library
from toolrun.handlers.python.worker.values import is_union

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Where an agent framework's tool keeps its code: in a method that a subclass writes, or in an attribute.
TOOL_METHODS = ("_run", "forward", "_arun")
TOOL_ATTRIBUTES = ("__wrapped__", "func", "function", "_real_fn", "fn", "coroutine")
# The annotations of parameters that a framework fills in itself.
INJECTED = r"RunContext(Wrapper)?|Tool(Context|Runtime)|RunnableConfig|\w+ForToolRun|Injected[A-Z]\w+"

FUNCTION = type(is_library)


def innermost(function: Any) -> Any:
    for _ in range(20):  # a proxy may have every attribute
        function = getattr(function, "__wrapped__", function)
    return function


def code_of(function: Any) -> Any:
    code = getattr(innermost(function), "__code__", None)
    return code if isinstance(code, type(innermost.__code__)) else None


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
    if isinstance(value, (type, FUNCTION)):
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
            if isinstance(each, FUNCTION) and each.__name__ == name:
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
        if isinstance(value, FUNCTION):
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
