"""Starting a process under macOS's sandbox-exec."""

import json
import subprocess
from collections.abc import Iterable, Sequence
from typing import Any

from toolrun.core.paths import is_inside
from toolrun.process.sandbox.rights import Rights, inside_any

_PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork sysctl-read file-read-metadata pseudo-tty ipc-posix-sem ipc-posix-shm)
(allow signal process-info* (target same-sandbox))
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"))
(allow file-read* file-write-data file-ioctl (regex #"^/dev/(null|zero|u?random|tty|ptmx|fd/[0-9]+)$"))
(allow file-read* file-write* file-ioctl
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))"""
_NETWORK = """(allow network* system-socket)
(allow mach-lookup (global-name "com.apple.SecurityServer" "com.apple.trustd.agent" "com.apple.networkd"
  "com.apple.SystemConfiguration.configd" "com.apple.SystemConfiguration.DNSConfiguration"))"""


def name() -> str:
    return "sandbox-exec"


def obstacle() -> str | None:
    try:
        trial = subprocess.run([_PROGRAM, "-p", profile(Rights()), "/usr/bin/true"], capture_output=True)
    except FileNotFoundError:
        return f"there is no {_PROGRAM}"
    return (
        f"sandbox-exec failed: {trial.stderr.decode(errors='replace').strip()}" if trial.returncode else None
    )


def start(
    command: Sequence[str], rights: Rights, tool_mark: int, **options: Any
) -> tuple[subprocess.Popen[bytes], None]:
    return subprocess.Popen([_PROGRAM, "-p", profile(rights), "--", *command], **options), None


def profile(rights: Rights) -> str:
    """Of the rules that match, the last one counts."""
    rules = [_BASE, _grant("file-read*", "/", (*rights.homes, *rights.hidden, "/dev"))]
    rules += [_grant("file-read*", path, rights.hidden) for path in rights.read]
    rules += [_grant("file-read* file-write*", path, rights.hidden) for path in rights.write]
    for path in rights.read_only:
        rules.append(f"(deny file-write* (subpath {_quoted(path)}))")
        while inside_any(path := path.rpartition("/")[0], rights.write) and path:  # or it could be moved
            rules.append(f"(deny file-write-unlink (literal {_quoted(path)}))")
    return "\n".join([*rules, _NETWORK if rights.network else ""])


def _grant(operations: str, path: str, but: Iterable[str]) -> str:
    holes = "".join(f" (require-not (subpath {_quoted(each)}))" for each in but if is_inside(each, path))
    return f"(allow {operations} (require-all (subpath {_quoted(path)}){holes}))"


def _quoted(path: str) -> str:
    return json.dumps(path, ensure_ascii=False)
