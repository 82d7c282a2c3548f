"""YAML files as plain JSON values, with a position for each value when a diagnostic needs one."""

import json
import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import yaml
from yaml.reader import ReaderError

from toolrun.core.diagnostics import Diagnostic, Severity
from toolrun.core.limits import MAX_FILE_BYTES, MB
from toolrun.yamlfile.json_text import as_yaml
from toolrun.yamlfile.values import Builder, Fault

Where = Sequence[str | int]
_Members = dict[str, tuple[yaml.Node, yaml.Node]]


def read(path: str) -> "YamlFile":
    """The file's documents, without the empty ones. What is wrong with it is in `diagnostics`."""
    try:
        with open(path, "rb", buffering=0) as stream:
            data = b""
            while len(data) <= MAX_FILE_BYTES and (chunk := stream.read(max(len(data), 8192))):
                data += chunk
    except OSError as error:
        return _refused(path, f"cannot read this file: {error.strerror}", "unreadable")
    if len(data) > MAX_FILE_BYTES:
        return _refused(path, f"this file is over the limit of {MAX_FILE_BYTES // MB} MB; split it", "limit")
    return YamlFile(path, data)


def _refused(path: str, message: str, rule: str) -> "YamlFile":
    file = YamlFile(path, b"")
    file.diagnostics.append(Diagnostic(path, 1, 1, "error", message, rule))
    return file


class YamlFile:
    def __init__(self, path: str, data: bytes) -> None:
        self.path = path
        self.data = data = as_yaml(data)
        self.documents: list[Any] = []
        self.diagnostics: list[Diagnostic] = []
        self._numbers: list[int] = []  # of the documents in the stream, where empty ones count
        self._members_by_node: dict[int, _Members] = {}
        builder = Builder(data)
        self._mapping_lines = builder.mapping_lines
        try:
            for number, document in enumerate(builder.documents()):
                if document is not None:
                    self.documents.append(document)
                    self._numbers.append(number)
        except Fault as fault:
            builder.faults.append(fault)
        except ReaderError as error:
            self.diagnostics.append(self._bad_character(error))
        except yaml.YAMLError as error:
            from toolrun.yamlfile.syntax import explain

            self.diagnostics.append(self.at(*explain(error, self.lines)))
        for found in builder.faults:
            self.diagnostics.append(self._between(found.start, found.end, found.message, found.rule, "error"))

    @cached_property
    def text(self) -> str:
        return self.decode(self.data)

    @cached_property
    def lines(self) -> list[str]:
        """The text, broken where the parser breaks it."""
        return split_lines(self.text)

    @cached_property
    def has_comments(self) -> bool:
        """Whether a comment might follow a value. False saves working out positions to look for one."""
        return " #" in self.text or "\t#" in self.text

    def decode(self, part: bytes) -> str:
        return part.decode(json.detect_encoding(self.data), errors="replace")

    def line_of(self, mapping: dict[str, Any]) -> int:
        """The first line of a mapping in `documents`. Unlike other positions, it costs nothing."""
        return self._mapping_lines.get(id(mapping), 0) + 1

    def diagnostic(
        self,
        document: int,
        where: Where,
        message: str,
        rule: str,
        *,
        severity: Severity = "error",
        key: bool = False,
    ) -> Diagnostic:
        """A finding at that value or its key; if there is no such value, at the nearest that holds it."""
        if document >= len(self.documents):
            return self.at(1, 1, message, rule, severity)
        name, node = self.nodes(document, where)
        block = isinstance(node, yaml.CollectionNode) and not node.flow_style
        if name and (key or block or node.value == "" or getattr(node, "style", None) in ("|", ">")):
            node = name
        return self._between(node.start_mark, node.end_mark, message, rule, severity)

    def at(
        self, line: int, column: int, message: str, rule: str, severity: Severity = "error", width: int = 1
    ) -> Diagnostic:
        source = self.lines[line - 1] if line <= len(self.lines) else ""
        width = max(1, min(width, len(source) - column + 1))
        return Diagnostic(self.path, line, column, severity, message, rule, source, width)

    def nodes(self, document: int, where: Where) -> tuple[yaml.Node | None, yaml.Node]:
        """The key, if it has one, and the value, as written."""
        name, node = None, self._roots[self._numbers[document]]
        for step in where:
            if isinstance(node, yaml.MappingNode) and step in self._members(node):
                name, node = self._members(node)[str(step)]
            elif isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
                name, node = None, node.value[step]
            else:
                break
        return name, node

    @cached_property
    def _roots(self) -> list[yaml.Node]:
        # The C composer recurses without a limit, so it sees only documents that were read whole.
        return list(islice(yaml.compose_all(self.data, yaml.CBaseLoader), self._numbers[-1] + 1))

    def _members(self, mapping: yaml.MappingNode) -> _Members:
        if id(mapping) not in self._members_by_node:
            merged: _Members = {}
            own: _Members = {}
            for name, node in mapping.value:
                if name.value == "<<" and not name.style:
                    for base in node.value if isinstance(node, yaml.SequenceNode) else [node]:
                        if isinstance(base, yaml.MappingNode):
                            merged = self._members(base) | merged
                else:
                    own.setdefault(name.value, (name, node))
            self._members_by_node[id(mapping)] = merged | own
        return self._members_by_node[id(mapping)]

    def _bad_character(self, error: ReaderError) -> Diagnostic:
        before = split_lines(self.decode(self.data[: error.position]))
        if "control" in error.reason and error.character:
            message = f"YAML does not allow the control character U+{error.character:04X}; delete it"
        else:
            message = "this file is not UTF-8 text; save it as UTF-8"
        return Diagnostic(self.path, len(before), len(before[-1]) + 1, "error", message, "encoding")

    def _between(self, start: Any, end: Any, message: str, rule: str, severity: Severity) -> Diagnostic:
        width = end.column - start.column if end.line == start.line else MAX_FILE_BYTES
        return self.at(start.line + 1, start.column + 1, message, rule, severity, width)


def split_lines(text: str) -> list[str]:
    return re.split("\r\n|[\n\r\x85\u2028\u2029]", text)


class Place(NamedTuple):
    """Where a value stands in a file."""

    file: YamlFile
    document: int
    where: tuple[str | int, ...] = ()

    def at(self, *steps: str | int) -> "Place":
        return Place(self.file, self.document, self.where + steps)

    def error(self, message: str, rule: str, *, key: bool = False) -> Diagnostic:
        return self.file.diagnostic(self.document, self.where, message, rule, key=key)

    def warning(self, message: str, rule: str, *, key: bool = False) -> Diagnostic:
        return self.file.diagnostic(self.document, self.where, message, rule, severity="warning", key=key)

    def refuse(self, message: str, rule: str, *, key: bool = False) -> None:
        """Record a fault that keeps the file from loading."""
        self.file.diagnostics.append(self.error(message, rule, key=key))

    def is_written(self) -> bool:
        value = self.file.documents[self.document]
        try:
            for step in self.where:
                value = value[step]
        except (LookupError, TypeError):
            return False
        return True

    def node(self) -> yaml.Node:
        return self.file.nodes(self.document, self.where)[1]

    def written(self) -> str:
        """A scalar's own text: `1.10`, where its value is 1.1."""
        return str(self.node().value)
