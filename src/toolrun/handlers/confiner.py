"""The handlers' door to the sandbox, which is loaded only when a tool has an `allow`."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from toolrun.core.errors import HandlerFailed
from toolrun.core.messages import Reason
from toolrun.core.secrets import Secrets
from toolrun.core.tool import Tool
from toolrun.handlers.sandbox import CannotConfine, UnconfinableServer, allow_of, explained
from toolrun.process.resources import preparing
from toolrun.process.supervisor import Supervisor

if TYPE_CHECKING:
    from toolrun.handlers.sandbox.sandbox import Confinement, Sandbox


class Confiner:
    """Each method does nothing for a tool that has no `allow`."""

    def __init__(self, secrets: Secrets, supervisor: Supervisor, warn: Callable[[str], None]) -> None:
        self.loaded: list[Tool] = []
        self.private_files: list[str] = []
        self._secrets, self._supervisor, self._warn = secrets, supervisor, warn
        self._lock = threading.Lock()
        self._opened: Sandbox | None = None

    def obstacle(self, tool: Tool) -> str | None:
        if not allow_of(tool):
            return None
        with preparing():
            return self._sandbox().obstacle(tool)

    def confinement(
        self, tool: Tool, env: Mapping[str, str], program: str = "", files: Sequence[str] = ()
    ) -> "Confinement | None":
        """How to start the tool's `program`, which needs to read `files`. Raises CannotConfine."""
        if not allow_of(tool):
            return None
        with preparing():
            return self._sandbox().confinement(tool, env, program, files)

    def scratch_folder(self, tool: Tool) -> AbstractContextManager[str]:
        """A folder for one call's files."""
        return self._supervisor.scratch_folder(self._sandbox().scratch_parent if allow_of(tool) else None)

    def calling(self, tool: Tool, tell: Callable[[str], None]) -> AbstractContextManager[object]:
        """Surrounds a call, and tells of protected paths that were put back."""
        if not allow_of(tool):
            return nullcontext()
        return self._sandbox().guarding([tool], lambda note: tell(f"[{note}]"))

    def explanation(self, tool: Tool, error: Exception, output: str) -> list[str]:
        """What a failed call was allowed, unless it has said what went wrong and that is something else."""
        if not ((allow := allow_of(tool)) and isinstance(error, HandlerFailed)):
            return []
        if isinstance(error, CannotConfine) or error.reason == Reason.INTERRUPTED:
            return []
        from toolrun.handlers.sandbox.symptoms import may_be_refusal

        return [explained(allow)] if may_be_refusal(error.cause, output, self._secrets.environ) else []

    @contextmanager
    def starting(self, servers: Sequence[Tool]) -> Iterator[None]:
        """Surrounds the start of servers. Raises UnconfinableServer before any of them has started."""
        if not (confined := [server for server in servers if allow_of(server)]):
            yield
            return
        for server in confined:
            if why := self.obstacle(server):
                raise UnconfinableServer(server, why)
        try:
            with self._sandbox().guarding(confined):
                yield
                self._sandbox().settle()
        except CannotConfine as refusal:
            raise UnconfinableServer(confined[0], refusal.why) from None

    def closing(self) -> AbstractContextManager[None]:
        return self._opened.closing() if self._opened else nullcontext()

    def _sandbox(self) -> "Sandbox":
        with self._lock, preparing():
            if not self._opened:
                from toolrun.handlers.sandbox.policy import Policy
                from toolrun.handlers.sandbox.sandbox import Sandbox

                policy = Policy(self._secrets.environ, self.loaded, self.private_files)
                self._opened = Sandbox(policy, self._supervisor, self._warn)
            return self._opened
