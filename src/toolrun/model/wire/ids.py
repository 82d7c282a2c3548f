"""Call ids: the server's own where they will do, and otherwise ones that every server accepts."""

from collections.abc import Container
from hashlib import sha256


def short_id(seed: str) -> str:
    """Nine letters or digits, the narrowest form that a server insists on."""
    return sha256(seed.encode(errors="replace")).hexdigest()[:9]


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
