"""Changes to a file's mode, owner and times, which Landlock does not cover.

toolrun makes them on the process's behalf. If it only checked the path and let the call go on, another
thread could change the path in between.
"""

import errno
import os
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from toolrun.process.sandbox import kernel
from toolrun.process.sandbox.rights import Rights

_HERE, _NO_FOLLOW, _EMPTY_PATH = -100, 0x100, 0x1000
_LONGEST_PATH = 4096
_TIMES_BYTES = {"utime": 16, "utimes": 32, "utimensat": 32}


class _Shape(NamedTuple):
    change: str
    arguments: str  # a letter for each: descriptor, path, value or flags
    flags: int = 0


CALLS = {
    "chmod": _Shape("mode", "pv"),
    "fchmod": _Shape("mode", "dv"),
    "fchmodat": _Shape("mode", "dpv"),
    "fchmodat2": _Shape("mode", "dpvf"),
    "chown": _Shape("owner", "pvv"),
    "lchown": _Shape("owner", "pvv", _NO_FOLLOW),
    "fchown": _Shape("owner", "dvv"),
    "fchownat": _Shape("owner", "dpvvf"),
    "utime": _Shape("utime", "pv"),
    "utimes": _Shape("utimes", "pv"),
    "futimesat": _Shape("utimes", "dpv"),
    "utimensat": _Shape("utimensat", "dpvf"),
}


def change(pid: int, name: str, arguments: Sequence[int], rights: Rights) -> None:
    """Make the call that a process is waiting in, or raise the OSError that it is to get."""
    shape = CALLS[name]
    given = dict(zip(shape.arguments, arguments, strict=False))
    values = [value for letter, value in zip(shape.arguments, arguments, strict=False) if letter == "v"]
    flags = given.get("f", shape.flags)
    path = _read(pid, given["p"], _LONGEST_PATH).partition(b"\0")[0] if given.get("p") else None
    if path == b"" and not flags & _EMPTY_PATH:
        raise kernel.failure(errno.ENOENT)
    with ExitStack() as stack:
        target = _open(pid, kernel.as_int(given.get("d", _HERE)), path or b"", flags)
        stack.callback(os.close, target)
        if not _is_writable(target, rights):
            raise kernel.failure(errno.EPERM)
        _apply(pid, shape.change, f"/proc/self/fd/{target}", values)


def _open(pid: int, folder: int, path: bytes, flags: int) -> int:
    start = f"/proc/{pid}/cwd" if folder == _HERE else f"/proc/{pid}/fd/{folder}"
    if not path:
        return os.open(start, os.O_PATH)
    if path.startswith(b"/proc/self/"):  # as the C library names an open file
        path = path.replace(b"self", b"%d" % pid, 1)
    whole = os.path.join(start.encode(), path)
    return os.open(whole, os.O_PATH | (os.O_NOFOLLOW if flags & _NO_FOLLOW else 0))


def _is_writable(target: int, rights: Rights) -> bool:
    path, status = os.readlink(f"/proc/self/fd/{target}"), os.fstat(target)
    if not status.st_nlink or path.startswith(("pipe:", "socket:")):
        return True
    # From another mount namespace, a file can have the name of a different one.
    return rights.can_write(path) and os.path.samestat(status, os.lstat(path))


def _apply(pid: int, change: str, path: str, values: list[int]) -> None:
    if change == "mode":
        os.chmod(path, values[0] & 0o7777)
    elif change == "owner":
        os.chown(path, *(-1 if kernel.as_int(each) == -1 else each & 0xFFFFFFFF for each in values[:2]))
    else:
        size = _TIMES_BYTES[change]
        times = _read(pid, values[0], size).ljust(size, b"\0") if values[0] else None
        if change == "utimensat":
            kernel.call(change, _HERE, path.encode(), times, 0)
        else:
            kernel.call(change, path.encode(), times)


def _read(pid: int, address: int, size: int) -> bytes:
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address & (1 << 56) - 1)  # the top byte may be a tag
    finally:
        os.close(memory)
