"""Running the calls of one reply: in the model's order, and together where that is safe."""

import json
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from functools import cache
from importlib import import_module
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any, Self

from toolrun.errors import ApprovalNeeded, did_you_mean
from toolrun.events import (
    CallDelta,
    CallOutput,
    CallReady,
    CallResult,
    CallRunning,
    CallStarted,
    Event,
    Notice,
    Retry,
)
from toolrun.handlers import Cancel, Output
from toolrun.messages import Call, JsonObject, Result, Status
from toolrun.tools.approval import Approvals
from toolrun.tools.offer import MODES
from toolrun.tools.tool import Tool
from toolrun.tools.toolbox import BrokenTool, Refused
from toolrun.wire.reader import Reply, is_json, join

if TYPE_CHECKING:
    from toolrun.model import Dialogue

MAX_TOGETHER = 16
_INTERRUPTED = "The call was interrupted while it ran. It may have had effects."


class _Job:
    """A call whose arguments have passed their checks."""

    def __init__(self, call: Call, tool: Tool, arguments: JsonObject) -> None:
        self.call, self.tool, self.arguments = call, tool, arguments
        handler = tool.handler
        self.read_only = handler.read_only if handler else not call.remote
        self.confirm = bool(handler and handler.confirm) or call.remote
        # Neighbours with the same lane run together.
        self.lane = "read_only" if self.read_only else "parallel" if handler and handler.parallel else None
        self.cancel = Cancel()
        self.output: Output | None = None
        self.found: tuple[str, ...] = ()  # by a local search
        self.seconds = 0.0


class Schedule:
    """Leaving the `with` block stops what still runs, and gives every open call its result."""

    def __init__(self, turn: int, dialogue: "Dialogue", approvals: Approvals, choice: str) -> None:
        self._turn, self._dialogue, self._approvals, self._choice = turn, dialogue, approvals, choice
        self._history = dialogue.history
        self._running: dict[str, _Job] = {}
        self._news: SimpleQueue[tuple[_Job, str | None]] = SimpleQueue()  # output; or None, when it has ended

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for job in list(self._running.values()):
            self._history.answer(
                self._result(job) if job.output else Result(job.call.id, "interrupted", _INTERRUPTED)
            )
        self.stop()
        self._history.settle("skipped", "The call was not run, because the run was interrupted.")

    def stop(self) -> None:
        """Stop the calls that are running, and drop their results."""
        while self._running:
            self._running.popitem()[1].cancel.cancel()

    def watch(self, stream: Generator[Event, None, Reply]) -> Generator[Event, None, Reply]:
        """Pass a reply's events on, and meanwhile start the calls that need not wait for its end."""
        waiting: list[CallStarted] = []
        pieces: dict[str, list[str]] = {}
        with closing(stream):
            while True:
                try:
                    event = next(stream)
                except StopIteration as end:
                    reply: Reply = end.value
                    return reply
                if type(event) is CallDelta:
                    pieces[event.id].append(event.text)
                elif type(event) is CallStarted:
                    pieces[event.id] = []
                    _import_checks_meanwhile()
                    while waiting and (job := self._early(waiting[0], join(pieces[waiting[0].id]))):
                        del waiting[0]
                        yield self._ready(job)
                        yield self._start(job)
                    if not event.builtin:
                        waiting.append(event)
                elif type(event) is Retry:
                    self.stop()
                    waiting.clear()
                yield event

    def run(self, calls: Sequence[Call]) -> Iterator[Event]:
        """Run what has not started yet, and wait for all of it."""
        early = self._keep_early(calls)
        denied = False
        for call in calls:
            if call.id in early:
                continue
            try:
                job = self._check(call)
            except Refused as refusal:
                if isinstance(refusal, BrokenTool):
                    yield Notice(self._turn, f"{call.name} cannot run: {refusal}")
                yield self._not_run(call, "invalid", str(refusal))
                continue
            if denied and not job.read_only:
                yield self._not_run(call, "skipped", "the user denied an earlier call of the same reply.")
                continue
            yield self._ready(job)
            must_ask = job.confirm and not self._approvals.granted(job.tool.name)
            yield from self._wait(until=0 if must_ask or not self._may_join(job) else MAX_TOGETHER - 1)
            if must_ask and (objection := self._objection(job)):
                denied = True
                yield self._not_run(call, "denied", objection)
            else:
                yield self._start(job)
        yield from self._wait(until=0)

    def _early(self, started: CallStarted, text: str) -> _Job | None:
        tool = self._dialogue.offer.find(started.name)
        if not (tool and tool.handler and tool.handler.read_only and not tool.handler.confirm):
            return None
        # With interleaved calls, these two may be only the start of the arguments.
        unfinished = text.strip() in ("", "{}") and tool.parameters.get("properties")
        busy = sum(not job.output for job in self._running.values())
        if unfinished or busy >= (MAX_TOGETHER if self._dialogue.rules.parallel else 1):
            return None
        arguments = json.dumps({"input": text}, ensure_ascii=False) if started.freeform else text
        try:
            return self._check(Call(started.id, started.name, arguments))
        except Refused:
            return None

    def _keep_early(self, calls: Sequence[Call]) -> set[str]:
        """The ids of the calls that started early, and with what the whole reply turned out to say."""
        for call in calls:
            job = self._running.get(call.id)
            if job and (job.call.name, _parsed(job.call.arguments)) != (call.name, _parsed(call.arguments)):
                self._running.pop(call.id).cancel.cancel()
        return set(self._running)

    def _check(self, call: Call) -> _Job:
        if call.remote:
            arguments = _parsed(call.arguments)
            return _Job(
                call, Tool(call.name), arguments if isinstance(arguments, dict) else {"arguments": arguments}
            )
        offer, toolbox = self._dialogue.offer, self._dialogue.offer.toolbox
        if not (tool := offer.find(call.name)):
            names = [spec.name for spec in offer.specs(self._history.loaded) if not spec.builtin]
            choices = f". The tools are: {', '.join(names[:30])}." if names else "."
            raise Refused(f"there is no such tool{did_you_mean(call.name, names) or choices}")
        if self._choice == "none":
            raise Refused("no tool may be called in this run. Answer without one.")
        if self._choice not in (*MODES, tool.name):
            raise Refused(f"only {offer.address(toolbox.tools[self._choice])[1]} may be called now.")
        if tool.name not in toolbox.allowed and tool.handler:
            raise Refused("it is not allowed in this run.")
        try:
            return _Job(call, tool, toolbox.check(tool, call.arguments, offer.sends_nulls(tool)))
        except BrokenTool:
            raise
        except Refused as refusal:
            raise Refused(
                f"{str(refusal).rstrip('.')}. Call it again with that fixed.".replace("?.", "?")
            ) from None

    def _may_join(self, job: _Job) -> bool:
        together = self._dialogue.rules.parallel and job.lane is not None
        return together and all(other.lane == job.lane for other in self._running.values())

    def _objection(self, job: _Job) -> str | None:
        name = job.tool.name
        answer = self._approvals.decide(name, job.arguments)
        if answer is None:
            self._history.settle("held", f"The call was not run: nobody could be asked to approve {name}.")
            raise ApprovalNeeded(
                f"{name} needs approval, and there is no terminal to ask on",
                f"allow it with --approve {name}",
            )
        return f"the user denied it. {answer.reason}".strip() if answer.verdict == "no" else None

    def _ready(self, job: _Job) -> CallReady:
        return CallReady(self._turn, job.call.id, job.call.name, job.arguments)

    def _start(self, job: _Job) -> CallRunning:
        self._running[job.call.id] = job
        threading.Thread(target=self._work, args=(job,), daemon=True).start()
        return CallRunning(self._turn, job.call.id, job.call.name)

    def _work(self, job: _Job) -> None:
        offer, began = self._dialogue.offer, time.monotonic()
        output = Output("toolrun failed while it ran the call", is_error=True)
        try:
            if job.call.remote:
                output = Output("approved")
            elif not job.tool.handler:
                text, job.found = offer.search(job.arguments["query"])
                output = Output(text)
            else:
                output = offer.toolbox.handlers.run(
                    job.tool,
                    job.arguments,
                    cancel=job.cancel,
                    on_output=lambda text: self._news.put((job, text)),
                )
        finally:
            job.seconds, job.output = time.monotonic() - began, output
            self._news.put((job, None))

    def _wait(self, until: int) -> Iterator[Event]:
        """Pass on output and results, until at most this many calls are running."""
        while len(self._running) > until or not self._news.empty():
            job, text = self._news.get()
            if self._running.get(job.call.id) is not job:
                continue
            if text is not None:
                yield CallOutput(self._turn, job.call.id, job.call.name, text)
                continue
            assert job.output
            self._history.answer(result := self._result(job))
            del self._running[job.call.id]
            yield result_event(self._turn, job.call, result)._replace(
                arguments=job.arguments,
                seconds=job.seconds,
                truncated=job.output.truncated,
                withheld=job.output.withheld,
            )

    def _result(self, job: _Job) -> Result:
        assert job.output
        output, loaded = job.output, job.found or self._loads(job.call)
        return Result(
            job.call.id, "error" if output.is_error else "ok", output.text, output.attachments, loaded
        )

    def _not_run(self, call: Call, status: Status, reason: str) -> CallResult:
        text = self._dialogue.offer.toolbox.secrets.mask(
            f"{call.name[:200] or 'The call'} was not run: {reason}"
        )
        self._history.answer(result := Result(call.id, status, text, loaded=self._loads(call)))
        return result_event(self._turn, call, result)

    def _loads(self, call: Call) -> tuple[str, ...]:
        """A deferred tool that is called without a search joins the list too."""
        return (call.name,) if self._dialogue.offer.is_held_back(call.name) else ()


@cache
def _import_checks_meanwhile() -> None:
    """jsonschema takes 30 ms to import, which can pass while the first call's arguments arrive."""
    threading.Thread(target=import_module, args=("toolrun.tools.arguments",), daemon=True).start()


def result_event(turn: int, call: Call, result: Result) -> CallResult:
    files = tuple(attachment.name for attachment in result.attachments)
    return CallResult(
        turn, call.id, call.name, _parsed(call.arguments), result.status, result.text, files=files
    )


def _parsed(arguments: str) -> Any:
    return json.loads(arguments) if is_json(arguments) else arguments if arguments.strip() else {}
