"""The part of toolrun's cache that `--local` fills, and how it tells the user about that."""

import fcntl
import json
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Protocol

from toolrun.core import files
from toolrun.core.errors import ResourceError
from toolrun.core.folders import cache_folder


class Reporter(Protocol):
    """The user's side of a download."""

    def inform(self, text: str) -> None: ...

    def announce(self, text: str) -> None: ...

    def downloading(self, what: str, size: int) -> AbstractContextManager[Callable[[int], None]]: ...


def folder() -> Path:
    return Path(cache_folder(), "local")


@contextmanager
def filling(place: Path, reporter: Reporter) -> Iterator[int]:
    """Be the only toolrun that writes in this folder. Gives the lock's descriptor."""
    try:
        place.mkdir(parents=True, exist_ok=True)
        with open(place / ".lock", "a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                reporter.inform(f"waiting for another toolrun, which is downloading into {place}")
                fcntl.flock(lock, fcntl.LOCK_EX)
            yield lock.fileno()
    except OSError as error:
        hint = "make room there, or name another cache with XDG_CACHE_HOME"
        raise ResourceError(f"cannot write in {place}: {error.strerror or error}", hint) from None


def write_receipt(receipt: Path, paths: dict[str, Path]) -> None:
    """Record that these files are whole. It comes last, so that work cut short is never taken for done."""
    sizes = {role: [str(path), path.stat().st_size] for role, path in paths.items()}
    files.replace(str(receipt), json.dumps(sizes).encode())


def read_receipt(receipt: Path) -> dict[str, Path]:
    """The files by their roles; or none, if one of them is no longer as it was."""
    try:
        sizes: dict[str, Any] = json.loads(receipt.read_bytes())
        whole = all(Path(path).stat().st_size == size for path, size in sizes.values())
    except (OSError, ValueError):
        return {}
    return {role: Path(path) for role, (path, _) in sizes.items()} if whole else {}
