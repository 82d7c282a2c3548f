"""An Agent's keyword arguments, and the checks that typer makes for a command."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, TypedDict

from toolrun.core.errors import UsageError, did_you_mean
from toolrun.core.messages import JsonObject
from toolrun.core.urls import PATHS
from toolrun.runtime.options import Options

Path = str | os.PathLike[str]
Approver = Callable[[str, JsonObject], bool]


class Keywords(TypedDict, total=False):
    config: Path | None
    profile: str | None
    base_url: str | None
    model: str | None
    api: Literal["chat", "responses", "messages"] | None
    tool_calls: Literal["native", "text"] | None
    no_stream: bool
    idle_timeout: float | None
    local: Path | None
    temperature: float | None
    max_tokens: int | None
    agent: Path | None
    arg: Mapping[str, Any] | None
    system: str | None
    system_file: Path | None
    attach: Path | Sequence[Path] | None
    output_schema: Path | JsonObject | None
    tools: Path | Sequence[Path] | None
    no_tools: bool
    tool_choice: str | None
    only: Sequence[str] | None
    no_parallel: bool
    bind: Mapping[str, Any] | None
    max_turns: int | None
    timeout: float | None
    max_cost: float | None
    token_budget: int | None
    context_window: int | None
    no_compact: bool
    approve: Sequence[str] | Approver | None
    approve_call: Sequence[str] | None
    yes: bool
    fail_on_tool_error: bool
    sandbox: bool
    no_sandbox: bool
    continue_: bool
    resume: str | None
    save: bool
    record: Path | None
    replay: Path | None
    strict_replay: bool
    replay_results: bool
    verbose: bool


_LISTS = ("attach", "tools", "only", "approve", "approve_call")
_COUNTS = ("max_turns", "max_tokens", "token_budget", "context_window")
_AMOUNTS = ("idle_timeout", "timeout", "max_cost")


def options_from(keywords: Mapping[str, Any]) -> Options:
    """Raises TypeError for an unknown keyword, and UsageError for a bad value."""
    for name in keywords.keys() - Keywords.__annotations__.keys():
        raise TypeError(f"Agent takes no argument {name!r}{did_you_mean(name, Keywords.__annotations__)}")
    values = {name: _checked(name, value) for name, value in keywords.items() if value is not None}
    # An empty list is what a filter that matched nothing gives. It must not fall back on everything.
    values["no_tools"] = values.get("no_tools") or values.get("tools") == []
    if values.get("only") == []:
        raise UsageError("only is empty", "pass no_tools=True for no tools, or None for all")
    return Options(**{"save": False, **values}, discover_tools=False)


def as_list(value: Any) -> list[str]:
    return [os.fspath(each) for each in ([value] if isinstance(value, str | os.PathLike) else value)]


def _checked(name: str, value: Any) -> Any:
    if name == "approve" and callable(value):
        return None
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if name in _LISTS:
        try:
            return as_list(value)
        except TypeError:
            raise UsageError(f"{name} must be a string or a list of them, but is {value!r}") from None
    if name not in (*_COUNTS, *_AMOUNTS):
        kinds, words = _kinds_of(name)
        if not isinstance(value, kinds) or (name == "temperature" and not 0 <= value < math.inf):
            raise UsageError(f"{name} must be {words}, but is {value!r}")
    if name in _COUNTS and not (type(value) is int and value > 0):
        raise UsageError(f"{name} must be a whole number above 0, but is {value!r}")
    if name in _AMOUNTS and not (type(value) in (int, float) and 0 < value <= 1e8):
        raise UsageError(f"{name} must be a number above 0, but is {value!r}")
    if name == "api" and value not in PATHS:
        raise UsageError(f"api must be one of {', '.join(PATHS)}, but is {value!r}")
    if value == "" and name != "system":
        raise UsageError(f"{name} was given an empty value")
    return value


def _kinds_of(name: str) -> tuple[Any, str]:
    if Keywords.__annotations__[name] is bool:
        return bool, "True or False"
    others = {
        "temperature": (int | float, "a number of 0 or more"),
        "arg": (Mapping, "a dictionary"),
        "bind": (Mapping, "a dictionary"),
        "output_schema": (str | Mapping, "a path or a dictionary"),
    }
    return others.get(name, (str, "a string"))
