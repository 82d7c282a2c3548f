"""What a confined process may do, in real paths."""

import os
from collections.abc import Iterable
from typing import NamedTuple

from toolrun.core.paths import is_inside

_TO_SEARCH = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW


class Rights(NamedTuple):
    """Beyond these, it may read the machine outside `homes`, and use the harmless devices."""

    read: tuple[str, ...] = ()
    write: tuple[str, ...] = ()
    network: bool = False
    homes: tuple[str, ...] = ()
    hidden: tuple[str, ...] = ()  # left out of every grant that contains them
    read_only: tuple[str, ...] = ()  # inside `write`; only some mechanisms can enforce it

    def can_read(self, path: str) -> bool:
        outside = () if inside_any(path, (*self.homes, "/dev")) else ("/",)
        return self._grants(path, (*self.read, *self.write, *outside))

    def can_write(self, path: str) -> bool:
        return self._grants(path, self.write)

    def _grants(self, path: str, roots: Iterable[str]) -> bool:
        hiding = [each for each in self.hidden if is_inside(path, each)]
        return any(
            is_inside(path, root) and not any(is_inside(each, root) for each in hiding) for root in roots
        )


def inside_any(path: str, folders: Iterable[str]) -> bool:
    return any(is_inside(path, folder) for folder in folders)


def outermost(paths: Iterable[str]) -> tuple[str, ...]:
    found: list[str] = []
    for path in sorted(set(paths), key=lambda path: path.split("/")):
        if not (found and is_inside(path, found[-1])):
            found.append(path)
    return tuple(found)


def open_real(path: str, flags: int) -> int:
    """Open a real path. It fails if a confined process has made any part of it a link in the meantime."""
    *folders, name = path.split("/")[1:]
    parent = os.open("/", _TO_SEARCH)
    try:
        for folder in folders:
            previous, parent = parent, os.open(folder, _TO_SEARCH, dir_fd=parent)
            os.close(previous)
        return os.open(name or ".", flags | os.O_NOFOLLOW, 0o666, dir_fd=parent)
    finally:
        os.close(parent)
