"""Messages that the user sends while a run is under way."""

from collections import deque
from collections.abc import Callable, Iterator

from toolrun.core.messages import Message, Reason
from toolrun.tools.toolbox import Refused


class Inbox:
    """What the model has yet to read. Any thread may add to it, and only the outermost loop takes from it."""

    def __init__(self) -> None:
        self._messages: deque[Message] = deque()

    def put(self, message: Message) -> None:
        self._messages.append(message)

    def holds(self, message: Message) -> bool:
        return any(each is message for each in self._messages.copy())

    def clear(self) -> None:
        self._messages.clear()

    def deliver(self, add: Callable[[Message], None]) -> Iterator[Message]:
        """Add each message to a conversation. It leaves the inbox only then, so that a stop loses none."""
        while self._messages:
            add(self._messages[0])
            yield self._messages.popleft()

    def require_empty(self) -> None:
        """Raises Refused, for a call that the user may no longer want."""
        if self._messages:
            raise Refused(Reason.STEERED, "the user sent a new message first, which may change the plan.")
