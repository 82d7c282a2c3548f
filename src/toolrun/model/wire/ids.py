"""Call ids: the server's own where they will do, and otherwise ones that every server accepts."""

from collections.abc import Container

from toolrun.core.names import short_id


class CallIds:
    """Gives each call of one reply an id that is new to the conversation."""

    def __init__(self, used: Container[str], position: int) -> None:
        self._used, self._position = used, position
        self._claimed: set[str] = set()

    def claim(self, wanted: str) -> str:
        # Not random, so that a replayed run sends what the recorded one sent.
        while not wanted or wanted in self._used or wanted in self._claimed:
            wanted = short_id(f"{self._position} {len(self._claimed)} {wanted}")
        self._claimed.add(wanted)
        return wanted
