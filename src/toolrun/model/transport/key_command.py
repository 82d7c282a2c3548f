"""A profile's `api_key_command`."""

import re
import signal
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from toolrun.core.cancel import Cancel
from toolrun.core.errors import UsageError
from toolrun.core.secrets import Secrets
from toolrun.process.supervisor import family, send

_TIME_LIMIT = 120  # seconds; it may wait for the user to unlock a password manager
_POLL = 0.1


class KeyCommand:
    """A shell command that prints a key, and its latest key. Safe to share between threads."""

    def __init__(self, command: str, folder: str, secrets: Secrets) -> None:
        self._command, self._folder, self._secrets = command, folder, secrets
        self._lock = threading.Lock()
        self.runs = 0
        self.key = ""

    def renew(self, runs: int, cancel: Cancel) -> None:
        """Run it, unless another thread has since it had run `runs` times. Raises UsageError."""
        while not self._lock.acquire(timeout=_POLL):
            cancel.check()
        try:
            if runs == self.runs:
                self.key = self._hidden(self._new_key(cancel))
                self.runs += 1
        finally:
            self._lock.release()

    def _new_key(self, cancel: Cancel) -> str:
        try:
            done = _run(self._command, self._folder, self._secrets.environ, cancel)
        except (OSError, ValueError) as error:
            raise UsageError(f"api_key_command could not start: {error}") from None
        key = done.stdout.decode("utf-8-sig", "replace").strip()
        if done.returncode:
            self._secrets.hide("api_key_command", key)  # it may have printed a key, and repeated it on stderr
            said = self._secrets.mask(done.stderr.decode(errors="replace")).strip().splitlines()[-3:]
            raise UsageError(" ".join([f"api_key_command failed with exit code {done.returncode}.", *said]))
        if not re.fullmatch(r"[!-~][ -~]*", key):
            printed = "several lines, or a character that no key has" if key else "nothing"
            raise UsageError(f"api_key_command printed {printed}", "it must print the key alone")
        return key

    def _hidden(self, key: str) -> str:
        self._secrets.hide("api_key_command", key)
        for name, value in self._secrets.environ.items():
            if value.strip() == key:
                self._secrets.add(name, value)
        return key


def _run(
    command: str, folder: str, environ: Mapping[str, str], cancel: Cancel
) -> "subprocess.CompletedProcess[bytes]":
    deadline, pipe = time.monotonic() + _TIME_LIMIT, subprocess.PIPE
    with subprocess.Popen(
        command,
        shell=True,
        cwd=folder,
        env=environ,
        stdin=subprocess.DEVNULL,
        stdout=pipe,
        stderr=pipe,
        start_new_session=True,
    ) as process:
        try:
            while time.monotonic() < deadline:
                cancel.check()
                with suppress(subprocess.TimeoutExpired):
                    stdout, stderr = process.communicate(timeout=_POLL)
                    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)
        finally:
            if process.poll() is None:
                send(family([process.pid]), signal.SIGKILL)
    raise UsageError(f"api_key_command did not end within {_TIME_LIMIT} s")
