"""An OpenAPI document and the files beside it. Real ones bend the rules, so no part's shape is trusted."""

import json
import math
import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import yaml

from toolrun.core.diagnostics import quoted
from toolrun.core.errors import UsageError
from toolrun.core.limits import MAX_DOCUMENT_BYTES, MAX_NESTING, MB
from toolrun.core.messages import JsonObject
from toolrun.schema.walk import types_of
from toolrun.yamlfile.values import Builder, Fault

_VERSION_KEY = r"""(?:openapi|swagger)["']?\s*:\s*["']?\d"""
_VALUES = ("const", "default", "example")


class Unusable(Exception):
    """Why a part of the document cannot be used."""


def mapping(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def text(value: Any) -> str:
    """YAML makes a number of a name such as 404."""
    return str(value) if type(value) in (str, int, float) else ""


class Document:
    def __init__(self, source: str, root: JsonObject, size: int) -> None:
        self.label = "stdin" if source == "-" else source
        self.root = root
        self.is_swagger = "openapi" not in root
        self._path = None if source == "-" else Path(os.path.realpath(source))
        self._files: dict[Path, Any] = {self._path: root} if self._path else {}
        self._targets: dict[str, Any] = {}
        self._room = MAX_DOCUMENT_BYTES - size

    def resolved(self, raw: Any) -> JsonObject:
        """The mapping itself, or what its `$ref` leads to with the keys beside that. Raises Unusable."""
        node, seen = mapping(raw), set()
        while isinstance(reference := node.get("$ref"), str):
            if reference in seen:
                raise Unusable(f"the $ref {quoted(reference)} leads back to itself")
            seen.add(reference)
            beside = {key: value for key, value in node.items() if key != "$ref"}
            node = mapping(self.target(reference)) | beside
        return node

    def target(self, reference: str) -> Any:
        """Raises Unusable."""
        if reference not in self._targets:
            name, _, pointer = reference.partition("#")
            try:
                found = self._file(unquote(name)) if name else self.root
                for step in unquote(pointer).removeprefix("/").split("/") if pointer.strip("/") else ():
                    step = step.replace("~1", "/").replace("~0", "~")
                    found = found[int(step)] if isinstance(found, list) else found[step]
            except (LookupError, TypeError, ValueError):
                raise Unusable(f"the $ref {quoted(reference)} points at nothing") from None
            except Unusable as reason:
                raise Unusable(f"the $ref {quoted(reference)} {reason}") from None
            self._targets[reference] = found
        return self._targets[reference]

    def _file(self, name: str) -> Any:
        if _is_url(name):
            raise Unusable("is a URL, and import fetches none")
        if not self._path:
            raise Unusable("names a file, and a document on stdin has no folder")
        folder = self._path.parent
        path = Path(os.path.realpath(folder / name))
        if path not in self._files:
            if not path.is_relative_to(folder):
                raise Unusable("is outside the document's folder")
            relative = path.relative_to(folder)
            if any(part.startswith(".") for part in relative.parts):  # the folder may be the user's home
                raise Unusable("is a hidden file")
            try:
                self._files[path] = _rebased(self._parse_file(path), str(relative))
            except (Unusable, RecursionError) as reason:
                self._files[path] = reason
        if isinstance(content := self._files[path], Exception):
            raise content if isinstance(content, Unusable) else Unusable("is nested too deeply")
        return content

    def _parse_file(self, path: Path) -> Any:
        if not os.path.isfile(path):  # opening a named pipe would wait for ever
            raise Unusable("names no file")
        try:
            with path.open("rb") as file:
                data = file.read(max(self._room, 0) + 1)
        except OSError as error:
            raise Unusable(f"cannot be read: {error.strerror}") from None
        self._room -= len(data)
        if self._room < 0:
            raise Unusable(f"takes the document over the limit of {MAX_DOCUMENT_BYTES // MB} MB")
        try:
            return _parsed(data, path.name)
        except UsageError as error:
            raise Unusable(f"cannot be read: {error.message}") from None


def open_document(source: str, data: bytes) -> Document | None:
    """None if this is something else."""
    if not re.search(_VERSION_KEY, data.decode(json.detect_encoding(data), "replace")):
        return None
    root = mapping(_parsed(data, "stdin" if source == "-" else source))
    if not root.keys() & {"openapi", "swagger"}:
        return None
    return Document(source, root, len(data))


class _LenientBuilder(Builder):
    limit = MAX_DOCUMENT_BYTES
    stand_in = None

    def __init__(self, data: bytes) -> None:
        super().__init__(data)
        self._texts: list[str] = []  # of the numbers in the open collections
        self._texts_in: dict[int, list[str]] = {}  # and in each list, by its id

    def _scalar(self, event: Any) -> Any:
        if type(value := super()._scalar(event)) in (int, float):
            self._texts.append(event.value)
        return value

    def _collection(self, start: Any, depth: int) -> Any:
        """A string's values keep `01` and `1.10`, which YAML takes for 1 and 1.1."""
        first = len(self._texts)
        value = super()._collection(start, depth)
        texts, self._texts[first:] = self._texts[first:], []
        if isinstance(value, list):
            self._texts_in[id(value)] = texts
        elif value.keys() & {"enum", *_VALUES} and (kept := _kept_as_text(value)):
            typed = dict(zip(value, _as_typed([*value.values()], texts, kept), strict=True))
            value |= {key: typed[key] for key in _VALUES if key in typed}
            if isinstance(members := value.get("enum"), list):
                value["enum"] = _as_typed(members, self._texts_in.get(id(members), []), kept)
        return value


def _as_typed(values: list[Any], texts: list[str], kept: str) -> list[Any]:
    """With text for each number that matches `kept`, and would not be written back as it was typed."""
    places = [at for at, each in enumerate(values) if type(each) in (int, float)]
    if len(places) != len(texts):  # an alias has no text here
        return values
    typed = zip(places, texts, strict=True)
    changed = {at: text for at, text in typed if text != str(values[at]) and re.fullmatch(kept, text)}
    return [changed.get(at, each) for at, each in enumerate(values)]


def _kept_as_text(schema: JsonObject) -> str | None:
    """A pattern for the numbers that are meant as text. If the type stands elsewhere, only 007 plainly is."""
    if types := set(types_of(schema)) - {"null"}:
        return ".*" if types == {"string"} else None
    return r"0\d+" if schema.keys() & {"$ref", "allOf"} else None


def _parsed(data: bytes, label: str) -> Any:
    try:
        try:
            return _json(data)
        except ValueError:
            return next(_LenientBuilder(data).documents(), None)
    except Fault as fault:
        raise UsageError(
            f"{label}:{fault.start.line + 1}:{fault.start.column + 1}: {fault.message}"
        ) from None
    except yaml.MarkedYAMLError as error:
        at = f":{mark.line + 1}:{mark.column + 1}" if (mark := error.problem_mark) else ""
        raise UsageError(f"{label}{at}: this is neither JSON nor YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise UsageError(
            f"{label} is not UTF-8 text, or holds a control character", "save it as UTF-8"
        ) from None
    except RecursionError:
        raise UsageError(f"{label} is nested past the limit of {MAX_NESTING} levels") from None


def _json(data: bytes) -> Any:
    value = json.loads(data, strict=False, parse_float=_finite, parse_constant=_finite)
    if re.search(rb"\\u[dD]|\xed", data):  # it may be half a character, which no file can hold
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    return value


def _finite(number: str) -> float | None:
    return value if math.isfinite(value := float(number)) else None


def _is_url(name: str) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]*:|//", name))


def _rebased(value: Any, file: str) -> Any:
    """A copy of a file's content in which each `$ref` starts from the document's folder."""
    if isinstance(value, list):
        return [_rebased(item, file) for item in value]
    if not isinstance(value, dict):
        return value
    copy = {key: _rebased(item, file) for key, item in value.items()}
    if isinstance(reference := copy.get("$ref"), str) and not _is_url(reference):
        name, _, pointer = reference.partition("#")
        copy["$ref"] = (
            f"{os.path.normpath(os.path.join(os.path.dirname(file), name)) if name else file}#{pointer}"
        )
    return copy
