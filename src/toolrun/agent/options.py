"""How one prompt is to be run."""

from typing import NamedTuple

from toolrun.model.output_schema import OutputSchema


class RunOptions(NamedTuple):
    choice: str = "auto"  # "required", "none" or a tool's name
    parallel: bool = True
    max_turns: int = 25
    output_schema: OutputSchema | None = None
    fail_on_tool_error: bool = False
    context_window: int | None = None  # tokens
    compact: bool = True
