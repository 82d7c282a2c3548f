"""One call in the live view, from its first delta to its result."""

import time

from toolrun.core.events import CallResult
from toolrun.core.words import count
from toolrun.ui import fields, summary
from toolrun.ui.code import CodeBlock
from toolrun.ui.lines import BOLD, CYAN, DIM, GREEN, RED, YELLOW, Line, Span, crop, measure, wrap
from toolrun.ui.nested import NestedCall

_OUTPUT_KEPT = 4_000
_OUTPUT_ROWS = 4
_RESULT_ROWS = 3
_ERROR_ROWS = 8
_NESTED_ROWS = 12
_CODE_ROWS = 24


def spinner() -> Span:
    return "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"[int(time.monotonic() * 10) % 10] + " ", CYAN


class Card:
    def __init__(
        self, name: str, *, freeform: bool = False, builtin: bool = False, language: str = ""
    ) -> None:
        self.nested: dict[str, NestedCall] = {}
        self._listing = CodeBlock(language) if language else None
        self.name = name
        self.builtin = builtin
        self.arguments = fields.Arguments(freeform=freeform)
        self.asked = False  # the approval prompt has shown its arguments
        self.running_since: float | None = None
        self.result: CallResult | None = None
        self._output = ""

    def add_output(self, text: str) -> None:
        self._output = (self._output + text)[-_OUTPUT_KEPT:]

    def awaits(self, name: str) -> bool:
        """Whether it has made a call to that tool, which has not started."""
        return any(
            call.name == name and not (call.is_running or call.result) for call in self.nested.values()
        )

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
        inner = self._nested_rows(width, min((height - 1 - len(latest)) * 2 // 3, _NESTED_ROWS), final=False)
        return [header, *self._fields(width, height - 1 - len(latest) - len(inner)), *inner, *_hooked(latest)]

    def finish(self, width: int) -> list[Line]:
        self.arguments.refresh()
        rows = wrap(self._header(final=True), width)
        if not self.asked:
            rows += self._code_rows(width, _CODE_ROWS) or fields.finished(self.arguments.value, width)
        rows += self._nested_rows(width, _NESTED_ROWS, final=True)
        if not self.result:
            return rows
        if (text := summary.gist(self.result)).strip():
            if self.result.status in ("error", "invalid"):
                rows += _hooked(_error_rows(text, width - 4))
            else:
                rows += _hooked(fields.first_rows(text, width - 4, _RESULT_ROWS, DIM))
        for remark in summary.remarks(self.result):
            first, *rest = wrap([(remark, "")], width - 4)
            rows += [[("  ! ", YELLOW), *first], *([("    ", ""), *row] for row in rest)]
        return rows

    def _fields(self, width: int, height: int) -> list[Line]:
        value = self.arguments.value
        if self.asked:
            return []
        if rows := self._code_rows(width, min(height, _CODE_ROWS)):
            return rows
        if not self.arguments.whole:
            return fields.growing(value, width, height)
        rows = fields.finished(value, width)
        return rows if len(rows) <= height else fields.brief(value, width)[:height]

    def _code_rows(self, width: int, height: int) -> list[Line]:
        """A script's start or, while it is being written, its end."""
        code = self.arguments.value.get("code") if isinstance(self.arguments.value, dict) else None
        if not (self._listing and isinstance(code, str) and height > 0):
            return []
        return self._listing.rows(code, width, height, from_end=not self.arguments.whole)

    def _nested_rows(self, width: int, height: int, *, final: bool) -> list[Line]:
        """The latest nested calls, or in the end the first. Those that need attention are not left out."""
        if not self.nested or height < 1:
            return []
        calls = list(self.nested.items())
        if len(calls) > height:
            ranked = sorted(calls if final else calls[::-1], key=lambda each: _is_routine(each[1]))
            chosen = dict(ranked[: height - 1])
            calls = [each for each in calls if each[0] in chosen]
        order = {call_id: number for number, call_id in enumerate(self.nested)}
        calls.sort(key=lambda each: [order.get(each[0][:at], -1) for at in _path_ends(each[0])])
        more = len(self.nested) - len(calls)
        rows = [_nested_row(call, width, final=final) for _, call in calls]
        return rows + ([[(f"    … and {count(more, 'more call')}", DIM)]] if more else [])

    def _header(self, *, final: bool = False) -> Line:
        mark, state = self._state(final)
        notes = " · ".join(filter(None, ["built-in" if self.builtin else "", *state]))
        return [mark, (summary.shorten(self.name, 80), BOLD), (f"  {notes}" if notes else "", DIM)]

    def _state(self, final: bool) -> tuple[Span, list[str]]:
        if result := self.result:
            return _outcome(result)
        if final:  # the reply was cut off, or the run was stopped
            began = self.builtin or self.running_since is not None
            return ("⊘ ", YELLOW), ["interrupted" if began else "not run"]
        if self.running_since is not None:
            return spinner(), [f"running {time.monotonic() - self.running_since:.1f} s"]
        if self.arguments.whole and not self.builtin:
            return ("○ ", DIM), ["waiting"]
        return spinner(), [f"{self.arguments.size / 1000:,.1f} kB" if self.arguments.size >= 1000 else ""]


def _outcome(result: CallResult) -> tuple[Span, list[str]]:
    marks = {"ok": ("✓ ", GREEN), "error": ("✗ ", RED), "invalid": ("✗ ", RED)}
    took = summary.duration(result.seconds) if result.seconds else ""
    return marks.get(result.status, ("⊘ ", YELLOW)), [summary.OUTCOMES.get(result.status, ""), took]


def _error_rows(text: str, width: int) -> list[Line]:
    """The last line often has the cause, so it keeps rows of its own."""
    earlier, _, last = text.rstrip().rpartition("\n")
    rows = fields.first_rows(earlier, width, _ERROR_ROWS - 2, RED) if earlier.strip() else []
    return rows + fields.first_rows(last, width, max(_ERROR_ROWS - len(rows), 2), RED)


def _nested_row(call: NestedCall, width: int, *, final: bool) -> Line:
    """The arguments give way to the outcome."""
    if call.result:
        mark, notes = _outcome(call.result)
    else:
        mark, notes = ("⊘ ", YELLOW) if final else spinner() if call.is_running else ("○ ", DIM), []
    note = " · ".join(filter(None, notes))
    start = [("  " * (call.depth + 1), ""), mark, (call.signature, "")]
    end = [(f"  {note}", DIM)] if note else []
    return crop(crop(start, max(width - measure(end), width // 2)) + end, width)


def _is_routine(call: NestedCall) -> bool:
    return bool(call.result and call.result.status == "ok")


def _path_ends(call_id: str) -> list[int]:
    """Where the ids of the calls around a nested one end in its own, so that it sorts under them."""
    return [at for at, character in enumerate(f"{call_id}/") if character == "/"]


def _hooked(rows: list[Line]) -> list[Line]:
    return [[("    " if number else "  └ ", DIM), *row] for number, row in enumerate(rows)]
