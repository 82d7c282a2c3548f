"""Asking the model for one reply, through passing faults and refusals."""

import random
import threading
from collections.abc import Generator, Iterable
from typing import TYPE_CHECKING, NamedTuple

from toolrun.agent.history import History
from toolrun.config.settings import Settings
from toolrun.core.events import Event, Notice, Retry
from toolrun.core.messages import Message, Result, Usage
from toolrun.core.names import MODES
from toolrun.model import adaptations
from toolrun.model.explain import explain
from toolrun.model.output_schema import OutputSchema
from toolrun.model.reply import read_reply
from toolrun.model.request import RequestBody
from toolrun.model.tool_adapter import ToolAdapter
from toolrun.model.transport import Inputs, Request, Transport
from toolrun.model.transport.failures import MAX_WAIT, Failure
from toolrun.model.wire import load_wire
from toolrun.model.wire.ids import CallIds
from toolrun.model.wire.reader import Context, Reader, Reply
from toolrun.model.wire.request import Features
from toolrun.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from toolrun.model.recording.replay import Replay

# Ordinary text has about 4 characters to a token. Far more means that the server dropped some.
_SUSPECT_CHARACTERS_PER_TOKEN, _SMALLEST_WINDOW = 12, 500


class RunOptions(NamedTuple):
    """How one prompt is to be run."""

    choice: str = "auto"  # "required", "none" or a tool's name
    parallel: bool = True
    max_turns: int = 25
    output_schema: OutputSchema | None = None
    fail_on_tool_error: bool = False


class Model:
    """One model at one endpoint, with what has been learnt of it. Conversations on many threads share it."""

    def __init__(
        self, settings: Settings, transport: Transport, key_hint: str = "", replay: "Replay | None" = None
    ) -> None:
        self.replay = replay  # what the transport answers from, if that is a recording
        self.settings, self.transport, self.key_hint = settings, transport, key_hint
        self.wire = load_wire(settings.api)
        self.features = features_of(settings)
        self.truncation_reported = False
        self._switched: set[str] = set()
        self._offer: ToolAdapter | None = None
        self._lock = threading.Lock()

    def offer(self, toolbox: Toolbox, choice: str) -> ToolAdapter:
        offer = self._offer
        if not (
            offer and offer.toolbox is toolbox and (offer.features, offer.forced) == (self.features, choice)
        ):
            offer = self._offer = ToolAdapter(toolbox, self.wire, self.features, choice)
        return offer

    def may_switch(self, adaptation: adaptations.Adaptation) -> bool:
        is_on = adaptation.feature in self.features
        return adaptation.feature not in self._switched and (is_on or adaptation.reversible)

    def switch(self, feature: str) -> bool:
        """False if another thread was first."""
        with self._lock:
            if feature in self._switched:
                return False
            self._switched.add(feature)
            self.features ^= {feature}
            return True

    def switch_back(self, features: Iterable[str]) -> None:
        """A change that did not help must not outlast the request that it was made for."""
        with self._lock:
            useless = self._switched.intersection(features)
            self._switched -= useless
            self.features ^= useless


def features_of(settings: Settings) -> Features:
    wire, vendor = load_wire(settings.api), settings.vendor
    return (settings.native & wire.native).union(
        adaptations.COMMON_FIELDS, wire.optional_fields, vendor.optional_fields if vendor else ()
    )


class ModelClient:
    """The requests that one prompt leads to."""

    def __init__(self, model: Model, toolbox: Toolbox, history: History, rules: RunOptions) -> None:
        self.history, self.rules = history, rules
        self.usage = Usage()
        self._model, self._settings, self._toolbox = model, model.settings, toolbox
        self._body = self._body_for(model.offer(toolbox, rules.choice))
        self._instructed = False

    @property
    def offer(self) -> ToolAdapter:
        return self._body.offer

    def ask(self, turn: int, choice: str) -> Generator[Event, None, Reply]:
        """Stream one reply. It is whole when this returns, and not yet in the history."""
        retries, mask = 0, self._toolbox.secrets.mask
        switched: dict[str, str] = {}  # each feature, with the complaint that it was to mend
        while True:
            request, began = self._request(choice), False
            try:
                with self._model.transport.send(Request(request, self._inputs)) as response:
                    began = response.status < 300
                    reply = yield from read_reply(response, self._reader(turn))
                break
            except Failure as failure:
                reason = mask(f"the request {failure.what}")
                # The provider may have run the approved call already, and would run it again.
                may_resend = not (self.history.ends_with_remote_approval and (began or not failure.status))
                if may_resend and (yield from self._adapt(turn, failure, request, choice, switched)):
                    if began:
                        yield Retry(turn, retries, 0, reason)
                    continue
                retries += 1
                wait = _backoff(retries) if failure.retry_after is None else failure.retry_after
                if not (
                    may_resend
                    and failure.retryable
                    and retries <= self._settings.retries
                    and wait <= MAX_WAIT
                ):
                    self._model.switch_back(
                        feature for feature, said in switched.items() if said == failure.server_message
                    )
                    raise explain(failure, retries, self._body, self._model.key_hint) from None
                yield Retry(turn, retries, round(wait, 3), reason)
                self._model.transport.pause(wait, everyone=failure.status == 429)
        reply = reply._replace(usage=self._settings.priced(reply.usage))
        self.usage = self.usage.plus(reply.usage)
        yield from self._notice_truncation(turn, reply)
        return reply

    def wrote(self, message: Message) -> bool:
        return self._body.is_own(message)

    def recorded_refusal(self, call_id: str) -> Result | None:
        return self._model.replay.refusal(call_id) if self._model.replay else None

    def _inputs(self) -> Inputs:
        schema, settings = self.rules.output_schema, self._settings
        return Inputs(
            settings.model,
            settings.system,
            schema.schema if schema else None,
            self.rules.choice,
            self._toolbox.definitions(),
            self.history.messages,
        )

    def _body_for(self, offer: ToolAdapter) -> RequestBody:
        return RequestBody(self._settings, offer, self.history, self.rules.output_schema)

    def _request(self, choice: str) -> bytes:
        if self.offer.features != self._model.features:
            self._body = self._body_for(self._model.offer(self._toolbox, self.rules.choice))
        if choice != "auto" and "tool_choice" not in self.offer.features and not self._instructed:
            # It stays in the history, because signed reasoning is bound to all that came before it.
            self.history.add(Message("user", self._instruction(choice), automatic=True))
            self._instructed = True
        return self._body.build(choice, self.rules.parallel)

    def _instruction(self, choice: str) -> str:
        if choice in MODES:
            return (
                "Call no tool for this prompt." if choice == "none" else "You must call one of the tools now."
            )
        return f"You must call the tool {self.offer.address(self._toolbox.tools[choice])[1]} now."

    def _reader(self, turn: int) -> Reader:
        ids = CallIds(self.history.call_ids, len(self.history.messages))
        return self._model.wire.reader(Context(turn, self._body.source, ids, self.offer.tool_name))

    def _adapt(
        self, turn: int, failure: Failure, request: bytes, choice: str, switched: dict[str, str]
    ) -> Generator[Event, None, bool]:
        """Change the one thing that the server refused. False if that is nothing of toolrun's choosing."""
        features = self.offer.features
        for adaptation in adaptations.candidates(failure):
            if adaptation.feature not in switched and self._model.may_switch(adaptation):
                other = ToolAdapter(
                    self._toolbox, self._model.wire, features ^ {adaptation.feature}, self.rules.choice
                )
                if self._body_for(other).build(choice, self.rules.parallel) != request:
                    if self._model.switch(adaptation.feature):
                        switched[adaptation.feature] = failure.server_message
                        notice = f"the request {failure.what}\n  so toolrun now {adaptation.remedy}"
                        yield Notice(turn, self._toolbox.secrets.mask(notice))
                    break
        return self._model.features != features

    def _notice_truncation(self, turn: int, reply: Reply) -> Generator[Event, None, None]:
        read, sent = reply.usage.input_tokens or 0, self._body.text_length
        if (
            _SMALLEST_WINDOW < read < sent / _SUSPECT_CHARACTERS_PER_TOKEN
            and not self._model.truncation_reported
            and not self._model.replay  # its counts are those of another request
        ):
            self._model.truncation_reported = True
            yield Notice(
                turn,
                f"the server read {read:,} tokens of about {sent // 4:,}, so its context seems too small "
                "and the prompt was cut; raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH)",
            )


def _backoff(retry: int) -> float:
    return min(0.5 * 2.0 ** (retry - 1), 8) * random.uniform(0.75, 1)
