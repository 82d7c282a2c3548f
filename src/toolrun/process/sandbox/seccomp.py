"""The seccomp filter: the system calls that are refused, and those that toolrun decides on one by one."""

import ctypes
import errno
import signal
import struct
from functools import cache

from toolrun.process.sandbox import kernel, metadata

MARK_LIMIT = 10  # RLIMIT_LOCKS, which Linux ignores and a child inherits
OPEN_PTY_PEER = 0x5441
SIGNALLING = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")

_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_ALLOW, _ASK, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_REFUSE, _ABSENT = _FAIL | errno.EPERM, _FAIL | errno.ENOSYS
_NEW_LISTENER, _WAIT_KILLABLE = 8, 32
_SET_OWNER, _SET_OWNER_EX = 8, 15  # fcntl's ways to have signals sent
_STREAM, _SEQPACKET = 1, 5

# Ways to other processes and to the kernel that have no path for Landlock to judge.
_SHARED = (
    *("add_key", "keyctl", "request_key", "bpf", "perf_event_open", "mq_open", "mq_unlink"),
    *("msgctl", "msgget", "msgrcv", "msgsnd", "semctl", "semget", "semop", "semtimedop"),
    *("shmat", "shmctl", "shmget"),
)
_ATTRIBUTES = (
    *("setxattr", "lsetxattr", "fsetxattr", "setxattrat", "file_setattr"),
    *("removexattr", "lremovexattr", "fremovexattr", "removexattrat"),
)
_REFUSED_IOCTLS = (
    *(0x5412, 0x541C),  # TIOCSTI and TIOCLINUX type into a terminal
    *(0x8901, 0x8902),  # FIOSETOWN and SIOCSPGRP have signals sent
    # These change a file that is only open for reading: its flags, version, verity or encryption.
    *(0x40086602, 0x401C5820, 0x40087602, 0x40086604, 0x40806685, 0x800C6613),
)

Code = list[tuple[int, int, int, int]]


def restrict_thread(network: bool) -> int:
    """Filter the calling thread and all that it starts. Returns the descriptor on which they ask."""
    code = _program(network)
    buffer = ctypes.create_string_buffer(code)
    program = struct.pack("HP", len(code) // 8, ctypes.addressof(buffer))
    return kernel.call("seccomp", 1, _NEW_LISTENER | _WAIT_KILLABLE, program)


@cache
def _program(network: bool) -> bytes:
    code: Code = [
        (_LOAD, 0, 0, 4),
        (_IF_EQUAL, 1, 0, kernel.ARCHITECTURES[kernel.MACHINE]),
        *_end(_ABSENT),  # 32-bit calls have other numbers
        (_LOAD, 0, 0, 0),
        (_IF_ABOVE, 0, 1, kernel.NEWEST_KNOWN),
        *_end(_ABSENT),
    ]
    for name, verdict in _verdicts(network).items():
        if name in kernel.NUMBERS:
            code += [(_IF_EQUAL, 0, len(verdict), kernel.NUMBERS[name]), *verdict]
    return b"".join(struct.pack("HBBI", *step) for step in [*code, *_end(_ALLOW)])


def _verdicts(network: bool) -> dict[str, Code]:
    allow, ask, refuse = _end(_ALLOW), _end(_ASK), _end(_REFUSE)
    only_reads_limit = _by_argument(2, {0: _by_argument(2, {0: allow}, refuse, upper=True)}, refuse)
    verdicts = {
        **dict.fromkeys((*metadata.CALLS, *SIGNALLING), ask),
        **dict.fromkeys(_SHARED, refuse),
        # As on a file system that has none, which programs that copy files put up with.
        **dict.fromkeys(_ATTRIBUTES, _end(_FAIL | errno.ENOTSUP)),
        # No filter sees what these two do. Programs fall back on the older calls.
        **dict.fromkeys(("io_uring_setup", "pidfd_send_signal"), _end(_ABSENT)),
        # Go sends its own threads a stream of SIGURG, which any other process ignores.
        "tgkill": _by_argument(2, {signal.SIGURG: allow}, ask),
        "ioctl": _by_argument(1, {**dict.fromkeys(_REFUSED_IOCTLS, refuse), OPEN_PTY_PEER: ask}, allow),
        "fcntl": _by_argument(1, {_SET_OWNER: ask, _SET_OWNER_EX: refuse}, allow),
        "setrlimit": _by_argument(0, {MARK_LIMIT: refuse}, allow),
        "prlimit64": _by_argument(1, {MARK_LIMIT: only_reads_limit}, _by_argument(0, {0: allow}, ask)),
        # With a listener of its own, it could answer its own questions once toolrun has gone.
        "seccomp": _by_argument(1, {0: allow}, refuse, mask=_NEW_LISTENER),
    }
    if not network:
        verdicts["socket"] = refuse
        # One of a pair of datagram sockets can still send to any address.
        verdicts["socketpair"] = _by_argument(1, {_STREAM: allow, _SEQPACKET: allow}, refuse, mask=0xF)
    return verdicts


def _end(action: int) -> Code:
    return [(_RETURN, 0, 0, action)]


def _by_argument(
    index: int, cases: dict[int, Code], otherwise: Code, mask: int = 0xFFFFFFFF, upper: bool = False
) -> Code:
    """Choose by one half of an argument."""
    code: Code = [(_LOAD, 0, 0, 16 + 8 * index + 4 * upper), (_AND, 0, 0, mask)]
    for value, verdict in cases.items():
        code += [(_IF_EQUAL, 0, len(verdict), value), *verdict]
    return code + otherwise
