"""The limit on open files."""

import os
import resource
from contextlib import suppress

# Enough for `batch -j 1024`. Children inherit it, and some close every descriptor up to the limit.
_WANTED = 8192


def raise_open_file_limit() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _WANTED:  # negative is unlimited
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (hard if 0 <= hard < _WANTED else _WANTED, hard))


def near_open_file_limit() -> bool:
    """Whether so few descriptors are left that connections, results and cleaning up will need them."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return limit > 0 and os.path.isdir("/dev/fd") and len(os.listdir("/dev/fd")) > limit - limit // 8
