"""Who may run a `confirm` tool."""

import threading
from collections.abc import Callable, Iterable
from typing import Literal, NamedTuple

from toolrun.core.messages import JsonObject
from toolrun.core.names import matches


class Answer(NamedTuple):
    verdict: Literal["yes", "no", "always"]
    reason: str = ""  # for the model, after a no


# Takes a tool's name and its arguments. Gives None when there is nobody to ask.
Ask = Callable[[str, JsonObject], Answer | None]


class Approvals:
    """What has been approved in advance, and whom to ask about the rest. One question is open at a time."""

    def __init__(self, patterns: Iterable[str] = (), ask: Ask | None = None) -> None:
        self._patterns = list(patterns)
        self._always: set[str] = set()
        self._ask = ask
        self._asking = threading.Lock()

    def granted(self, name: str) -> bool:
        return name in self._always or matches(name, self._patterns)

    def decide(self, name: str, arguments: JsonObject) -> Answer | None:
        with self._asking:
            if self.granted(name):
                return Answer("yes")
            answer = self._ask(name, arguments) if self._ask else None
            if answer and answer.verdict == "always":
                self._always.add(name)
            return answer
