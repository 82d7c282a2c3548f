"""Answering the system calls that the seccomp filter leaves to toolrun."""

import errno
import fcntl
import os
import re
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress

from toolrun.process.sandbox import kernel, metadata
from toolrun.process.sandbox.rights import Rights

_RECEIVE, _SEND, _SEND_DESCRIPTOR = 0xC0502100, 0xC0182101, 0x40182103
_QUESTION = "QIIiIQ6Q"
_GO_ON, _AS_RESULT = 1, 2
_NAMES = {number: name for name, number in kernel.NUMBERS.items()}


def answer(listener: int, rights: Rights, is_own: Callable[[int], bool]) -> None:
    """Answer one waiting call. `is_own` says whether a process belongs to the same tool."""
    question = bytearray(struct.calcsize(_QUESTION))
    try:
        fcntl.ioctl(listener, _RECEIVE, question)
    except OSError:  # the process was interrupted or killed
        return
    ticket, pid, _, number, _, _, *arguments = struct.unpack(_QUESTION, question)
    name, error, flags = _NAMES[number], 0, 0
    try:
        if name == "ioctl":
            _open_terminal(listener, ticket, pid, arguments)
            return
        if name in metadata.CALLS:
            metadata.change(pid, name, arguments, rights)
        else:
            _check_target(kernel.as_int(arguments[2 if name == "fcntl" else 0]), is_own)
            flags = _GO_ON
    except OSError as refusal:
        error = refusal.errno or errno.EPERM
    with suppress(OSError):
        fcntl.ioctl(listener, _SEND, struct.pack("QqiI", ticket, 0, -error, flags))


def every_process() -> list[int]:
    return [int(name) for name in os.listdir("/proc") if name.isdigit()]


def _check_target(target: int, is_own: Callable[[int], bool]) -> None:
    """`target` is as for kill(2). A group lies within one session, so any member speaks for all."""
    if target < -1:
        target = _member_of(-target)
    if target == -1 or (target and not is_own(target)):
        raise kernel.failure(errno.EPERM)


def _member_of(group: int) -> int:
    for pid in every_process():
        with suppress(OSError):
            if os.getpgid(pid) == group:
                return pid
    raise kernel.failure(errno.ESRCH)


def _open_terminal(listener: int, ticket: int, pid: int, arguments: Sequence[int]) -> None:
    """Hand over the other end of a pseudo-terminal that it made. /dev/pts also has the user's own."""
    with open(f"/proc/{pid}/fdinfo/{kernel.as_int(arguments[0])}", "rb") as about:
        index = re.search(rb"(?m)^tty-index:\s*(\d+)", about.read())
    if not index:
        raise kernel.failure(errno.ENOTTY)
    terminal = os.open(b"/dev/pts/" + index[1], os.O_RDWR | os.O_NOCTTY | arguments[2] & os.O_NONBLOCK)
    try:
        gift = struct.pack("QIIII", ticket, _AS_RESULT, terminal, 0, arguments[2] & os.O_CLOEXEC)
        fcntl.ioctl(listener, _SEND_DESCRIPTOR, gift)
    finally:
        os.close(terminal)
