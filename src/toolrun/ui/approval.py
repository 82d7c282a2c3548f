"""Questions for the person at the terminal, whatever stdin and stderr are."""

import json
import os
import termios
from collections.abc import Iterator, Sequence
from typing import Any, Self

from rich.cells import chop_cells

from toolrun.core.messages import JsonObject
from toolrun.tools.approval import Answer
from toolrun.ui.lines import BOLD, MAGENTA, paint
from toolrun.ui.text import visible


class Terminal:
    """The controlling terminal. Raises OSError when there is none."""

    def __init__(self) -> None:
        self._file = open("/dev/tty", "r+b", buffering=0)  # noqa: SIM115 (closed by __exit__)
        columns, rows = os.get_terminal_size(self._file.fileno())
        self.columns, self.rows = columns or 80, rows or 24

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def write(self, text: str) -> None:
        with open(self._file.fileno(), "w", errors="backslashreplace", closefd=False) as stream:
            stream.write(text)

    def forget_typed_keys(self) -> None:
        """What was typed before a question could be read is no answer to it."""
        termios.tcdrain(self._file)
        termios.tcflush(self._file, termios.TCIFLUSH)

    def read(self, question: str) -> str | None:
        """One line, or None at the end of input."""
        line = b""
        try:
            self.write(question)
            line = self._file.readline()
        finally:
            if not line.endswith(b"\n"):
                self.write("\n")
        return line.decode(errors="replace").strip() if line.endswith(b"\n") else None


def ask(name: str, arguments: JsonObject) -> Answer | None:
    """Show a call in full and ask whether it may run. None when there is nobody to ask."""
    try:
        with Terminal() as terminal:
            name = _one_line(name)
            rows = list(_fields(arguments, terminal.columns))
            if len(rows) > terminal.rows - 4:
                rows.append(f"  ({len(rows):,} lines: scroll up to read them all)")
            title = f"{_accent('?')} {paint([(name, BOLD)])} needs your approval"
            terminal.write("\n".join([title, *rows, ""]))
            terminal.forget_typed_keys()
            return _read_answer(terminal, name)
    except (OSError, termios.error):
        return None


def confirm(question: str, facts: Sequence[str] = ()) -> bool | None:
    """Whether the person says yes. None when there is nobody to ask."""
    try:
        with Terminal() as terminal:
            terminal.write("".join(f"{line}\n" for line in facts))
            terminal.forget_typed_keys()
            return (terminal.read(f"{_accent(question)} [y/N] ") or "").lower() in ("y", "yes")
    except (OSError, termios.error):
        return None


def _read_answer(terminal: Terminal, name: str) -> Answer:
    while (line := terminal.read(f"{_accent('Run it?')} [y]es, [n]o, [a]lways: ")) is not None:
        if line.lower() in ("y", "yes"):
            return Answer("yes")
        if line.lower() in ("a", "always"):
            return Answer("always")
        word, _, reason = line.partition(" ")
        if word.lower().rstrip(",:.") in ("n", "no"):
            return Answer("no", reason.strip() or terminal.read("Tell the model why (optional): ") or "")
        terminal.write(f"Type y to run it once, n to refuse, or a to allow {name} until toolrun exits.\n")
    return Answer("no")


def _fields(arguments: JsonObject, columns: int) -> Iterator[str]:
    """Every row of a long value is behind a bar, so that no value can pass for another field."""
    for key, value in arguments.items():
        label, text = f"  {_one_line(key)}:", visible(_spell(value))
        if "\n" not in text and len(chop_cells(f"{label} {text}"[: columns * 2], columns)) == 1:
            yield f"{label} {text}"
            continue
        yield label
        for line in text.expandtabs(4).split("\n"):
            yield from (f"  │ {row}" for row in chop_cells(line, max(columns - 5, 2)) or [""])


def _spell(value: Any) -> str:
    """Text as it is, unless only quotes can show its spaces and tabs."""
    if isinstance(value, str) and value and ("\n" in value or value == value.strip().expandtabs()):
        return value
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 60 else json.dumps(value, ensure_ascii=False, indent=2)


def _one_line(text: str) -> str:
    return visible(text).replace("\n", "\\n").replace("\t", "\\t")


def _accent(text: str) -> str:
    return paint([(text, f"{BOLD};{MAGENTA}")])
