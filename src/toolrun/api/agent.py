"""An agent for Python programs."""

import logging
import threading
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from copy import deepcopy
from typing import Any, Self, Unpack

from toolrun.api.keywords import Approver, Keywords, Path, as_list, options_from
from toolrun.core import attachments
from toolrun.core.errors import ToolrunError, UsageError
from toolrun.core.events import CallRunning, Event, Finished, Notice, TurnStarted
from toolrun.core.messages import Message
from toolrun.runtime.conversation import Conversation
from toolrun.runtime.frontend import Frontend
from toolrun.tools.approval import Answer, Question
from toolrun.tools.run_context import Limits, RunContext

_log = logging.getLogger("toolrun")
_log.addHandler(logging.NullHandler())


class Error(Exception):
    """A run that did not end in an answer, or an agent that could not be made.

    `exit_code` is the one that the command would give, and `result` has the calls and the usage so far.
    """

    def __init__(self, result: Finished) -> None:
        super().__init__(result)
        self.result, self.exit_code, self.hint = result, int(result.exit_code), result.hint

    def __str__(self) -> str:
        return f"{self.result.error}\nhint: {self.hint}" if self.hint else str(self.result.error)


class Agent:
    """One conversation with a model that has tools. The keyword arguments are the command line's options.

    It runs one prompt at a time, on the caller's thread. Close it, or use it in a `with` block.
    """

    def __init__(self, **keywords: Unpack[Keywords]) -> None:
        approve = keywords.get("approve")
        with _raising_error():
            self._options = options_from(keywords)
            self._attached = [attachments.load(path) for path in self._options.attach or ()]
            frontend = _LoggingFrontend(approve if callable(approve) else None)
            self._conversation = Conversation(self._options, frontend, "python")
        self._busy = threading.Lock()
        self._running: RunContext | None = None
        self._closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: Any) -> None:
        if not self._closed:
            self._closed = True
            self._conversation.runtime.run.cancel.cancel()
            self._conversation.__exit__(*exception)

    def close(self) -> None:
        """Stop any run, and every process and connection that the agent holds."""
        self.__exit__(None, None, None)

    def run(self, prompt: str | None = None, *, attach: Path | Sequence[Path] = ()) -> Finished:
        """Run a prompt to its answer; with none, go on with a run that stopped early. Raises Error."""
        for event in self.stream(prompt, attach=attach):
            last = event
        assert isinstance(last, Finished)
        return last

    def stream(
        self, prompt: str | None = None, *, attach: Path | Sequence[Path] = ()
    ) -> Generator[Event, None, None]:
        """As `run`, but give each event as it happens. Closing or dropping it stops the run."""
        conversation = self._conversation
        with _raising_error(), self._one_run() as run:
            conversation.prepare(message := self._message(prompt, as_list(attach)))
            self._attached = []
            with closing(conversation.runner.stream(message, run)) as events:
                for event in events:
                    if isinstance(event, Finished):
                        break
                    if isinstance(event, Notice):
                        _log.warning("%s", event.text)
                    elif not isinstance(event, TurnStarted | CallRunning):
                        yield event
        assert isinstance(event, Finished)
        yield event
        if event.exit_code:
            raise Error(event)

    def cancel(self) -> None:
        """Stop the current run, from any thread. It raises Error, and the agent can be used again."""
        if run := self._running:
            run.cancel.cancel()

    @contextmanager
    def _one_run(self) -> Iterator[RunContext]:
        if self._closed:
            raise UsageError("the agent is closed")
        if not self._busy.acquire(blocking=False):
            hint = "close() a stream that you left early, and give each thread an Agent of its own"
            raise UsageError("the agent is in the middle of a run", hint)
        try:
            with self._conversation.runtime.run.child(Limits(self._options.timeout)) as self._running:
                yield self._running
        finally:
            self._running = None
            self._busy.release()

    def _message(self, prompt: str | None, paths: list[str]) -> Message | None:
        given = attachments.compose([prompt or "", *self._attached, *map(attachments.load, paths)])
        message = self._conversation.opening(given)
        if not (message or (prompt is None and self._conversation.runner.history.unfinished)):
            raise UsageError("the prompt is empty")
        return message


class _LoggingFrontend(Frontend):
    def __init__(self, approve: Approver | None) -> None:
        self._approve = approve

    def inform(self, text: str) -> None:
        _log.info("%s", text)

    def warn(self, text: str) -> None:
        _log.warning("%s", text)

    def show_traffic(self, text: str) -> None:
        _log.debug("%s", text)

    def ask_approval(self, question: Question) -> Answer | None:
        if not self._approve or question.no_sandbox:
            return None
        # Only True: a coroutine or a reason for refusing would be truthy too.
        approved = self._approve(question.name, deepcopy(question.arguments)) is True
        return Answer("yes" if approved else "no", by="function")


@contextmanager
def _raising_error() -> Iterator[None]:
    try:
        yield
    except ToolrunError as error:
        raise Error(Finished(0, None, error.exit_code, error.message, error.hint, failure=error)) from None
