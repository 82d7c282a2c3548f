"""Bytes that may be too many to hold in memory."""

import os
import zlib
from collections.abc import Iterator
from typing import BinaryIO

from toolrun.core.limits import MAX_KEPT_BYTES, MB


class Spool:
    """The first MAX_KEPT_BYTES of some text: in a file with no name if `on_disk`, and else compressed."""

    def __init__(self, on_disk: bool) -> None:
        self.size = 0
        self.is_whole = True
        self._on_disk = on_disk
        # The text is these three, in this order.
        self._file: BinaryIO | None = None
        self._packed: list[bytes] = []
        self._rest = bytearray()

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
        while not self._on_disk and len(self._rest) > MB:
            self._packed.append(zlib.compress(self._rest[:MB], 1))
            del self._rest[:MB]

    def chunks(self) -> Iterator[bytes]:
        if self._file:
            for offset in range(0, self._file.tell(), MB):
                yield os.pread(self._file.fileno(), MB, offset)
        yield from map(zlib.decompress, self._packed)
        yield from (bytes(self._rest[start : start + MB]) for start in range(0, len(self._rest), MB))

    def _spill(self) -> None:
        from tempfile import TemporaryFile

        try:
            self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115
            del self._rest[: self._file.write(self._rest)]
        except OSError:  # a full disk costs memory, and no output
            self._on_disk = False
