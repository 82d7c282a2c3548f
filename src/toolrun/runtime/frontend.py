"""How the runtime reaches whoever uses it."""

from toolrun.tools.approval import Answer, Question


class Frontend:
    """The user's side of a runtime. This one says nothing and has nobody to ask."""

    def inform(self, text: str) -> None:
        """Say what is going on."""

    def warn(self, text: str) -> None:
        pass

    def show_traffic(self, text: str) -> None:
        """Show part of a request or a reply, under the `verbose` option."""

    def ask_approval(self, question: Question) -> Answer | None:
        """None if there is nobody to ask."""
        return None

    def ask_trust(self, folder: str) -> bool | None:
        """Whether to trust a tool folder that nobody named. None if there is nobody to ask."""
        return None

    def found_tools(self, folder: str, number: int) -> None:
        """Say that a folder which nobody named is being used."""
