"""Running one program once, in a clean environment, and what it cost."""

import contextlib
import fcntl
import functools
import os
import select
import subprocess
import sys
import tempfile
import termios
import time
from pathlib import Path
from typing import NamedTuple

import install
from model import Model

# A process starts with its parent's peak memory, so a small launcher stands between them.
LAUNCHER = """
import os, sys, time
start = time.time()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as report:
    print(start, time.time() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss, file=report)
    print(os.waitstatus_to_exitcode(status), file=report)
"""
PATIENCE = 30  # seconds in which a terminal shows nothing new
RSS_UNITS_PER_MB = 1e6 if sys.platform == "darwin" else 1e6 / 1024


class Failed(Exception):
    """A run did not do its job, so its time means nothing."""


class Cost(NamedTuple):
    started: float
    seconds: float
    processor: float  # seconds, with those of the children that it waited for
    megabytes: float  # the peak of the largest process
    output: str
    to_first_request: float = 0.0
    from_last_byte: float = 0.0  # of the last reply, until the exit


def require(condition, failure):
    if not condition:
        raise Failed(failure)


class Bench:
    def __init__(self, root, options):
        self.root = root
        self.options = options
        self.model = Model()

    @functools.cached_property
    def toolrun(self):
        return self.options.toolrun.absolute() if self.options.toolrun else install.toolrun()

    @functools.cached_property
    def tls_model(self):
        return Model(self.root / "ca.pem")

    def folder(self):
        """A new working folder, which is also the HOME of what runs in it."""
        return Path(tempfile.mkdtemp(dir=self.root))

    def trust(self, folder, toolrun):
        """Trust its tools.d, as a user does once. A baseline may be too old to have the command."""
        (folder / "tools.d").mkdir(exist_ok=True)
        self.time(folder, [toolrun, "trust"], codes=(0, 2))
        return folder

    def time(self, folder, command, env=None, codes=(0,), watch=None):
        """With `watch`, it runs on a pseudo-terminal, and `watch(data, terminal)` sees what it draws."""
        report = folder / ".cost"
        environment = {
            "PATH": os.defpath,
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "LANG": "C.UTF-8",
            "TERM": "xterm-256color",
            "TOOLRUN_BASE_URL": self.model.url,
            "TOOLRUN_MODEL": "mock",
            **(env or {}),
        }
        launch = [sys.executable, "-IS", "-c", LAUNCHER, report, *map(str, command)]
        start = functools.partial(
            subprocess.Popen, launch, cwd=folder, env=environment, start_new_session=True
        )
        output = (_on_terminal(start, watch) if watch else _piped(start)).decode(errors="replace")
        require(report.exists(), f"{command[0]} did not start:\n{output[-2000:]}")
        started, seconds, processor, peak, code = report.read_text().split()
        report.unlink()
        require(int(code) in codes, f"{command[0]} ended with exit code {code}:\n{output[-2000:]}")
        return Cost(float(started), float(seconds), float(processor), int(peak) / RSS_UNITS_PER_MB, output)

    def converse(self, folder, command, script, results, model=None, **options):
        """Time a run against the script, and prove that every tool's result reached the model."""
        model = model or self.model
        model.play(script)
        cost = self.time(folder, command, **options)
        received = model.last.results if model.last else []
        received = received[len(received) - len(results) :]
        arrived = len(received) == len(results) and all(map(str.__contains__, received, results))
        require(arrived, f"{command[0]} sent the wrong results: {str(received)[:500]}\n{cost.output[-1000:]}")
        return cost._replace(
            to_first_request=model.first_request - cost.started,
            from_last_byte=cost.started + cost.seconds - model.last_byte,
        )


def _piped(start):
    return start(stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).communicate()[0]


def _on_terminal(start, watch):
    terminal, device = os.openpty()
    termios.tcsetwinsize(terminal, (40, 120))
    take_terminal = functools.partial(fcntl.ioctl, device, termios.TIOCSCTTY, 0)
    drawn = bytearray()
    with start(stdin=device, stdout=device, stderr=device, preexec_fn=take_terminal):
        os.close(device)
        with contextlib.suppress(OSError):  # Linux reports the end of a terminal as an error
            while select.select([terminal], [], [], PATIENCE)[0] and (data := os.read(terminal, 65536)):
                drawn += data
                watch(data, terminal)
        os.close(terminal)  # which ends a program that waits at a question
    return drawn


def pause(seconds):
    return functools.partial(time.sleep, seconds)


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(*titles):
    print_row(*titles)
    print_row(*["---"] * len(titles))
