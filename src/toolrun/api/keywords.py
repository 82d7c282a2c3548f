"""An Agent's keyword arguments, and the checks that typer makes for a command."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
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


# Whether a value will do, and what it must be.
_Check = tuple[Callable[[Any], bool], str]


def _one_of(*choices: str) -> _Check:
    return lambda value: value in choices, f"one of {', '.join(choices)}"


def _is_list(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_temperature(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < math.inf


_TEXT: _Check = lambda value: isinstance(value, str), "a string"
_FLAG: _Check = lambda value: isinstance(value, bool), "True or False"
_LIST: _Check = _is_list, "a string or a list of them"
_COUNT: _Check = lambda value: type(value) is int and value > 0, "a whole number above 0"
_AMOUNT: _Check = lambda value: type(value) in (int, float) and 0 < value <= 1e8, "a number above 0"
_MAPPING: _Check = lambda value: isinstance(value, Mapping), "a dictionary"
_CHECKS: dict[str, _Check] = {
    **{name: _FLAG if kind is bool else _TEXT for name, kind in Keywords.__annotations__.items()},
    **dict.fromkeys(("attach", "tools", "only", "approve", "approve_call"), _LIST),
    **dict.fromkeys(("max_turns", "max_tokens", "token_budget", "context_window"), _COUNT),
    **dict.fromkeys(("idle_timeout", "timeout", "max_cost"), _AMOUNT),
    **dict.fromkeys(("arg", "bind"), _MAPPING),
    "api": _one_of(*PATHS),
    "tool_calls": _one_of("native", "text"),
    "temperature": (_is_temperature, "a number of 0 or more"),
    "output_schema": (lambda value: isinstance(value, str | Mapping), "a path or a dictionary"),
}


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
    if name == "approve" and callable(value):  # it is no rule, and the frontend has it
        return None
    fits, wanted = check = _CHECKS[name]
    with suppress(TypeError):  # from what is no path, or no list of them
        value = as_list(value) if check is _LIST else os.fspath(value)
    if not fits(value):
        raise UsageError(f"{name} must be {wanted}, but is {value!r}")
    if name != "system" and "" in (value if check is _LIST else [value]):
        raise UsageError(f"{name} was given an empty value")
    return value
