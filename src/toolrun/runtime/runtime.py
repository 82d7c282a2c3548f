"""The one builder of models, toolboxes and runners, which every command and the Python API use."""

import math
import os
import time
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolrun.config.layers import Layers
from toolrun.config.settings import key_variables
from toolrun.core.secrets import Secrets
from toolrun.core.spelling import option
from toolrun.core.tool import Tool
from toolrun.handlers.dispatch import Handlers
from toolrun.runtime.frontend import Frontend
from toolrun.runtime.layering import layers_for
from toolrun.runtime.options import Options
from toolrun.runtime.toolset import build_toolbox, read_tools
from toolrun.tools.approval import Approvals
from toolrun.tools.rules import Rule, parse_rule
from toolrun.tools.run import Limits, RunContext
from toolrun.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from toolrun.agent.options import RunOptions
    from toolrun.agent.runner import Runner
    from toolrun.runtime.connector import Connector


class Runtime(ExitStack):
    """All that one command, or one Agent, has opened. Leaving it closes that.

    `deadline` is by the monotonic clock. It stops nothing, but closing tries to keep within it.
    """

    def __init__(
        self, options: Options, frontend: Frontend, deadline: float = math.inf, layers: Layers | None = None
    ) -> None:
        super().__init__()
        self.options, self.frontend, self.deadline = options, frontend, deadline
        self.layers = layers or layers_for(options)
        self.secrets = Secrets(os.environ, key_variables(self.layers))
        self._rules = [parse_rule(text) for text in options.approve or ()]
        self.run = RunContext(
            Approvals([*self._rules, *[Rule("*")] * options.yes], frontend.ask_approval),
            Limits(max_cost=self.layers.get("max_cost"), token_budget=self.layers.get("token_budget")),
        )

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> Any:
        if isinstance(error, KeyboardInterrupt):
            self.hurry()
        return super().__exit__(kind, error, traceback)

    def hurry(self) -> None:
        """Give handlers little time to end, because somebody is waiting for a stop."""
        self.deadline = -math.inf

    @cached_property
    def connector(self) -> "Connector":
        from toolrun.runtime.connector import Connector

        return Connector(self.options, self, self.secrets, self.frontend)

    def open_toolbox(self, *, for_model: bool = False, needed: str | None = None) -> Toolbox:
        """The tools, with handlers of their own. Only the MCP server that may have `needed` starts."""
        return self._toolbox(read_tools(self.layers, self.frontend, for_model=for_model), needed)

    def open_runner(self) -> "Runner":
        """A runner with an empty history, once everything that it needs has been checked."""
        from toolrun.agent.runner import Runner

        run_options = self.run_options()
        # In this order: nothing starts for an untrusted folder, and no server before the keys are known.
        tools = read_tools(self.layers, self.frontend, for_model=True)
        model = self.connector.connect(self.layers)
        runner = Runner(model, self._toolbox(tools, None), run_options)
        self.check_approvals(runner.toolbox)
        runner.check()
        return runner

    def run_options(self) -> "RunOptions":
        from toolrun.agent.options import RunOptions
        from toolrun.model.output_schema import OutputSchema

        options, schema = self.options, self.options.output_schema
        return RunOptions(
            choice=options.tool_choice or "auto",
            parallel=not options.no_parallel,
            max_turns=int(self.layers.get("max_turns", 25)),
            output_schema=None if schema is None else OutputSchema.load(schema),
            fail_on_tool_error=options.fail_on_tool_error,
            context_window=int(self.layers.get("context_window", 0)) or None,
            compact=self.layers.get("compact", True),
        )

    def check_approvals(self, toolbox: Toolbox) -> None:
        """Raise UsageError for an approval that fits no tool."""
        for rule in self._rules:
            toolbox.require_fit(option("approve"), rule)

    def _toolbox(self, tools: list[Tool], needed: str | None) -> Toolbox:
        handlers = Handlers(self.secrets, self.frontend.warn, self.frontend.server_failed)
        self.callback(lambda: handlers.close(self.deadline - time.monotonic()))
        try:
            return build_toolbox(self.layers, tools, handlers, self.secrets, needed)
        except BaseException:
            handlers.close(0)
            raise
