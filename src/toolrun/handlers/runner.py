"""The one door to every kind of handler."""

import signal
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Self, cast

from toolrun.core.cancel import Cancel
from toolrun.core.errors import HandlerFailed, ResourceError, Stopped, UsageError
from toolrun.core.messages import JsonObject
from toolrun.core.secrets import Secrets
from toolrun.core.tool import Tool
from toolrun.handlers.admission import Admission
from toolrun.handlers.environment import own_variables
from toolrun.handlers.job import Handler, Job, Output
from toolrun.handlers.withheld import missed_variables
from toolrun.process.resources import HINT, preparing, shortage
from toolrun.process.supervisor import GRACE, PATIENCE, Supervisor

if TYPE_CHECKING:
    from toolrun.handlers.mcp import McpHandler
    from toolrun.handlers.python.pool import PythonHandler

# Each is in the module of its kind's name, which is imported when a tool first needs it.
_CLASSES = {"shell": "ShellHandler", "python": "PythonHandler", "mcp": "McpHandler"}
_CLOSE_PATIENCE = 2.0  # seconds for cancelled calls to stop their own processes
_LONG_GRACE = 2.0  # seconds between SIGTERM and SIGKILL, when there is no hurry


class Handlers:
    """Runs calls from any thread. Closing it stops every process that they started.

    `warn` hears of each process that had to be killed because it did not end by itself.
    """

    def __init__(self, secrets: Secrets, warn: Callable[[str], None] | None = None) -> None:
        self._secrets = secrets
        self._supervisor = Supervisor(warn)
        self._handlers: dict[str, Handler] = {}
        self._closing = Cancel()
        self._lock = threading.Lock()
        self._admission = Admission(self._retire_idle_workers)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(hurry=isinstance(error, KeyboardInterrupt))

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
                with suppress(HandlerFailed, ResourceError):  # the first call will report it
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
        exact: bool = False,
    ) -> Output:
        """Run one call to its end. A handler's fault is an error result; toolrun's own is a ResourceError.

        What the handler prints is given as a terminal would be left showing it, unless `exact` is set.
        """
        spec = tool.handler
        if spec is None:
            return Output(f"{tool.name} has no handler, so toolrun cannot run it", is_error=True)
        spec = spec._replace(max_output=max_output or spec.max_output)
        job = Job(tool, spec, arguments, self._secrets, on_output, exact)
        try:
            with self._closing.calling(job.cancel.cancel), (cancel or Cancel()).calling(job.cancel.cancel):
                self._admission.run(job, lambda: self._handler(job.spec.kind).run(job))
        except ResourceError:
            raise
        except Exception as error:
            if (reason := shortage(error)) or isinstance(error, OSError):
                message = f"toolrun could not finish the call to {tool.name}, which may have had effects"
                raise ResourceError(f"{message}: {reason or error}", HINT if reason else None) from None
            if not isinstance(error, HandlerFailed | UsageError):  # the latter is for an unset variable
                raise
            output = job.output(f"could not run: {error}" if isinstance(error, UsageError) else str(error))
        else:
            return job.output()
        started_here = spec.kind != "mcp" or bool(spec.command)
        return output._replace(
            withheld=missed_variables(spec, self._secrets, output.text) if started_here else ()
        )

    def close(self, *, hurry: bool = False) -> None:
        """Give what still runs time to end. There is little in a `hurry`, as after a signal."""
        # The time limit must not strike here, when the work is done.
        time_left = signal.getitimer(signal.ITIMER_REAL)[0] or float("inf")
        patience = GRACE if hurry or Stopped.just_now() else max(GRACE, min(PATIENCE, time_left - 2 * GRACE))
        grace = _LONG_GRACE if patience + _LONG_GRACE + GRACE < time_left and patience > GRACE else GRACE
        try:
            self._supervisor.closing = True
            self._closing.cancel()
            self._admission.await_quiet(_CLOSE_PATIENCE)
            with ExitStack() as stack, self._lock:
                while self._handlers:
                    stack.callback(self._handlers.popitem()[1].close)
        except BaseException:  # a second Ctrl-C skips the waiting, but not the killing
            patience, grace = 0, GRACE
            raise
        finally:
            self._supervisor.close(patience, grace)

    def _retire_idle_workers(self) -> None:
        if python := self._handlers.get("python"):
            python.close()

    def _handler(self, kind: str) -> Handler:
        with self._lock, preparing():
            if kind not in self._handlers:
                make = getattr(
                    import_module(f"toolrun.handlers.{kind}" + ".pool" * (kind == "python")), _CLASSES[kind]
                )
                self._handlers[kind] = make(self._secrets, self._supervisor)
            return self._handlers[kind]
