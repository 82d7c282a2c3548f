"""How to reach one server. The SDK could start its process, but not under toolrun's supervision."""

import os
import signal
import threading
from contextlib import suppress
from subprocess import Popen

from toolrun.errors import UsageError
from toolrun.handlers.capture import Capture
from toolrun.handlers.environment import environment, withheld
from toolrun.handlers.job import HandlerFailed
from toolrun.handlers.process import GRACE
from toolrun.handlers.supervisor import Supervisor, describe_exit, family, send
from toolrun.secrets import Secrets, expand, looks_secret
from toolrun.tools.tool import Tool

_LOG_CHARACTERS = 2_000


class ServerFault(Exception):
    """What a server did, worded to follow its name: "exited with status 1"."""


class Launcher:
    def __init__(self, namespace: Tool, secrets: Secrets, supervisor: Supervisor) -> None:
        assert namespace.handler
        self.spec = namespace.handler
        self._namespace = namespace
        self._secrets = secrets
        self._supervisor = supervisor
        self._early: ServerProcess | None = None
        self.headers = {name: self._header(name, value) for name, value in self.spec.headers.items()}

    @property
    def hint(self) -> str:
        if not self.spec.command:
            return "check the URL and the headers; the server must speak streamable HTTP"
        names = ", ".join(withheld(self.spec, self._secrets))
        return "check that the command runs by itself" + (
            f"; it did not get {names}, which pass_env can let through" if names else ""
        )

    def start_early(self) -> None:
        with suppress(ServerFault):  # `start` will report it
            self._early = self.start() if self.spec.command else None

    def start(self) -> "ServerProcess":
        early, self._early = self._early, None
        if early:
            return early
        program, *arguments = self.spec.command
        beside = os.path.join(self.spec.folder, os.path.expanduser(program))
        command = [beside if os.sep in program and os.path.exists(beside) else program, *arguments]
        env = environment(self._namespace, self.spec, self._secrets)
        try:
            popen = self._supervisor.start(command, env, self.spec.cwd, stdin=True)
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
        self._reader = threading.Thread(target=self._read_log, daemon=True)
        self._waiter = threading.Thread(target=self._wait, daemon=True)
        self._reader.start()
        self._waiter.start()

    def log(self, text: str) -> None:
        self._log = (self._log + self._secrets.mask(text))[-_LOG_CHARACTERS:]

    def explain(self, problem: str) -> str:
        """Its exit status if it has just ended, or else `problem`; then its last words."""
        self._waiter.join(GRACE)
        if self.popen.returncode is not None:
            self._reader.join(GRACE)
            problem = describe_exit(self.popen.returncode)
        return f"{problem}; the end of its stderr:\n{self._log.strip()}" if self._log.strip() else problem

    def stop(self) -> None:
        """The protocol's way to end a server, once its stdin is closed: wait, SIGTERM, wait, SIGKILL."""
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
        send(family([self.popen.pid]), signal.SIGKILL)  # its children may be holding its stdout open
        self._supervisor.release(self.popen.pid)
