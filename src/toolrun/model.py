"""Asking the model for one reply, through passing faults and refusals."""

import random
import re
import threading
from collections.abc import Generator
from itertools import islice
from typing import NamedTuple

from toolrun.config import urls
from toolrun.config.settings import Settings
from toolrun.endpoint import adaptations, failures
from toolrun.endpoint.failures import Failure
from toolrun.endpoint.transport import Response, Transport
from toolrun.errors import ContextOverflow, EndpointError, ToolrunError
from toolrun.events import Event, Notice, Retry
from toolrun.history import History
from toolrun.messages import Message
from toolrun.output_schema import OutputSchema
from toolrun.request_body import RequestBody
from toolrun.tools.offer import MODES, Offer
from toolrun.tools.toolbox import Toolbox
from toolrun.wire import framing, load_wire
from toolrun.wire.ids import CallIds
from toolrun.wire.reader import Context, Reader, Reply, ServerError, mapping
from toolrun.wire.request import Features

_MAX_WAIT = 120  # seconds; a server that asks for more will not be back within a run
# Ordinary text has about 4 characters to a token. Far more means that the server dropped some.
_SUSPECT_CHARACTERS_PER_TOKEN, _SMALLEST_WINDOW = 12, 500


class Rules(NamedTuple):
    """How one prompt is to be run."""

    choice: str = "auto"  # "required", "none" or a tool's name
    parallel: bool = True
    max_turns: int = 25
    output_schema: OutputSchema | None = None
    fail_on_tool_error: bool = False


class Model:
    """One model at one endpoint, with what has been learnt of it. Conversations on many threads share it."""

    def __init__(self, settings: Settings, transport: Transport, key_hint: str = "") -> None:
        self.settings, self.transport, self.key_hint = settings, transport, key_hint
        self.wire = load_wire(settings.api)
        self.features = features_of(settings)
        self.truncation_reported = False
        self._switched: set[str] = set()
        self._offer: Offer | None = None
        self._lock = threading.Lock()

    def offer(self, toolbox: Toolbox, choice: str) -> Offer:
        offer = self._offer
        if not (
            offer and offer.toolbox is toolbox and (offer.features, offer.chosen) == (self.features, choice)
        ):
            offer = self._offer = Offer(toolbox, self.wire, self.features, choice)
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


def features_of(settings: Settings) -> Features:
    wire, vendor = load_wire(settings.api), settings.vendor
    return (settings.native & wire.native).union(
        adaptations.COMMON_HABITS, wire.habits, vendor.habits if vendor else ()
    )


class Dialogue:
    """The requests that one prompt leads to."""

    def __init__(self, model: Model, toolbox: Toolbox, history: History, rules: Rules) -> None:
        self.history, self.rules = history, rules
        self._model, self._settings, self._toolbox = model, model.settings, toolbox
        self._body = self._body_for(model.offer(toolbox, rules.choice))
        self._instructed = False

    @property
    def offer(self) -> Offer:
        return self._body.offer

    def ask(self, turn: int, choice: str) -> Generator[Event, None, Reply]:
        """Stream one reply. It is whole when this returns, and not yet in the history."""
        retries = 0
        while True:
            request = self._request(choice)
            try:
                with self._model.transport.send(request) as response:
                    reply = yield from self._read(turn, response)
            except Failure as failure:
                if (yield from self._adapt(turn, failure, request, choice)):
                    continue
                retries += 1
                wait = _backoff(retries) if failure.retry_after is None else failure.retry_after
                if not failure.passing or retries > self._settings.retries or wait > _MAX_WAIT:
                    raise self._explain(failure, retries) from None
                yield Retry(
                    turn, retries, round(wait, 3), self._toolbox.secrets.mask(f"the request {failure.what}")
                )
                self._model.transport.pause(wait, everyone=failure.status == 429)
            else:
                yield from self._notice_truncation(turn, reply)
                return reply._replace(usage=self._settings.priced(reply.usage))

    def _body_for(self, offer: Offer) -> RequestBody:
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
            return "Do not call any tool." if choice == "none" else "You must call one of the tools now."
        return f"You must call the tool {self.offer.address(self._toolbox.tools[choice])[1]} now."

    def _read(self, turn: int, response: Response) -> Generator[Event, None, Reply]:
        if not 200 <= response.status < 300:
            raise failures.from_response(response.status, response.headers, _error_body(response))
        ids = CallIds(self.history.call_ids, len(self.history.messages))
        reader = self._model.wire.reader(Context(turn, self._body.source, ids, self.offer.tool_name))
        try:
            yield from _feed(reader, response)
        except ServerError as error:
            raise failures.from_payload(error.payload, response.headers) from None
        except framing.Foreign as foreign:
            raise failures.not_a_reply(foreign.body, self._settings.api) from None
        except framing.Garbled as error:
            raise Failure(f"got a damaged reply: {error}", passing=True) from None
        except Failure:
            if reader.ending is None:  # otherwise only the usage was lost
                raise
        if reader.ending is None:
            raise Failure("got a reply that was empty or cut off", passing=True)
        reply = reader.finish()
        yield from reader.events
        return reply

    def _adapt(
        self, turn: int, failure: Failure, request: bytes, choice: str
    ) -> Generator[Event, None, bool]:
        """Change the one thing that the server refused. False if that is nothing of toolrun's choosing."""
        if failure.status not in (400, 422) or failure.overflow:
            return False
        features = self.offer.features
        for adaptation in adaptations.candidates(failure.said):
            if self._model.may_switch(adaptation):
                other = Offer(
                    self._toolbox, self._model.wire, features ^ {adaptation.feature}, self.rules.choice
                )
                if self._body_for(other).build(choice, self.rules.parallel) != request:
                    if self._model.switch(adaptation.feature):
                        notice = f"the request {failure.what}\n  so toolrun now {adaptation.remedy}"
                        yield Notice(turn, self._toolbox.secrets.mask(notice))
                    break
        return self._model.features != features

    def _explain(self, failure: Failure, attempts: int) -> ToolrunError:
        url = urls.shown(self._settings.url)
        message = f"POST {url} {failure.what}" + (f" ({attempts} attempts)" if attempts > 1 else "")
        if failure.overflow:
            hint = (
                "the conversation does not fit the model's context; send less, or lower the tools' max_output"
            )
            return ContextOverflow(message, hint)
        return EndpointError(message, failure.hint or self._hint(failure))

    def _hint(self, failure: Failure) -> str | None:
        if failure.passing and (failure.retry_after or 0) > _MAX_WAIT:
            return f"the server asks for a wait of {failure.retry_after:.0f} s; try again after that"
        if failure.status in (401, 403):
            return self._model.key_hint or None
        if failure.status in (404, 405):
            base = urls.shown(self._settings.base_url.partition("?")[0].rstrip("/"))
            if "/v1" in self._settings.url or "model" in failure.said.lower():
                return (
                    f'check the base URL, the model "{self._settings.model}" and --api {self._settings.api}'
                )
            return f"many servers expect the base URL to end in /v1; try {base}/v1"
        if "reasoning_effort" in failure.said and self._settings.api == "chat":
            return "such models combine tools and reasoning only on --api responses"
        return self._blame_tool(failure.said) if failure.status in (400, 422) else None

    def _blame_tool(self, complaint: str) -> str | None:
        """Servers name the tool that they refuse, or give its position in the list."""
        names = re.findall(r"['\"`]([\w-]+)['\"`]", complaint)
        if position := re.search(
            r"(?:function_declarations|tools(?!\[0\]\.function_decl))\W{1,2}(\d+)", complaint
        ):
            for sent in self._body.tools[int(position[1]) : int(position[1]) + 1]:
                fields = sent.get("function") or sent.get("custom") or sent
                names.insert(0, fields.get("name") or fields.get("server_label") or fields["type"])
        for name in names:
            named = self.offer.tool_name("", name) or name
            for tool in self._toolbox.tools.values():
                if named in (tool.name, tool.short_name, tool.namespace and tool.namespace.name):
                    return (
                        f"{tool.name} is defined in {tool.location}; `toolrun validate` may say what is wrong"
                    )
        return None

    def _notice_truncation(self, turn: int, reply: Reply) -> Generator[Event, None, None]:
        read, sent = reply.usage.input_tokens or 0, self._body.text_length
        if (
            _SMALLEST_WINDOW < read < sent / _SUSPECT_CHARACTERS_PER_TOKEN
            and not self._model.truncation_reported
        ):
            self._model.truncation_reported = True
            yield Notice(
                turn,
                f"the server read {read:,} tokens of about {sent // 4:,}, so its context seems too small "
                "and the prompt was cut; raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH)",
            )


def _feed(reader: Reader, response: Response) -> Generator[Event, None, None]:
    streamed, payloads = framing.payloads(response.chunks)
    events = reader.events
    for payload in payloads:
        if streamed:
            reader.read_event(payload)
        elif not reader.read_whole(mapping(payload[0] if isinstance(payload, list) and payload else payload)):
            raise failures.unexpected_json(payload, response.headers)
        yield from events
        events.clear()
        if reader.closed:
            break


def _error_body(response: Response) -> bytes:
    try:
        return b"".join(islice(response.chunks, 64))
    except Failure:
        return b""  # the status says enough


def _backoff(retry: int) -> float:
    return min(0.5 * 2.0 ** (retry - 1), 8) * random.uniform(0.75, 1)
