"""A batch's results: one line for each id, written as it finishes."""

import os
import shutil
import tempfile
from collections.abc import Container
from contextlib import ExitStack
from typing import BinaryIO

from toolrun.core import jsonlines
from toolrun.core.errors import ToolrunError, UsageError
from toolrun.core.messages import JsonObject
from toolrun.workflows.batch.origin import Origin
from toolrun.workflows.batch.rows import Row

VERSION = 2
_LINE_START = b'{"id":'


class BatchOutput:
    """Holds the file for this process alone. With `rereadable`, what goes to a stream is also kept."""

    def __init__(self, path: str, rereadable: bool = False) -> None:
        self._succeeded: dict[str, str] = {}  # each id's origin, packed to keep a large batch small
        self.failed: set[str] = set()  # in an earlier run
        self._name = path = "/dev/stdout" if path == "-" else path
        self._path = os.path.realpath(path)
        is_stream = path.startswith(("/dev/std", "/dev/fd/")) or (
            os.path.exists(path) and not os.path.isfile(path)
        )
        self._is_stream, self._resumable = is_stream, os.path.isfile(path) and not is_stream
        self._replaced = f"{path}.replaced"
        self._file: BinaryIO | None = None
        self._copy = tempfile.TemporaryFile(buffering=0) if is_stream and rereadable else None  # noqa: SIM115
        if self._resumable:
            self._open()
            self._read()

    def close(self) -> None:
        for file in filter(None, [self._file, self._copy]):
            file.close()

    def origin_of(self, row_id: str) -> Origin | None:
        """None unless an earlier run has succeeded with this id."""
        packed = self._succeeded.get(row_id)
        return None if packed is None else Origin(*packed.split(" ", len(Origin._fields) - 1))

    def start(self, to_run: Container[str]) -> None:
        """Make room for these ids' results, by setting aside those that an earlier run got."""
        if not self._file:
            self._open()
        assert self._file
        if self._resumable:
            jsonlines.mend(self._file)
        self.drop({row_id for row_id in self._succeeded if row_id in to_run})
        if answered := self.failed.intersection(self._succeeded):  # as when files were joined
            self.drop(answered, only_failures=True)
        self._succeeded = {}  # only the plan needed them

    def drop(self, ids: set[str], *, only_failures: bool = False) -> None:
        """Take these ids' lines out. The answers among them go to the file `replaced`."""
        try:
            if ids:
                self._rewrite(ids, only_failures)
        except OSError as error:
            raise UsageError(f"cannot rewrite {self._name}: {error.strerror}") from None

    def settle_replaced(self) -> str | None:
        """Delete the answers that were set aside, if each has a new one. Otherwise, returns their file."""
        if self._is_stream or not os.path.isfile(self._replaced):
            return None
        try:
            waiting = {str(record["id"]) for _, record in jsonlines.read(self._replaced)}
        except (UsageError, KeyError):  # it is somebody else's
            return None
        answered = (str(each["id"]) for _, each in jsonlines.read(self._path) if each["exit_code"] == 0)
        if not waiting or waiting.difference(answered):
            return self._replaced if waiting else None
        os.remove(self._replaced)
        return None

    def write(self, row: Row, origin: Origin, document: JsonObject) -> None:
        record = {"id": row.id, **document, "input": row.input, **origin._asdict(), "version": VERSION}
        try:
            for file in filter(None, [self._file, self._copy]):
                jsonlines.append(file, record)
        except BrokenPipeError:
            raise
        except OSError as error:
            raise ToolrunError(f"cannot write {self._name}: {error.strerror}", "run again to go on") from None

    def reopened(self) -> BinaryIO:
        """All the results, to read once the last has been written."""
        file = self._copy or self._file
        assert file
        return open(file.fileno(), "rb", closefd=False)

    def _open(self) -> None:
        try:
            if self._name == "/dev/stdout":
                self._file = open(1, "wb", buffering=0, closefd=False)  # noqa: SIM115
            elif self._is_stream:
                self._file = open(self._name, "ab", buffering=0)  # noqa: SIM115
            else:
                self._file = jsonlines.open_locked(self._path, os.O_CREAT)
        except BlockingIOError:
            raise UsageError(f"another batch is writing {self._name}", "give each shard its own -o") from None
        except OSError as error:
            raise UsageError(f"cannot write {self._name}: {error.strerror}") from None

    def _read(self) -> None:
        assert self._file
        foreign = UsageError(
            f"{self._name} holds something other than batch results", "name another file with -o"
        )
        # Anything else that is no whole line would be taken for a torn result, and dropped.
        if not _LINE_START.startswith(os.pread(self._file.fileno(), len(_LINE_START), 0)):
            raise foreign
        for _, record in jsonlines.read(self._name):
            if not record.keys() >= {"id", "exit_code", "version"}:
                raise foreign
            jsonlines.require_version(record, VERSION, self._name)
            if record["exit_code"] == 0:
                self._succeeded[str(record["id"])] = " ".join(Origin.of_record(record))
            else:
                self.failed.add(str(record["id"]))

    def _rewrite(self, dropped: set[str], only_failures: bool) -> None:
        """Through a second file, so that being killed here loses nothing."""
        folder, name = os.path.split(self._path)
        temporary = os.path.join(folder, f".{name}.rewriting")
        old, self._file = self._file, jsonlines.open_locked(temporary, os.O_CREAT | os.O_TRUNC)
        assert old
        with old, ExitStack() as stack:
            aside: BinaryIO | None = None
            for _, record in jsonlines.read(self._path):
                if str(record["id"]) not in dropped or (only_failures and record["exit_code"] == 0):
                    jsonlines.append(self._file, record)
                elif record["exit_code"] == 0:
                    if not aside:
                        aside = stack.enter_context(jsonlines.open_locked(self._replaced, os.O_CREAT))
                        jsonlines.mend(aside)
                    jsonlines.append(aside, record)
            os.fsync(self._file.fileno())
            shutil.copymode(self._path, temporary)
            os.replace(temporary, self._path)
