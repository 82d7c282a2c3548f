"""Finding tool files and loading them."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from toolrun import yamlfile
from toolrun.core.callees import cycle_through, patterns_of
from toolrun.core.diagnostics import Diagnostic, FileFaults, in_order
from toolrun.core.errors import UsageError
from toolrun.core.names import flattened
from toolrun.core.tool import Tool
from toolrun.toolfile.definitions import Entry, read_entries

_SUFFIXES = (".yaml", ".yml")


class Loaded(NamedTuple):
    """All that could be read. With `faults`, the tools are incomplete and good only for more checks."""

    files: list[yamlfile.YamlFile]
    entries: list[Entry]
    faults: list[Diagnostic]


def load_tools(paths: Sequence[str]) -> list[Tool]:
    """The tools in these files and folders: in the order given, and by name within a folder."""
    loaded = load_files(paths)
    if loaded.faults:
        raise FileFaults(in_order(loaded.faults))
    return [entry.tool for entry in loaded.entries if not entry.is_group]


def load_files(paths: Sequence[str]) -> Loaded:
    loaded = Loaded([], [], [])
    for path, real_path in _Finder(loaded.faults).find(paths):
        file = yamlfile.read(path)
        loaded.files.append(file)
        loaded.entries.extend(read_entries(file, os.path.dirname(real_path)))
    _refuse_duplicates(loaded.entries)
    _refuse_cycles(loaded.entries)
    loaded.faults.extend(fault for file in loaded.files for fault in file.diagnostics)
    return loaded


def _refuse_duplicates(entries: list[Entry]) -> None:
    first: dict[str, Tool] = {}
    for entry in entries:
        tool = entry.tool
        other = first.setdefault(flattened(tool.name), tool)
        if other is not tool and tool.name:
            clash = (
                "is already defined"
                if other.name == tool.name
                else f'gets the same flat name as "{other.name}"'
            )
            message = f'"{tool.name}" {clash} at {other.location}; rename one'
            entry.body.at("name").refuse(message, "duplicate-name")


def _refuse_cycles(entries: list[Entry]) -> None:
    callers = [entry for entry in entries if patterns_of(entry.tool)]
    for entry in callers:
        if way := cycle_through(entry.tool, [each.tool for each in callers]):
            message = f'this could call itself without end: {" -> ".join(way)}; take one out of its "tools"'
            entry.place.at("tools").refuse(message, "cycle")


class _Finder:
    """Yields each file once, as its path and its real path, however many paths and links lead to it."""

    def __init__(self, faults: list[Diagnostic]) -> None:
        self._faults = faults
        self._seen: set[str] = set()

    def find(self, paths: Sequence[str]) -> Iterator[tuple[str, str]]:
        for path in paths:
            try:
                os.stat(path)
            except (OSError, ValueError) as error:
                reason = error.strerror if isinstance(error, OSError) else error
                hint = "name a tool file or a folder of them; `toolrun init` starts one"
                raise UsageError(f'cannot load tools from "{path}": {reason}', hint) from None
            yield from self._visit(path, os.path.realpath(path), os.path.isdir(path))

    def _visit(self, path: str, real_path: str, is_folder: bool) -> Iterator[tuple[str, str]]:
        if real_path in self._seen:
            return
        self._seen.add(real_path)
        if not is_folder:
            yield path, real_path
            return
        try:
            with os.scandir(path) as listing:
                children = sorted(listing, key=lambda child: child.name)
        except OSError as error:
            self._refuse(path, f"cannot read this folder: {error.strerror}")
            return
        for child in children:
            if not child.name.startswith(("_", ".")) and self._is_wanted(child):
                real = os.path.realpath(child) if child.is_symlink() else os.path.join(real_path, child.name)
                yield from self._visit(child.path, real, child.is_dir())

    def _is_wanted(self, child: os.DirEntry[str]) -> bool:
        is_yaml = child.name.rstrip().lower().endswith(_SUFFIXES)
        if child.is_symlink() and not os.path.exists(child):
            if is_yaml or os.path.splitext(child.name)[1] in ("", ".d"):  # it may have been a folder
                self._refuse(child.path, f'this link to "{os.readlink(child)}" is broken; mend or delete it')
            return False
        if is_yaml and not child.is_file() and not child.is_dir():
            self._refuse(child.path, "this is not a regular file")  # reading a pipe could wait for ever
            return False
        return is_yaml or child.is_dir()

    def _refuse(self, path: str, message: str) -> None:
        self._faults.append(Diagnostic(path, 1, 1, "error", message, "unreadable"))
