"""Asking whether a call may run."""

import json
import termios
from collections.abc import Iterator
from typing import Any

from rich.cells import chop_cells

from toolrun.core.errors import UsageError
from toolrun.core.rules import Rule, exact_rule, parse_rule, short_values
from toolrun.core.words import count
from toolrun.tools.approval import Answer, Question
from toolrun.ui.lines import BOLD, CYAN, DIM, GREEN, RED, paint, wrap
from toolrun.ui.questions import Terminal, accent
from toolrun.ui.text import visible

_DIFF_STYLES = {"+": GREEN, "-": RED, "@": CYAN}


def ask(question: Question, preview: str) -> Answer | None:
    """Show a call and ask whether it may run. None when there is nobody to ask."""
    try:
        with Terminal() as terminal:
            return _Dialog(terminal, question, preview).answer()
    except (OSError, termios.error):
        return None


class _Dialog:
    def __init__(self, terminal: Terminal, question: Question, preview: str) -> None:
        self._terminal, self._question, self._preview = terminal, question, preview
        self._name = _one_line(question.name)
        self._fields = [list(_field(*item, terminal.columns)) for item in question.arguments.items()]
        self._hides_some = bool(preview.strip()) and any(len(rows) > 1 for rows in self._fields)

    def answer(self) -> Answer:
        obstacle = self._question.no_sandbox
        state = f"cannot be confined: {_one_line(obstacle)}" if obstacle else "needs your approval"
        self._terminal.write(f"{accent('?')} {paint([(self._name, BOLD)])} {state}\n")
        self._show([*self._arguments(in_full=not self._hides_some), *self._preview_rows()])
        self._terminal.forget_typed_keys()
        while (line := self._terminal.read(self._prompt())) is not None:
            if answer := self._react(line):
                return answer
        return Answer("no")

    def _prompt(self) -> str:
        if self._question.no_sandbox:
            return f"{accent('Run it unconfined?')} [y]es, [n]o, [a]lways: "
        return f"{accent('Run it?')} [y]es, [n]o, {'[v]iew, ' * self._hides_some}[r]ule, [a]lways: "

    def _react(self, line: str) -> Answer | None:
        word, _, reason = line.partition(" ")
        if word.lower().rstrip(",:.") in ("n", "no"):
            return Answer(
                "no", reason.strip() or self._terminal.read("Tell the model why (optional): ") or ""
            )
        match line.lower():
            case "y" | "yes":
                return Answer("yes")
            case "a" | "always":
                return Answer("always")
            case "r" | "rule" if not self._question.no_sandbox:
                return Answer("always", rule=rule) if (rule := self._read_rule()) else None
            case "v" | "view":
                self._show(list(self._arguments(in_full=True)))
            case _:
                self._terminal.keep_last_line()
                every = f"to allow every call to {self._name} until toolrun exits"
                self._say(f"Type y to run it once, n to refuse, or a {every}.")
        return None

    def _read_rule(self) -> Rule | None:
        name, arguments = self._question.name, self._question.arguments
        short = short_values(arguments)
        self._say("Calls that match will run unasked until toolrun exits. Use * to widen the rule.")
        if free := ", ".join(_one_line(key) for key in arguments if key not in short):
            self._say(f"Too long to list, and so free to be anything: {free}")
        text: str | None = visible(str(exact_rule(name, short)))
        while text and (text := self._terminal.edit("Rule: ", text)):
            try:
                if (rule := parse_rule(text)).allows(name, arguments):
                    return rule
                self._say("This call does not match that rule.")
            except UsageError as error:
                self._say(f"{_one_line(error.message)}; {error.hint}")
        return None

    def _say(self, text: str) -> None:
        self._show([paint(row) for row in wrap([(text, "")], self._terminal.columns)])

    def _show(self, rows: list[str]) -> None:
        if len(rows) > self._terminal.rows - 4:
            rows.append(f"  ({len(rows):,} lines: scroll up to read them all)")
        self._terminal.write("".join(f"{row}\n" for row in rows))

    def _arguments(self, *, in_full: bool) -> Iterator[str]:
        for value, (label, *rows) in zip(self._question.arguments.values(), self._fields, strict=True):
            if in_full or not rows:
                yield from (label, *rows)
            else:
                yield label + paint([(f" ({_size(_spell(value))})", DIM)])

    def _preview_rows(self) -> Iterator[str]:
        if not self._preview.strip():
            return
        yield paint([("  preview", DIM)])
        is_diff = "\n@@ " in f"\n{self._preview}"
        for line in visible(self._preview.replace("\r\n", "\n").rstrip("\n")).split("\n"):
            style = _DIFF_STYLES.get(line[:1], "") if is_diff else ""
            yield from (f"  ┃ {paint([(row, style)])}" for row in _rows(line, self._terminal.columns))


def _field(key: str, value: Any, columns: int) -> Iterator[str]:
    """Every row of a long value is behind a bar, so that no value can pass for another field."""
    label, text = f"  {_one_line(key)}:", visible(_spell(value))
    if "\n" not in text and len(chop_cells(f"{label} {text}"[: columns * 2], columns)) == 1:
        yield f"{label} {text}"
        return
    yield label
    yield from (f"  │ {row}" for line in text.split("\n") for row in _rows(line, columns))


def _size(text: str) -> str:
    lines = text.removesuffix("\n").count("\n") + 1
    return count(lines, "line") if lines > 1 else count(len(text), "character")


def _rows(line: str, columns: int) -> list[str]:
    return chop_cells(line.expandtabs(4), max(columns - 5, 2)) or [""]


def _spell(value: Any) -> str:
    """Text as it is, unless only quotes can show its spaces and tabs."""
    if isinstance(value, str) and value and ("\n" in value or value == value.strip().expandtabs()):
        return value
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else json.dumps(value, ensure_ascii=False, indent=2)


def _one_line(text: str) -> str:
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")
