"""A reply's events and its message, with the calls and the reasoning that its text holds taken out."""

from collections.abc import Generator, Iterator
from contextlib import closing
from functools import partial

from toolrun.core.events import CallDelta, CallStarted, Event, ReasoningDelta, Retry, TextDelta
from toolrun.core.generators import Returning
from toolrun.core.messages import Call, Opaque, Slip
from toolrun.core.tool import Tool
from toolrun.model.output_schema import InvalidAnswer, OutputSchema
from toolrun.model.text_calls.markup import Markup, Offer
from toolrun.model.text_calls.scanner import Rules, Scanner
from toolrun.model.tool_adapter import ToolAdapter
from toolrun.model.wire.lenient import join
from toolrun.model.wire.reader import Context, Reader, Reply


class TextReading:
    """The second reading of one reply. `trusts_bare` says that a call's bare JSON is never an answer.

    Calls are shown live only if the model was asked to write them as text. Otherwise markup is held back
    until the reply has ended in it. When something that was shown turns out otherwise, a Retry voids it.
    """

    def __init__(
        self, context: Context, adapter: ToolAdapter, schema: OutputSchema | None, trusts_bare: bool
    ) -> None:
        self._turn, self._ids, self._trusts_bare = context.turn, context.ids, trusts_bare
        self._adapter = adapter
        may_call = adapter.toolbox.allowed and adapter.forced != "none"
        is_answer = partial(_fits, schema) if schema else None
        offered = _Offered(adapter)
        self._rules = Rules(
            Offer(offered.has, offered.takes_text) if may_call else None, adapter.in_text, is_answer
        )
        self._scanner = Scanner(self._rules)
        self._is_live = adapter.in_text
        self._is_over = False  # the server has made a call of its own, so the text holds none
        self._scanned = 0  # characters
        self._unscanned: list[str] = []  # the text after such a call
        self._reasoning: list[str] = []  # that the server sent as such
        self._call_ids: list[str] = []
        self._forget_shown()

    def of(self, stream: Generator[Event, None, Reply], reader: Reader) -> Generator[Event, None, Reply]:
        with closing(stream):
            for event in (events := Returning(stream)):
                if not self._is_over:
                    yield from self._take(event)
                    if self._is_over and not self._took_text_out():
                        return (yield from stream)  # which spares each delta of a long call this loop
                    continue
                if type(event) is TextDelta:
                    self._unscanned.append(event.text)
                yield event
        reply = events.value
        if not self._is_over:
            self._scanner.is_whole = reply.ending == "done"
            self._scanner.end()
            yield from self._news(is_final=True)
        return self._revised(reply, reader)

    def _take(self, event: Event) -> Iterator[Event]:
        if type(event) is TextDelta:
            self._scanned += len(event.text)
            self._scanner.add(event.text)
            yield from self._news()
            return
        if type(event) is ReasoningDelta:
            self._reasoning.append(event.text)
            self._scanner.may_be_reasoning = False
        elif type(event) is CallStarted:
            self._is_over = True
            if self._scanned:
                self._scanner.release()
                yield from self._news()
        yield event

    def _forget_shown(self) -> None:
        self._text, self._text_shown, self._reasoning_shown = self._scanner.text, 0, 0
        self._markup: Markup | None = None  # whose calls are being shown
        self._calls_shown = self._pieces_shown = 0  # the calls begun, and the pieces of the last of them

    def _news(self, is_final: bool = False) -> Iterator[Event]:
        """The events for what the scanner has found since the last time."""
        scanner, turn = self._scanner, self._turn
        if self._text is not scanner.text or (self._markup and self._markup is not scanner.markup):
            yield from self._void()
        if len(scanner.reasoning) > self._reasoning_shown:
            yield ReasoningDelta(turn, "".join(scanner.reasoning[self._reasoning_shown :]))
            self._reasoning_shown = len(scanner.reasoning)
        if len(scanner.text) > self._text_shown:
            yield TextDelta(turn, "".join(scanner.text[self._text_shown :]))
            self._text_shown = len(scanner.text)
        markup = scanner.markup
        if markup and (is_final or (self._is_live and not (markup.is_bare and self._rules.is_answer))):
            yield from self._call_news(markup, is_final)

    def _void(self) -> Iterator[Event]:
        if self._text_shown or self._markup:
            reason = "markup was part of the answer" if self._markup else "the text was reasoning"
            yield Retry(self._turn, 0, 0, reason, resent=False)
            yield from [ReasoningDelta(self._turn, "".join(self._reasoning))] if self._reasoning else ()
            self._is_live &= not self._markup  # so that the text is sent again only once
        self._forget_shown()

    def _call_news(self, markup: Markup, is_final: bool) -> Iterator[Event]:
        for position in range(max(self._calls_shown - 1, 0), len(markup.calls)):
            call = markup.calls[position]
            if position == self._calls_shown:
                if not (is_final or (call.name and call.pieces)):
                    return
                if position == len(self._call_ids):
                    self._call_ids.append(self._ids.claim(""))
                self._markup, self._calls_shown, self._pieces_shown = markup, position + 1, 0
                yield CallStarted(self._turn, self._call_ids[position], self._tool_name(call.name))
            if text := "".join(call.pieces[self._pieces_shown :]):
                yield CallDelta(self._turn, self._call_ids[position], self._tool_name(call.name), text)
            self._pieces_shown = len(call.pieces)

    def _took_text_out(self) -> bool:
        return sum(map(len, self._scanner.text)) != self._scanned

    def _revised(self, reply: Reply, reader: Reader) -> Reply:
        scanner, message = self._scanner, reply.message
        if not self._took_text_out():
            return reply
        text = join(scanner.text + self._unscanned)
        message = message._replace(text=text, reasoning=message.reasoning + join(scanner.reasoning))
        if scanner.markup and message.opaque:
            opaque = Opaque(message.opaque.source, reader.opaque_beside_text())
            message = message._replace(text=text.strip(), calls=self._calls(scanner.markup), opaque=opaque)
        return reply._replace(message=message, answer=reply.answer if reply.builtins else message.text)

    def _calls(self, markup: Markup) -> tuple[Call, ...]:
        is_doubtful = markup.is_bare and not self._trusts_bare
        slips: tuple[Slip, ...] = (
            ("bare_call",) if is_doubtful else () if self._rules.asked_for_text else ("markup",)
        )
        return tuple(
            Call(
                call_id,
                self._tool_name(call.name),
                call.garbled or join(call.pieces) or "{}",
                False,
                slips,
                bool(call.garbled),
            )
            for call_id, call in zip(self._call_ids, markup.calls, strict=False)
        )

    def _tool_name(self, written: str) -> str:
        return self._adapter.tool_name("", written) or written


class _Offered:
    """The answers for an `Offer`. Each is remembered, since one reply may ask for it thousands of times."""

    def __init__(self, adapter: ToolAdapter) -> None:
        self._adapter = adapter
        self._tools: dict[str, Tool | None] = {}
        self._takes_text: dict[tuple[str, str], bool] = {}

    def has(self, name: str) -> bool:
        return bool(self._tool(name))

    def takes_text(self, name: str, parameter: str) -> bool:
        from toolrun.schema.mending import allows_text

        if (name, parameter) not in self._takes_text:
            tool = self._tool(name)
            self._takes_text[name, parameter] = not tool or allows_text(tool.parameters, parameter)
        return self._takes_text[name, parameter]

    def _tool(self, name: str) -> Tool | None:
        if name not in self._tools:
            self._tools[name] = self._adapter.meant(name)
        return self._tools[name]


def _fits(schema: OutputSchema, text: str) -> bool:
    try:
        schema.parse(text)
    except InvalidAnswer:
        return False
    return True
