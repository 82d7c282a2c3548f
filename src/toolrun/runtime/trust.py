"""The tool folders that the user trusts, and the paths that no tool may change."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress

from toolrun.core import files
from toolrun.core.errors import UsageError
from toolrun.core.folders import cache_folder, config_folder, data_folder
from toolrun.core.names import digest
from toolrun.core.paths import is_inside
from toolrun.core.spelling import option
from toolrun.core.tool import HandlerSpec, Tool


class TrustList:
    """The trusted folders, by real path. Each has a file of its own, so writers need no lock."""

    def __init__(self, data: str | None = None) -> None:
        self._folder = os.path.join(data or data_folder(), "trusted")

    def __contains__(self, folder: str) -> bool:
        return os.path.isfile(self._entry(folder))

    def __iter__(self) -> Iterator[str]:
        with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
            for name in os.listdir(self._folder):
                with suppress(FileNotFoundError), open(os.path.join(self._folder, name), "rb") as entry:
                    if not name.startswith("."):
                        yield os.fsdecode(entry.read())

    def add(self, folder: str) -> None:
        try:
            os.makedirs(self._folder, mode=0o700, exist_ok=True)
            files.replace(self._entry(folder), os.fsencode(os.path.realpath(folder)), 0o600)
        except OSError as error:
            message = f"cannot write the list of trusted folders in {self._folder}: {error.strerror}"
            raise UsageError(message, f"name the folder instead, with {option('tools', folder)}") from None

    def remove(self, folder: str) -> bool:
        """False if it was not trusted."""
        try:
            os.unlink(self._entry(folder))
        except FileNotFoundError:
            return False
        return True

    def _entry(self, folder: str) -> str:
        return os.path.join(self._folder, digest(os.fsencode(os.path.realpath(folder)), 32))


def protected_paths(named: Collection[str], tools: Collection[Tool]) -> tuple[str, ...]:
    """The real paths by which a model could give itself a tool. None of them lies inside another.

    `named` has the tool folders and the configuration file that this run, or a later one, loads unasked.
    """
    here = os.getcwd()
    # A trusted folder that is gone counts only where a tool would be likely to make it again.
    trusted = (folder for folder in TrustList() if is_inside(folder, here) or os.path.exists(folder))
    paths = {*named, *trusted, config_folder(), data_folder(), cache_folder()}
    found = {os.path.realpath(path) for path in paths}
    folders = {os.path.abspath(path) for path in named}
    defining = {tool.path for tool in tools}
    for parent in sorted({os.path.abspath(folder) for folder in set(map(os.path.dirname, defining))}):
        # A file or a folder inside a tool folder can be a link to one outside it.
        if _is_covered(parent, folders) and parent not in folders:
            folders.add(parent)
            found.add(os.path.realpath(parent))
    for path in defining.union(*(_code_files(tool.handler) for tool in tools)):
        if os.path.islink(path) or os.path.dirname(os.path.abspath(path)) not in found:
            found.add(os.path.realpath(path))
    return tuple(
        sorted(path for path in found if path == "/" or not _is_covered(os.path.dirname(path), found))
    )


def _code_files(spec: HandlerSpec | None) -> Iterator[str]:
    if spec:
        yield from spec.settings.code_files(spec)
        yield from _code_files(spec.for_preview() if spec.preview else None)


def _is_covered(path: str, folders: set[str]) -> bool:
    while path not in folders:
        if path == (path := os.path.dirname(path)):
            return False
    return True
