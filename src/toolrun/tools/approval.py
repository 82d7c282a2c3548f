"""Who may run a `confirm` tool."""

import re
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import Literal, NamedTuple

from toolrun.core.messages import JsonObject


class Answer(NamedTuple):
    verdict: Literal["yes", "no", "always"]
    reason: str = ""  # for the model, after a no


# Takes a tool's name and its arguments. Gives None when there is nobody to ask.
Ask = Callable[[str, JsonObject], Answer | None]


def matches(name: str, patterns: Iterable[str]) -> bool:
    """Whether a glob names this tool, or the namespace that it is in."""
    namespace = name.partition(".")[0]
    return any(fnmatchcase(name, pattern) or pattern == namespace for pattern in patterns)


def may_match_in(namespace: str, patterns: Iterable[str]) -> bool:
    """Whether a glob could name a member of this namespace, before its members are known."""
    starts = (re.split(r"[*?[]", pattern)[0] for pattern in patterns)
    return any(f"{namespace}.".startswith(start) or start.startswith(f"{namespace}.") for start in starts)


class Approvals:
    def __init__(self, patterns: Iterable[str] = (), ask: Ask | None = None) -> None:
        self._patterns = list(patterns)
        self._always: set[str] = set()
        self._ask = ask

    def granted(self, name: str) -> bool:
        return name in self._always or matches(name, self._patterns)

    def decide(self, name: str, arguments: JsonObject) -> Answer | None:
        if self.granted(name):
            return Answer("yes")
        answer = self._ask(name, arguments) if self._ask else None
        if answer and answer.verdict == "always":
            self._always.add(name)
        return answer
