"""The one builder of models, toolboxes and runners, which every command and the Python API use."""

import math
import os
import threading
import time
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolrun.config.layers import Layer, Layers
from toolrun.config.settings import key_variables
from toolrun.core.errors import UsageError
from toolrun.core.rules import Rule, parse_rule
from toolrun.core.secrets import Secrets
from toolrun.core.spelling import option
from toolrun.core.tool import Tool
from toolrun.handlers.dispatch import Handlers
from toolrun.runtime.frontend import Frontend
from toolrun.runtime.layering import layers_for
from toolrun.runtime.options import Options
from toolrun.runtime.toolset import build_toolbox, read_tools, warn_of_protected_work
from toolrun.tools.approval import Approvals
from toolrun.tools.run_context import BUDGETS, Limits, RunContext
from toolrun.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from toolrun.agent.delegation import Delegator
    from toolrun.agent.options import RunOptions
    from toolrun.agent.runner import Runner
    from toolrun.agent.task import Task
    from toolrun.model.model import Model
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
        layers = layers or layers_for(options)
        self.secrets = Secrets(os.environ, key_variables(layers))
        self._rules = [parse_rule(text) for text in options.approve or ()]
        self.run = RunContext(Approvals([*self._rules, *[Rule("*")] * options.yes], frontend.ask_approval))
        self.use(layers)
        self.run.delegate = lambda: self._delegator
        self.agent: Tool | None = None  # the one that the option `agent` names, once a runner is open
        self._models: dict[str | None, Model] = {}  # for nested agents, by profile
        self._connecting = threading.Lock()

    def __exit__(self, kind: Any, error: BaseException | None, traceback: Any) -> Any:
        if isinstance(error, KeyboardInterrupt):
            self.hurry()
        return super().__exit__(kind, error, traceback)

    def use(self, layers: Layers) -> None:
        """Go on under these settings. What has been spent counts against their budgets."""
        self.layers = layers
        self.run.set_limits(Limits(**{name: layers.get(name) for name in BUDGETS}))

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
        """A runner with an empty history, once everything that it needs has been checked.

        Under the option `agent`, it has all the tools until `assign` gives it a task.
        """
        from toolrun.agent.runner import Runner

        run_options = self.run_options()
        # In this order: nothing starts for an untrusted folder, and no server before the keys are known.
        tools = read_tools(self.layers, self.frontend, for_model=True)
        self._choose_agent(tools)
        model = self.connector.connect(self.layers)
        self.use(self.layers)  # to which a recording may have added
        runner = Runner(model, self._toolbox(tools, self.agent and self.agent.name), run_options)
        self.check_approvals(runner.toolbox)
        warn_of_protected_work(self.layers, runner.toolbox, self.frontend)
        if not self.agent:
            runner.check()
        return runner

    def assign(self, runner: "Runner", task: "Task") -> "Runner":
        """A runner for the user's own use of an agent, with its file under the flags. Raises UsageError."""
        from toolrun.agent.runner import Runner

        options = task.options(base := self.run_options(), is_named=True)
        flags = {
            "choice": self.options.tool_choice,
            "output_schema": self.options.output_schema,
            "max_turns": self.options.max_turns,
            "context_window": self.options.context_window,
            "system": self.layers.is_chosen("system") or None,
        }
        kept = {name: getattr(base, name) for name, given in flags.items() if given is not None}
        assigned = Runner(runner.model, task.toolbox(runner.toolbox), options._replace(**kept))
        assigned.check_choice()
        return assigned

    def set_up(self, task: "Task", caller: "Model | None", *, keeps_model: bool = False) -> "Model":
        """Give a called agent the settings of its profile. Returns its model: its caller's, or its own."""
        from toolrun.runtime.agents import SAMPLING

        values = task.settings.values
        if profile := None if keeps_model else values.get("profile"):
            recorded = self.connector.replay.profiles.get(profile, {}) if self.connector.replay else {}
            task.profile = self.layers.config.profiles.get(profile, recorded)
        if profile and not self.layers.get("local"):
            caller = self._model_of(profile)
            task.profile = task.profile | {"system": caller.settings.system}
        names = values.keys() & {*SAMPLING, *(() if keeps_model else ["model"])}
        return (caller or self._model_of(None)).variant({name: values[name] for name in names})

    def _model_of(self, profile: str | None) -> "Model":
        with self._connecting:
            if profile not in self._models:
                flags = {"config": self.layers.config.path, "replay": self.options.replay}
                layers = (
                    Layers(flags, agent=Layer("an agent", {"profile": profile})) if profile else self.layers
                )
                self._models[profile] = self.connector.connect(layers)
            return self._models[profile]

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

    @cached_property
    def _delegator(self) -> "Delegator":
        from toolrun.agent.delegation import Delegator

        return Delegator(self.set_up, self.run_options(), self.options.max_turns)

    def _choose_agent(self, tools: list[Tool]) -> None:
        if self.layers.get("agent"):
            from toolrun.runtime.agents import find_agent, with_agent

            self.agent = find_agent(self.layers, tools)
            self.use(with_agent(self.layers, self.agent))
        elif self.options.arg:
            raise UsageError(f"{option('arg')} needs {option('agent')}", f"for a tool, use {option('bind')}")

    def _toolbox(self, tools: list[Tool], needed: str | None) -> Toolbox:
        if self.options.replay_results and (replay := self.connector.replay):
            tools, self.run.stand_in = replay.without_servers(tools), replay.stand_in
        handlers = Handlers(self.secrets, self.frontend.warn, self.frontend.server_failed)
        self.callback(lambda: handlers.close(self.deadline - time.monotonic()))
        try:
            return build_toolbox(self.layers, tools, handlers, self.secrets, needed)
        except BaseException:
            handlers.close(0)
            raise
