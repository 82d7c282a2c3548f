"""Choosing among the quiet, the plain and the live view."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING

from toolrun.ui.terminal import can_redraw
from toolrun.ui.view import View

if TYPE_CHECKING:
    from toolrun.ui.keyboard import Keyboard


@contextmanager
def open_view(*, quiet: bool, show_answer: bool, keyboard: "Keyboard | None" = None) -> Iterator[View]:
    """The view that suits stderr. `show_answer` lets a live view keep the final answer on screen.

    What is typed on `keyboard` is shown below it.
    """
    if can_redraw() and not quiet:
        from toolrun.ui.live import LiveView

        with LiveView(show_answer=show_answer, keyboard=keyboard) as live:
            yield live
        return
    from toolrun.ui.plain import PlainView

    view = View() if quiet else PlainView()
    view.aside = keyboard.aside if keyboard else nullcontext
    with keyboard.echoing() if keyboard else nullcontext(), view:
        yield view
