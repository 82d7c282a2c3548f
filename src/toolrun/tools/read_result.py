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
_MERE_WORDS = r"[\w .|:=/,-]{1,200}"  # which match the same in a line as in a longer text, and quickly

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
    pattern = arguments.get("pattern")
    search = _searcher(pattern) if pattern else None
    shown: list[str] = []
    number, carried, note = 0, "", ""
    for number, line in _numbered(_pieces(chunks), pattern):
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


def _pieces(chunks: Iterable[bytes]) -> Iterator[list[str]]:
    """The lines, some thousands at a time."""
    rest = ""
    for text in codecs.iterdecode(chunks, "utf-8", "replace"):
        *lines, rest = re.findall(rf"[^\n]{{0,{_LONGEST_LINE}}}\n|[^\n]{{1,{_LONGEST_LINE}}}", rest + text)
        yield lines
    yield [rest] if rest else []


def _numbered(pieces: Iterable[list[str]], pattern: str | None) -> Iterator[tuple[int, str]]:
    """Each line with its number, but for those that a pattern of mere words is plainly not among."""
    words = re.compile(pattern) if pattern and re.fullmatch(_MERE_WORDS, pattern) else None
    count = 0
    for lines in pieces:
        # The first may go on from an earlier line, and the last has the count and what goes on after it.
        if words and lines[1:] and lines[0][-1] == "\n" and not words.search("".join(lines)):
            yield count + 1, lines[0]
            yield count + len(lines), lines[-1]
        else:
            yield from enumerate(lines, count + 1)
        count += len(lines)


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
