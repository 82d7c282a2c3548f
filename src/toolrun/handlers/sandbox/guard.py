"""Keeping protected paths unchanged inside a writable folder, where the kernel cannot."""

import os
import threading
from collections.abc import Iterable

from toolrun.core.paths import is_inside
from toolrun.handlers.sandbox import CannotConfine
from toolrun.handlers.sandbox.snapshot import Restorer, SavedPath
from toolrun.process.resources import shortage
from toolrun.process.sandbox.rights import Rights

Place = tuple[str, str]  # a writable folder, and a protected path in it
_MOST_NAMED = 5


def places(rights: Rights) -> set[Place]:
    return {(root, path) for root in rights.write for path in rights.read_only if is_inside(path, root)}


class Guard:
    """A path keeps its snapshot while anybody holds it, so that no call's changes become another's start."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._snapshots: dict[Place, SavedPath] = {}
        self._held: dict[object, set[Place]] = {}

    def hold(self, holder: object, wanted: Iterable[Place]) -> None:
        with self._lock:
            held, wanted = self._all_held(), set(wanted)
            for place in wanted - held:
                try:
                    self._snapshots[place] = SavedPath(*place, self._snapshots.get(place))
                except OSError as error:
                    if shortage(error):
                        raise
                    raise CannotConfine(
                        f"toolrun cannot keep a copy of {place[1]}: {error.strerror}"
                    ) from None
            self._held.setdefault(holder, set()).update(wanted)

    def check(self, *holders: object, heir: object = None) -> list[str]:
        """Put back what these hold, and say what that took. Then they let go, and `heir` holds it instead."""
        with self._lock:
            held = {place for holder in holders for place in self._held.pop(holder, ())}
            if heir is not None:
                self._held.setdefault(heir, set()).update(held)
            return [note for root in {root for root, _ in held} for note in self._restore(root, held)]

    def forget_unheld(self) -> None:
        with self._lock:
            self._snapshots = {place: self._snapshots[place] for place in self._all_held()}

    def _all_held(self) -> set[Place]:
        return set().union(*self._held.values())

    def _restore(self, root: str, held: set[Place]) -> Iterable[str]:
        restorer = Restorer(root)
        for place in sorted(place for place in held if place[0] == root):
            try:
                restorer.restore(self._snapshots[place])
            except OSError as error:
                yield f"{place[1]} is protected, but could not be checked or put back: {error.strerror}"
        if changed := [_shown(path) for path in dict.fromkeys(restorer.changed)]:
            more = f" and {len(changed) - _MOST_NAMED} more" if changed[_MOST_NAMED:] else ""
            kept = (
                f"; the changed files are in {_shown(f'{root}/{restorer.aside}')}" if restorer.aside else ""
            )
            named = ", ".join(changed[:_MOST_NAMED])
            yield f"protected paths were changed, and have been put back: {named}{more}{kept}"


def _shown(path: str) -> str:
    return os.path.relpath(path) if is_inside(path, os.getcwd()) else path


GUARD = Guard()  # one for the process: agents that work side by side share their folders
