"""What a person sees of a run, on stderr."""

from typing import Self

from toolrun.core.events import CallResult, Event, Notice
from toolrun.ui import summary
from toolrun.ui.stderr import Stderr


class View(Stderr):
    """The quiet view, which shows only warnings. The plain and the live view add to it."""

    showed_answer = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def __call__(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.log(f"warning: {event.text}")
        elif isinstance(event, CallResult) and event.truncated:
            self.log(f"warning: {summary.shorten(event.name, 80)}: {summary.TRUNCATED}")
