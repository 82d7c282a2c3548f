"""A conversation that goes on from prompt to prompt, and can be saved and resumed."""

import math
import os
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any, Self

from toolrun.agent.session import Session, SessionInfo, find, latest
from toolrun.core.errors import UsageError
from toolrun.core.messages import Message
from toolrun.core.spelling import option
from toolrun.runtime.frontend import Frontend
from toolrun.runtime.options import Options
from toolrun.runtime.resuming import resumed_layers, settings_to_keep
from toolrun.runtime.runtime import Runtime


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
            toolbox = self.runner.toolbox
            toolbox.handlers.warm(tool for tool in toolbox.tools.values() if tool.name in toolbox.allowed)
            self._opened = stack.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        self._opened.__exit__(*exception)

    def prepare(self, prompt: Message | None) -> None:
        """Get ready to run a prompt, or to go on without one. Raises UsageError if that would not be safe."""
        if held := self.runner.history.held_calls:
            self._check_held_calls(", ".join(dict.fromkeys(call.name for call in held)), prompt)
        self.session.settings = settings_to_keep(self.runtime.layers, self.runner)

    def reconfigure(self, options: Options) -> None:
        """Switch to another profile, model or system prompt. If that fails, nothing changes."""
        layers = resumed_layers(self._kept, options)
        self.runner.change(model=self.runtime.connector.connect(layers))
        self.runtime.options, self.runtime.layers = options, layers
        configured = self.runtime.run_options()
        self.runner.options = self.runner.options._replace(
            context_window=configured.context_window, compact=configured.compact
        )

    def reload_tools(self) -> None:
        """Read the tool files again, with fresh workers. If that fails, the old tools stay."""
        unused = new = self.runtime.open_toolbox(for_model=True)
        try:
            old = self.runner.toolbox
            self.runner.change(toolbox=new)
            unused = old
        finally:
            unused.handlers.close()

    def new_session(self) -> None:
        self.session.close()
        self.session = Session(self._command, self._frontend.warn)
        self.session.saving = self.runtime.layers.get("save", True)
        self.runner.history = self.session.history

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
