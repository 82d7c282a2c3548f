"""Everything that ends a command early, with its exit code.

ToolrunError
├── ResourceError       1   toolrun's own trouble, not a tool's
├── UsageError          2   nothing was sent
│   └── FileFaults          (in diagnostics.py)
├── EndpointError       3
├── Incomplete          4
└── ApprovalNeeded      5
Stopped                     a signal, a time limit or a cancellation; never caught as an `Exception`
"""

from collections.abc import Iterable
from enum import IntEnum

from toolrun.core.messages import Reason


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


class SetupError(UsageError):
    """A usage error that came to light inside a call, and that no model can mend."""


class EndpointError(ToolrunError):
    exit_code = ExitCode.ENDPOINT


class BadRequest(EndpointError):
    """A refusal of the request itself, which may have been too large."""


class StaleRecording(EndpointError):
    pass


class SteeringAwaited(StaleRecording):
    """A replay has come to where the user steered the recorded run."""


class Incomplete(ToolrunError):
    """The run ended without a complete answer."""

    exit_code = ExitCode.INCOMPLETE


class TurnLimit(Incomplete):
    pass


class BudgetSpent(Incomplete):
    pass


class ContextOverflow(Incomplete):
    def __init__(
        self, message: str, hint: str | None = None, window: int | None = None, counted: int | None = None
    ) -> None:
        super().__init__(message, hint)
        self.window, self.counted = window, counted  # its tokens and the request's, if the server names them


class ApprovalNeeded(ToolrunError):
    """A call that must wait, because there is nobody to ask. `call_id` is set if that id can approve it."""

    exit_code = ExitCode.APPROVAL

    def __init__(self, tool: str, message: str, hint: str, call_id: str | None = None) -> None:
        super().__init__(message, hint)
        self.tool, self.call_id = tool, call_id


class HandlerFailed(Exception):
    """What went wrong in a call, worded for the model to follow the tool's name.

    `verb` is for words that say no more than the call's status does. A person is shown only the `cause`.
    """

    def __init__(self, cause: str = "", *, verb: str = "", reason: Reason = Reason.FAILED) -> None:
        super().__init__(": ".join(filter(None, [verb, cause])))
        self.cause, self.reason = cause, reason


class Stopped(KeyboardInterrupt):
    """The end of a run that was cancelled, got a signal or ran out of time."""

    def __init__(self, message: str, exit_code: int, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.exit_code = exit_code
        self.hint = hint


def out_of_time(seconds: float, limit: str) -> Stopped:
    message = f"the time limit of {seconds:g} s was reached"
    return Stopped(message, ExitCode.INCOMPLETE, f"raise {limit}")


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A clause to end a message with: `; did you mean "x"?`, or nothing when no choice is near."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    near = get_close_matches(word[:200].strip().casefold(), by_folded, n=1)
    return f'; did you mean "{by_folded[near[0]]}"?' if near else ""
