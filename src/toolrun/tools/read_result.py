"""`read_result`: the tool with which a model reads what was cut from its conversation."""

import codecs
import re
import time
from collections.abc import Callable, Iterable, Iterator

from toolrun.core.messages import JsonObject
from toolrun.core.tool import Tool

_LONGEST_LINE = 1000  # characters; a longer one counts as several, so that all of it can be reached
_OVERLAP = 200  # of such a line's pieces, in a search
_SEARCH_SECONDS = 10

READ_RESULT = Tool(
    "read_result",
    description="Read or search a result that was cut or cleared from this conversation.",
    parameters={
        "type": "object",
        "properties": {
            "id": {"type": "string", "description": "The id in the note that took its place."},
            "pattern": {"type": "string", "description": "Give only the lines with this regular expression."},
            "first_line": {"type": "integer", "minimum": 1},
            "max_lines": {"type": "integer", "minimum": 1},
        },
        "required": ["id"],
    },
)


def excerpt(chunks: Iterable[bytes], arguments: JsonObject, room: int) -> str:
    """The lines that the arguments ask for, in about `room` characters, and how to get more."""
    first, most = arguments.get("first_line", 1), arguments.get("max_lines")
    search = _searcher(arguments["pattern"]) if arguments.get("pattern") else None
    shown: list[str] = []
    number, carried, note = 0, "", ""
    for number, line in enumerate(_lines(chunks), 1):
        text, carried = carried + line, "" if line[-1] == "\n" else line[-_OVERLAP:]
        try:
            if number < first or (search and not search(text, len(text) - len(line))):
                continue
        except TimeoutError:
            note = f"[The search took too long, and stopped at line {number}. Try a simpler pattern.]"
            break
        line = f"{number}: {text.rstrip()}\n" if search else line
        if shown and (len(shown) == most or len(line) > room):
            note = f"[There is more: go on with first_line={number}.]"
            break
        shown.append(line)
        room -= len(line)
    if not (text := "".join(shown)).strip() and not note:
        note = f"[{'No line matches' if search else 'There is nothing there'}. It has {number:,} lines.]"
    return text + "\n" * bool(note and text and text[-1] != "\n") + note


def _lines(chunks: Iterable[bytes]) -> Iterator[str]:
    rest = ""
    for text in codecs.iterdecode(chunks, "utf-8", "replace"):
        *lines, rest = re.findall(rf"[^\n]{{0,{_LONGEST_LINE}}}\n|[^\n]{{1,{_LONGEST_LINE}}}", rest + text)
        yield from lines
    yield from filter(None, [rest])


def _searcher(pattern: str) -> Callable[[str, int], bool]:
    """A test for a match that ends after a position. What is no expression is looked for as it is."""
    import regex

    from toolrun.schema.patterns import python_problem

    compiled = regex.compile(regex.escape(pattern) if python_problem(pattern) else pattern)
    deadline = time.monotonic() + _SEARCH_SECONDS

    def search(text: str, start: int) -> bool:
        if (left := deadline - time.monotonic()) <= 0:
            raise TimeoutError
        if not start:
            return bool(compiled.search(text, timeout=left))
        return any(found.end() > start for found in compiled.finditer(text, timeout=left))

    return search
