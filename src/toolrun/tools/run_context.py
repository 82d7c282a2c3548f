"""What a run shares with everything that it starts."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from toolrun.core.cancel import Cancel
from toolrun.core.errors import BudgetSpent, Stopped, UsageError, out_of_time
from toolrun.core.messages import Call, JsonObject, Result, Usage
from toolrun.core.spelling import option
from toolrun.core.tool import Tool
from toolrun.core.words import dollars
from toolrun.tools.approval import Approvals
from toolrun.tools.inbox import Inbox
from toolrun.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from toolrun.core.events import Listener


class Limits(NamedTuple):
    timeout: float | None = None  # seconds
    max_cost: float | None = None  # dollars
    token_budget: int | None = None  # input and output
    owner: str = ""  # in words, the file or profile that sets them, if options do not

    def spelt(self, name: str) -> str:
        return f"{name} in {self.owner}" if self.owner else option(name)

    def out_of_time(self) -> Stopped:
        return out_of_time(self.timeout or 0, self.spelt("timeout"))

    def ended(self, stop: Stopped) -> bool:
        """Whether it was this time limit that stopped a run, and nothing further out."""
        return self.timeout is not None and stop.hint == self.out_of_time().hint


NO_LIMITS = Limits()
BUDGETS = ("max_cost", "token_budget")


class Journal(Protocol):
    """The outermost conversation, which keeps a record of the work that is nested in its calls."""

    def spend(self, usage: Usage) -> None: ...

    def note_nested(self, record: JsonObject) -> None: ...


class Delegate(Protocol):
    """What runs nested work. It needs the loop, which is further out than this package."""

    def converse(
        self,
        agent: Tool,
        arguments: JsonObject,
        is_named: bool,
        toolbox: Toolbox,
        run: "RunContext",
        listener: "Listener",
    ) -> str: ...

    def call(
        self, calls: Sequence[Call], toolbox: Toolbox, run: "RunContext", listener: "Listener"
    ) -> list[Result]: ...


# Takes a run's `call_id`, a call and its tool. Gives what is to run in the handler's place, if anything.
StandIn = Callable[[str, Call, Tool], Callable[[JsonObject], Result] | None]


class RunContext:
    """A command, one of its prompts, or work nested in a call: how it is stopped, paid for and approved."""

    def __init__(
        self,
        approvals: Approvals | None = None,
        limits: Limits = NO_LIMITS,
        parent: "RunContext | None" = None,
    ) -> None:
        self.parent, self.limits = parent, limits
        self.call_id: str = parent.call_id if parent else ""  # of the call that it is nested in
        self.depth: int = parent.depth if parent else 0  # how many calls it is nested in
        self.model: Any = parent and parent.model  # the one in use, which nested agents take over
        self.journal: Journal | None = parent.journal if parent else None
        self.delegate: Callable[[], Delegate] | None = parent.delegate if parent else None
        self.stand_in: StandIn | None = parent.stand_in if parent else None
        self.approvals = approvals or Approvals()
        self.inbox: Inbox = parent.inbox if parent else Inbox()
        self.cancel = Cancel()
        self.usage = Usage()  # with that of its children
        self.finishes = False  # it goes on when the runs around it have spent their budgets
        self._unmeasured: set[str] = set()  # the budgets that some reply could not be counted against
        self._lock = threading.Lock()

    @contextmanager
    def child(self, limits: Limits = NO_LIMITS) -> Iterator["RunContext"]:
        """A run inside this one. It stops when this one does, or at its own limits."""
        child = RunContext(self.approvals, limits, self)
        with self.cancel.calling(lambda: child.cancel.cancel(self.cancel.reason)), child._deadline():
            yield child

    def set_limits(self, limits: Limits) -> None:
        """For a change of model or profile, after which replies may be measurable again."""
        self.limits, self._unmeasured = limits, set()

    def spend(self, usage: Usage) -> None:
        """Count one reply."""
        if self.call_id and self.journal:
            self.journal.spend(usage)
        self._count(usage)

    def _count(self, usage: Usage) -> None:
        with self._lock:
            self.usage = self.usage.plus(usage)
            only_zeros = not self.usage.input_tokens  # as from a server that does not count
            if self.limits.max_cost is not None and (usage.cost is None or (only_zeros and not usage.cost)):
                self._unmeasured.add("max_cost")
            lacks_count = only_zeros or None in (usage.input_tokens, usage.output_tokens)
            if self.limits.token_budget is not None and lacks_count:
                self._unmeasured.add("token_budget")
        if self.parent:
            self.parent._count(usage)

    def check_budget(self) -> None:
        """Raise an error if no more requests may be sent."""
        if unmeasured := self.unmeasured_budget():
            raise unmeasured
        limits, usage = self.limits, self.usage
        if limits.max_cost is not None and (cost := usage.cost or 0) >= limits.max_cost - 1e-12:
            message = f"the budget of {dollars(limits.max_cost)} is spent: the cost is {dollars(cost)}"
            raise BudgetSpent(message, f"raise {limits.spelt('max_cost')}")
        tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0)
        if limits.token_budget is not None and tokens >= limits.token_budget:
            message = f"the budget of {limits.token_budget:,} tokens is spent: {tokens:,} were used"
            raise BudgetSpent(message, f"raise {limits.spelt('token_budget')}")
        if self.parent and not self.finishes:
            self.parent.check_budget()

    def unmeasured_budget(self) -> UsageError | None:
        """The error for a budget that cannot be kept, because what a reply took is unknown."""
        if "token_budget" in self._unmeasured or (self._unmeasured and not self.usage.input_tokens):
            limit = self.limits.spelt(max(self._unmeasured))
            message = f"{limit} cannot be kept, because the endpoint did not say how many tokens a reply took"
            return UsageError(
                message, f"limit the run with {option('max_turns')} or {option('timeout')} instead"
            )
        if self._unmeasured:
            message = f"{self.limits.spelt('max_cost')} cannot be kept, because a reply's cost is unknown"
            return UsageError(message, f"put `prices` in the profile, or use {option('token_budget')}")
        return self.parent.unmeasured_budget() if self.parent else None

    @contextmanager
    def _deadline(self) -> Iterator[None]:
        if (seconds := self.limits.timeout) is None:
            yield
            return
        timer = threading.Timer(seconds, self.cancel.cancel, [self.limits.out_of_time()])
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
