"""What the terminal can do."""

import os
import sys


def can_redraw() -> bool:
    return sys.stderr.isatty() and not is_dumb_terminal()


def is_dumb_terminal() -> bool:
    return os.environ.get("TERM") in ("dumb", "unknown")
