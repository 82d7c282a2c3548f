"""One call in the live view, from its first delta to its result."""

import time

from toolrun.core.events import CallResult
from toolrun.ui import fields, summary
from toolrun.ui.lines import BOLD, CYAN, DIM, GREEN, RED, YELLOW, Line, Span, measure, wrap

_OUTPUT_KEPT = 4_000
_OUTPUT_ROWS = 4
_RESULT_ROWS = 3
_ERROR_ROWS = 8


def spinner() -> Span:
    return "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"[int(time.monotonic() * 10) % 10] + " ", CYAN


class Card:
    def __init__(self, name: str, *, freeform: bool = False, builtin: bool = False) -> None:
        self.name = name
        self.builtin = builtin
        self.arguments = fields.Arguments(freeform=freeform)
        self.asked = False  # the approval prompt has shown its arguments
        self.running_since: float | None = None
        self.result: CallResult | None = None
        self._output = ""

    def add_output(self, text: str) -> None:
        self._output = (self._output + text)[-_OUTPUT_KEPT:]

    @property
    def changing(self) -> bool:
        return not self.result and (self.running_since is not None or not self.arguments.whole)

    def preview(self, width: int, height: int) -> list[Line]:
        header = self._header()
        if height < 2:
            beside = self._fields(max(width - measure(header), 10), 1)
            return [header + beside[0] if beside else header]
        if self.result and len(rows := self.finish(width)) <= height:
            return rows
        latest: list[Line] = []
        if self._output.strip() and not self.result:
            latest = fields.last_rows(self._output, width - 4, min(max(height - 2, 1), _OUTPUT_ROWS), DIM)
        return [header, *self._fields(width, height - 1 - len(latest)), *_hooked(latest)]

    def finish(self, width: int) -> list[Line]:
        self.arguments.refresh()
        rows = wrap(self._header(final=True), width)
        rows += [] if self.asked else fields.finished(self.arguments.value, width)
        if not self.result:
            return rows
        if (text := summary.gist(self.result)).strip():
            failed = self.result.status in ("error", "invalid")
            height, style = (_ERROR_ROWS, RED) if failed else (_RESULT_ROWS, DIM)
            rows += _hooked(fields.first_rows(text, width - 4, height, style))
        for remark in summary.remarks(self.result):
            first, *rest = wrap([(remark, "")], width - 4)
            rows += [[("  ! ", YELLOW), *first], *([("    ", ""), *row] for row in rest)]
        return rows

    def _fields(self, width: int, height: int) -> list[Line]:
        value = self.arguments.value
        if self.asked:
            return []
        if not self.arguments.whole:
            return fields.growing(value, width, height)
        rows = fields.finished(value, width)
        return rows if len(rows) <= height else fields.brief(value, width)[:height]

    def _header(self, *, final: bool = False) -> Line:
        mark, state = self._state(final)
        notes = " · ".join(filter(None, ["built-in" if self.builtin else "", *state]))
        return [mark, (summary.shorten(self.name, 80), BOLD), (f"  {notes}" if notes else "", DIM)]

    def _state(self, final: bool) -> tuple[Span, list[str]]:
        if result := self.result:
            marks = {"ok": ("✓ ", GREEN), "error": ("✗ ", RED), "invalid": ("✗ ", RED)}
            took = summary.duration(result.seconds) if result.seconds else ""
            return marks.get(result.status, ("⊘ ", YELLOW)), [summary.OUTCOMES.get(result.status, ""), took]
        if final:  # the reply was cut off, or the run was stopped
            began = self.builtin or self.running_since is not None
            return ("⊘ ", YELLOW), ["interrupted" if began else "not run"]
        if self.running_since is not None:
            return spinner(), [f"running {time.monotonic() - self.running_since:.1f} s"]
        if self.arguments.whole and not self.builtin:
            return ("○ ", DIM), ["waiting"]
        return spinner(), [f"{self.arguments.size / 1000:,.1f} kB" if self.arguments.size >= 1000 else ""]


def _hooked(rows: list[Line]) -> list[Line]:
    return [[("    " if number else "  └ ", DIM), *row] for number, row in enumerate(rows)]
