"""Noticing that a model makes the same calls and gets the same results."""

import json
from collections.abc import Sequence

from toolrun.core.json_text import parsed_arguments
from toolrun.core.messages import Call, Result

_FIRST_TELLING = 3


class Repeats:
    """The watch on one prompt's turns. It ends no run, because the model may be polling."""

    def __init__(self) -> None:
        self._turns = 0  # how many in a row were the same
        self._next_telling = _FIRST_TELLING
        self._outcomes: list[tuple[str, int]] = []  # of the latest turn, by tool
        self._latest: Sequence[tuple[Call, Result]] = ()

    def note(self, answered: Sequence[tuple[Call, Result]]) -> str:
        """Take in a turn. Returns what to tell the model, if anything."""
        outcomes = sorted([_outcome(call, result) for call, result in answered])
        # Other results, as in most turns, spare reading the arguments.
        if outcomes != self._outcomes or _essence(answered) != _essence(self._latest):
            self._turns, self._next_telling = 0, _FIRST_TELLING
        self._outcomes, self._latest = outcomes, answered
        self._turns += 1
        if self._turns < self._next_telling:
            return ""
        self._next_telling *= 2
        return (
            f"[You have made the same call and got the same result {self._turns} turns running. "
            "Unless you are waiting for something to change, try another way, or give your answer.]"
        )

    @property
    def loop(self) -> str | None:
        """For the user, if the latest turns were a loop."""
        if self._turns < _FIRST_TELLING:
            return None
        names = ", ".join(dict.fromkeys(name[:80] for name, _ in self._outcomes))
        return f"the model is in a loop: {self._turns} turns running, it called {names} with the same result"


def _outcome(call: Call, result: Result) -> tuple[str, int]:
    output = result.text if result.output is None else result.output
    return call.name, hash((result.status, output, result.attachments))


def _essence(answered: Sequence[tuple[Call, Result]]) -> list[tuple[tuple[str, int], str]]:
    return sorted(
        (_outcome(call, result), json.dumps(parsed_arguments(call.arguments), sort_keys=True))
        for call, result in answered
    )
