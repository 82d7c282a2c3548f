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
        self._latest: list[tuple[str, str, int]] = []

    def note(self, answered: Sequence[tuple[Call, Result]]) -> str:
        """Take in a turn. Returns what to tell the model, if anything."""
        turn = sorted(_essence(call, result) for call, result in answered)
        if turn != self._latest:
            self._turns, self._next_telling, self._latest = 0, _FIRST_TELLING, turn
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
        names = ", ".join(dict.fromkeys(name[:80] for name, _, _ in self._latest))
        return f"the model is in a loop: {self._turns} turns running, it called {names} with the same result"


def _essence(call: Call, result: Result) -> tuple[str, str, int]:
    outcome = result.status, result.text if result.output is None else result.output, result.attachments
    return call.name, json.dumps(parsed_arguments(call.arguments), sort_keys=True), hash(outcome)
