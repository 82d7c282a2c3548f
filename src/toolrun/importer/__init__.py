"""Writing tool files from Python functions and from JSON definitions."""

import os
import re
import sys

from toolrun.core.errors import UsageError
from toolrun.core.limits import MAX_INPUT_BYTES, MB
from toolrun.importer.draft import Draft


def read_source(source: str, folder: str) -> list[Draft]:
    """The tools in `file.py`, `file.py:function`, a JSON file or `-`, as they would stand in `folder`."""
    if python := re.fullmatch(r"(?s)(.+\.py)(?::([^/]*))?", source):
        from toolrun.importer.functions import read_functions

        return read_functions(python[1], _read(python[1]), python[2] or None, folder)
    if source.lower().endswith((".yaml", ".yml")) or os.path.isdir(source):
        hint = "name a .py or a JSON file; YAML needs no import, only a `handler:` and a place in tools.d"
        raise UsageError(f'cannot import "{source}"', hint)
    from toolrun.importer.definitions import read_definitions

    return read_definitions("stdin" if source == "-" else source, _read(source))


def _read(path: str) -> bytes:
    try:
        with sys.stdin.buffer if path == "-" else open(path, "rb") as stream:
            data = stream.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise UsageError(f'cannot read "{path}": {error.strerror}') from None
    if len(data) > MAX_INPUT_BYTES:
        raise UsageError(f'"{path}" is over the limit of {MAX_INPUT_BYTES // MB} MB')
    return data
