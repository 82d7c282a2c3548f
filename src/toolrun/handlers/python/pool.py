"""Python handlers, run by a pool of worker processes."""

import json
import os
import shlex
import sys
import threading
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from toolrun.core.errors import HandlerFailed
from toolrun.core.tool import HandlerSpec, Tool
from toolrun.handlers.base import Handler, Host
from toolrun.handlers.environment import environment
from toolrun.handlers.job import Job
from toolrun.handlers.python.reply import WorkerReply
from toolrun.handlers.python.settings import PythonSettings, python_target
from toolrun.process.process import Process
from toolrun.process.supervisor import GRACE, describe_exit

if TYPE_CHECKING:
    from toolrun.handlers.sandbox.sandbox import Confinement

MAX_IDLE_WORKERS = 64
_START_PATIENCE = 0.5  # seconds that a call waits for other workers to start before it starts its own
_WORKER = os.path.realpath(os.path.join(os.path.dirname(__file__), "worker", "start.py"))


class _Setup(NamedTuple):
    """How a worker is started."""

    command: tuple[str, ...]
    env: tuple[tuple[str, str], ...]
    cwd: str | None
    confinement: "Confinement | None"


class _Worker(NamedTuple):
    setup: _Setup
    process: Process
    # Importing a module can change anything in a process, so a worker keeps to the first that it is given.
    target: frozenset[tuple[str, str]] = frozenset()  # what `python_target` must hold for a call to use it


class PythonHandler(Handler):
    def __init__(self, host: Host) -> None:
        super().__init__(host)
        self._changed = threading.Condition()
        self._starting: set[Job] = set()  # the calls whose new worker is not up yet
        self._idle: list[_Worker] = []  # the most recently used is last

    def warm(self, tools: Sequence[Tool]) -> None:
        for tool in tools:
            # Each of these keys could make starting Python run a tool file's code before any call.
            if (spec := tool.handler) and not (spec.settings.commands or spec.env or spec.cwd):
                setup = self._setup(tool, spec)
                self._put_back(self._take(setup, python_target(spec)) or self._start(setup, tool))
                return

    def run(self, job: Job) -> None:
        setup = self._setup(job.tool, job.spec)
        while worker := self._take_or_book_start(setup, job):
            if self._call(worker, job, was_idle=True):
                return
        try:
            self._call(self._start(setup, job.tool), job, was_idle=False)
        finally:
            self._end_start(job)

    def close(self) -> None:
        self.shed()

    def shed(self) -> None:
        with self._changed:
            workers, self._idle = self._idle, []
        for worker in workers:
            worker.process.retire()

    def _call(self, worker: _Worker, job: Job, *, was_idle: bool) -> bool:
        """False if the worker had died or gone stale while it was idle, so that the call never began."""
        reply, target = WorkerReply(job, on_start=lambda: self._end_start(job)), python_target(job.spec)
        request = json.dumps(
            {**target, "name": job.tool.name, "arguments": job.arguments, "mark": reply.mark}
        )
        try:
            worker.process.attend(
                job,
                reply.feed_stdout,
                reply.feed_stderr,
                request=f"{request}\n".encode(),
                answered=reply.ended,
            )
        finally:
            if not reply.ended():
                worker.process.close()
            elif "loaded" not in reply.fields:  # stale, or left with half an import
                worker.process.retire(wait=GRACE)  # it may hold a lock that the next one needs
            else:
                kept = {item for item in target.items() if item[0] != "function" or reply.fields["private"]}
                self._put_back(worker._replace(target=worker.target | kept))
        if was_idle and "started" not in reply.fields:
            return False
        if not reply.ended():
            raise HandlerFailed(
                f"its Python process {describe_exit(worker.process.status or 0)}", verb="failed"
            )
        if failure := reply.fields["failure"]:
            verb, cause = failure
            raise HandlerFailed(cause, verb=verb)
        job.drop_stderr()
        if reply.fields.get("returned_none"):
            job.result, job.stderr = reply.printed
        confined = worker.setup.confinement
        job.add_files(reply.fields.get("files", ()), confined.open if confined else None)
        return True

    def _setup(self, tool: Tool, spec: HandlerSpec) -> _Setup:
        env = environment(tool, spec, self.host.secrets)
        # Modules of the same name may lie beside two files, so each folder has its own workers.
        file = python_target(spec).get("file")
        imports = os.path.dirname(file) if file else spec.folder
        python = _interpreter(spec, env)
        confined = self.host.confiner.confinement(tool, env, python[0], [os.path.dirname(_WORKER), imports])
        return _Setup((*python, _WORKER, imports), tuple(env.items()), spec.cwd, confined)

    def _start(self, setup: _Setup, tool: Tool) -> _Worker:
        command, env, cwd, confined = setup
        launch = confined.launch if confined else None
        process = Process(self.host.supervisor, tool.name, command, dict(env), cwd, stdin=True, launch=launch)
        return _Worker(setup, process)

    def _take(self, setup: _Setup, target: dict[str, str]) -> _Worker | None:
        with self._changed:
            for index, worker in reversed(list(enumerate(self._idle))):
                if worker.target <= target.items() and worker.setup == setup:
                    return self._idle.pop(index)
        return None

    def _take_or_book_start(self, setup: _Setup, job: Job) -> _Worker | None:
        """With every core busy starting a worker, a quick call's worker is free sooner than one more."""
        deadline = time.monotonic() + _START_PATIENCE
        with self._changed:
            while not (worker := self._take(setup, python_target(job.spec))):
                if len(self._starting) < (os.cpu_count() or 1) or not self._changed.wait(
                    deadline - time.monotonic()
                ):
                    self._starting.add(job)
                    break
            return worker

    def _end_start(self, job: Job) -> None:
        with self._changed:
            if job in self._starting:
                self._starting.remove(job)
                self._changed.notify()

    def _put_back(self, worker: _Worker) -> None:
        with self._changed:
            self._idle.append(worker)
            self._changed.notify()
            surplus, self._idle = self._idle[:-MAX_IDLE_WORKERS], self._idle[-MAX_IDLE_WORKERS:]
        for each in surplus:
            each.process.retire()


def _interpreter(spec: HandlerSpec, env: dict[str, str]) -> list[str]:
    assert isinstance(spec.settings, PythonSettings)
    if not (interpreter := spec.settings.interpreter):
        active = os.path.join(env.get("VIRTUAL_ENV", ""), "bin", "python")
        return [active if os.path.isabs(active) and os.path.exists(active) else sys.executable]
    whole = _locate(interpreter, spec.folder)
    if os.sep in whole and os.path.isfile(whole):  # a path, perhaps with spaces
        return [whole]
    try:
        program, *arguments = shlex.split(interpreter)
    except ValueError as error:
        raise HandlerFailed(f"could not start: its interpreter is not a valid command: {error}") from None
    return [_locate(program, spec.folder), *arguments]


def _locate(program: str, folder: str) -> str:
    """A path is relative to the tool file, like every other in it. A bare name is left to PATH."""
    return os.path.join(folder, os.path.expanduser(program)) if os.sep in program else program
