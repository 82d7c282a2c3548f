"""Landlock, which decides what files a process can open. It also keeps it from tracing any outside it.

Only the rights of ABI 3 are used, so that a tool behaves alike on every kernel. Seccomp does the rest.
"""

import os
import stat
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from toolrun.core.paths import is_inside
from toolrun.process.sandbox import kernel
from toolrun.process.sandbox.rights import Rights, open_real

OLDEST_ABI = 3  # before it, any file could be truncated
_EXECUTE, _WRITE_FILE, _READ_FILE, _LIST, _MAKE_DEVICES, _TRUNCATE = 1, 2, 4, 8, 1 << 6 | 1 << 11, 1 << 14
_ALL = (1 << 15) - 1
_READ = _EXECUTE | _READ_FILE | _LIST
_WRITE = _ALL & ~_MAKE_DEVICES
_FOR_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE
# The rest of /dev has the disks and the user's terminals. POSIX semaphores are files in /dev/shm.
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "shm")
_GONE = (FileNotFoundError, NotADirectoryError, PermissionError)


def abi() -> int:
    """The kernel's version of Landlock, or 0."""
    try:
        return kernel.call("landlock_create_ruleset", None, 0, 1)
    except OSError:
        return 0


@contextmanager
def ruleset(rights: Rights) -> Iterator[int]:
    descriptor = kernel.call("landlock_create_ruleset", struct.pack("Q", _ALL), 8, 0)
    try:
        _grant(descriptor, "/", _READ, (*rights.hidden, *rights.homes, "/dev"), rights.homes)
        for name in _DEVICES:
            device = os.path.realpath(f"/dev/{name}")
            _grant(descriptor, device, _WRITE, (*rights.hidden, *rights.homes), rights.homes)
        for paths, access in ((rights.read, _READ), (rights.write, _WRITE)):
            for path in paths:
                _grant(descriptor, path, access, rights.hidden)
        yield descriptor
    finally:
        os.close(descriptor)


def restrict_thread(rules: int) -> None:
    kernel.call("landlock_restrict_self", rules, 0)


def _grant(rules: int, path: str, access: int, but: Sequence[str], unlisted: Sequence[str] = ()) -> None:
    """A rule covers all below its path, so leaving something out takes a rule for each of its neighbours."""
    but = [each for each in but if is_inside(each, path)]
    if path in but:
        return
    with suppress(*_GONE):
        descriptor = open_real(path, os.O_RDONLY | os.O_DIRECTORY if but else os.O_PATH)
        try:
            if not but:
                _add_rule(rules, descriptor, access)
                return
            if not any(is_inside(each, path) for each in unlisted):
                _add_rule(rules, descriptor, _LIST)
            on_the_way = {os.path.relpath(each, path).partition("/")[0] for each in but}
            for name in set(os.listdir(descriptor)) - on_the_way:
                _grant_entry(rules, descriptor, name, access)
        finally:
            os.close(descriptor)
        for name in on_the_way:
            _grant(rules, os.path.join(path, name), access, but, unlisted)


def _grant_entry(rules: int, folder: int, name: str, access: int) -> None:
    with suppress(*_GONE):
        descriptor = os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=folder)
        try:
            _add_rule(rules, descriptor, access)
        finally:
            os.close(descriptor)


def _add_rule(rules: int, descriptor: int, access: int) -> None:
    mode = os.fstat(descriptor).st_mode
    if not stat.S_ISLNK(mode):
        access = access if stat.S_ISDIR(mode) else access & _FOR_FILES
        kernel.call("landlock_add_rule", rules, 1, struct.pack("=Qi", access, descriptor), 0)
