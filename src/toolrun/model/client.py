"""Asking the model for one reply, through passing faults and refusals."""

from collections.abc import Generator

from toolrun.core.events import Event, Notice, Retry
from toolrun.core.features import Feature
from toolrun.core.messages import Message, Result
from toolrun.core.names import MODES
from toolrun.model import adaptations
from toolrun.model.capacity import Size
from toolrun.model.explain import explain
from toolrun.model.history_view import HistoryView
from toolrun.model.model import Model
from toolrun.model.output_schema import OutputSchema
from toolrun.model.reply import bad_sample, read_reply
from toolrun.model.request import RequestBody
from toolrun.model.text_calls.reading import TextReading
from toolrun.model.tool_adapter import ToolAdapter
from toolrun.model.transport import Course, Inputs, Request
from toolrun.model.transport.failures import MAX_WAIT, Failure
from toolrun.model.wire.ids import CallIds
from toolrun.model.wire.reader import Context, Reply
from toolrun.tools.run_context import RunContext
from toolrun.tools.toolbox import Toolbox


class _Attempts:
    """The tries for one reply."""

    def __init__(self, turn: int, choice: str, course: Course) -> None:
        self.turn, self.choice, self.course = turn, choice, course
        self.retries = 0
        self.switched: dict[Feature, str] = {}  # each with the complaint that it was to mend
        self.body = b""  # of the latest try
        self.reply_began = False


class ModelClient:
    """The maker of the requests that one prompt leads to.

    `choice` is the prompt's tool choice, and `parallel` whether a reply may hold several calls.
    `system` and `max_tokens` take the place of the model's configured ones.
    """

    def __init__(
        self,
        model: Model,
        toolbox: Toolbox,
        history: HistoryView,
        run: RunContext,
        *,
        system: str | None = None,
        max_tokens: int | None = None,
        choice: str = "auto",
        parallel: bool = True,
        output_schema: OutputSchema | None = None,
    ) -> None:
        self._model, self._toolbox = model, toolbox
        self._settings = model.settings if system is None else model.settings._replace(system=system)
        if max_tokens:
            self._settings = self._settings._replace(max_tokens=max_tokens)
        self._history, self._run, self._mask = history, run, toolbox.secrets.mask
        self._choice, self._parallel, self._output_schema = choice, parallel, output_schema
        self._omissions = model.omissions(history)
        self._body = self._body_for(model.adapter(toolbox, choice))
        self._instructed = False

    @property
    def adapter(self) -> ToolAdapter:
        return self._body.adapter

    @property
    def mends(self) -> bool:
        """Whether a reply's slips are put right. A replay does as the recorded run did."""
        return not self._model.replay or self._model.replay.mends

    def ask(self, turn: int, choice: str, course: Course) -> Generator[Event, None, Reply]:
        """Stream one reply. It is whole when this returns, and not yet in the conversation."""
        self._run.check_budget()
        attempts = _Attempts(turn, choice, course)
        while True:
            try:
                reply = yield from self._send(attempts)
                self._discard_if_bad(reply, attempts)
                break
            except Failure as failure:
                self._run.cancel.check()  # which breaks the connection
                yield from self._recover(failure, attempts)
        reply = reply._replace(usage=self._model.priced(reply.usage))
        self._run.spend(reply.usage)
        return reply

    @property
    def source(self) -> str:
        """The API, the origin and the model."""
        return self._body.source

    def measure(self) -> Size:
        """The size of the next request."""
        return self._body.measure()

    def wrote(self, message: Message) -> bool:
        return self._body.is_own(message)

    def recorded_refusal(self, call_id: str) -> Result | None:
        """In a replay, the result of a call of the latest reply that is not to run."""
        return self._model.replay.refusal(self._run.call_id, call_id) if self._model.replay else None

    def _send(self, attempts: _Attempts) -> Generator[Event, None, Reply]:
        self._run.cancel.check()
        attempts.body, attempts.reply_began = self._build(attempts.choice), False
        ids = CallIds(self._history.call_ids, len(self._history.messages))
        alternatives = self._settings.extra_body.get("n") not in (None, 1)
        context = Context(attempts.turn, self._body.source, ids, self.adapter.tool_name, alternatives)
        reader = self._model.reader(context)
        request = Request(attempts.body, self._inputs, self._run.cancel, attempts.course)
        with self._model.transport.send(request) as response:
            self._model.published.load_meanwhile()
            attempts.reply_began = response.status < 300
            events = read_reply(response, reader)
            if self.mends:
                trusts_bare = self._settings.tool_calls == "text"
                events = TextReading(context, self.adapter, self._output_schema, trusts_bare).of(
                    events, reader
                )
            return (yield from events)

    def _discard_if_bad(self, reply: Reply, attempts: _Attempts) -> None:
        """Raises Failure for a bad sample while there are retries left. It has been paid for."""
        if (failure := bad_sample(reply)) and attempts.retries < self._settings.retries:
            usage = self._model.priced(reply.usage)
            self._history.spend(usage)
            self._run.spend(usage)
            raise failure

    def _recover(self, failure: Failure, attempts: _Attempts) -> Generator[Event, None, None]:
        """Adapt or wait, so that the request can be sent again. Raises the error if neither can help."""
        reason = self._mask(f"the request {failure.what}")
        # The provider may have run the approved call already, and would run it again.
        may_have_arrived = attempts.reply_began or not failure.status
        may_resend = not (self._history.ends_with_remote_approval and may_have_arrived)
        if may_resend and (yield from self._adapt(failure, attempts)):
            if attempts.reply_began:
                yield Retry(attempts.turn, attempts.retries, 0, reason)
            return
        attempts.retries += 1
        wait = failure.wait(attempts.retries)
        within_limits = attempts.retries <= self._settings.retries and wait <= MAX_WAIT
        if not (may_resend and failure.retryable and within_limits):
            complaints = attempts.switched.items()
            self._model.switch_back(feature for feature, said in complaints if said == failure.server_message)
            raise explain(failure, attempts.retries, self._body, self._model.key_hint) from None
        pause = self._model.transport.back_off(wait, failure.status == 429)
        yield Retry(attempts.turn, attempts.retries, round(wait, 3), reason)
        self._run.cancel.sleep(pause)

    def _adapt(self, failure: Failure, attempts: _Attempts) -> Generator[Event, None, bool]:
        """Change the one thing that the server refused. False if that is nothing of toolrun's choosing."""
        model, features = self._model, self.adapter.features
        if remedy := self._omissions.extend(failure, attempts.body, self._history.messages, self.wrote):
            self._body = self._body_for(self.adapter)
            yield Notice(attempts.turn, self._mask(f"the request {failure.what}\n  so toolrun now {remedy}"))
            return True
        for adaptation in adaptations.candidates(failure):
            if adaptation.feature is Feature.TEXT_CALLS and self.adapter.in_text:
                continue
            if adaptation.feature not in attempts.switched and model.may_switch(adaptation):
                other = ToolAdapter(self._toolbox, model.wire, features ^ {adaptation.feature}, self._choice)
                if self._body_for(other).build(attempts.choice, self._parallel) != attempts.body:
                    if model.switch(adaptation.feature):
                        attempts.switched[adaptation.feature] = failure.server_message
                        notice = f"the request {failure.what}\n  so toolrun now {adaptation.remedy}"
                        yield Notice(attempts.turn, self._mask(notice))
                    break
        return model.features != features

    def _build(self, choice: str) -> bytes:
        if self.adapter.features != self._model.features:
            self._body = self._body_for(self._model.adapter(self._toolbox, self._choice))
        if choice != "auto" and Feature.TOOL_CHOICE not in self.adapter.usable and not self._instructed:
            # It stays in the conversation, because signed reasoning is bound to all that came before it.
            self._history.add(Message("user", self._instruction(choice), automatic=True))
            self._instructed = True
        return self._body.build(choice, self._parallel)

    def _body_for(self, adapter: ToolAdapter) -> RequestBody:
        return RequestBody(self._settings, adapter, self._history, self._output_schema, self._omissions)

    def _instruction(self, choice: str) -> str:
        if choice in MODES:
            return (
                "Call no tool for this prompt." if choice == "none" else "You must call one of the tools now."
            )
        return f"You must call the tool {self.adapter.address(self._toolbox.tools[choice])[1]} now."

    def _inputs(self) -> Inputs:
        return Inputs(
            self._settings.model,
            self._settings.system,
            self._output_schema.schema if self._output_schema else None,
            self._choice,
            self._toolbox.definitions(),
            self._history.messages,
        )
