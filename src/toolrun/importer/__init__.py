"""Writing tool files from Python functions, JSON definitions and OpenAPI documents."""

import os
import re
import sys

from toolrun.core.errors import UsageError
from toolrun.core.limits import MAX_DOCUMENT_BYTES, MAX_INPUT_BYTES, MB
from toolrun.core.spelling import option
from toolrun.importer.draft import ApiChoices, Draft
from toolrun.importer.openapi.document import open_document


def read_source(source: str, folder: str, choices: ApiChoices) -> list[Draft]:
    """The tools in `file.py`, `file.py:function`, another file or `-`, as they would stand in `folder`."""
    if re.match(r"(?i)https?://", source):
        raise UsageError("import fetches no URL", "download the document, and name the file")
    if python := re.fullmatch(r"(?s)(.+\.py)(?::([^/]*))?", source):
        from toolrun.importer.functions import read_functions

        _refuse_choices(source, choices)
        return read_functions(python[1], _within(_read(python[1]), python[1]), python[2] or None, folder)
    data = b"" if os.path.isdir(source) else _read(source)
    if document := open_document(source, data):
        from toolrun.importer.openapi.namespaces import read_api

        return read_api(document, folder, choices)
    if source.lower().endswith((".yaml", ".yml")) or os.path.isdir(source):
        hint = (
            "name a .py file, a JSON file or an OpenAPI document;"
            " other YAML needs no import, only a `handler:` and a place in tools.d"
        )
        raise UsageError(f'cannot import "{source}"', hint)
    from toolrun.importer.definitions import read_definitions

    _refuse_choices(source, choices)
    return read_definitions("stdin" if source == "-" else source, _within(data, source))


def _refuse_choices(source: str, choices: ApiChoices) -> None:
    for name, value in choices._asdict().items():
        if value:
            raise UsageError(f'{option(name)} is for an OpenAPI document, and "{source}" is none')


def _read(path: str) -> bytes:
    try:
        with sys.stdin.buffer if path == "-" else open(path, "rb") as stream:
            return _within(stream.read(MAX_DOCUMENT_BYTES + 1), path, MAX_DOCUMENT_BYTES)
    except OSError as error:
        raise UsageError(f'cannot read "{path}": {error.strerror}') from None


def _within(data: bytes, path: str, limit: int = MAX_INPUT_BYTES) -> bytes:
    if len(data) > limit:
        raise UsageError(f'"{path}" is over the limit of {limit // MB} MB')
    return data
