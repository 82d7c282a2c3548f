"""Saved conversations: one append-only file each, in the user's data folder."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, NamedTuple

from toolrun.agent.context.kept import Kept
from toolrun.agent.history import OUTCOME_UNKNOWN, History
from toolrun.core import jsonlines
from toolrun.core.errors import ResourceError, UsageError
from toolrun.core.folders import data_folder
from toolrun.core.messages import JsonObject
from toolrun.core.spelling import option

VERSION = 2
_SUFFIX = ".jsonl"
_TITLE_LENGTH = 100


class SessionInfo(NamedTuple):
    id: str
    path: str
    command: str
    cwd: str
    title: str  # the start of the first prompt
    model: str  # the first one
    created: float
    updated: float


def folder() -> str:
    return os.path.join(data_folder(), "sessions")


def saved() -> Iterator[SessionInfo]:
    """Every session, the most recently used first. Each file is opened only when its turn comes."""
    entries = []
    with suppress(OSError), os.scandir(folder()) as listing:
        for entry in listing:
            with suppress(OSError):
                if entry.name.endswith(_SUFFIX):
                    entries.append((entry.stat().st_mtime, entry.path))
    for updated, path in sorted(entries, reverse=True):
        with suppress(OSError, UsageError):
            yield _info(path, updated)


def latest(command: str) -> SessionInfo:
    here = os.getcwd()
    if info := next((info for info in saved() if (info.command, info.cwd) == (command, here)), None):
        return info
    hint = f"`toolrun sessions list` shows them all, and {option('resume', 'ID')} takes any"
    raise UsageError(f"there is no session of `toolrun {command}` to continue in this folder", hint)


def find(wanted: str) -> SessionInfo:
    """The session with this id, or the only one whose id starts so."""
    try:
        names = [name for name in os.listdir(folder()) if name.startswith(wanted) and name.endswith(_SUFFIX)]
        names = [wanted + _SUFFIX] if wanted + _SUFFIX in names else names
        if wanted and len(names) == 1:
            path = os.path.join(folder(), names[0])
            return _info(path, os.path.getmtime(path))
    except FileNotFoundError:
        names = []
    except OSError as error:
        raise UsageError(f"cannot read {error.filename}: {error.strerror}") from None
    problem = (
        f'{len(names)} sessions have an id that starts with "{wanted}"'
        if names
        else f'there is no session "{wanted}"'
    )
    raise UsageError(problem, "`toolrun sessions list` shows their ids")


def records(info: SessionInfo) -> Iterator[JsonObject]:
    """All that the file holds, with what was later undone or summarised."""
    jsonlines.require_version(jsonlines.header(info.path), VERSION, info.path)
    return (record for _, record in jsonlines.read(info.path))


def read_history(info: SessionInfo, *, with_forgotten: bool) -> History:
    """A conversation to look at, without holding its file or writing to it."""
    # Clearing and cutting only ever concern what the model sees.
    ignored = {"cleared", "cut", *(("rewind", "undo", "compact", "summarised") if with_forgotten else ())}
    with reporting_damage(info):
        history = History(each for each in records(info) if each.get("kind", each["type"]) not in ignored)
    history.settle(OUTCOME_UNKNOWN)
    return history


@contextmanager
def reporting_damage(info: SessionInfo) -> Iterator[None]:
    try:
        yield
    except (KeyError, TypeError, ValueError) as error:
        raise UsageError(f"{info.path} is damaged: a record does not hold what it should ({error})") from None


def delete(info: SessionInfo) -> bool:
    """False if a running toolrun holds the session."""
    import shutil

    try:
        with jsonlines.open_locked(info.path):
            shutil.rmtree(_kept_folder(info.id), ignore_errors=True)
            os.unlink(info.path)
    except BlockingIOError:
        return False
    return True


def _kept_folder(session_id: str) -> str:
    return os.path.join(folder(), f"{session_id}.kept")


def _info(path: str, updated: float) -> SessionInfo:
    header = jsonlines.header(path)
    if header.get("type") != "session":
        raise UsageError(f"{path} does not start as a session does")
    command, cwd, title, model = (str(header.get(name, "")) for name in ("command", "cwd", "title", "model"))
    session_id = os.path.basename(path).removesuffix(_SUFFIX)
    return SessionInfo(session_id, path, command, cwd, title, model, header.get("created", updated), updated)


class Session:
    """A conversation and the file that it is written to. A new one has no file until its first prompt."""

    def __init__(self, command: str, warn: Callable[[str], None], resumed: SessionInfo | None = None) -> None:
        self.saving = True
        self.settings: JsonObject = {}  # what resuming restores
        self._command, self._warn = command, warn
        self._file: BinaryIO | None = None
        self._saved_settings: JsonObject | None = None
        self.history = self._resume(resumed) if resumed else History(save=self._write, kept=Kept(self))
        self.history.saved_as = resumed and resumed.id

    @property
    def id(self) -> str | None:
        """None until something is saved."""
        return self.history.saved_as

    @property
    def kept_folder(self) -> str | None:
        return self.id and _kept_folder(self.id)

    def close(self) -> None:
        self.saving = False  # nested work that was stopped may still be winding down
        if self._file:
            self._file.close()

    def _resume(self, info: SessionInfo) -> History:
        try:
            self._file = jsonlines.open_locked(info.path)
        except BlockingIOError:
            raise UsageError(
                f"session {info.id} is in use by a running toolrun", "wait for that one to end"
            ) from None
        except OSError as error:
            self.give_up(error)

        def noting_settings() -> Iterator[JsonObject]:
            for record in records(info):
                if record["type"] == "settings":
                    self.settings = self._saved_settings = dict(record["settings"])
                yield record

        with reporting_damage(info):
            history = History(noting_settings(), self._write, Kept(self))
        if self._file:
            jsonlines.mend(self._file)
        return history

    def _write(self, record: JsonObject) -> None:
        if not self.saving:
            return
        pending = [record | {"time": round(time.time(), 3)}]
        if self.settings != self._saved_settings:
            self._saved_settings = self.settings
            pending.insert(0, {"type": "settings", "settings": self.settings})
        try:
            if self._file:
                jsonlines.append(self._file, *pending)
            else:
                self._create(record.get("text", ""), pending)
        except OSError as error:
            self.give_up(error)
            if record["type"] == "reopen":
                message = "the calls that waited for approval were not run, since they could then run again"
                raise ResourceError(message, f"resume when {folder()} can be written") from None

    def _create(self, prompt: str, pending: list[JsonObject]) -> None:
        session_id = os.urandom(6).hex()
        header = {
            "type": "session",
            "version": VERSION,
            "command": self._command,
            "cwd": os.getcwd(),
            "title": " ".join(prompt[: 10 * _TITLE_LENGTH].split())[:_TITLE_LENGTH],
            "model": self.settings.get("model", ""),
            "created": round(time.time(), 3),
        }
        os.makedirs(folder(), mode=0o700, exist_ok=True)
        self._file = jsonlines.open_locked(
            os.path.join(folder(), session_id + _SUFFIX), os.O_CREAT | os.O_EXCL
        )
        jsonlines.append(self._file, header, *pending)
        self.history.saved_as = session_id

    def give_up(self, error: OSError) -> None:
        self.saving = False
        self._warn(f"the session cannot be saved in {folder()}: {error.strerror}; going on without")
