"""Running short of descriptors, processes, threads or memory, which is never a tool's fault."""

import errno
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from toolrun.core.errors import ResourceError

_SHORTAGES = (errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM)
HINT = "run fewer calls at once, or raise the limit (see `ulimit -a`)"


class NotStarted(ResourceError):
    """Nothing of the call has run, so it can be tried again."""


def shortage(error: BaseException | None) -> str | None:
    """What ran out, if that is what caused the error."""
    while error:
        if isinstance(error, OSError) and error.errno in _SHORTAGES:
            return error.strerror
        if isinstance(error, MemoryError):
            return "out of memory"
        if isinstance(error, RuntimeError) and "start new thread" in str(error):
            return str(error)
        error = error.__cause__ or error.__context__
    return None


@contextmanager
def preparing() -> Iterator[None]:
    """Marks steps that come before any of a call runs: a shortage in them raises NotStarted."""
    try:
        yield
    except (OSError, MemoryError, RuntimeError) as error:
        if reason := shortage(error):
            raise NotStarted(f"toolrun cannot start a handler: {reason}", HINT) from None
        raise


def start_thread(work: Callable[[], object]) -> threading.Thread:
    with preparing():
        (thread := threading.Thread(target=work, daemon=True)).start()
    return thread
