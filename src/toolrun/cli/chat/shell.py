"""A chat's `!command`. It is the user's own, so it has their shell, environment and terminal."""

import os
import select
import signal
import subprocess
import sys
import termios
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO

from toolrun.cli.output import say
from toolrun.core.errors import Stopped, UsageError
from toolrun.core.secrets import Secrets
from toolrun.process.capture import Capture
from toolrun.ui.text import clean

_LONGEST_OUTPUT = 30_000  # characters
_STOP_PATIENCE = 3.0  # seconds
_LARGEST_PIPE = 1 << 20  # bytes


def run_in_shell(command: str, secrets: Secrets) -> str:
    """Show a command's output as it comes, and return an account of it for the model."""
    if not command:
        raise UsageError("say what to run, as in !git status", "to send a prompt so, put a space before it")
    screen = _Screen()
    capture = Capture(secrets, _LONGEST_OUTPUT, screen.show, render=True)
    modes = termios.tcgetattr(0)
    try:
        ending = _run(command, capture)
    finally:
        with suppress(termios.error):  # it may have been stopped while it asked for a password
            termios.tcsetattr(0, termios.TCSANOW, modes)
        capture.finish()
        screen.end_line()
    say(f"({ending}; the output will go with the next prompt)")
    output = "".join(capture.pieces(_LONGEST_OUTPUT)).rstrip("\n")
    return "\n".join(
        filter(None, ["<shell>", f"$ {secrets.mask(command)}", output, f"({ending})", "</shell>"])
    )


def _run(command: str, capture: Capture) -> str:
    """Returns how it ended. It stays in toolrun's process group, so Ctrl-C and Ctrl-Z reach all of it."""
    shell = os.environ.get("SHELL") or "/bin/sh"
    try:
        process = subprocess.Popen(
            [shell, "-c", command], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0
        )
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot run that with {shell}: {getattr(error, 'strerror', error)}") from None
    output = process.stdout
    assert output
    try:
        with _noting_interrupts() as interrupts:
            _follow(process, output, capture, interrupts)
    except Stopped:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(_STOP_PATIENCE)
        raise
    finally:
        process.kill()
        code = process.wait()
    if select.select([output], [], [], 0)[0]:
        _read(output, capture)
    threading.Thread(target=_discard, args=[output], daemon=True).start()
    if interrupts:
        say("")  # after the terminal's ^C
        return "interrupted"
    return f"exit code {code}" if code >= 0 else f"ended by signal {-code}"


@contextmanager
def _noting_interrupts() -> Iterator[list[float]]:
    """Gives the time of each Ctrl-C. An exception could lose the output that was being read."""
    times: list[float] = []
    before = signal.signal(signal.SIGINT, lambda *_: times.append(time.monotonic()))
    try:
        yield times
    finally:
        signal.signal(signal.SIGINT, before)


def _follow(
    process: "subprocess.Popen[bytes]", output: IO[bytes], capture: Capture, interrupts: list[float]
) -> None:
    """Read until the command ends, or has had its time to act on Ctrl-C."""
    sources = [output]
    while process.poll() is None and len(interrupts) < 2:
        if interrupts and time.monotonic() > interrupts[0] + _STOP_PATIENCE:
            return
        if select.select(sources, [], [], 0.02)[0] and not _read(output, capture):
            sources.clear()


def _read(output: IO[bytes], capture: Capture) -> bool:
    capture.feed(data := output.read(_LARGEST_PIPE))
    return bool(data)


def _discard(output: IO[bytes]) -> None:
    """A job that was left in the background would die of a closed pipe."""
    with output:
        deque(iter(lambda: output.read(1 << 16), b""), maxlen=0)


class _Screen:
    def __init__(self) -> None:
        self._in_line = False

    def show(self, text: str) -> None:
        if text := "\r".join(map(clean, text.split("\r"))):  # a progress bar may redraw its line
            print(text, end="", file=sys.stderr, flush=True)
            self._in_line = not text.endswith("\n")

    def end_line(self) -> None:
        self.show("\n" * self._in_line)
