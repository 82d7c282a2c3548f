"""When each call of a reply runs: in the model's order, and together where that is safe."""

import json
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from contextlib import suppress
from dataclasses import replace
from functools import cache
from importlib import import_module
from queue import SimpleQueue
from typing import NamedTuple, Protocol, Self

from toolrun.agent.history import History
from toolrun.core.background import next_from
from toolrun.core.cancel import CANCELLED, Cancel
from toolrun.core.errors import ApprovalNeeded
from toolrun.core.events import CallDelta, CallReady, CallRunning, CallStarted, Event, Notice, Retry
from toolrun.core.generators import Returning
from toolrun.core.json_text import parsed_arguments
from toolrun.core.messages import Call, JsonObject, Reason, Result, interrupted, not_run
from toolrun.model.wire.lenient import join
from toolrun.model.wire.reader import Reply
from toolrun.schema.plain import is_plain
from toolrun.tools.approval import Answer
from toolrun.tools.executor import CheckedCall, Executor, result_event
from toolrun.tools.run_context import RunContext
from toolrun.tools.toolbox import Refused

MAX_TOGETHER = 16
_CHECKS = "toolrun.schema.arguments"
_STOP_PATIENCE = 1.5  # seconds
_INTERRUPTED = "The call was interrupted while it ran. It may have had effects."


class Checker(Protocol):
    """What a scheduler needs to know of the calls, whether a model or a script made them."""

    def check(self, call: Call) -> CheckedCall | Result:
        """The checked call, or the result that says why it will not run."""

    def may_start_early(self, name: str, text: str) -> bool:
        """Whether a call may run on these arguments while its reply still streams."""

    def completed(self, call: Call, result: Result) -> Result:
        """A result as the conversation is to hold it."""


class _Errand(NamedTuple):
    """A question from nested work. It is asked on the scheduler's thread, where a signal can end it."""

    ask: Callable[[], Answer | None]
    answer: futures.Future[Answer | None]


class _RunningCall:
    """A call that has been started."""

    def __init__(self, checked: CheckedCall) -> None:
        self.checked, self.call = checked, checked.call
        self.cancel = Cancel()
        self.future: futures.Future[Result] = futures.Future()


class CallScheduler:
    """The order of one turn's calls.

    Leaving the `with` block stops what still runs, and gives every open call its result.
    """

    def __init__(
        self,
        turn: int,
        checker: Checker,
        executor: Executor,
        history: History,
        run: RunContext,
        parallel: bool,
    ) -> None:
        self._turn, self._checker, self._executor, self._history = turn, checker, executor, history
        self._run, self._cancel = run, run.cancel
        self._capacity = MAX_TOGETHER if parallel else 1
        self._running: dict[str, _RunningCall] = {}
        # From the calls' threads: an event, a question, or None when the call has ended.
        self._news: SimpleQueue[tuple[_RunningCall | None, Event | _Errand | None]] = SimpleQueue()
        self._denied = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        stopped = list(self._running.values())
        try:
            self.stop()
            if stopped and self._history.open_calls:  # for what they have printed
                futures.wait([running.future for running in stopped], _STOP_PATIENCE)
        finally:
            for running in stopped:
                self._answer(running.call, _result_after_stop(running.future))
            self._history.settle(not_run(Reason.CUT_SHORT, "the run was interrupted."))

    def stop(self) -> None:
        """Stop the calls that are running, and drop their results."""
        while self._running:
            self._running.popitem()[1].cancel.cancel()

    def watch(self, stream: Generator[Event, None, Reply]) -> Generator[Event, None, Reply]:
        """Pass a reply's events on, and meanwhile start the calls that need not wait for its end."""
        waiting: list[CallStarted] = []
        pieces: dict[str, list[str]] = {}
        events = stream
        try:
            while True:
                try:
                    event = next(events)
                except StopIteration as end:
                    reply: Reply = end.value
                    return reply
                if type(event) is CallDelta:
                    pieces[event.id].append(event.text)
                elif type(event) is CallStarted:
                    event, pieces[event.id] = self._get_ready_for(event), []
                    while waiting and (checked := self._early(waiting[0], join(pieces[waiting[0].id]))):
                        del waiting[0]
                        yield self._ready(checked)
                        yield self._start(checked)
                        events = self._with_output(stream) if events is stream else events
                    if not event.builtin:
                        waiting.append(event)
                elif type(event) is Retry:
                    self.stop()
                    waiting.clear()
                yield event
        finally:
            events.close()
            if not stream.gi_running:  # type: ignore[attr-defined]
                stream.close()

    def run(self, calls: Sequence[Call]) -> Iterator[Event]:
        """Run what has not started yet, and wait for all of it."""
        early = self._keep_early(calls)
        unapproved: ApprovalNeeded | None = None
        for call in (call for call in calls if call.id not in early):
            if isinstance(checked := self._checker.check(call), Result):
                yield from self._refuse(call, checked)
            elif not unapproved or call.id in self._run.approvals.call_ids:
                try:
                    held = yield from self._admit(checked)
                    unapproved = unapproved or held
                except Refused as refusal:
                    self._denied |= refusal.reason is Reason.DENIED
                    yield from self._refuse(call, self._executor.refused(call, refusal))
        yield from self._wait(until=0)
        if unapproved:
            cause = f"nobody could be asked to approve {unapproved.tool}."
            self._history.settle(not_run(Reason.NOBODY_TO_ASK, cause))
            raise unapproved

    def _with_output(self, stream: Generator[Event, None, Reply]) -> Generator[Event, None, Reply]:
        """The rest of a reply, read on a thread, so that a pause in it holds up no early call's output."""

        def read() -> Reply:
            try:
                for event in (events := Returning(stream)):
                    self._news.put((None, event))
                return events.value
            finally:
                self._news.put((None, None))

        reading, ended = self._executor.toolbox.handlers.threads.submit(read), []
        try:
            while (news := next_from(self._news)) != (None, None):
                running, event = news
                if not isinstance(event, Event):
                    ended.append(news)  # a result has to wait until its call is in the history
                elif not running or self._running.get(running.call.id) is running:
                    yield event
        except BaseException:
            self._cancel.cancel()
            futures.wait([reading], _STOP_PATIENCE)
            raise
        for news in ended:
            self._news.put(news)
        return reading.result()

    def _admit(self, checked: CheckedCall) -> Generator[Event, None, ApprovalNeeded | None]:
        """Start a call when its turn has come and it is approved. Returns what holds it, if anything."""
        if self._denied and not checked.read_only:
            raise Refused(Reason.AFTER_DENIAL, "the user denied an earlier call of the same reply.")
        yield self._ready(checked)
        joins = checked.lane and all(each.checked.lane == checked.lane for each in self._running.values())
        yield from self._wait(self._capacity - 1 if joins and not self._executor.must_ask(checked) else 0)
        try:
            approved = self._executor.approve(checked)
        except ApprovalNeeded as held:
            return held
        yield self._start(approved)
        return None

    def _early(self, started: CallStarted, text: str) -> CheckedCall | None:
        is_full = sum(not each.future.done() for each in self._running.values()) >= self._capacity
        if is_full or not self._checker.may_start_early(started.name, text):
            return None
        arguments = json.dumps({"input": text}, ensure_ascii=False) if started.freeform else text
        checked = self._checker.check(Call(started.id, started.name, arguments))
        if isinstance(checked, Result) or self._executor.must_ask(checked):
            return None
        return self._executor.approve(checked)

    def _keep_early(self, calls: Sequence[Call]) -> set[str]:
        """The ids of the calls that started early, and with what the whole reply turned out to say."""
        for call in calls:
            if running := self._running.get(call.id):
                same = parsed_arguments(running.call.arguments) == parsed_arguments(call.arguments)
                if not (same and running.call.name == call.name):
                    self._running.pop(call.id).cancel.cancel()
                running.call = call  # which knows what was mended
        return set(self._running)

    def _get_ready_for(self, started: CallStarted) -> CallStarted:
        """Returns the event with the language of the call's code, if it has any."""
        tool = self._executor.toolbox.tools.get(started.name)
        if tool and _CHECKS not in sys.modules and not is_plain(tool.parameters):
            _import_checks_meanwhile()
        language = tool.handler.settings.language if tool and tool.handler else ""
        return replace(started, language=language) if language else started

    def _ready(self, checked: CheckedCall) -> Event:
        return CallReady(self._turn, checked.call.id, checked.call.name, checked.arguments)

    def _start(self, checked: CheckedCall) -> Event:
        def work() -> None:
            try:
                with self._cancel.calling(running.cancel.cancel):
                    result = self._executor.run(checked, self._turn, pass_on, running.cancel, relay)
                    running.future.set_result(result)
            except BaseException as error:  # toolrun's own trouble, which ends the run
                running.future.set_exception(error)
            pass_on(None)

        def pass_on(event: Event | _Errand | None) -> None:
            self._news.put((running, event))

        def relay(ask: Callable[[], Answer | None]) -> Answer | None:
            pass_on(errand := _Errand(ask, futures.Future()))
            with running.cancel.calling(errand.answer.cancel), suppress(futures.CancelledError):
                return errand.answer.result()
            raise running.cancel.reason or CANCELLED

        self._cancel.check()
        running = self._running[checked.call.id] = _RunningCall(checked)
        self._executor.toolbox.handlers.threads.submit(work)
        return CallRunning(self._turn, checked.call.id, checked.call.name)

    def _wait(self, until: int) -> Iterator[Event]:
        """Pass on output and results, until at most this many calls are running."""
        while len(self._running) > until or not self._news.empty():
            with self._cancel.calling(lambda: self._news.put((None, None))):
                running, event = next_from(self._news)
            self._cancel.check()
            if not running or self._running.get(running.call.id) is not running:
                continue
            if isinstance(event, _Errand):
                _run_errand(event)
                continue
            if not event:
                event = self._answer(running.call, running.future.result(), running.checked.arguments)
                del self._running[running.call.id]
            yield event

    def _refuse(self, call: Call, result: Result) -> Iterator[Event]:
        if result.reason is Reason.BROKEN_TOOL:
            yield Notice(self._turn, f"{call.name} cannot run: {result.cause}")
        yield self._answer(call, result)

    def _answer(self, call: Call, result: Result, arguments: JsonObject | None = None) -> Event:
        result = self._checker.completed(call, result)
        return result_event(self._turn, call, self._history.answer(result), arguments)


def _run_errand(errand: _Errand) -> None:
    with suppress(futures.InvalidStateError):  # the call was cancelled meanwhile
        try:
            errand.answer.set_result(errand.ask())
        except Refused as refusal:  # by its preview
            errand.answer.set_exception(refusal)


def _result_after_stop(future: futures.Future[Result]) -> Result:
    result = future.result() if future.done() and not future.exception() else interrupted("")
    if result.reason is not Reason.INTERRUPTED:
        return result  # it had ended by itself
    return interrupted(_INTERRUPTED + (f" Its output so far:\n{result.output}" if result.output else ""))


@cache
def _import_checks_meanwhile() -> None:
    """jsonschema takes 25 ms to import, which can pass while the first call's arguments arrive."""
    with suppress(RuntimeError):  # no thread can be started
        threading.Thread(target=import_module, args=[_CHECKS], daemon=True).start()
