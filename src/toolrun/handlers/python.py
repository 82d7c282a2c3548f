"""Python handlers, run by a pool of worker processes (worker.py)."""

import json
import os
import shlex
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from toolrun.handlers.environment import environment
from toolrun.handlers.job import HandlerFailed, Job
from toolrun.handlers.process import GRACE, Process
from toolrun.handlers.supervisor import Supervisor, describe_exit
from toolrun.messages import JsonObject
from toolrun.secrets import Secrets
from toolrun.tools.tool import HandlerSpec, Tool

MAX_IDLE_WORKERS = 32
_START_PATIENCE = 0.5  # seconds that a call waits for other workers to start before it starts its own
_WORKER = os.path.join(os.path.dirname(__file__), "worker.py")
_MARK = b"\x1e"  # starts each of a worker's messages


class _Setup(NamedTuple):
    """Calls share a worker when all of this is the same."""

    command: tuple[str, ...]
    env: tuple[tuple[str, str], ...]
    cwd: str | None


class _Worker(NamedTuple):
    setup: _Setup
    process: Process


class PythonHandler:
    def __init__(self, secrets: Secrets, supervisor: Supervisor) -> None:
        self._secrets = secrets
        self._supervisor = supervisor
        self._changed = threading.Condition()
        self._starting: set[Job] = set()  # the calls whose new worker is not up yet
        self._idle: list[_Worker] = []  # the most recently used is last

    def warm(self, tool: Tool, spec: HandlerSpec) -> None:
        with suppress(HandlerFailed):  # the first call will report it
            setup = self._setup(tool, spec)
            self._put_back(self._take(setup) or self._start(setup))

    def run(self, job: Job) -> None:
        setup = self._setup(job.tool, job.spec)
        while worker := self._take_or_book_start(setup, job):
            if self._call(worker, job, may_be_dead=True):
                return
        try:
            self._call(self._start(setup), job, may_be_dead=False)
        finally:
            self._end_start(job)

    def close(self) -> None:
        with self._changed:
            workers, self._idle = self._idle, []
        _retire(workers)

    def _call(self, worker: _Worker, job: Job, *, may_be_dead: bool) -> bool:
        """False if the worker had died while it was idle, so that the call never began."""
        reply = _Reply(job, on_start=lambda: self._end_start(job))
        request = json.dumps({**python_target(job.spec), "name": job.tool.name, "arguments": job.arguments})
        try:
            worker.process.attend(
                job, reply.feed, job.stderr.feed, request=f"{request}\n".encode(), answered=reply.ended
            )
        finally:
            if reply.ended():
                self._put_back(worker)
            else:
                worker.process.close()
        if not reply.ended():
            if may_be_dead and "started" not in reply.fields:
                return False
            raise HandlerFailed(f"failed: its Python process {describe_exit(worker.process.status or 0)}")
        if failure := reply.fields["failure"]:
            raise HandlerFailed(failure)
        job.drop_stderr()  # what a function prints is shown live, but explains only a failure
        job.add_files(reply.fields.get("files", ()))
        return True

    def _setup(self, tool: Tool, spec: HandlerSpec) -> _Setup:
        env = environment(tool, spec, self._secrets)
        # Modules of the same name may lie beside two files, so each folder has its own workers.
        file = python_target(spec).get("file")
        imports = os.path.dirname(file) if file else spec.folder
        return _Setup((*_interpreter(spec, env), _WORKER, imports), tuple(env.items()), spec.cwd)

    def _start(self, setup: _Setup) -> _Worker:
        return _Worker(
            setup, Process(self._supervisor, setup.command, dict(setup.env), setup.cwd, stdin=True)
        )

    def _take(self, setup: _Setup) -> _Worker | None:
        with self._changed:
            for index in reversed(range(len(self._idle))):
                if self._idle[index].setup == setup:
                    return self._idle.pop(index)
        return None

    def _take_or_book_start(self, setup: _Setup, job: Job) -> _Worker | None:
        """With every core busy starting a worker, a quick call's worker is free sooner than one more."""
        deadline = time.monotonic() + _START_PATIENCE
        with self._changed:
            while not (worker := self._take(setup)):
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
        _retire(surplus)


class _Reply:
    """A worker's messages about one call. The result's text comes in pieces, so it is never held whole."""

    def __init__(self, job: Job, on_start: Callable[[], None]) -> None:
        self.fields: JsonObject = {}
        self._job, self._on_start = job, on_start
        self._line = b""

    def ended(self) -> bool:
        return "failure" in self.fields

    def feed(self, data: bytes) -> None:
        *lines, self._line = (self._line + data).split(b"\n")
        for line in lines:
            noise, mark, message = line.partition(_MARK)
            if mark:
                if not self.fields:
                    self._on_start()
                self.fields |= json.loads(message)
                self._job.result.write(self.fields.pop("text", ""))
            else:  # from an `interpreter` command, before the worker took stdout over
                self._job.stderr.feed(noise + b"\n")


def _retire(workers: list[_Worker]) -> None:
    """Let workers end by themselves, so that the files that their modules hold open are flushed."""
    for worker in workers:
        worker.process.hang_up()
    deadline = time.monotonic() + GRACE
    for worker in workers:
        worker.process.close(patience=deadline - time.monotonic())


def python_target(spec: HandlerSpec) -> dict[str, str]:
    """The "function" that `python:` names, and the "file", "module" or "source" that it is in."""
    place, _, function = spec.source.strip().rpartition(":")
    if "\n" not in place and all(part.isidentifier() for part in function.split(".")):
        if place.endswith(".py"):
            file = os.path.normpath(os.path.join(spec.folder, os.path.expanduser(place)))
            return {"file": file, "function": function}
        if all(part.isidentifier() for part in place.split(".")):
            return {"module": place, "function": function}
    return {"source": spec.source, "function": "run"}


def _interpreter(spec: HandlerSpec, env: dict[str, str]) -> list[str]:
    if not spec.interpreter or spec.interpreter.isspace():
        active = os.path.join(env.get("VIRTUAL_ENV", ""), "bin", "python")
        return [active if os.path.isabs(active) and os.path.exists(active) else sys.executable]
    whole = _locate(spec.interpreter, spec.folder)
    if os.sep in whole and os.path.isfile(whole):  # a path, perhaps with spaces
        return [whole]
    try:
        program, *arguments = shlex.split(spec.interpreter)
    except ValueError as error:
        raise HandlerFailed(f"could not start: its interpreter is not a valid command: {error}") from None
    return [_locate(program, spec.folder), *arguments]


def _locate(program: str, folder: str) -> str:
    """A path is relative to the tool file, like every other in it. A bare name is left to PATH."""
    return os.path.join(folder, os.path.expanduser(program)) if os.sep in program else program
