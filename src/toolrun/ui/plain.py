"""Progress as plain lines, for logs and for terminals that cannot redraw."""

from typing import Any

from toolrun.core import events
from toolrun.ui import summary
from toolrun.ui.nested import Nesting
from toolrun.ui.view import View


class PlainView(View):
    def __init__(self) -> None:
        self._text: list[str] = []  # commentary if a call follows; otherwise the answer, which is not ours
        self._builtin: set[str] = set()
        self._ready: dict[str, Any] = {}
        self._announced: set[str] = set()
        self._nesting = Nesting()

    def __call__(self, event: events.Event) -> None:
        match event:
            case events.CallDelta():
                pass  # first, because nearly every event is one
            case _ if event.parent:
                self._follow_nested(event)
            case events.TextDelta():
                self._text.append(event.text)
            case events.CallStarted(builtin=True):
                self._builtin.add(event.id)
            case events.CallReady():
                self._ready[event.id] = event.arguments
            case events.CallRunning():
                self._announce(event.id, event.name, self._ready.pop(event.id, None))
            case events.CallResult():
                self._report(event)
            case events.TurnStarted() | events.Retry(resent=False):
                self._forget_turn()
            case events.Retry():
                self._forget_turn()
                self.log(f"warning: {summary.retrying(event)}")
            case events.ContextShrunk():
                self.log(summary.shrunk(event.step, event.before, event.after, event.window))
            case events.TurnFinished():
                for citation in event.citations:
                    self.log(summary.source(citation))
            case events.Finished() if line := summary.totals(event):
                self.log(line)
            case _:
                super().__call__(event)

    def _follow_nested(self, event: events.Event) -> None:
        if not (found := self._nesting.follow(event)):
            super().__call__(event)
            return
        call, indent = found[1], "   " * found[1].depth
        if bool(call.result) != call.is_running:  # it starts, or it ends without having started
            self.log(f"{indent}-> {call.signature}")
        if call.result:
            self._log_result(call.result, indent)

    def _forget_turn(self) -> None:
        for state in (self._text, self._builtin, self._ready, self._announced):
            state.clear()

    def _announce(self, call_id: str, name: str, arguments: Any) -> None:
        self._announced.add(call_id)
        if call_id in self._builtin:
            self.log(f"-> {summary.signature(name, arguments)} [built-in]")
            return
        if commentary := "".join(self._text).strip():
            self.log(commentary)
        self._text.clear()
        self.log(f"-> {summary.signature(name, arguments)}")

    def _report(self, result: events.CallResult) -> None:
        if result.id not in self._announced:
            self._announce(result.id, result.name, result.arguments)
        self._log_result(result, "")

    def _log_result(self, result: events.CallResult, indent: str) -> None:
        outcome = summary.OUTCOMES.get(result.status, "ok")
        took = f" in {summary.duration(result.seconds)}" if result.seconds else ""
        text = summary.shorten(summary.gist(result), 120 if result.status == "ok" else 400)
        self.log(f"{indent}<- {summary.shorten(result.name, 80)} {outcome}{took}: {text}".removesuffix(": "))
        for remark in summary.remarks(result):
            self.log(f"{indent}   {remark}")
