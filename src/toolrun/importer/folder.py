"""Adding files to a tools folder, without overwriting one or making the folder unloadable."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from toolrun.core import files
from toolrun.core.errors import UsageError
from toolrun.core.limits import MAX_FILE_BYTES, MB
from toolrun.core.tool import Tool
from toolrun.importer.draft import Draft, free_name
from toolrun.importer.yaml_text import to_yaml
from toolrun.toolfile.definitions import read_entries
from toolrun.toolfile.load import load_files
from toolrun.yamlfile import YamlFile


class Outcome(NamedTuple):
    name: str
    status: Literal["written", "exists", "failed"]
    path: str | None = None  # of the new file, or of the one in its way
    notes: Sequence[str] = ()


def create(path: Path, data: bytes, mode: int = 0o666) -> Outcome:
    """Write a file, unless something has that name, be it a broken link."""
    if os.path.lexists(path):
        return Outcome(path.name, "exists", str(path))
    try:
        files.create(str(path), data, mode)
    except OSError as error:
        in_the_way = next((folder for folder in path.parents if folder.is_file()), None)
        reason = f'"{in_the_way}" is not a folder' if in_the_way else error.strerror
        raise UsageError(f'cannot write "{path}": {reason}') from None
    return Outcome(path.name, "written", str(path))


class ToolsFolder:
    def __init__(self, path: str) -> None:
        self._path = Path(path)
        entries = load_files([path]).entries if self._path.is_dir() else []
        self.added: list[Tool] = []
        self._defined = {entry.tool.name: entry.tool.path for entry in entries}

    def copy(self, source: Path, names: Iterable[Path]) -> Iterator[Outcome]:
        for file in names:
            data = (source / file).read_bytes()
            yield self._add_tools(file, data) if file.suffix == ".yaml" else create(self._path / file, data)

    def write(self, drafts: Iterable[Draft]) -> Iterator[Outcome]:
        taken: set[str] = set()
        for original, definition, notes in drafts:
            if definition is None:
                yield Outcome(original, "failed", None, notes)
                continue
            name = free_name(original, taken)
            # A built-in tool's name, if it has one, is the provider's to choose.
            if "handler" in definition or definition.get("type") == "namespace":
                definition = definition | {"name": name}
                notes = [*notes, f'renamed from "{original}"'] if name != original else notes
            outcome = self._add_tools(Path(f"{name}.yaml"), to_yaml(definition).encode())
            yield outcome._replace(name=name, notes=notes if outcome.status == "written" else outcome.notes)

    def _add_tools(self, file: Path, data: bytes) -> Outcome:
        if len(data) > MAX_FILE_BYTES:
            return Outcome(file.name, "failed", None, [f"it is over the limit of {MAX_FILE_BYTES // MB} MB"])
        parsed = YamlFile(str(self._path / file), data)
        entries = list(read_entries(parsed, str(self._path)))
        names = [entry.tool.name for entry in entries]
        if parsed.diagnostics:
            return Outcome(file.name, "failed", None, [fault.message for fault in parsed.diagnostics])
        if clash := next((self._defined[name] for name in names if name in self._defined), None):
            return Outcome(file.name, "exists", clash)
        self._defined |= dict.fromkeys(names, parsed.path)
        if (outcome := create(self._path / file, data)).status == "written":
            self.added += [entry.tool for entry in entries if not entry.is_group]
        return outcome
