"""The confined processes of one toolbox."""

import errno
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from subprocess import Popen
from typing import TYPE_CHECKING, Any, NamedTuple

from toolrun.core.paths import is_inside
from toolrun.core.tool import Tool
from toolrun.handlers.sandbox import CannotConfine, git
from toolrun.handlers.sandbox.folders import PrivateFolders, identity
from toolrun.handlers.sandbox.grants import Grants
from toolrun.handlers.sandbox.guard import GUARD, places
from toolrun.handlers.sandbox.policy import Policy
from toolrun.process.sandbox import mechanism
from toolrun.process.sandbox.rights import Rights, open_real
from toolrun.process.supervisor import Supervisor

if TYPE_CHECKING:
    from toolrun.process.sandbox.cell import Cell

# These would lead a program past $TMPDIR and $XDG_CACHE_HOME, to a folder that it cannot write to.
_OTHER_FOLDERS = ("TMP", "TEMP", "UV_CACHE_DIR", "PIP_CACHE_DIR", "NPM_CONFIG_CACHE")


class Confinement(NamedTuple):
    """How to start a tool's process. One that was started by an equal confinement may be used again."""

    sandbox: "Sandbox"
    tool: str  # its identity
    rights: Rights
    variables: tuple[tuple[str, str], ...]  # to set, or with an empty value to remove
    inodes: tuple[int, ...]  # a grant sticks to the folder, not to its name

    def also_reading(self, path: str) -> "Confinement":
        return self._replace(rights=self.rights._replace(read=(*self.rights.read, path)))

    def launch(self, command: Sequence[str], *, env: Mapping[str, str], **options: Any) -> Popen[bytes]:
        """Stands in for Popen."""
        changes = dict(self.variables)
        env = {name: value for name, value in {**env, **changes}.items() if value or name not in changes}
        return self.sandbox.start(self, command, env=env, **options)

    def open(self, path: str, flags: int) -> int:
        """Open a file that the handler has returned, if it could have read that itself."""
        real = os.path.realpath(path)
        if is_inside(real, "/proc") or not self.rights.can_read(real):
            raise PermissionError(errno.EACCES, "its sandbox does not allow that")
        return open_real(real, flags | os.O_NONBLOCK)


class Sandbox:
    def __init__(self, policy: Policy, supervisor: Supervisor, warn: Callable[[str], None]) -> None:
        self._policy, self._supervisor, self._warn = policy, supervisor, warn
        self._lock = threading.RLock()
        self._cells: list[Cell] = []
        self._git: dict[str, git.UserSettings] = {}  # by working folder
        self._salt = int.from_bytes(os.urandom(7))

    def obstacle(self, tool: Tool) -> str | None:
        try:
            self._grants(tool)
        except CannotConfine as refusal:
            return refusal.why
        return None

    def confinement(
        self, tool: Tool, env: Mapping[str, str], program: str, files: Sequence[str]
    ) -> Confinement:
        """Raises CannotConfine."""
        assert tool.handler
        granted = self._grants(tool)
        name, cwd = identity(tool, granted.working_folder), granted.working_folder
        with self._lock:
            rights = self._policy.rights(tool, granted, env, program, files)
            temporary, cache = self._folders.of_tool(name)
            variables = dict.fromkeys(_OTHER_FOLDERS, "") | {"TMPDIR": temporary, "XDG_CACHE_HOME": cache}
            variables["npm_config_cache"] = f"{cache}/npm"
            settings = self._git[cwd] = self._git.get(cwd) or git.UserSettings(env, cwd)
            read = [*rights.read, *settings.lists]
            if (text := settings.stand_in(rights)) is not None:
                read.append(variables.setdefault("GIT_CONFIG_GLOBAL", self._folders.file_with(text)))
            hidden = (*rights.hidden, self._folders.temporary)
        rights = rights._replace(read=tuple(read), write=(*rights.write, temporary, cache), hidden=hidden)
        changes = tuple(item for item in variables.items() if item[0] not in tool.handler.env)
        inodes = tuple(os.stat(path).st_ino for path in (cwd, *rights.write) if os.path.exists(path))
        return Confinement(self, name, rights, changes, inodes)

    @property
    def scratch_parent(self) -> str:
        """Where to put a call's files, so that no other tool reads them and none can change them."""
        with self._lock:
            return self._folders.temporary

    def start(self, confinement: Confinement, command: Sequence[str], **options: Any) -> Popen[bytes]:
        mark = int(confinement.tool, 16) ^ self._salt
        process, cell = mechanism.start(command, confinement.rights, mark, **options)
        with self._lock:
            self._cells = [*self._inhabited(), *filter(None, [cell])]
        return process

    @contextmanager
    def guarding(self, tools: Iterable[Tool], tell: Callable[[str], None] | None = None) -> Iterator[None]:
        """Surrounds any work of confined tools. If it leaves something running, later checks cover that."""
        work, is_guarded = object(), False
        try:
            for granted in map(self._grants, tools):
                self._policy.create_writable_paths(granted)
                if not mechanism.ENFORCES_READ_ONLY and (wanted := places(self._policy.writing(granted))):
                    GUARD.hold(work, wanted)
                    is_guarded = True
            yield
        finally:
            if is_guarded:
                # Looked for first: a stray could make its change after the check, and be gone by then.
                strays = any(cell.rights.read_only and cell.has_strays() for cell in self._inhabited())
                for note in GUARD.check(work, self, heir=self if strays else None):
                    self._warn(note)
                    if tell:
                        tell(note)

    def settle(self) -> None:
        """Note that the servers have started, so that their processes are not taken for strays."""
        for cell in self._inhabited():
            cell.settle()

    @contextmanager
    def closing(self) -> Iterator[None]:
        """Surrounds the stopping of all processes, which may run code as they end."""
        for cell in self._inhabited():
            with suppress(CannotConfine, OSError):
                GUARD.hold(self, places(cell.rights))
        try:
            yield
        finally:
            for cell in self._cells:
                cell.close()
            for note in GUARD.check(self):
                self._warn(note)
            GUARD.forget_unheld()

    @cached_property
    def _folders(self) -> PrivateFolders:
        return PrivateFolders(self._supervisor)

    def _inhabited(self) -> list["Cell"]:
        return [cell for cell in self._cells if cell.is_inhabited()]

    def _grants(self, tool: Tool) -> Grants:
        if why := mechanism.obstacle():
            raise CannotConfine(why)
        return self._policy.grants(tool)
