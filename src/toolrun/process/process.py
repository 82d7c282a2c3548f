"""Talking to a handler's process until it answers, ends, runs out of time or is cancelled."""

import os
import select
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from queue import SimpleQueue
from subprocess import Popen
from typing import IO, Protocol

from toolrun.core.cancel import Cancel
from toolrun.process.capture import LiveOutput
from toolrun.process.resources import NotStarted, preparing, start_thread
from toolrun.process.supervisor import GRACE, PATIENCE, Launch, Supervisor, family, send

_CHUNK = 1 << 16
_STARTING = threading.Lock()  # so that calls which wait their turn to start hold no descriptors

Reader = Callable[[bytes], None]


class Attended(Protocol):
    """What a process is attended for."""

    name: str
    cancel: Cancel
    deadline: float  # by the monotonic clock
    live: LiveOutput

    def stopped(self) -> Exception:
        """What to raise when it was cancelled or has run out of time."""


class Process:
    """A child process under supervision, with its pipes."""

    def __init__(
        self,
        supervisor: Supervisor,
        owner: str,
        command: Sequence[str],
        env: Mapping[str, str],
        cwd: str | None,
        *,
        stdin: bool = False,
        launch: Launch | None = None,
    ) -> None:
        self._supervisor = supervisor
        # All that can run out is taken first: once the command has started, nothing here may fail.
        started: SimpleQueue[Popen[bytes] | None] = SimpleQueue()
        with ExitStack() as undo:
            undo.callback(started.put, None)
            self._waiter = start_thread(lambda: self._wait(started.get()))
            with _STARTING, preparing():
                # The end of its pipes does not tell when a process ends: a child may hold them open.
                self._alarm, self._alarm_input = os.pipe()
                undo.callback(self._close_alarm)
                self._popen = popen = supervisor.start(
                    command, env, cwd, stdin=stdin, owner=owner, launch=launch
                )
            undo.pop_all()
        started.put(popen)
        assert popen.stdout and popen.stderr
        self._outputs = popen.stdout.fileno(), popen.stderr.fileno()
        self._open = set(self._outputs)
        self._unsent = memoryview(b"")
        if popen.stdin:
            os.set_blocking(popen.stdin.fileno(), False)

    @property
    def status(self) -> int | None:
        return self._popen.returncode

    def attend(
        self,
        task: Attended,
        stdout: Reader,
        stderr: Reader,
        *,
        request: bytes = b"",
        answered: Callable[[], bool] = lambda: False,
    ) -> None:
        """Send `request` and pass output on until the process has answered or ended, or else stop it."""
        readers = dict(zip(self._outputs, (stdout, stderr), strict=True))
        self._unsent = memoryview(request)
        self._supervisor.rename(self._popen.pid, task.name)

        def pump(deadline: float, done: Callable[[], bool]) -> None:
            while not done() and (now := time.monotonic()) < deadline:
                self._transfer(readers, min(deadline, task.live.due) - now)
                if task.live.due <= time.monotonic():
                    task.live.flush()

        def stop() -> None:
            targets = family([self._popen.pid])
            try:
                send([target for target in targets if target < 0], signal.SIGTERM)
                pump(time.monotonic() + GRACE, lambda: not self._open)
            finally:
                send(targets | family([self._popen.pid]), signal.SIGKILL)

        try:
            with task.cancel.calling(self._wake):
                pump(task.deadline, lambda: answered() or self.status is not None or task.cancel.cancelled)
        except KeyboardInterrupt:  # a signal, when the call runs in the main thread
            stop()
            raise
        if answered():
            self._transfer(readers, 0)  # what it printed just before
        elif self.status is not None:
            pump(time.monotonic() + GRACE, lambda: not self._open)
        else:
            stop()
            raise task.stopped()

    def retire(self, wait: float = 0) -> None:
        """Close its stdin and let it end by itself, which goes on in the background after `wait` seconds."""

        def see_out() -> None:
            deadline = time.monotonic() + PATIENCE
            while self.status is None and (left := deadline - time.monotonic()) > 0:
                self._skip_output(left)
            if self.status is None and not self._supervisor.closing:
                self._supervisor.stop({self._popen.pid}, GRACE)
            while self.status is None and self._supervisor.closing:
                self._skip_output(PATIENCE)
            self.close()

        if self._popen.stdin:
            self._popen.stdin.close()
        try:
            start_thread(see_out).join(wait)
        except NotStarted:
            self._waiter.join(GRACE)
            self._supervisor.stop({self._popen.pid} if self.status is None else set(), GRACE)
            self.close()

    def close(self) -> None:
        """Kill the process, if it still runs, with all that it started."""
        if self.status is None:
            send(family([self._popen.pid]), signal.SIGKILL)
        self._waiter.join(10 * GRACE)
        self._skip_output(0)
        holds_pipes = bool(self._open)
        if self._popen.stdin:
            self._popen.stdin.close()
        for pipe in filter(None, (self._popen.stdout, self._popen.stderr)):
            if pipe.fileno() in self._open:
                drain(pipe)
            else:
                pipe.close()
        if not self._waiter.is_alive():  # it is when the process cannot be killed, as under sudo
            self._close_alarm()
        self._supervisor.release(self._popen.pid, holds_pipes=holds_pipes)

    def _skip_output(self, timeout: float) -> None:
        self._transfer(dict.fromkeys(self._outputs, lambda data: None), timeout)

    def _close_alarm(self) -> None:
        os.close(self._alarm)
        os.close(self._alarm_input)

    def _wait(self, popen: Popen[bytes] | None) -> None:
        if popen:
            popen.wait()
            self._wake()

    def _wake(self) -> None:
        os.write(self._alarm_input, b"!")

    def _transfer(self, readers: Mapping[int, Reader], timeout: float) -> None:
        """Wait for something to happen, then move one chunk through each pipe that is ready."""
        poll = select.poll()
        for descriptor in (*self._open, self._alarm):
            poll.register(descriptor, select.POLLIN)
        if self._unsent and self._popen.stdin and not self._popen.stdin.closed:
            poll.register(self._popen.stdin, select.POLLOUT)
        for descriptor, _ in poll.poll(min(max(timeout, 0), 86_400) * 1000):
            if descriptor == self._alarm:
                os.read(descriptor, _CHUNK)
            elif descriptor not in readers:
                self._send(descriptor)
            elif data := os.read(descriptor, _CHUNK):
                readers[descriptor](data)
            else:
                self._open.remove(descriptor)

    def _send(self, descriptor: int) -> None:
        try:
            self._unsent = self._unsent[os.write(descriptor, self._unsent) :]
        except BrokenPipeError:  # its exit status will say why
            self._unsent = memoryview(b"")


def drain(pipe: IO[bytes]) -> None:
    """Read a pipe to its end in the background. Closing it would kill whatever still prints to it."""

    def read() -> None:
        with pipe:
            os.set_blocking(pipe.fileno(), True)
            while pipe.read(_CHUNK):
                pass

    try:
        start_thread(read)
    except NotStarted:
        pipe.close()
