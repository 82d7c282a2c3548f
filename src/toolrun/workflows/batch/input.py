"""A batch's prompts, from lines of text or of JSON."""

import io
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, NamedTuple

from toolrun.core.errors import UsageError, did_you_mean
from toolrun.core.limits import MAX_INPUT_BYTES, MB
from toolrun.core.messages import JsonObject

_KEYS = ("id", "prompt", "bind")
_FORMATS = "write one prompt a line, or one JSON object a line with id, prompt and bind"


class Row(NamedTuple):
    line: int
    prompt: str
    given_id: str | int | None = None
    bind: JsonObject | None = None

    @property
    def id(self) -> str | int:
        return self.line if self.given_id is None else self.given_id


class BadRow(Exception):
    pass


class BatchInput:
    """The input as it was at the start. It can be read more than once, and is never held in memory."""

    def __init__(self, path: str, stack: ExitStack) -> None:
        self.path = "stdin" if path == "-" else path
        if path.lower().endswith((".csv", ".tsv", ".xlsx")):
            raise UsageError(
                f"{path} is a table, and toolrun cannot tell which of its columns is the prompt", _FORMATS
            )
        file = stack.enter_context(_private_copy(path))
        self._text = io.TextIOWrapper(file, json.detect_encoding(file.read(4)), "surrogateescape")
        self._is_json = path.lower().endswith((".jsonl", ".ndjson", ".json"))

    def lines(self) -> Iterator[tuple[int, str]]:
        self._text.seek(0)
        first = True
        try:
            for number, line in enumerate(iter(lambda: self._text.readline(MAX_INPUT_BYTES + 1), ""), 1):
                if line := line.strip(" \t\n\ufeff"):
                    if first and re.match(r'\[\s*(\{|"|$)', line):
                        raise UsageError(
                            f"{self.path} is one JSON array", f"{_FORMATS}; `jq -c '.[]'` converts it"
                        )
                    self._is_json |= first and line.startswith("{") and line[1:].lstrip().startswith('"')
                    first = False
                    yield number, line
        except UnicodeError as error:
            raise UsageError(f"cannot read {self.path}: {error}", "save it as UTF-8") from None

    def rows(self) -> Iterator[Row]:
        return (self.row(number, line) for number, line in self.lines())

    def row(self, number: int, line: str) -> Row:
        """Raises BadRow."""
        if len(line) > MAX_INPUT_BYTES:
            raise BadRow(f"the line is over the limit of {MAX_INPUT_BYTES // MB} MB")
        if "\0" in line or not (line.isascii() or line.encode(errors="replace").decode() == line):
            raise BadRow("the line is not UTF-8 text; save the file as UTF-8")
        return _json_row(number, line) if self._is_json else Row(number, line)


@contextmanager
def _private_copy(path: str) -> Iterator[IO[bytes]]:
    with ExitStack() as stack:
        try:
            source = stack.enter_context(open(0 if path == "-" else path, "rb", closefd=path != "-"))
        except OSError as error:
            raise UsageError(f"cannot read {path}: {error.strerror}") from None
        before = os.fstat(source.fileno())
        try:
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(source, copy)
            copy.seek(0)
        except OSError as error:
            message = f"cannot copy {path} to the temporary folder: {error.strerror}"
            raise UsageError(message, "make room there, or name another in TMPDIR") from None
        if source.seekable() and os.fstat(source.fileno()).st_mtime_ns != before.st_mtime_ns:
            raise UsageError(f"{path} changed while it was being read", "run again when it is complete")
        yield copy


def _json_row(number: int, line: str) -> Row:
    import jiter

    try:
        fields = jiter.from_json(line.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        fields = str(error).replace("line 1 ", "")
        raise BadRow(f"not JSON ({fields}); each line must be one whole object") from None
    if not isinstance(fields, dict):
        raise BadRow('each line must be one object, such as {"id": "a", "prompt": "..."}')
    if (name := min(fields.keys() - _KEYS, default=None)) is not None:
        raise BadRow(f'unknown key "{name}"{did_you_mean(name, _KEYS) or "; a row has id, prompt and bind"}')
    prompt, given_id, bind = fields.get("prompt"), fields.get("id"), fields.get("bind")
    if not (isinstance(prompt, str) and prompt.strip()):
        raise BadRow('"prompt" must be text, and not empty')
    if "id" in fields and (type(given_id) not in (str, int) or given_id == ""):
        raise BadRow('"id" must be text or a whole number')
    if not isinstance(bind, dict | None):
        raise BadRow('"bind" must be an object, such as {"order_id": 42}')
    return Row(number, prompt, given_id, bind)
