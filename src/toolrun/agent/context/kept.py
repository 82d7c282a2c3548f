"""What was cut or cleared from a conversation, so that it can still be read."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Protocol

from toolrun.core import files
from toolrun.core.limits import MAX_KEPT_BYTES, MB
from toolrun.core.messages import Attachment
from toolrun.core.names import digest
from toolrun.core.spool import Spool


class Storage(Protocol):
    """The session beside which things are kept."""

    saving: bool

    @property
    def kept_folder(self) -> str | None: ...

    def give_up(self, error: OSError) -> None: ...


class Kept:
    """Texts by key: in the session's folder, or with no session in memory, where the oldest make room.

    With `may_spill`, a long one that has no session goes to a temporary file.
    """

    def __init__(self, storage: Storage | None = None, *, may_spill: bool = False) -> None:
        self._storage, self._may_spill = storage, may_spill
        self._in_memory: dict[str, Spool] = {}
        self._size = 0

    def new_spool(self) -> Spool:
        return Spool(on_disk=self._storage.saving if self._storage else self._may_spill)

    def __contains__(self, key: str) -> bool:
        return key in self._in_memory or os.path.exists(self._path(key))

    def put(self, key: str, content: str | Spool) -> None:
        if self._storage and self._storage.saving and (path := self._path(key)):
            try:
                os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
                data = content.encode(errors="replace") if isinstance(content, str) else content.chunks()
                return files.replace(path, data, 0o600)
            except OSError as error:
                self._storage.give_up(error)
        return self._remember(key, _spooled(content) if isinstance(content, str) else content)

    def put_files(self, key: str, attachments: Sequence[Attachment]) -> None:
        if attachments:
            self.put(f"{key}\nfiles", json.dumps(attachments))

    def chunks(self, key: str) -> Iterable[bytes]:
        return spool.chunks() if (spool := self._in_memory.get(key)) else _read(self._path(key))

    def files(self, key: str) -> tuple[Attachment, ...]:
        return tuple(Attachment(*each) for each in json.loads(b"".join(self.chunks(f"{key}\nfiles")) or "[]"))

    def _remember(self, key: str, content: Spool) -> None:
        if replaced := self._in_memory.pop(key, None):
            self._size -= replaced.size
        while self._in_memory and self._size + content.size > MAX_KEPT_BYTES:
            self._size -= self._in_memory.pop(next(iter(self._in_memory))).size
        self._in_memory[key] = content
        self._size += content.size

    def _path(self, key: str) -> str:
        folder = self._storage and self._storage.kept_folder
        return os.path.join(folder, digest(key, 24)) if folder else ""


def _spooled(text: str) -> Spool:
    spool = Spool(on_disk=False)
    spool.write(text.encode(errors="replace"))
    return spool


def _read(path: str) -> Iterator[bytes]:
    with suppress(OSError), open(path, "rb") as file:
        yield from iter(lambda: file.read(MB), b"")
