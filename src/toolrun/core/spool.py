"""Bytes that may be too many to hold in memory."""

import os
from collections.abc import Iterator
from typing import BinaryIO

from toolrun.core.limits import MAX_KEPT_BYTES, MB


class Spool:
    """The first MAX_KEPT_BYTES of some text. With `on_disk`, most of it goes to a file with no name."""

    def __init__(self, on_disk: bool) -> None:
        self.size = 0
        self.is_whole = True
        self._on_disk = on_disk
        self._file: BinaryIO | None = None
        self._rest = bytearray()  # what follows the file's content

    def __del__(self) -> None:
        if self._file:
            self._file.close()

    def write(self, data: bytes) -> None:
        room = MAX_KEPT_BYTES - self.size
        self.is_whole &= len(data) <= room
        self._rest += data[:room]
        self.size += min(len(data), room)
        if self._on_disk and len(self._rest) > MB:
            self._spill()

    def chunks(self) -> Iterator[bytes]:
        if self._file:
            for offset in range(0, self.size - len(self._rest), MB):
                yield os.pread(self._file.fileno(), MB, offset)
        yield from (bytes(self._rest[start : start + MB]) for start in range(0, len(self._rest), MB))

    def _spill(self) -> None:
        from tempfile import TemporaryFile

        try:
            self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115
            del self._rest[: self._file.write(self._rest)]
        except OSError:  # a full disk costs memory, and no output
            self._on_disk = False
