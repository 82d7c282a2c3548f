"""Everything that ends a command early, with its exit code.

ToolrunError
├── ResourceError       1   toolrun's own trouble, not a tool's
├── UsageError          2   nothing was sent
│   └── FileFaults          (in diagnostics.py)
├── EndpointError       3
├── Incomplete          4
└── ApprovalNeeded      5
Stopped                     a signal or the time limit; never caught as an `Exception`
"""

import time
from collections.abc import Iterable
from enum import IntEnum


class ExitCode(IntEnum):
    OK = 0
    FAULTS = 1
    USAGE = 2
    ENDPOINT = 3
    INCOMPLETE = 4
    APPROVAL = 5


class ToolrunError(Exception):
    """A failure that the user can act on: what failed, and a hint on what to do."""

    exit_code: int = ExitCode.FAULTS

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint


class ResourceError(ToolrunError):
    """toolrun ran out of descriptors, processes, threads, memory or temporary space."""


class UsageError(ToolrunError):
    exit_code = ExitCode.USAGE


class EndpointError(ToolrunError):
    exit_code = ExitCode.ENDPOINT


class StaleRecording(EndpointError):
    pass


class Incomplete(ToolrunError):
    """The run ended without a complete answer."""

    exit_code = ExitCode.INCOMPLETE


class TurnLimit(Incomplete):
    pass


class ContextOverflow(Incomplete):
    pass


class ApprovalNeeded(ToolrunError):
    exit_code = ExitCode.APPROVAL

    def __init__(self, tool: str) -> None:
        message = f"{tool} needs approval, and there is no terminal to ask on"
        super().__init__(message, f"allow it with --approve {tool}")


class HandlerFailed(Exception):
    """What went wrong, worded for the model. The handler's output so far goes below it."""


class Stopped(KeyboardInterrupt):
    """Raised in the main thread, wherever it is, by a signal or by `--timeout`."""

    _latest = float("-inf")

    def __init__(self, message: str, exit_code: int, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.exit_code = exit_code
        self.hint = hint
        Stopped._latest = time.monotonic()

    @staticmethod
    def just_now() -> bool:
        """Whether one is the reason for cleaning up. Commands catch it first, to report it."""
        return time.monotonic() - Stopped._latest < 2


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A clause to end a message with: `; did you mean "x"?`, or nothing when no choice is near."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(word[:200].strip().casefold(), by_folded, n=1)
    return f'; did you mean "{by_folded[near[0]]}"?' if near else ""
