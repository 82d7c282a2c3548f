"""The calls inside an agent or a script, a line each."""

from typing import Any, NamedTuple

from toolrun.core import events
from toolrun.ui import summary


class NestedCall(NamedTuple):
    depth: int  # from 1
    name: str
    arguments: Any
    is_running: bool = False
    result: events.CallResult | None = None

    @property
    def signature(self) -> str:
        return summary.signature(self.name, self.arguments)


class Nesting:
    """Where each nested call belongs. It knows those that have not ended."""

    def __init__(self) -> None:
        self._open: dict[str, tuple[str, NestedCall]] = {}  # each with the id of its outermost call

    def follow(self, event: events.Event) -> tuple[str, NestedCall] | None:
        """The outermost call's id and the state of the event's own call, if the event changes that."""
        if not (
            event.parent and isinstance(event, events.CallReady | events.CallRunning | events.CallResult)
        ):
            return None
        root, outer = self._open.get(event.parent, (event.parent, None))
        _, call = self._open.pop(
            event.id, (root, NestedCall(outer.depth + 1 if outer else 1, event.name, None))
        )
        if isinstance(event, events.CallResult):
            return root, call._replace(arguments=event.arguments, result=event)
        if isinstance(event, events.CallReady):
            self._open[event.id] = root, call._replace(arguments=event.arguments)
        else:
            self._open[event.id] = root, call._replace(is_running=True)
        return self._open[event.id]
