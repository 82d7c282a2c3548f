"""Starting processes so that none outlives toolrun, whatever they start in turn."""

import os
import signal
import subprocess
import threading
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

from toolrun.handlers.job import HandlerFailed

# A process that gets SIGKILL cannot clean up, so a small shell does it: it remembers the last line that
# toolrun sent, and acts on it when the pipe closes.
_JANITOR = """
while IFS='|' read -r new_groups new_prefix; do groups=$new_groups prefix=$new_prefix; done
for group in $groups; do kill -s KILL -- "-$group"; done
[ -z "$prefix" ] || rm -rf -- "$prefix"*
"""


class Supervisor:
    """Each process leads a session of its own: it has no terminal, and its offspring can be found."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: set[int] = set()
        self._survived: set[int] = set()  # sessions whose leader has ended and left something running
        self._scratch_prefix = ""
        self._janitor: subprocess.Popen[bytes] | None = None
        self._closed = False

    def start(
        self, command: Sequence[str], env: Mapping[str, str], cwd: str | None, *, stdin: bool = False
    ) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise HandlerFailed("was cancelled")
            try:
                self._janitor = self._janitor or _start_janitor()
                process = subprocess.Popen(
                    command,
                    bufsize=0,
                    stdin=subprocess.PIPE if stdin else subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    env=env,
                    cwd=cwd,
                    start_new_session=True,
                )
            except OSError as error:
                raise HandlerFailed(
                    f"could not start: {error.filename or command[0]}: {error.strerror}"
                ) from None
            except ValueError as error:  # a NUL in the tool file, or "=" in a variable's name
                raise HandlerFailed(f"could not start: {error}") from None
            self._running.add(process.pid)
            self._tell_janitor()
        return process

    def release(self, pid: int, *, holds_pipes: bool = False) -> None:
        """Forget a process that has ended. What it left in the background may run until `close`."""
        with self._lock:
            self._running.discard(pid)
            self._survived = {session for session in self._survived if not _exists(session)}
            if holds_pipes or _exists(-pid):
                self._survived.add(pid)
            self._tell_janitor()

    @contextmanager
    def scratch_folder(self) -> Iterator[str]:
        import shutil
        import tempfile

        with self._lock:
            if not self._scratch_prefix:
                self._scratch_prefix = os.path.join(tempfile.gettempdir(), f"toolrun-{os.urandom(8).hex()}-")
        parent, prefix = os.path.split(self._scratch_prefix)
        folder = tempfile.mkdtemp(prefix=prefix, dir=parent)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            # A survivor's leader is gone, so a process that has its number now is a stranger.
            if sessions := self._running | {pid for pid in self._survived if not _exists(pid)}:
                send(family(sessions), signal.SIGKILL)
            self._running, self._survived = set(), set()
            self._tell_janitor()
            if janitor := self._janitor:
                self._janitor = None
                janitor.communicate()

    def _tell_janitor(self) -> None:
        if self._janitor and self._janitor.stdin:
            self._survived = self._survived if len(self._survived) < 64 else _inhabited(self._survived)
            groups = " ".join(map(str, self._running | self._survived))
            prefix = self._scratch_prefix if self._running and "\n" not in self._scratch_prefix else ""
            with suppress(OSError):
                self._janitor.stdin.write(os.fsencode(f"{groups}|{prefix}\n"))


def _start_janitor() -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _JANITOR, "toolrun-janitor"],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.environ.get("PATH", os.defpath)},
        cwd="/",
        start_new_session=True,
    )


def family(sessions: Collection[int]) -> set[int]:
    """Targets for `send`: the sessions' processes and all their descendants, with the groups they lead."""
    children = defaultdict(list)
    pending = []
    for pid, parent, session in _processes():
        children[parent].append(pid)
        if session in sessions:
            pending.append(pid)
    found = set()
    while pending:
        found.add(pid := pending.pop())
        pending += children.pop(pid, ())
    # Signalling the groups too catches a child that was forked while the list was being read.
    return found | {-pid for pid in (*found, *sessions)}


def send(targets: Collection[int], signal_number: int) -> None:
    for target in targets:
        with suppress(OSError):
            os.kill(target, signal_number)


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    return f"was killed by signal {-status} ({signal.strsignal(-status)})"


def _exists(target: int) -> bool:
    try:
        os.kill(target, 0)
    except OSError:
        return False
    return True


def _inhabited(sessions: set[int]) -> set[int]:
    return sessions & {session for _, _, session in _processes()}


def _processes() -> Iterator[tuple[int, int, int]]:
    """Each process with its parent and its session."""
    if os.path.exists("/proc/self/stat"):
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as stat:
                _state, parent, _group, session = stat.read().rpartition(b")")[2].split()[:4]
                yield int(name), int(parent), int(session)
        return
    listing = subprocess.run(["/bin/ps", "-A", "-o", "pid=", "-o", "ppid="], capture_output=True).stdout
    for line in listing.splitlines():
        pid, parent_pid = map(int, line.split())
        with suppress(OSError):
            yield pid, parent_pid, os.getsid(pid)
