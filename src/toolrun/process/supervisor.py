"""Starting processes so that none outlives toolrun, whatever they start in turn."""

import errno
import os
import signal
import subprocess
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from queue import SimpleQueue

from toolrun.core.background import next_from
from toolrun.core.errors import HandlerFailed
from toolrun.core.messages import Reason
from toolrun.process.open_files import near_open_file_limit
from toolrun.process.resources import NotStarted, preparing, start_thread

GRACE = 0.5  # seconds to clean up after SIGTERM, or to close a pipe after the process has ended
PATIENCE = 5.0  # seconds for a process to end by itself, when there is no hurry
_POLL_INTERVAL = 0.05

# A process that gets SIGKILL cannot clean up, so a small shell does it: it remembers the last line that
# toolrun sent, and acts on it when the pipe closes.
_JANITOR = """
while IFS='|' read -r new_groups new_prefix; do groups=$new_groups prefix=$new_prefix; done
for group in $groups; do kill -s KILL -- "-$group"; done
[ -z "$prefix" ] || rm -rf -- "$prefix"*
"""
_SWEEPER = 'read -r _; rm -rf -- "$1" || { chmod -R u+rwx "$1"; rm -rf -- "$1"; }'

Launch = Callable[..., subprocess.Popen[bytes]]  # Popen, or what stands in for it


class Supervisor:
    """Each process leads a session of its own: it has no terminal, and its offspring can be found."""

    def __init__(self, warn: Callable[[str], None] | None = None) -> None:
        self.closing = False  # from now on, `close` sees to whatever still runs
        self._warn = warn
        self._lock = threading.Condition()
        self._running: set[int] = set()
        self._survived: set[int] = set()  # sessions whose leader has ended and left something running
        self._owners: dict[int, str] = {}  # the tool that a warning about a session names
        self._scratch_prefix = ""
        self._scratch_left: list[str] = []
        self._janitor: subprocess.Popen[bytes] | None = None
        self._sweepers: list[subprocess.Popen[bytes]] = []

    def start(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        cwd: str | None,
        *,
        stdin: bool = False,
        owner: str = "",
        launch: Launch | None = None,
    ) -> subprocess.Popen[bytes]:
        """If this raises an error, the command has not run."""
        # A signal between starting a process and noting it would leave it behind.
        return _beyond_signals(lambda: self._start(command, env, cwd, stdin, owner, launch))

    def _start(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        cwd: str | None,
        stdin: bool,
        owner: str,
        launch: Launch | None,
    ) -> subprocess.Popen[bytes]:
        with self._lock:
            if self.closing:
                raise HandlerFailed("was cancelled", reason=Reason.INTERRUPTED)
            try:
                with preparing():
                    if self._running and near_open_file_limit():
                        raise OSError(errno.EMFILE, os.strerror(errno.EMFILE))
                    self._janitor = self._janitor or _start_helper(_JANITOR)
                    process = (launch or subprocess.Popen)(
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
            self._owners[process.pid] = owner
            self._tell_janitor()
        return process

    def rename(self, pid: int, owner: str) -> None:
        self._owners[pid] = owner

    def release(self, pid: int, *, holds_pipes: bool = False) -> None:
        """Forget a process that has ended. What it left in the background may run until `close`."""
        with self._lock:
            self._running.discard(pid)
            self._survived = self._survivors()
            if holds_pipes or _exists(-pid):
                self._survived.add(pid)
            else:
                self._owners.pop(pid, None)
            self._tell_janitor()
            self._lock.notify_all()

    def remove_at_exit(self, folder: str) -> None:
        """Have a folder removed by `close`, or when toolrun is killed."""
        with preparing():
            self._sweepers.append(_start_helper(_SWEEPER, folder))

    @contextmanager
    def scratch_folder(self, inside: str | None = None) -> Iterator[str]:
        with using_scratch():
            import shutil
            import tempfile

            with self._lock:
                if not self._scratch_prefix:
                    name = f"toolrun-{os.urandom(8).hex()}-"
                    self._scratch_prefix = os.path.join(tempfile.gettempdir(), name)
            parent, prefix = os.path.split(self._scratch_prefix)
            folder = tempfile.mkdtemp(prefix=prefix, dir=inside or parent)
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
            if os.path.exists(folder):  # removing it takes descriptors too
                self._scratch_left.append(folder)

    def stop(self, sessions: set[int], grace: float) -> None:
        """Warn that these did not end by themselves. They get SIGTERM, and SIGKILL after `grace` seconds."""
        if not sessions:
            return
        targets = family(sessions)
        try:
            send([target for target in targets if target < 0], signal.SIGTERM)
            for owner in sorted({self._owners.pop(session, "") for session in sessions} - {""}):
                if self._warn:
                    self._warn(
                        f"a process of {owner} did not end in time and was killed; its work may be unfinished"
                    )
            self._await_end(lambda: sessions, grace)
        finally:
            send(targets | family(sessions), signal.SIGKILL)

    def close(self, patience: float = 0, grace: float = 0) -> None:
        """Give all that runs `patience` seconds to end, then stop it. A signal ends only the waiting."""
        self.closing = True
        try:
            self._await_end(self._sessions, patience)
        except KeyboardInterrupt:
            grace = min(grace, GRACE)
            raise
        finally:
            try:
                self.stop(_inhabited(self._sessions()), grace)
            finally:
                self._clean_up()

    def _sessions(self) -> set[int]:
        with self._lock:
            return self._running | self._survivors()

    def _survivors(self) -> set[int]:
        # A survivor's leader is gone, so a process that has its number now is a stranger.
        return {session for session in self._survived if not _exists(session)}

    def _await_end(self, sessions: Callable[[], set[int]], seconds: float) -> None:
        deadline = time.monotonic() + seconds
        with self._lock:
            # `release` tells when a leader ends. What it leaves behind has to be looked for.
            while (left := deadline - time.monotonic()) > 0 and (
                sessions() & self._running or _inhabited(sessions())
            ):
                self._lock.wait(min(left, _POLL_INTERVAL))

    def _clean_up(self) -> None:
        with self._lock:
            self._running, self._survived = set(), set()
            self._tell_janitor()
            if janitor := self._janitor:
                self._janitor = None
                janitor.communicate()
        while self._sweepers:
            self._sweepers.pop().communicate()
        while self._scratch_left:
            import shutil

            shutil.rmtree(self._scratch_left.pop(), ignore_errors=True)

    def _tell_janitor(self) -> None:
        if self._janitor and self._janitor.stdin:
            with suppress(OSError):
                self._survived = self._survived if len(self._survived) < 64 else _inhabited(self._survived)
            groups = " ".join(map(str, self._running | self._survived))
            prefix = self._scratch_prefix if self._running and "\n" not in self._scratch_prefix else ""
            with suppress(OSError):
                self._janitor.stdin.write(os.fsencode(f"{groups}|{prefix}\n"))


@contextmanager
def using_scratch() -> Iterator[None]:
    """Marks writing to the temporary folder, before a call starts."""
    try:
        with preparing():
            yield
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        raise NotStarted(
            f"toolrun cannot write to its temporary folder: {place}{error.strerror}",
            "free some space, or set TMPDIR to another folder",
        ) from None


def _beyond_signals(start: Callable[[], subprocess.Popen[bytes]]) -> subprocess.Popen[bytes]:
    """Only the main thread is interrupted, so another does its work. A signal then ends only the wait."""
    if threading.current_thread() is not threading.main_thread():
        return start()
    outcomes: SimpleQueue[subprocess.Popen[bytes] | Exception] = SimpleQueue()

    def work() -> None:
        try:
            outcomes.put(start())
        except Exception as error:
            outcomes.put(error)

    start_thread(work)
    if isinstance(outcome := next_from(outcomes), Exception):
        raise outcome
    return outcome


def _start_helper(script: str, *arguments: str) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", script, "toolrun-janitor", *arguments],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        # The system's programs come first: a confined tool may be able to write to a folder on PATH.
        env={"PATH": os.pathsep.join(filter(None, [os.defpath, os.environ.get("PATH")]))},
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
    return sessions and sessions & {session for _, _, session in _processes()}


def _processes() -> Iterator[tuple[int, int, int]]:
    """Each living process with its parent and its session."""
    if os.path.exists("/proc/self/stat"):
        for name in filter(str.isdigit, os.listdir("/proc")):
            with suppress(OSError, ValueError), open(f"/proc/{name}/stat", "rb") as stat:
                state, parent, _group, session = stat.read().rpartition(b")")[2].split()[:4]
                if state != b"Z":
                    yield int(name), int(parent), int(session)
        return
    listing = subprocess.run(["/bin/ps", "-A", "-o", "pid=", "-o", "ppid="], capture_output=True).stdout
    for line in listing.splitlines():
        pid, parent_pid = map(int, line.split())
        with suppress(OSError):
            yield pid, parent_pid, os.getsid(pid)
