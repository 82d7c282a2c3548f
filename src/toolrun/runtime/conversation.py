"""A conversation that goes on from prompt to prompt, and can be saved and resumed."""

import math
import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Self

from toolrun.agent.runner import Runner
from toolrun.agent.session import Session, SessionInfo, find, latest
from toolrun.agent.task import Task
from toolrun.core.errors import UsageError
from toolrun.core.messages import Message
from toolrun.core.spelling import option
from toolrun.runtime.agents import find_agent, with_agent
from toolrun.runtime.frontend import Frontend
from toolrun.runtime.options import Options
from toolrun.runtime.resuming import resumed_layers, settings_to_keep
from toolrun.runtime.runtime import Runtime
from toolrun.tools.toolbox import Toolbox


class Conversation:
    """A runner with its session: what `once`, `chat` and an Agent hold. `command` is which of those.

    Making one checks the configuration and loads the tools. Leaving it stops all that they started.
    """

    def __init__(
        self, options: Options, frontend: Frontend, command: str, deadline: float = math.inf
    ) -> None:
        self._frontend, self._command = frontend, command
        self.resumed = _find_session(options, command)
        with ExitStack() as stack:
            self.session = Session(command, frontend.warn, self.resumed)
            stack.callback(lambda: self.session.close())
            self._kept = self.session.settings
            if self.resumed and options.continue_:
                frontend.inform(f"continuing session {self.resumed.id}: {self.resumed.title[:60]}")
            if self.resumed and self.resumed.cwd != os.getcwd():
                frontend.warn(
                    f"the session was started in {self.resumed.cwd}; its tools now run in this folder"
                )
            self._check_approved_calls(options.approve_call or ())
            layers = resumed_layers(self._kept, options)
            self.session.saving &= layers.get("save", True)
            self.runtime = stack.enter_context(Runtime(options, frontend, deadline, layers))
            self.runtime.run.approvals.call_ids.update(options.approve_call or ())
            self.runner = self.runtime.open_runner()
            self.runner.history = self.session.history
            self.task: Task | None = None
            self._has_new_arguments = bool(options.arg)
            self._take_task(self.runner.toolbox)
            if not options.replay_results:
                self.runner.toolbox.handlers.warm(self.runner.toolbox.reachable.values())
            self._opened = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._opened.__exit__(*exception)

    def has_opening(self) -> bool:
        """Whether an agent's own prompt is ready to be sent."""
        return bool(self.task and self._is_opening() and self.task.written_prompt())

    def opening(self, prompt: Message | None) -> Message | None:
        """What to send for the user's prompt: at the start, an agent's own goes before it."""
        return self.task.prompt(prompt) if self.task and self._is_opening() else prompt

    def prepare(self, prompt: Message | None) -> None:
        """Get ready to run a prompt, or to go on without one. Raises UsageError if that would not be safe."""
        if held := self.runner.history.held_calls:
            self._check_held_calls(", ".join(dict.fromkeys(call.name for call in held)), prompt)
        runtime = self.runtime
        self.session.settings = settings_to_keep(runtime.layers, runtime.options, self.runner, runtime.agent)
        self.runner.history.is_replay = bool(runtime.options.replay)
        self._has_new_arguments = False

    def reconfigure(self, options: Options) -> None:
        """Switch to another profile, model or system prompt. If that fails, nothing changes."""
        layers = resumed_layers(self._kept, options)
        if agent := self.runtime.agent:
            layers = with_agent(layers, agent)
        self.runner.change(model=self.runtime.connector.connect(layers))
        self.runtime.options = options
        self.runtime.use(layers)
        self.session.saving &= layers.get("save", True)
        configured = self.runtime.run_options()
        if self.task:
            configured = self.runtime.assign(self.runner, self.task).options
        names = "max_turns", "context_window", "compact", "system"
        changes = {name: getattr(configured, name) for name in names}
        self.runner.options = self.runner.options._replace(**changes)

    def reload_tools(self) -> None:
        """Read the tool files again, with fresh workers. If that fails, the old tools stay."""
        agent = self.runtime.agent
        unused = new = self.runtime.open_toolbox(for_model=True, needed=agent and agent.name)
        try:
            old = self.runner.toolbox
            if agent:
                self._take_task(new)
            else:
                self.runner.change(toolbox=new)
            unused = old
        finally:
            unused.handlers.close()

    def new_session(self) -> None:
        self.session.close()
        self.session = Session(self._command, self._frontend.warn)
        self.session.saving = self.runtime.layers.get("save", True)
        self.runner.history = self.session.history

    def _take_task(self, toolbox: Toolbox) -> None:
        """Make the runner the chosen agent's, if there is one."""
        if not self.runtime.agent:
            return
        layers = self.runtime.layers
        agent = find_agent(layers, list(toolbox.loaded.values()))
        try:
            task = Task.checked(agent, layers.get("arg", {}), toolbox)
        except UsageError as error:
            raise UsageError(error.message, f"give each as {option('arg', 'NAME=VALUE')}") from None
        assigned = self.runtime.assign(Runner(self.runner.model, toolbox, self.runner.options), task)
        # Like every approval, an agent's is not restored with a session.
        options = assigned.options if self.runtime.options.agent else assigned.options._replace(rules=())
        self.runner.change(toolbox=assigned.toolbox, options=options)
        self.task = task

    def _is_opening(self) -> bool:
        history = self.runner.history
        return not history.messages or (self._has_new_arguments and not history.unfinished)

    def _check_approved_calls(self, ids: Iterable[str]) -> None:
        held = {call.id: call.name for call in self.session.history.held_calls}
        for unknown in set(ids) - held.keys():
            waiting = ", ".join(f"{call_id} ({name})" for call_id, name in held.items())
            how = (
                f"these wait: {waiting}"
                if held
                else f"name a session that holds one, with {option('resume')}"
            )
            raise UsageError(f'no call with the id "{unknown}" waits for approval', how)

    def _check_held_calls(self, names: str, prompt: Message | None) -> None:
        if prompt and self.runtime.run.approvals.call_ids:
            message = f"a new prompt would drop the call that {option('approve_call')} names"
            raise UsageError(message, "resume with no prompt")
        if prompt:
            self._frontend.warn(f"there is a new prompt, so what waited for approval is not run: {names}")
        elif self.resumed and self.resumed.cwd != os.getcwd():
            raise UsageError(f"{names} was meant to run in {self.resumed.cwd}", "resume from that folder")
        elif self.resumed and not self.session.saving:
            message = f"{names} would run without the session recording it, and so could run again"
            raise UsageError(message, f"resume with saving on: see {option('save')}")


def _find_session(options: Options, command: str) -> SessionInfo | None:
    options.refuse_together("continue_", "resume")
    if options.resume is not None:
        return find(options.resume)
    return latest(command) if options.continue_ else None
