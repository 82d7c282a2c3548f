"""What building a request needs of a conversation."""

from collections.abc import Collection, Container, Sequence
from typing import Protocol

from toolrun.core.messages import Message, Usage


class HistoryView(Protocol):
    """The part of agent/history.py that this package uses."""

    @property
    def messages(self) -> Sequence[Message]: ...

    @property
    def revision(self) -> int:
        """A number that changes whenever the messages do in any way but by growing."""

    @property
    def loaded(self) -> Collection[str]:
        """The deferred tools that have been found, in order."""

    @property
    def call_ids(self) -> Container[str]: ...

    @property
    def ends_with_remote_approval(self) -> bool:
        """Whether the next request makes the provider run a call."""

    def add(self, message: Message) -> None: ...

    def spend(self, usage: Usage) -> None: ...
