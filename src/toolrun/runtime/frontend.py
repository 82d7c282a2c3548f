"""How the runtime reaches whoever uses it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

from toolrun.core.errors import UsageError
from toolrun.tools.approval import Answer, Question


class Frontend:
    """The user's side of a runtime. This one says nothing and has nobody to ask."""

    def inform(self, text: str) -> None:
        """Say what is going on."""

    def warn(self, text: str) -> None:
        pass

    def announce(self, text: str) -> None:
        """Say what even a user who asked for quiet must know."""
        self.warn(text)

    def downloading(self, what: str, size: int) -> AbstractContextManager[Callable[[int], None]]:
        """Show a download of `size` bytes. Gives a function to call with the bytes so far."""
        self.inform(f"downloading {what}")
        return nullcontext(lambda done: None)

    def show_traffic(self, text: str) -> None:
        """Show part of a request or a reply, under the `verbose` option."""

    def ask_approval(self, question: Question) -> Answer | None:
        """None if there is nobody to ask."""
        return None

    def ask_trust(self, folder: str) -> bool | None:
        """Whether to trust a tool folder that nobody named. None if there is nobody to ask."""
        return None

    def server_failed(self, error: UsageError) -> None:
        """An MCP server did not start. Unless this raises, the run goes on without its tools."""
        raise error from None

    def found_tools(self, folder: str, number: int) -> None:
        """Say that a folder which nobody named is being used."""
