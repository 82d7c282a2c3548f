"""What a run shares with everything that it starts."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from toolrun.core.cancel import Cancel
from toolrun.core.errors import BudgetSpent, UsageError, out_of_time
from toolrun.core.messages import Usage
from toolrun.core.spelling import option
from toolrun.tools.approval import Approvals


class Limits(NamedTuple):
    timeout: float | None = None  # seconds
    max_cost: float | None = None  # dollars
    token_budget: int | None = None  # input and output
    owner: str = ""  # the agent whose file sets them, if options do not

    def spelt(self, name: str) -> str:
        return f"{name} in the file of {self.owner}" if self.owner else option(name)


NO_LIMITS = Limits()


class RunContext:
    """A command, one of its prompts, or work nested in a call: how it is stopped, paid for and approved."""

    def __init__(
        self,
        approvals: Approvals | None = None,
        limits: Limits = NO_LIMITS,
        parent: "RunContext | None" = None,
    ) -> None:
        self.id = os.urandom(4).hex()
        self.parent, self.limits = parent, limits
        self.call_id: str = parent.call_id if parent else ""  # of the call that it is nested in
        self.approvals = approvals or Approvals()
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

    def spend(self, usage: Usage) -> None:
        """Count one reply."""
        with self._lock:
            self.usage = self.usage.plus(usage)
            if self.limits.max_cost is not None and usage.cost is None:
                self._unmeasured.add("max_cost")
            if self.limits.token_budget is not None and None in (usage.input_tokens, usage.output_tokens):
                self._unmeasured.add("token_budget")
        if self.parent:
            self.parent.spend(usage)

    def check_budget(self) -> None:
        """Raise an error if no more requests may be sent."""
        if unmeasured := self.unmeasured_budget():
            raise unmeasured
        limits, usage = self.limits, self.usage
        if limits.max_cost is not None and (cost := usage.cost or 0) >= limits.max_cost - 1e-12:
            message = f"the budget of ${limits.max_cost:g} is spent: the cost is ${cost:.4g}"
            raise BudgetSpent(message, f"raise {limits.spelt('max_cost')}")
        tokens = (usage.input_tokens or 0) + (usage.output_tokens or 0)
        if limits.token_budget is not None and tokens >= limits.token_budget:
            message = f"the budget of {limits.token_budget:,} tokens is spent: {tokens:,} were used"
            raise BudgetSpent(message, f"raise {limits.spelt('token_budget')}")
        if self.parent and not self.finishes:
            self.parent.check_budget()

    def unmeasured_budget(self) -> UsageError | None:
        """The error for a budget that cannot be kept, because what a reply took is unknown."""
        if "token_budget" in self._unmeasured or (self._unmeasured and self.usage.input_tokens is None):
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
        timer = threading.Timer(
            seconds, self.cancel.cancel, [out_of_time(seconds, self.limits.spelt("timeout"))]
        )
        timer.daemon = True
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
