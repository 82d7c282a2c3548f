"""This machine's way to confine a process."""

import sys
from functools import cache

if sys.platform == "darwin":
    from toolrun.process.sandbox import macos as _system
else:
    from toolrun.process.sandbox import linux as _system

name, start = _system.name, _system.start
ENFORCES_READ_ONLY = sys.platform == "darwin"  # inside a writable folder


@cache
def obstacle() -> str | None:
    """Why no process can be confined here, found by trying."""
    if sys.platform not in ("linux", "darwin"):
        return f"toolrun has no sandbox for {sys.platform}"
    return _system.obstacle()
