"""The one door to every kind of handler."""

import math
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import Self

from toolrun.core.background import Threads
from toolrun.core.cancel import Cancel
from toolrun.core.errors import HandlerFailed, ResourceError, SetupError, UsageError
from toolrun.core.messages import JsonObject, Result
from toolrun.core.secrets import Secrets, expand
from toolrun.core.tool import Tool
from toolrun.handlers.base import Handler, Host
from toolrun.handlers.confiner import Confiner
from toolrun.handlers.environment import own_variables
from toolrun.handlers.job import Caller, Job
from toolrun.handlers.kinds import KINDS
from toolrun.handlers.sandbox import allow_of
from toolrun.handlers.start_queue import StartQueue
from toolrun.handlers.withheld import missed_variables
from toolrun.process.resources import HINT, preparing, shortage
from toolrun.process.supervisor import GRACE, PATIENCE, Supervisor

_CLOSE_PATIENCE = 2.0  # seconds for cancelled calls to stop their own processes
_LONG_GRACE = 2.0  # seconds between SIGTERM and SIGKILL, when there is no hurry


def _fail(error: UsageError) -> None:
    raise error from None


class Handlers:
    """The handlers of one toolbox. Any thread may run a call. Closing stops all that they started."""

    def __init__(
        self,
        secrets: Secrets,
        warn: Callable[[str], None] = lambda text: None,
        unavailable: Callable[[UsageError], None] = _fail,
    ) -> None:
        self.warn = warn
        self.may_confine = True  # false if the user has switched the sandbox off
        self.lacks_servers = False  # whether the run goes on without one that did not start

        def go_without(error: UsageError) -> None:
            unavailable(error)
            self.lacks_servers = True

        self.threads = Threads()  # for calls that run beside the loop
        supervisor = Supervisor(warn)
        self._confiner = Confiner(secrets, supervisor, warn)
        self._host = Host(secrets, supervisor, warn, go_without, self._confiner)
        self._handlers: dict[str, Handler] = {}
        self._closing = Cancel()
        self._lock = threading.Lock()
        self._start_queue = StartQueue(self._shed)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.close(0 if isinstance(error, KeyboardInterrupt) else math.inf)

    def hide(self, file: str) -> None:
        """Keep confined handlers from reading a file. It has to come before `resolve`."""
        self._confiner.private_files.append(file)

    def resolve(self, tools: Sequence[Tool]) -> list[Tool]:
        """Replace each namespace whose handler lists its members by those."""
        self._confiner.loaded += tools
        for tool in tools:
            with suppress(UsageError):  # from here on, the secrets that it is given are masked
                self.require_variables([tool])
        members: dict[str, list[Tool]] = {}
        for kind, namespaces in _by_kind(tool for tool in tools if tool.kind == "server").items():
            with self._confiner.starting(namespaces):
                members |= self._handler(kind).members(namespaces)
        return [each for tool in tools for each in members.get(tool.name, [tool])]

    def changed_members(self) -> dict[str, list[Tool]]:
        """The present tools of each namespace that has changed since `resolve`."""
        handlers = list(self._handlers.values())
        return {name: tools for handler in handlers for name, tools in handler.changed_members().items()}

    def require_variables(self, tools: Iterable[Tool]) -> None:
        """Raise UsageError for a `${NAME}` that has no value."""
        for tool in tools:
            if not (spec := tool.handler):
                continue
            if spec.settings.calls is not None:
                self._handler(spec.kind)  # which says if its extra is not installed
            own_variables(tool, spec, self._host.secrets)
            spec.settings.require_variables(tool, self._host.secrets)
            if allow := allow_of(tool):
                for path in (*allow.read, *allow.write):
                    expand(path, self._host.secrets.environ, f"{tool.location}: allow of {tool.name}")

    def cannot_confine(self, tool: Tool) -> str | None:
        """Why the tool's `allow` cannot be enforced here. None if it can be, or if it has none."""
        return self._confiner.obstacle(tool)

    def warm(self, tools: Iterable[Tool]) -> None:
        """Get ready now, so that the first call need not wait."""
        for kind, of_kind in _by_kind(tools).items():
            with suppress(HandlerFailed, ResourceError):  # the first call will report it
                self._handler(kind).warm(of_kind)

    def run(
        self,
        tool: Tool,
        arguments: JsonObject,
        *,
        caller: Caller | None = None,
        cancel: Cancel | None = None,
        exact: bool = False,
    ) -> Result:
        """Run one call to its end. A handler's fault is an error result; toolrun's own is a ResourceError.

        What the handler prints is given as a terminal would be left showing it, unless `exact` is set.
        """
        job = Job(tool, arguments, self._host.secrets, caller, exact)
        notes: list[str] = []
        try:
            with self._closing.calling(job.cancel.cancel), (cancel or Cancel()).calling(job.cancel.cancel):
                self._start_queue.run(job, lambda: self._attempt(job, notes))
        except Exception as error:
            result = job.finish(_blamed_on_tool(error, tool))
            result = result._replace(withheld=missed_variables(job.spec, self._host.secrets, result.text))
            notes += self._confiner.explanation(tool, error, result.output or "")
        else:
            result = job.finish()
        return _with_notes(result, self._host.secrets.mask("\n".join(notes)))

    def close(self, time_left: float = math.inf) -> None:
        """Give what still runs time to end, but keep within `time_left` seconds if that can be done."""
        with self._confiner.closing():
            self._stop_all(time_left)

    def _attempt(self, job: Job, notes: list[str]) -> None:
        with self._confiner.calling(job.tool, notes.append):
            self._handler(job.spec.kind).run(job)

    def _stop_all(self, time_left: float) -> None:
        patience = max(GRACE, min(PATIENCE, time_left - 2 * GRACE))
        grace = _LONG_GRACE if patience + _LONG_GRACE + GRACE < time_left else GRACE
        quiet = False
        try:
            self._host.supervisor.closing = True
            self._closing.cancel()
            quiet = self._start_queue.await_quiet(_CLOSE_PATIENCE)
            with ExitStack() as stack, self._lock:
                while self._handlers:
                    stack.callback(self._handlers.popitem()[1].close)
        except BaseException:  # a second Ctrl-C skips the waiting, but not the killing
            patience, grace = 0, GRACE
            raise
        finally:
            self._host.supervisor.close(patience, grace)
            self.threads.close(wait=quiet)

    def _shed(self) -> None:
        for handler in list(self._handlers.values()):
            handler.shed()

    def _handler(self, kind: str) -> Handler:
        if handler := self._handlers.get(kind):
            return handler
        with self._lock, preparing():
            if kind not in self._handlers:
                self._handlers[kind] = KINDS[kind].handler(self._host)
            return self._handlers[kind]


def _with_notes(result: Result, notes: str) -> Result:
    """They are toolrun's words, so they stay out of the handler's `output`, which a replay compares."""
    if not notes:
        return result
    notes = notes.encode(errors="replace").decode()  # a file's name need not be UTF-8
    cause = "\n".join(filter(None, [result.cause, notes])) if result.reason else ""
    return result._replace(text="\n".join([result.text.removesuffix("\n"), notes]), cause=cause)


def _by_kind(tools: Iterable[Tool]) -> dict[str, list[Tool]]:
    groups: dict[str, list[Tool]] = {}
    for tool in tools:
        if tool.handler:
            groups.setdefault(tool.handler.kind, []).append(tool)
    return groups


def _blamed_on_tool(error: Exception, tool: Tool) -> HandlerFailed:
    """The failure to tell the model of. Any other error is raised, and ends the run."""
    if not isinstance(error, ResourceError) and ((reason := shortage(error)) or isinstance(error, OSError)):
        message = f"toolrun could not finish the call to {tool.name}, which may have had effects"
        raise ResourceError(f"{message}: {reason or error}", HINT if reason else None) from None
    if isinstance(error, UsageError) and not isinstance(error, SetupError):  # an unset variable
        return HandlerFailed(f"could not run: {error}")
    if isinstance(error, HandlerFailed):
        return error
    raise error
