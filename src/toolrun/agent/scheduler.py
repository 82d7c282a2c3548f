"""Running the calls of one reply: in the model's order, and together where that is safe."""

import json
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent import futures
from contextlib import closing
from functools import cache
from importlib import import_module
from queue import SimpleQueue
from typing import Self

from toolrun.agent.calls import CheckedCall, check_call
from toolrun.core import background, events
from toolrun.core.background import next_from
from toolrun.core.cancel import Cancel
from toolrun.core.errors import ApprovalNeeded, ResourceError
from toolrun.core.events import CallDelta, CallResult, CallStarted, Event, Retry
from toolrun.core.json_text import parsed_arguments
from toolrun.core.messages import Call, Result, Status
from toolrun.handlers.job import Output
from toolrun.model.client import ModelClient
from toolrun.model.wire.reader import Reply, join
from toolrun.tools.approval import Approvals
from toolrun.tools.toolbox import BrokenTool, Refused

MAX_TOGETHER = 16
_STOP_PATIENCE = 1.5  # seconds
_INTERRUPTED = "The call was interrupted while it ran. It may have had effects."


class _Job:
    """A call that has been started."""

    def __init__(self, checked: CheckedCall) -> None:
        self.call, self.tool, self.arguments = checked
        self.lane = checked.lane
        self.cancel = Cancel()
        self.output: Output | None = None
        self.failure: ResourceError | None = None  # toolrun's own, which ends the run
        self.found: tuple[str, ...] = ()  # by a local search
        self.seconds = 0.0
        self.future: futures.Future[None] | None = None


class CallScheduler:
    """Leaving the `with` block stops what still runs, and gives every open call its result."""

    def __init__(self, turn: int, dialogue: ModelClient, approvals: Approvals, choice: str) -> None:
        self._turn, self._dialogue, self._approvals, self._choice = turn, dialogue, approvals, choice
        self._history = dialogue.history
        self._capacity = MAX_TOGETHER if dialogue.rules.parallel else 1
        self._running: dict[str, _Job] = {}
        self._news: SimpleQueue[tuple[_Job, str | None]] = SimpleQueue()  # output; or None, when it has ended

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._interrupt()
        finally:
            for job in self._running.values():
                self._history.answer(self._result(job))
            self._history.settle("skipped", "The call was not run: the run was interrupted.")

    def _interrupt(self) -> None:
        """Stop the calls that are running, and wait a moment for what they have printed."""
        stopped = [job for job in self._running.values() if not job.output]
        for job in stopped:
            job.cancel.cancel()
        if self._history.open_calls:
            futures.wait([job.future for job in stopped if job.future], _STOP_PATIENCE)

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
                    while waiting and (checked := self._early(waiting[0], join(pieces[waiting[0].id]))):
                        del waiting[0]
                        yield self._ready(checked)
                        yield self._start(checked)
                    if not event.builtin:
                        waiting.append(event)
                elif type(event) is Retry:
                    self.stop()
                    waiting.clear()
                yield event

    def run(self, calls: Sequence[Call]) -> Iterator[Event]:
        """Run what has not started yet, and wait for all of it."""
        early = self._keep_early(calls)
        denied, unapproved = False, ""
        for call in (call for call in calls if call.id not in early):
            if recorded := self._dialogue.recorded_refusal(call.id):
                self._history.answer(recorded := recorded._replace(loaded=self._loads(call)))
                yield result_event(self._turn, call, recorded)
                continue
            try:
                checked = self._check(call)
            except Refused as refusal:
                if isinstance(refusal, BrokenTool):
                    yield events.Notice(self._turn, f"{call.name} cannot run: {refusal}")
                yield self._not_run(call, "invalid", str(refusal))
                continue
            if unapproved:
                continue
            if denied and not checked.read_only:
                yield self._not_run(call, "skipped", "the user denied an earlier call of the same reply.")
                continue
            yield self._ready(checked)
            must_ask = checked.confirm and not self._approvals.granted(call.name)
            joins = checked.lane and all(job.lane == checked.lane for job in self._running.values())
            yield from self._wait(until=self._capacity - 1 if joins and not must_ask else 0)
            if not must_ask:
                yield self._start(checked)
            elif (answer := self._approvals.decide(call.name, checked.arguments)) is None:
                unapproved = call.name
            elif answer.verdict == "no":
                denied = True
                yield self._not_run(call, "denied", f"the user denied it. {answer.reason}".strip())
            else:
                yield self._start(checked)
        yield from self._wait(until=0)
        if unapproved:
            self._history.settle(
                "held", f"The call was not run: nobody could be asked to approve {unapproved}."
            )
            raise ApprovalNeeded(unapproved)

    def _check(self, call: Call) -> CheckedCall:
        if call.remote and not self._dialogue.wrote(self._history.messages[-1]):
            raise Refused("the model that asked for it is no longer the one in use.")
        return check_call(call, self._dialogue.offer, self._choice, self._history.loaded)

    def _early(self, started: CallStarted, text: str) -> CheckedCall | None:
        tool = self._dialogue.offer.find(started.name)
        if not (tool and tool.handler and tool.handler.read_only and not tool.handler.confirm):
            return None
        if self._dialogue.recorded_refusal(started.id):
            return None
        # With interleaved calls, these two may be only the start of the arguments.
        unfinished = text.strip() in ("", "{}") and tool.parameters.get("properties")
        if unfinished or sum(not job.output for job in self._running.values()) >= self._capacity:
            return None
        arguments = json.dumps({"input": text}, ensure_ascii=False) if started.freeform else text
        try:
            return self._check(Call(started.id, started.name, arguments))
        except Refused:
            return None

    def _keep_early(self, calls: Sequence[Call]) -> set[str]:
        """The ids of the calls that started early, and with what the whole reply turned out to say."""
        for call in calls:
            if job := self._running.get(call.id):
                same = parsed_arguments(job.call.arguments) == parsed_arguments(call.arguments)
                if not (same and job.call.name == call.name):
                    self._running.pop(call.id).cancel.cancel()
        return set(self._running)

    def _ready(self, checked: CheckedCall) -> Event:
        return events.CallReady(self._turn, checked.call.id, checked.call.name, checked.arguments)

    def _start(self, checked: CheckedCall) -> Event:
        job = self._running[checked.call.id] = _Job(checked)
        job.future = background.submit(self._work, job)
        return events.CallRunning(self._turn, job.call.id, job.call.name)

    def _work(self, job: _Job) -> None:
        def pass_on(text: str) -> None:
            self._news.put((job, text))

        offer, began = self._dialogue.offer, time.monotonic()
        output = Output("toolrun failed while it ran the call", is_error=True)
        try:
            if job.call.remote:
                output = Output("approved")
            elif job.tool.handler:
                output = offer.toolbox.handlers.run(
                    job.tool, job.arguments, cancel=job.cancel, on_output=pass_on
                )
            else:
                text, job.found = offer.search(job.arguments["query"])
                output = Output(text)
        except ResourceError as error:
            job.failure, output = error, Output(error.message, is_error=True)
        finally:
            job.seconds, job.output = time.monotonic() - began, output
            self._news.put((job, None))

    def _wait(self, until: int) -> Iterator[Event]:
        """Pass on output and results, until at most this many calls are running."""
        while len(self._running) > until or not self._news.empty():
            job, text = next_from(self._news)
            if self._running.get(job.call.id) is not job:
                continue
            if text is not None:
                yield events.CallOutput(self._turn, job.call.id, job.call.name, text)
                continue
            if job.failure:
                raise job.failure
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
        output = job.output or Output("", is_error=True, own="")
        if output.is_error and job.cancel.cancelled:
            printed = f" Its output so far:\n{output.own}" if output.own else ""
            return Result(job.call.id, "interrupted", _INTERRUPTED + printed)
        status: Status = "error" if output.is_error else "ok"
        loaded = job.found or self._loads(job.call)
        return Result(job.call.id, status, output.text, output.attachments, loaded, output.own)

    def _not_run(self, call: Call, status: Status, reason: str) -> CallResult:
        mask = self._dialogue.offer.toolbox.secrets.mask
        text = mask(f"{call.name[:200] or 'The call'} was not run: {reason}")
        self._history.answer(result := Result(call.id, status, text, loaded=self._loads(call)))
        return result_event(self._turn, call, result)

    def _loads(self, call: Call) -> tuple[str, ...]:
        """A deferred tool that is called without a search joins the list too."""
        return (call.name,) if self._dialogue.offer.awaits_search(call.name) else ()


@cache
def _import_checks_meanwhile() -> None:
    """jsonschema takes 30 ms to import, which can pass while the first call's arguments arrive."""
    background.submit(import_module, "toolrun.schema.arguments")


def result_event(turn: int, call: Call, result: Result) -> CallResult:
    arguments, files = parsed_arguments(call.arguments), tuple(each.name for each in result.attachments)
    return CallResult(turn, call.id, call.name, arguments, result.status, result.text, files=files)
