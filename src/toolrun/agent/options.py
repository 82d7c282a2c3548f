"""How one prompt is to be run."""

from collections.abc import Sequence
from typing import NamedTuple

from toolrun.core.rules import Rule
from toolrun.model.output_schema import OutputSchema
from toolrun.tools.run_context import NO_LIMITS, Limits


class RunOptions(NamedTuple):
    choice: str = "auto"  # "required", "none" or a tool's name
    parallel: bool = True
    max_turns: int = 25
    output_schema: OutputSchema | None = None
    fail_on_tool_error: bool = False
    context_window: int | None = None  # tokens
    compact: bool = True
    reports_calls: bool = True  # false keeps only each tool's latest in Finished, and so in memory
    # An agent's own:
    system: str | None = None
    limits: Limits = NO_LIMITS
    rules: Sequence[Rule] = ()
