"""What a caller can ask of a run: the command line's options, as plain values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from toolrun.core.errors import UsageError
from toolrun.core.messages import JsonObject
from toolrun.core.spelling import option


@dataclass(frozen=True, eq=False, repr=False, init=False)
class Options:
    """None leaves a setting to the session, the environment or the configuration."""

    config: str | None = None
    profile: str | None = None
    base_url: str | None = None
    model: str | None = None
    api: Literal["chat", "responses", "messages"] | None = None
    tool_calls: Literal["native", "text"] | None = None
    no_stream: bool = False
    idle_timeout: float | None = None
    local: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None

    agent: str | None = None  # a name, or a file
    arg: Mapping[str, Any] | None = None
    system: str | None = None
    system_file: str | None = None
    attach: Sequence[str] | None = None
    output_schema: str | JsonObject | None = None  # a file, or the schema itself

    tools: Sequence[str] | None = None
    no_tools: bool = False
    tool_choice: str | None = None
    only: Sequence[str] | None = None
    no_parallel: bool = False
    bind: Mapping[str, Any] | None = None

    max_turns: int | None = None
    timeout: float | None = None
    max_cost: float | None = None
    token_budget: int | None = None
    context_window: int | None = None
    no_compact: bool = False
    approve: Sequence[str] | None = None
    approve_call: Sequence[str] | None = None
    yes: bool = False
    fail_on_tool_error: bool = False
    sandbox: bool = False
    no_sandbox: bool = False

    continue_: bool = False
    resume: str | None = None
    save: bool | None = None
    record: str | None = None
    replay: str | None = None
    strict_replay: bool = False
    replay_results: bool = False
    verbose: bool = False

    discover_tools: bool = True  # whether ./tools.d counts when no tools are named

    def __init__(self, **given: Any) -> None:
        """Written here because generating it, once more for each subclass, takes a millisecond."""
        assert given.keys() <= self.__dataclass_fields__.keys()
        vars(self).update(given)

    def refuse_together(self, first: str, second: str) -> None:
        if getattr(self, first) and getattr(self, second):
            raise UsageError(f"{option(first)} and {option(second)} cannot go together")
