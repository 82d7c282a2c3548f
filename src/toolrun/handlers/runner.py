"""The one door to every kind of handler."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Self, cast

from toolrun.errors import UsageError
from toolrun.handlers.environment import own_variables, withheld
from toolrun.handlers.job import Cancel, Handler, HandlerFailed, Job, Output
from toolrun.handlers.supervisor import Supervisor
from toolrun.messages import JsonObject
from toolrun.secrets import Secrets
from toolrun.tools.tool import Tool

if TYPE_CHECKING:
    from toolrun.handlers.mcp import McpHandler
    from toolrun.handlers.python import PythonHandler

# Each is in the module of its kind's name, which is imported when a tool first needs it.
_CLASSES = {"shell": "ShellHandler", "python": "PythonHandler", "mcp": "McpHandler"}
_CLOSE_PATIENCE = 2.0  # seconds for cancelled calls to stop their own processes


class Handlers:
    """Runs calls from any thread. Closing it stops every process that they started."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets
        self.protected: tuple[str, ...] = ()
        self._supervisor = Supervisor()
        self._handlers: dict[str, Handler] = {}
        self._closing = Cancel()
        self._changed = threading.Condition()
        self._running = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def resolve(self, tools: Sequence[Tool], warn: Callable[[str], None]) -> list[Tool]:
        """Replace each MCP server by its tools."""
        for tool in tools:
            if tool.handler and tool.handler.env:
                with suppress(UsageError):  # from here on, the secrets that it is given are masked
                    own_variables(tool, tool.handler, self._secrets)
        servers = [tool for tool in tools if tool.kind == "server"]
        if not servers:
            return list(tools)
        members = cast("McpHandler", self._handler("mcp")).connect(servers, warn)
        return [each for tool in tools for each in (members[tool.name] if tool.kind == "server" else [tool])]

    def require_variables(self, tools: Iterable[Tool]) -> None:
        """Raise UsageError for a `${NAME}` that has no value."""
        for tool in tools:
            if tool.handler and tool.handler.env:
                own_variables(tool, tool.handler, self._secrets)

    def warm(self, tools: Sequence[Tool]) -> None:
        """Start a Python worker now, so that the first call need not wait for one."""
        for tool in tools:
            spec = tool.handler
            # Each of these keys could make starting Python run a tool file's code before any call.
            if spec and spec.kind == "python" and not (spec.interpreter or spec.env or spec.cwd):
                cast("PythonHandler", self._handler("python")).warm(tool, spec)
                return

    def run(
        self,
        tool: Tool,
        arguments: JsonObject,
        *,
        on_output: Callable[[str], None] | None = None,
        cancel: Cancel | None = None,
        max_output: int | None = None,
    ) -> Output:
        """Run one call to its end. A handler's fault is an error result, never an exception."""
        spec = tool.handler
        if spec is None:
            return Output(f"{tool.name} has no handler, so toolrun cannot run it", is_error=True)
        spec = spec._replace(max_output=max_output or spec.max_output)
        job = Job(tool, spec, arguments, self._secrets, on_output)
        try:
            with self._closing.calling(job.cancel.cancel), (cancel or Cancel()).calling(job.cancel.cancel):
                self._run(job)
        except HandlerFailed as error:
            failure = str(error)
        except (UsageError, OSError) as error:  # an unset variable, a full disk, too many open files
            failure = f"could not run: {error}"
        else:
            return job.output()
        started_here = spec.kind != "mcp" or bool(spec.command)
        return job.output(failure)._replace(withheld=withheld(spec, self._secrets) if started_here else ())

    def close(self) -> None:
        with ExitStack() as stack:  # a second Ctrl-C skips the waiting, but not the killing
            stack.callback(self._supervisor.close)
            self._closing.cancel()
            with self._changed:
                self._changed.wait_for(lambda: not self._running, _CLOSE_PATIENCE)
                handlers, self._handlers = self._handlers, {}
            for handler in handlers.values():
                stack.callback(handler.close)

    def _run(self, job: Job) -> None:
        with self._changed:
            self._running += 1
        try:
            if job.cancel.cancelled:
                raise job.stopped()
            self._handler(job.spec.kind).run(job)
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify_all()

    def _handler(self, kind: str) -> Handler:
        with self._changed:
            if kind not in self._handlers:
                make = getattr(import_module(f"toolrun.handlers.{kind}"), _CLASSES[kind])
                self._handlers[kind] = make(self._secrets, self._supervisor)
            return self._handlers[kind]
