"""Who may run a `confirm` tool, or one that cannot be confined."""

import threading
from collections.abc import Callable, Iterable
from copy import copy
from typing import Literal, NamedTuple

from toolrun.core.messages import Call, JsonObject
from toolrun.core.rules import Rule


class Question(NamedTuple):
    """A call that waits for somebody's answer."""

    name: str
    arguments: JsonObject
    preview: Callable[[], str] = str  # runs the handler's preview; what it raises is the executor's to catch
    no_sandbox: str = ""  # why it cannot be confined, if the question is whether to run it all the same


class Answer(NamedTuple):
    verdict: Literal["yes", "no", "always"]
    reason: str = ""  # for the model, after a no
    rule: Rule | None = None  # what "always" covers, if not the whole tool
    by: str = "user"  # for the record


class Unconfined(NamedTuple):
    """Leave for a tool to run with no sandbox."""

    tool: str

    def __str__(self) -> str:
        return f"{self.tool}, unconfined"


Ask = Callable[[Question], Answer | None]  # None when there is nobody to ask
Relay = Callable[[Callable[[], Answer | None]], Answer | None]  # has the caller's thread do the asking


class Approvals:
    """What has been approved in advance, and whom to ask about the rest. One question is open at a time."""

    def __init__(self, rules: Iterable[Rule] = (), ask: Ask | None = None) -> None:
        self.rules = list(rules)
        self.unconfined: set[str] = set()  # the tools that may run with no sandbox
        self.call_ids: set[str] = set()  # of held calls, each approved by itself
        self._own_rules: tuple[Rule, ...] = ()
        self._ask = ask
        self._asking = threading.Lock()

    def with_rules(self, rules: Iterable[Rule]) -> "Approvals":
        """For one agent's run. It shares what the user grants, and `rules` count only there."""
        inner = copy(self)
        inner._own_rules = (*self._own_rules, *rules)
        return inner

    def nested(self, relay: Relay) -> "Approvals":
        """For the work inside a call, which is on a thread that must not ask by itself."""
        inner, ask = copy(self), self._ask
        inner.call_ids = set()
        inner._ask = ask and (lambda question: relay(lambda: ask(question)))
        return inner

    def names(self, call: Call, arguments: JsonObject) -> bool:
        """Whether the user's own approval covers this call."""
        return any(rule.allows(call.name, arguments) for rule in self.rules)

    def grants(self) -> list[Rule | Unconfined]:
        return [*self.rules, *map(Unconfined, sorted(self.unconfined))]

    def revoke(self, grant: Rule | Unconfined) -> None:
        if isinstance(grant, Unconfined):
            self.unconfined.discard(grant.tool)
        else:
            self.rules[:] = [rule for rule in self.rules if rule != grant]

    def granted_by(self, call: Call, arguments: JsonObject) -> str | None:
        """What lets this call run unasked, in the words of the record."""
        if call.id in self.call_ids:
            return "approve-call"
        rules = (rule for rule in (*self.rules, *self._own_rules) if rule.allows(call.name, arguments))
        return next((f"rule {rule}" for rule in rules), None)

    def decide(self, call: Call, question: Question) -> Answer | None:
        if by := self.granted_by(call, question.arguments):  # without waiting for a question that is open
            return Answer("yes", by=by)
        with self._asking:
            if by := self.granted_by(call, question.arguments):
                return Answer("yes", by=by)
            answer = self._ask(question) if self._ask else None
            if answer and answer.verdict == "always":
                self.rules.append(answer.rule or Rule(call.name))
            return answer

    def decide_unconfined(self, question: Question) -> Answer | None:
        if question.name in self.unconfined:
            return Answer("yes")
        with self._asking:
            if question.name in self.unconfined:  # by the answer that it has waited for
                return Answer("yes")
            answer = self._ask(question) if self._ask else None
            if answer and answer.verdict == "always":
                self.unconfined.add(question.name)
            return answer
