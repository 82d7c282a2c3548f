"""How to reach one server. The SDK could start its process, but not under toolrun's supervision."""

import os
import signal
from contextlib import suppress
from subprocess import Popen

from toolrun.core.errors import HandlerFailed, UsageError
from toolrun.core.secrets import Secrets, expand, looks_secret
from toolrun.core.tool import Allow, Tool
from toolrun.handlers.base import Host
from toolrun.handlers.environment import environment
from toolrun.handlers.mcp.settings import McpSettings
from toolrun.handlers.sandbox import explained, with_allow
from toolrun.handlers.withheld import missed_variables
from toolrun.process.capture import Capture
from toolrun.process.process import drain
from toolrun.process.resources import NotStarted, start_thread
from toolrun.process.supervisor import GRACE, Supervisor, describe_exit, family, send

_LOG_CHARACTERS = 2_000


class ServerFault(Exception):
    """What a server did, worded to follow its name: "exited with status 1"."""


class Launcher:
    def __init__(self, namespace: Tool, host: Host) -> None:
        assert namespace.handler and isinstance(namespace.handler.settings, McpSettings)
        self.spec, self.settings = namespace.handler, namespace.handler.settings
        self._namespace = namespace
        self._host, self._secrets, self._supervisor = host, host.secrets, host.supervisor
        self._early: ServerProcess | None = None
        self.headers = {name: self._header(name, value) for name, value in self.settings.headers.items()}

    def allowing(self, allow: Allow | None) -> "Launcher":
        """A launcher of the same server with other rights."""
        return Launcher(with_allow(self._namespace, allow), self._host)

    def hint(self, fault: ServerFault) -> str:
        if not self.settings.command:
            return "check the URL and the headers; the server must speak streamable HTTP or SSE"
        names = ", ".join(missed_variables(self.spec, self._secrets, str(fault)))
        return (
            "check that the command runs by itself"
            + (f"; it did not get {names}, which pass_env can let through" if names else "")
            + (f". {explained(self.spec.allow)}" if self.spec.allow else "")
        )

    def start_early(self) -> None:
        with suppress(ServerFault, NotStarted):  # `start` will report it
            self._early = self.start() if self.settings.command else None

    def start(self) -> "ServerProcess":
        early, self._early = self._early, None
        if early:
            return early
        program, *arguments = self.settings.command
        beside = os.path.join(self.spec.folder, os.path.expanduser(program))
        command = [beside if os.sep in program and os.path.exists(beside) else program, *arguments]
        env = environment(self._namespace, self.spec, self._secrets)
        try:
            confined = self._host.confiner.confinement(self._namespace, env, command[0])
            launch = confined.launch if confined else None
            popen = self._supervisor.start(
                command, env, self.spec.cwd, stdin=True, owner=self._namespace.name, launch=launch
            )
        except HandlerFailed as failure:
            raise ServerFault(str(failure)) from None
        return ServerProcess(popen, self._secrets, self._supervisor)

    def _header(self, name: str, template: str) -> str:
        where = f"{self._namespace.location}: headers.{name} of {self._namespace.name}"
        value = expand(template, self._secrets.environ, where).strip()
        if not (value.isascii() and value.isprintable()):
            raise UsageError(f"{where} holds a line break or a character outside ASCII", "check its value")
        if looks_secret(name, value):
            self._secrets.hide(name, value.rpartition(" ")[2])  # without "Bearer"
        return value


class ServerProcess:
    """Its stdin and stdout belong to the transport. The end of its stderr is kept, to explain a fault."""

    def __init__(self, popen: Popen[bytes], secrets: Secrets, supervisor: Supervisor) -> None:
        self.popen = popen
        self._secrets = secrets
        self._supervisor = supervisor
        self._log = ""
        try:
            self._reader, self._waiter = start_thread(self._read_log), start_thread(self._wait)
        except NotStarted:
            with popen:
                send([-popen.pid], signal.SIGKILL)
            supervisor.release(popen.pid)
            raise

    def log(self, text: str) -> None:
        self._log = (self._log + self._secrets.mask(text))[-_LOG_CHARACTERS:]

    def explain(self, problem: str) -> str:
        """Its exit status if it has just ended, or else `problem`; then its last words."""
        self._waiter.join(GRACE)
        if self.popen.returncode is not None:
            self._reader.join(GRACE)
            problem = describe_exit(self.popen.returncode)
        return f"{problem}; the end of its stderr:\n{self._log.strip()}" if self._log.strip() else problem

    def stop(self, *, at_exit: bool) -> None:
        """The protocol's way to end a server, once its stdin is closed: wait, SIGTERM, wait, SIGKILL."""
        assert self.popen.stdout
        drain(self.popen.stdout)
        if at_exit:  # it is not stuck, and the supervisor gives it more time
            return
        for signal_number in (signal.SIGTERM, signal.SIGKILL):
            self._waiter.join(GRACE)
            if self._waiter.is_alive():
                send(family([self.popen.pid]), signal_number)
        self._waiter.join(GRACE)

    def _read_log(self) -> None:
        capture = Capture(self._secrets, 0, self.log)
        assert self.popen.stderr
        with self.popen.stderr as stderr:
            while data := stderr.read(1 << 16):
                capture.feed(data)
        capture.finish()

    def _wait(self) -> None:
        self.popen.wait()
        if not self._supervisor.closing:
            send(family([self.popen.pid]), signal.SIGKILL)  # its children may be holding its stdout open
        self._supervisor.release(self.popen.pid, holds_pipes=self._supervisor.closing)
