"""From the options to an agent with its session: what `once` and `chat` run."""

import os
from contextlib import ExitStack
from typing import Self

from toolrun.agent.agent import Agent, Listener
from toolrun.agent.session import Session, SessionInfo, find, latest
from toolrun.cli.options import Options
from toolrun.cli.output import say, warn
from toolrun.cli.setup import approvals_for, ask_for_trust, load_toolbox, read_tools
from toolrun.config.layers import Layers
from toolrun.core.errors import UsageError
from toolrun.core.events import Event, Finished
from toolrun.core.messages import JsonObject, Message
from toolrun.core.secrets import Secrets
from toolrun.handlers.runner import Handlers
from toolrun.runtime.connector import Connector, rules_for
from toolrun.runtime.resuming import resumed_layers, settings_to_keep
from toolrun.tools.approval import Answer
from toolrun.ui.view import View


class CliSession(ExitStack):
    """Entering it checks the configuration and loads the tools. Leaving it stops all that they started."""

    agent: Agent
    session: Session
    layers: Layers
    resumed: SessionInfo | None
    _connector: Connector

    def __init__(self, options: Options, command: str) -> None:
        super().__init__()
        self.options, self._command = options, command
        self.view = View()  # asks for approval, and shows warnings, while no other is given to `run`

    def __enter__(self) -> Self:
        try:
            self._open()
        except BaseException:
            self.close()
            raise
        return self

    def run(self, prompt: Message | None, view: View, listener: Listener | None = None) -> Finished:
        """Run a prompt, or go on without one. The view, and `listener`, get every event."""

        def tell(event: Event) -> None:
            view(event)
            if listener:
                listener(event)

        if self.agent.history.held_calls:
            self._check_held_calls(prompt, view)
        idle, self.view = self.view, view
        self.session.settings = settings_to_keep(self.layers, self.agent)
        try:
            finished = self.agent.run(prompt, tell)._replace(session=self.session.id)
        finally:
            self.view = idle
        tell(finished)
        return finished

    def reconfigure(self, options: Options) -> None:
        """Switch to another profile, model or system prompt. If that fails, nothing changes."""
        layers = resumed_layers(self._kept, options)
        self.agent.change(model=self._connector.connect(layers))
        self.options, self.layers = options, layers

    def reload_tools(self) -> None:
        """Read the tool files again, with fresh workers. If that fails, the old tools stay."""
        handlers = self.enter_context(Handlers(self._secrets, warn))
        old = self.agent.toolbox
        try:
            self.agent.change(
                toolbox=load_toolbox(
                    self.layers, read_tools(self.layers, True, ask_for_trust), handlers, self._secrets
                )
            )
        except BaseException:
            handlers.close()
            raise
        old.handlers.close()

    def new_session(self) -> None:
        self.session.close()
        self._start_session(None)
        self.session.saving = self.layers.get("save", True)
        self.agent.history = self.session.history

    def _open(self) -> None:
        options = self.options
        if options.json and options.events:
            raise UsageError(
                "--json and --events cannot go together", "the last event has the fields of --json"
            )
        self.resumed = self._find_session()
        self._start_session(self.resumed)
        self._kept = self.session.settings
        if self.resumed and options.continue_ and not options.quiet:
            say(f"continuing session {self.resumed.id}: {self.resumed.title[:60]}")
        if self.resumed and self.resumed.cwd != os.getcwd():
            warn(f"the session was started in {self.resumed.cwd}; its tools now run in this folder")
        self.layers = layers = resumed_layers(self._kept, options)
        self.session.saving &= layers.get("save", True)
        rules = rules_for(options, layers)
        self._secrets = Secrets(os.environ)
        self._connector = Connector(options, self, self._secrets, lambda text: self.view.log(text))
        quiet = options.quiet or self._command == "chat"  # its banner names the tools
        tools = read_tools(layers, quiet, ask_for_trust)
        model = self._connector.connect(layers)
        toolbox = load_toolbox(
            layers, tools, self.enter_context(Handlers(self._secrets, warn)), self._secrets
        )
        approvals = approvals_for(options, toolbox, self._ask)
        self.agent = Agent(model, toolbox, self.session.history, approvals, rules)
        self.agent.check()
        toolbox.handlers.warm([toolbox.tools[name] for name in toolbox.tools if name in toolbox.allowed])

    def _check_held_calls(self, prompt: Message | None, view: View) -> None:
        names = ", ".join(dict.fromkeys(call.name for call in self.agent.history.held_calls))
        if prompt:
            view.log(f"warning: there is a new prompt, so what waited for approval is not run: {names}")
        elif self.resumed and self.resumed.cwd != os.getcwd():
            raise UsageError(f"{names} was meant to run in {self.resumed.cwd}", "resume from that folder")
        elif self.resumed and not self.session.saving:
            message = f"{names} would run without the session recording it, and so could run again"
            raise UsageError(message, "resume without --no-save")

    def _ask(self, name: str, arguments: JsonObject) -> Answer | None:
        return self.view.ask(name, arguments)

    def _find_session(self) -> SessionInfo | None:
        if self.options.continue_ and self.options.resume is not None:
            raise UsageError("--continue and --resume cannot go together")
        if self.options.resume is not None:
            return find(self.options.resume)
        return latest(self._command) if self.options.continue_ else None

    def _start_session(self, resumed: SessionInfo | None) -> None:
        self.session = Session(self._command, lambda text: self.view.log(f"warning: {text}"), resumed)
        self.callback(self.session.close)
