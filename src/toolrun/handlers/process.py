"""Talking to a handler's process until it answers, ends, runs out of time or is cancelled."""

import os
import select
import signal
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from toolrun.handlers.job import Job
from toolrun.handlers.supervisor import Supervisor, family, send

GRACE = 0.5  # seconds to clean up after SIGTERM, or to close a pipe after the process has ended
_CHUNK = 1 << 16

Reader = Callable[[bytes], None]


class Process:
    def __init__(
        self,
        supervisor: Supervisor,
        command: Sequence[str],
        env: Mapping[str, str],
        cwd: str | None,
        *,
        stdin: bool = False,
    ) -> None:
        self._supervisor = supervisor
        self._popen = popen = supervisor.start(command, env, cwd, stdin=stdin)
        assert popen.stdout and popen.stderr
        self._outputs = popen.stdout.fileno(), popen.stderr.fileno()
        self._open = set(self._outputs)
        self._unsent = memoryview(b"")
        if popen.stdin:
            os.set_blocking(popen.stdin.fileno(), False)
        # The end of its pipes does not tell when a process ends: a child may hold them open.
        self._alarm, self._alarm_input = os.pipe()
        self._waiter = threading.Thread(target=self._wait, daemon=True)
        self._waiter.start()

    @property
    def status(self) -> int | None:
        return self._popen.returncode

    def attend(
        self,
        job: Job,
        stdout: Reader,
        stderr: Reader,
        *,
        request: bytes = b"",
        answered: Callable[[], bool] = lambda: False,
    ) -> None:
        """Send `request` and pass output on until the process has answered or ended, or else stop it."""
        readers = dict(zip(self._outputs, (stdout, stderr), strict=True))
        self._unsent = memoryview(request)

        def pump(deadline: float, done: Callable[[], bool]) -> None:
            while not done() and (now := time.monotonic()) < deadline:
                self._transfer(readers, min(deadline, job.live.due) - now)
                if job.live.due <= time.monotonic():
                    job.live.flush()

        def stop() -> None:
            targets = family([self._popen.pid])
            try:
                send([target for target in targets if target < 0], signal.SIGTERM)
                pump(time.monotonic() + GRACE, lambda: not self._open)
            finally:
                send(targets | family([self._popen.pid]), signal.SIGKILL)

        try:
            with job.cancel.calling(self._wake):
                pump(job.deadline, lambda: answered() or self.status is not None or job.cancel.cancelled)
        except KeyboardInterrupt:  # a signal, when the call runs in the main thread
            stop()
            raise
        if answered():
            self._transfer(readers, 0)  # what it printed just before
        elif self.status is not None:
            pump(time.monotonic() + GRACE, lambda: not self._open)
        else:
            stop()
            raise job.stopped()

    def hang_up(self) -> None:
        if self._popen.stdin:
            self._popen.stdin.close()

    def close(self, patience: float = 0) -> None:
        """Give the process `patience` seconds to end, then kill it with all that it started."""
        self._waiter.join(max(0, patience))
        if self.status is None:
            send(family([self._popen.pid]), signal.SIGKILL)
        self._waiter.join(10 * GRACE)
        self._transfer(dict.fromkeys(self._outputs, lambda data: None), 0)
        self._supervisor.release(self._popen.pid, holds_pipes=bool(self._open))
        for pipe in filter(None, (self._popen.stdin, self._popen.stdout, self._popen.stderr)):
            pipe.close()
        if not self._waiter.is_alive():  # it is when the process cannot be killed, as under sudo
            os.close(self._alarm)
            os.close(self._alarm_input)

    def _wait(self) -> None:
        self._popen.wait()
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
