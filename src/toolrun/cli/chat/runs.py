"""Running a chat's prompts, and telling the user what can be done when one fails."""

from collections.abc import Iterable
from contextlib import AbstractContextManager

from toolrun.cli.chat.lines import Lines
from toolrun.cli.options import CliOptions
from toolrun.cli.outcome import print_answer
from toolrun.cli.output import report_failure, say
from toolrun.cli.session import CliSession
from toolrun.cli.signals import time_limit
from toolrun.core.attachments import compose
from toolrun.core.errors import ContextOverflow, EndpointError, ExitCode, SteeringAwaited, Stopped, TurnLimit
from toolrun.core.events import Finished
from toolrun.core.messages import Attachment, Message
from toolrun.ui.view import View

_WAYS_ON = {
    ContextOverflow: "/undo drops the last prompt, and /compact summarises what came before it",
    EndpointError: "your prompt is kept: /retry tries again, and /undo drops it",
    TurnLimit: "/retry goes on from here",
}


class Chat:
    """The prompts of one `toolrun chat`."""

    def __init__(self, conversation: CliSession, options: CliOptions, *, interactive: bool) -> None:
        self.conversation, self.options, self.interactive = conversation, options, interactive
        self.lines = Lines(conversation.runtime.run.inbox)
        self.attached: list[str | Attachment] = []  # for the next prompt
        self.finished: list[Finished] = []  # only for --json
        self.last_failure: int = ExitCode.OK

    def send(self, text: str, files: Iterable[str | Attachment] = ()) -> None:
        self.conversation.runner.check()
        prompt, self.attached = self.conversation.opening(compose([text, *files, *self.attached])), []
        self.run(prompt)

    def run(self, prompt: Message | None) -> None:
        """Run a prompt to its end; with None, go on from where the conversation stops."""
        with self.lines.during_run():
            finished = self._attempt(prompt)
            while self._may_go_on(finished):
                finished = self._attempt(None)
        if finished.failure:
            self.lines.hold()
        self.finished += [finished] if self.options.json else []
        if isinstance(finished.failure, Stopped) and finished.exit_code != ExitCode.INCOMPLETE:
            raise finished.failure
        if finished.error:
            self.last_failure = finished.exit_code
            way_on = next((way for kind, way in _WAYS_ON.items() if isinstance(finished.failure, kind)), None)
            report_failure(finished.error, "\nhint: ".join(filter(None, [finished.hint, way_on])))

    def compact(self) -> None:
        with self.lines.during_run(), time_limit(self.options.timeout), self._view() as view:
            usage = self.conversation.runner.summarise(self.conversation.runtime.run, view)
            view(Finished(0, None, ExitCode.OK, usage=usage))

    def _attempt(self, prompt: Message | None) -> Finished:
        options = self.options
        with time_limit(options.timeout), self._view() as view:
            finished = self.conversation.run(prompt, view)
        print_answer(finished, options, view)
        return finished

    def _view(self) -> AbstractContextManager[View]:
        if self.interactive and not self.options.quiet:
            say("")
        return self.conversation.view(show_answer=not self.conversation.runner.options.output_schema)

    def _may_go_on(self, finished: Finished) -> bool:
        if isinstance(finished.failure, SteeringAwaited):
            return self.lines.steer_replay()
        if not (isinstance(finished.failure, TurnLimit) and self.interactive):
            return False
        from toolrun.ui.questions import confirm

        turns = self.conversation.runner.options.max_turns
        with self.lines.asking():
            return bool(confirm(f"The turn limit of {turns} is reached. Go on?"))
