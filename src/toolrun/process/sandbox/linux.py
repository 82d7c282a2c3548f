"""Starting a process under Landlock and seccomp.

Both apply to a thread and to what it starts. So a new thread restricts itself, starts the process and
ends. No Python runs between fork and exec, and no second interpreter has to start.
"""

import errno
import os
import resource
import shutil
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from subprocess import PIPE, Popen
from typing import Any, TypeVar

from toolrun.process.resources import shortage, start_thread
from toolrun.process.sandbox import kernel, landlock, seccomp
from toolrun.process.sandbox.cell import Cell
from toolrun.process.sandbox.rights import Rights

T = TypeVar("T")
# While that thread lives, the kernel counts it as part of the sandbox, and it has all of toolrun's memory.
# So the command waits for a line on stdin, which is sent when the thread has gone.
_GATE = 'read -r _ && exec "$@"'


def name() -> str:
    return f"Landlock (ABI {landlock.abi()}) and seccomp"


def obstacle() -> str | None:
    if kernel.MACHINE not in kernel.ARCHITECTURES or kernel.POINTER_BYTES != 8:
        return f"the sandbox needs a 64-bit Python on {' or '.join(kernel.ARCHITECTURES)}"
    if not (abi := landlock.abi()):
        return "this kernel has no Landlock, or it is switched off"
    if abi < landlock.OLDEST_ABI:
        return f"this kernel's Landlock is too old (ABI {abi}); the sandbox needs Linux 6.2"
    if not os.path.isdir("/proc/self/fd"):
        return "/proc is not mounted"
    if resource.getrlimit(seccomp.MARK_LIMIT)[1] != resource.RLIM_INFINITY:
        return "toolrun is itself confined, or has a limit on file locks"
    try:
        with landlock.ruleset(Rights(hidden=("/",))) as rules, ExitStack() as stack:
            _in_restricted_thread(rules, False, stack, lambda: None)
    except OSError as error:
        if shortage(error):
            raise
        return f"the kernel refused Landlock or seccomp: {error.strerror}"
    return None


def start(
    command: Sequence[str], rights: Rights, tool_mark: int, **options: Any
) -> tuple[Popen[bytes], Cell | None]:
    """`options` are Popen's. If this raises, the command has not run."""
    has_input = options.pop("stdin") == PIPE
    _require_program(command[0], options["env"], options["cwd"])
    gate = _GATE if has_input else f"{_GATE} </dev/null"
    gated = ["/bin/sh", "-c", gate, "toolrun", *_odd_variables(options["env"]), *command]
    with ExitStack() as undo, landlock.ruleset(rights) as rules:

        def spawn() -> Popen[bytes]:
            return undo.enter_context(Popen(gated, stdin=PIPE, **options))  # closing stdin ends it

        listener, process = _in_restricted_thread(rules, rights.network, undo, spawn)
        cell = Cell(process.pid, listener, rights, tool_mark)
        undo.pop_all()
    assert process.stdin
    with suppress(BrokenPipeError):  # its exit status will say why
        process.stdin.write(b"\n")
    if not has_input:
        process.stdin.close()
        process.stdin = None
    return process, cell


def _in_restricted_thread(rules: int, network: bool, undo: ExitStack, work: Callable[[], T]) -> tuple[int, T]:
    """The listener of a new thread's filter, and what `work` returned there. The thread has gone by then."""
    outcome: list[tuple[int, T] | BaseException] = []

    def restricted() -> None:
        try:
            kernel.drop_privileges()
            landlock.restrict_thread(rules)
            listener = seccomp.restrict_thread(network)
            undo.callback(os.close, listener)
            outcome.append((listener, work()))
        except BaseException as error:
            outcome.append(error)

    thread = start_thread(restricted)
    try:
        thread.join()
    finally:
        with suppress(ProcessLookupError):  # `join` returns before the kernel has ended the thread
            while True:
                os.sched_getscheduler(thread.native_id or -1)
                time.sleep(0.00005)
    if isinstance(outcome[0], BaseException):
        raise outcome[0]
    return outcome[0]


def _require_program(program: str, env: Mapping[str, str], cwd: str | None) -> None:
    """Fail as Popen would have, had it been given the command itself."""
    path = os.path.join(cwd or "", program) if os.sep in program else program
    if not shutil.which(path, path=env.get("PATH", os.defpath)):
        number = errno.EACCES if os.sep in program and os.path.exists(path) else errno.ENOENT
        raise OSError(number, os.strerror(number), program)


def _odd_variables(env: Mapping[str, str]) -> list[str]:
    """The words that put back what the gate's shell drops: variables with names such as `log.level`."""
    odd = [f"{name}={value}" for name, value in env.items() if not (name.isascii() and name.isidentifier())]
    return ["/usr/bin/env", "--", *odd] if odd else []
