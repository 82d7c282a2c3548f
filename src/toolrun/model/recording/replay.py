"""`--replay`."""

import json
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice

from toolrun.core.errors import StaleRecording, SteeringAwaited
from toolrun.core.messages import Call, JsonObject, Reason, Result
from toolrun.core.names import short_id
from toolrun.core.secrets import Secrets
from toolrun.core.tool import NO_PARAMETERS, Namespace, Tool
from toolrun.model.recording import file, version_1
from toolrun.model.recording.file import Exchange
from toolrun.model.recording.snapshot import (
    Snapshot,
    awaited_steering,
    other_differences,
    prompt_difference,
    snapshot,
)
from toolrun.model.transport import Course, Request, Response
from toolrun.tools.nesting import nested_id

_REFUSED = {"invalid": Reason.BAD_ARGUMENTS, "denied": Reason.DENIED, "skipped": Reason.AFTER_DENIAL}


class Replay:
    """A transport that answers from a recording, in order. Exchanges for other prompts are passed over.

    With `warn`, a request that differs in anything but its prompts is reported and answered all the same.
    With `has_results`, the calls' results are the recorded ones too.
    """

    def __init__(
        self, path: str, secrets: Secrets, warn: Callable[[str], None] | None, has_results: bool
    ) -> None:
        self.has_results = has_results
        header = file.header(path)
        self.settings: JsonObject = header.get("settings", {})
        self.profiles: dict[str, JsonObject] = {}  # the settings of those that agents name
        self.prices: dict[str, dict[str, float]] = {}  # of the models that they name
        self._path, self._secrets, self._warn = path, secrets, warn
        self.pace: Callable[[float], None] | None = None  # gets each chunk's recorded delay, and may wait
        self._version = header["version"]
        self.mends = self._version > 1  # the release that wrote version 1 took each call as it came
        self._ahead: defaultdict[str, deque[Exchange]] = defaultdict(deque)  # by thread
        self._denials: dict[str, str] = {}
        for exchange in file.exchanges(path, self._version, secrets.mask):
            self._ahead[exchange.course.thread].append(exchange)
            self._denials.update(exchange.denials)
            self.profiles, self.prices = exchange.profiles | self.profiles, exchange.prices | self.prices
        self._count = 0
        self._reported: set[str] = set()

    def back_off(self, seconds: float, everyone: bool) -> float:
        return 0

    @contextmanager
    def send(self, request: Request) -> Iterator[Response]:
        self._count += 1
        exchange = self._exchange_for(request)
        yield Response(exchange.status, {}, self._paced(exchange.chunks))

    def next_course(self, thread: str) -> Course:
        """How the recorded run went on from here."""
        return next((exchange.course for exchange in self._ahead[thread]), Course(thread))

    def refusal(self, thread: str, call_id: str) -> Result | None:
        """The result of this call of a script or the latest reply, if the recorded run did not let it run."""
        if text := self._denials.get(nested_id(thread, call_id)):
            return Result(call_id, "denied", text, reason=Reason.DENIED, cause=text)
        if (result := self._result(thread, call_id)) and result["status"] in _REFUSED:
            reason, text = _REFUSED[result["status"]], str(result.get("text"))
            return Result(call_id, reason.status, text, reason=reason, cause=text)
        return None

    def stand_in(self, thread: str, call: Call, tool: Tool) -> Callable[[JsonObject], Result] | None:
        """What gives a call its recorded result. An agent has replies of its own in the recording."""

        def recorded(_arguments: JsonObject) -> Result:
            if not (result := self._result(thread, call.id)):
                message = f"the recording {self._path} has no result for a call to {call.name}"
                raise StaleRecording(message, "record a run that ends in an answer")
            output, is_ok = result.get("output"), result["status"] == "ok"
            text = output or result.get("text") or ("success" if is_ok else "failed")
            return Result("", result["status"], text, output=output, reason=None if is_ok else Reason.FAILED)

        return None if tool.handler and tool.handler.kind == "agent" else recorded

    def without_servers(self, tools: Sequence[Tool]) -> list[Tool]:
        """The tools, with each MCP server replaced by the members that the recording knows of."""
        setups = (exchange.request.setup for thread in self._ahead.values() for exchange in thread)
        offered = {name: each for setup in setups for name, each in setup.get("tools", {}).items()}
        return [
            each for tool in tools for each in (_members(tool, offered) if tool.kind == "server" else [tool])
        ]

    def _result(self, thread: str, call_id: str) -> JsonObject | None:
        results = (each for exchange in islice(self._ahead[thread], 1) for each in exchange.request.results)
        return next((each for each in results if each["id"] in (call_id, short_id(call_id))), None)

    def _exchange_for(self, request: Request) -> Exchange:
        if not (ahead := self._ahead[request.course.thread]):
            message = f"the recording {self._path} has no reply for request {self._count}"
            raise StaleRecording(message, "the run has taken another course; record it again")
        sent = snapshot(request.inputs(), self._secrets.mask)
        if self._version == 1:
            sent = version_1.as_sent(sent, json.loads(self._secrets.mask(request.body.decode())))
        heading = f"request {self._count} differs from the recorded one at"
        # Of the exchanges that do not fit, one with the same prompts best shows what has changed.
        other_prompt = other_input = None
        for passed_over, exchange in enumerate(ahead):
            recorded = self._aligned(exchange.request, sent)
            if difference := prompt_difference(recorded, sent):
                other_prompt = other_prompt or difference
                continue
            if self.has_results:  # so they cannot differ, but for the files that a recording lacks
                recorded = recorded._replace(results=sent.results)
            differences = list(other_differences(recorded, sent))
            if differences and not self._warn:
                other_input = other_input or differences[0]
                continue
            if self._warn and (new := [text for text in differences if text not in self._reported]):
                self._reported.update(new)
                self._warn(f"{heading} {new[0]}")
            for _ in range(passed_over + 1):
                ahead.popleft()
            return exchange
        if line := awaited_steering(ahead[0].request, sent):
            message = f"the recorded run was steered before this request, with {line[:80]!r}"
            raise SteeringAwaited(message, "give that to `toolrun chat` as its next line")
        raise StaleRecording(
            f"{heading} {other_input or other_prompt}", "if that change is meant, record it again"
        )

    def _aligned(self, recorded: Snapshot, sent: Snapshot) -> Snapshot:
        return version_1.aligned(recorded, sent) if self._version == 1 else recorded

    def _paced(self, chunks: list[tuple[float, str]]) -> Iterator[bytes]:
        previous = 0.0
        for at, text in chunks:
            if self.pace:
                self.pace(at - previous)
            previous = at
            yield text.encode(errors="replace")


def _members(server: Tool, offered: dict[str, JsonObject]) -> list[Tool]:
    return [
        server._replace(
            name=name,
            kind="function",
            description=each.get("description", ""),
            parameters=each.get("parameters", NO_PARAMETERS),
            namespace=Namespace(server.name, each.get("namespace", "")),
        )
        for name, each in offered.items()
        if name.startswith(f"{server.name}.")
    ]
