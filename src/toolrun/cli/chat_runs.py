"""Running a chat's prompts, and telling the user what can be done when one fails."""

import sys

from toolrun.agent.compaction import compact
from toolrun.cli.once import print_answer
from toolrun.cli.output import print_event, report_failure, say
from toolrun.cli.prompt import compose
from toolrun.cli.signals import time_limit
from toolrun.cli.workspace import CliSession
from toolrun.core.errors import ContextOverflow, EndpointError, ExitCode, Stopped, TurnLimit
from toolrun.core.events import Finished
from toolrun.core.messages import Attachment, Message
from toolrun.ui.choose import open_view
from toolrun.ui.view import View

_WAYS_ON = {
    ContextOverflow: "/compact replaces the conversation by a summary, and /undo drops the last prompt",
    EndpointError: "your prompt is kept: /retry tries again, and /undo drops it",
    TurnLimit: "/retry goes on from here",
}


class Chat:
    def __init__(self, workspace: CliSession, *, interactive: bool) -> None:
        self.workspace, self.interactive = workspace, interactive
        self.options = workspace.options
        self.attached: list[str | Attachment] = []  # for the next prompt
        self.finished: list[Finished] = []  # only for --json
        self.last_failure: int = ExitCode.OK

    def send(self, text: str) -> None:
        self.workspace.agent.check()
        prompt, self.attached = compose([text, *self.attached]), []
        self.run(prompt)

    def run(self, prompt: Message | None) -> None:
        """Run a prompt to its end; with None, go on from where the conversation stops."""
        agent = self.workspace.agent
        finished = self._attempt(prompt)
        while isinstance(agent.failure, TurnLimit) and self._may_go_on():
            finished = self._attempt(None)
        self.finished += [finished] if self.options.json else []
        if isinstance(agent.failure, Stopped) and finished.exit_code != ExitCode.INCOMPLETE:
            raise agent.failure
        if finished.error:
            self.last_failure = finished.exit_code
            way_on = next((way for kind, way in _WAYS_ON.items() if isinstance(agent.failure, kind)), None)
            report_failure(finished.error, "\nhint: ".join(filter(None, [finished.hint, way_on])))

    def compact(self) -> None:
        with time_limit(self.options.timeout), self._view() as view:
            usage = compact(self.workspace.agent, view)
            view(Finished(0, None, ExitCode.OK, usage=usage))

    def _attempt(self, prompt: Message | None) -> Finished:
        options = self.options
        with time_limit(options.timeout), self._view() as view:
            finished = self.workspace.run(prompt, view, print_event if options.events else None)
        print_answer(finished, options, view)
        return finished

    def _view(self) -> View:
        options, on_screen = self.options, sys.stdout.isatty()
        if self.interactive and not options.quiet:
            say("")
        quiet = options.quiet or (options.events and on_screen)
        return open_view(quiet=quiet, show_answer=on_screen and not options.output_schema)

    def _may_go_on(self) -> bool:
        from toolrun.ui.approval import confirm

        turns = self.workspace.agent.rules.max_turns
        return self.interactive and bool(confirm(f"The turn limit of {turns} is reached. Go on?"))
